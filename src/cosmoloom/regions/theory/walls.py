"""The cuts near a basin: those that are stated, where replays are zero, and where calls fail."""

from dataclasses import replace

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.search.cut_finding import CutFinder
from cosmoloom.regions.search.history import CallHistory
from cosmoloom.regions.surrogate.cut_fitting import fit_cuts, joined
from cosmoloom.regions.surrogate.cuts import PRECISION, Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.theory.history import TheoryHistory
from cosmoloom.regions.theory.peak import Peak, marginal
from cosmoloom.regions.theory.replay import Replay

EDGE_PRECISION = 0.04
"""In standard deviations: how well the edge beyond which calls fail is located."""

_BESIDE = 0.01  # in standard deviations: how far from a failure it is tried again
_RETRIES_AMONG_ACCIDENTS = 3


def free_cuts(replay: Replay, frame: Ellipsoid, radius: float, *, replayed: bool) -> Cuts:
    """Trace the cuts within `radius` that cost no theory call; unless `replayed`, the stated."""
    box = replay.box

    def allows(points: np.ndarray) -> np.ndarray:
        cube = box.to_cube(points)
        allowed = box.is_allowed(cube)
        allowed[allowed] = np.isfinite(replay.chi2(cube[allowed]))
        return allowed

    traced = replace(box, allows=allows) if replayed else box
    no_calls = CallHistory(lambda _: [], traced, max_evaluations=0, batch_size=1)
    return CutFinder(no_calls).fit(frame, radius).tightened(PRECISION / 2)


def astride_edges(mode: Mode, peak: Peak, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `n` points of the region, in turn just beyond and just within a fitted edge."""
    cuts, level = peak.cuts, mode.surrogate.ellipsoid.height
    if not (cuts.margins > 0).any():
        return mode.seeds[:0]
    uncut = replace(mode.surrogate, cuts=cuts.tightened(np.where(cuts.margins > 0, -1e3, 0)))
    rim = cast_rays(mode._replace(surrogate=uncut).patch(mode.chi2 + level), 500, rng)
    cloud = mode.seeds[0] + rng.uniform(size=(len(rim), 1)) ** 0.3 * (rim - mode.seeds[0])
    # The true edge may lie a margin nearer than the fitted one.
    cloud = cloud[cuts.tightened(cuts.margins).excess(cloud) > 0][:n]
    values, normals = cuts.linearised(cloud)
    nearest = np.arange(len(cloud)), values.argmax(axis=1)
    pushes = normals[nearest] @ peak.frame.axes.T @ peak.frame.axes
    wanted = np.resize([1, -1], len(cloud)) * EDGE_PRECISION / np.sqrt(level)
    strides = (wanted - values[nearest]) / np.sum(pushes * normals[nearest], axis=1)
    return np.clip(cloud + strides[:, None] * pushes, 0, 1)


class Failures:
    """Tells the theory's failures that are accidents from those that lie beyond an edge."""

    def __init__(self, history: TheoryHistory) -> None:
        self._history = history
        self._retries: dict[int, list[int]] = {}

    def cuts(self, frame: Ellipsoid, dear: np.ndarray, radius: float) -> Cuts:
        """Return the edges that divide the failures within `radius` from the successes."""
        calls, inner, d = self._history.calls, marginal(frame, dear), len(frame.centre)
        failed = np.reshape([calls[row].point for row in self._near(inner, dear, radius)], (-1, d))
        if not len(failed):
            return joined(frame.centre, [])
        good = np.array([call.point[dear] for call in calls if call.products is not None])
        good = good[inner.radii(good) <= max(radius, inner.radii(good).min())]
        into = np.eye(d)[dear]
        cuts = [cut.embedded(into) for cut in fit_cuts(inner, good, failed[:, dear])]
        return joined(frame.centre, cuts)

    def retry(self, peak: Peak, dear: np.ndarray, radius: float, rng: np.random.Generator) -> bool:
        """Call beside each failure within `radius` that could be an accident, if there is any."""
        calls, frame = self._history.calls, peak.frame
        has_accidents = any(map(self._is_accident, self._retries))
        if not has_accidents and len(self._retries) >= _RETRIES_AMONG_ACCIDENTS:
            return False
        enough = _RETRIES_AMONG_ACCIDENTS if has_accidents else 1
        rows = self._near(peak.marginal(dear), dear, radius)
        rows = [row for row in rows if len(self._retries.get(row, ())) < enough]
        rows = rows if has_accidents else rows[:_RETRIES_AMONG_ACCIDENTS]
        points = np.reshape([calls[row].point for row in rows], (-1, len(frame.centre)))
        # Outwards, so that a failure just beyond an edge is not taken for an accident.
        z = frame.whiten(points)
        z *= 1 + _BESIDE * rng.uniform(0.5, 1, (len(z), 1)) / (frame.radii(points)[:, None] + 1e-9)
        z += 0.1 * _BESIDE * rng.normal(size=z.shape)
        for number, row in enumerate(rows, len(calls)):
            self._retries.setdefault(row, []).append(number)
        self._history.call(np.clip(frame.centre + z @ frame.axes, 0, 1), "checking failures")
        return bool(rows)

    def _near(self, inner: Ellipsoid, dear: np.ndarray, radius: float) -> list[int]:
        repeats = {row for rows in self._retries.values() for row in rows}
        return [
            row
            for row, call in enumerate(self._history.calls)
            if call.products is None
            and inner.radii(call.point[dear]) < radius
            and not (row in repeats or self._is_accident(row))
        ]

    def _is_accident(self, row: int) -> bool:
        calls = self._history.calls
        again = [calls[each] for each in self._retries.get(row, ()) if each < len(calls)]
        return any(call.products is not None for call in again)
