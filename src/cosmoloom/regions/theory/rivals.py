"""Where else the likelihood may peak: sought on the model, which true probes of the box inform."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cosmoloom.regions.surrogate.connections import connected
from cosmoloom.regions.theory.basin import Basin
from cosmoloom.regions.theory.history import TheoryCall
from cosmoloom.regions.theory.peak import Peak, climb
from cosmoloom.regions.theory.replay import Replay

_ALONG_LINE = np.arange(1, 11) / 10
_RANDOM_STARTS, _FEW_PARAMETERS = 16, 12
_REPLAYS_FOR_CLIMBS, _FEWEST_CLIMBS = 2000, 2
_BARRIER = 1.0  # in chi2


def rival_peaks(
    replay: Replay,
    basins: Sequence[Basin],
    probes: Sequence[TheoryCall],
    limit: float,
    rng: np.random.Generator,
) -> Iterator[Peak]:
    """Yield peaks of the replay that lie below `limit`, and in none of `basins`.

    Climbs start at the dips along lines from the best fit, and then at the `probes`. Without any,
    the model is not known far away, so only the nuisance parameters move.
    """
    peak = basins[0].peak
    d, centre = len(peak.point), peak.point
    low, high = np.zeros(d), np.ones(d)
    free = np.arange(d) if probes else np.setdiff1d(range(d), replay.dear)
    if not len(free):
        return
    if not probes:
        near = 3 * peak.frame.extents[replay.dear] * np.array([[-1], [1]])
        low[replay.dear], high[replay.dear] = np.clip(centre[replay.dear] + near, 0, 1)
    ends = np.tile(centre, (2 * len(free) + _RANDOM_STARTS * (len(free) > 1), 1))
    ends[np.arange(2 * len(free)), np.repeat(free, 2)] = np.resize([0, 1], 2 * len(free))
    ends[2 * len(free) :, free] = rng.uniform(size=(len(ends) - 2 * len(free), len(free)))
    starts = [*_dips(replay, peak, ends, _BARRIER + 6 * basins[0].errors.noise)]
    n_certain = min(len(starts), _FEWEST_CLIMBS)
    starts += [call.point for call in sorted(probes, key=lambda call: call.rank) if call.comparison]
    if not probes and d <= _FEW_PARAMETERS:
        starts += [end for end in ends[2 * len(free) :] if replay.box.is_allowed(end[None])[0]]
    spent = replay.n_replays + _REPLAYS_FOR_CLIMBS
    for number, start in enumerate(starts):
        if number >= n_certain and replay.n_replays + 2 * d**2 > spent:
            return
        frame = replace(peak.frame, axes=np.diag(np.minimum(peak.frame.extents, 0.02)))
        found = climb(replay, Peak(frame, peak.row, peak.cuts), start, low, high)
        if replay.total(found.row) < limit and not any(
            holds(b, found.point, replay) for b in basins
        ):
            yield found


def holds(basin: Basin, point: np.ndarray, replay: Replay) -> bool:
    """Return whether the way from `point` to the basin has no barrier, or follows its map."""
    assert basin.map
    mode, here = basin.map.mode, point[None]
    line = replay.chi2(point + np.append(0, _ALONG_LINE)[:, None] * (basin.peak.point - point))
    if np.all(line < np.minimum.accumulate(line) + _BARRIER + 6 * basin.errors.noise):
        return True
    chi2 = mode.surrogate.chi2(here)
    level = max(mode.chi2 + mode.surrogate.ellipsoid.height, line[0] + _BARRIER)
    return bool(chi2[0] < level and connected(mode.surrogate, mode.seeds, here, chi2, level)[0])


def _dips(replay: Replay, peak: Peak, ends: np.ndarray, depth: float) -> np.ndarray:
    """Return, lowest first, the deepest point behind a barrier on each line that has one."""
    lines = peak.point + _ALONG_LINE[:, None] * (ends - peak.point)[:, None]
    points = np.vstack(lines)
    chi2, allowed = np.full(len(points), np.inf), replay.box.is_allowed(points)
    chi2[allowed] = replay.chi2(points[allowed])
    along = chi2.reshape(len(lines), -1)
    behind = np.where(along + depth < np.maximum.accumulate(along, axis=1), along, np.inf)
    order = np.argsort(behind.min(axis=1), kind="stable")[: np.isfinite(behind).any(axis=1).sum()]
    return lines[order, behind.argmin(axis=1)[order]]
