"""Locating the cuts where they bound a region, by calls just to either side of them."""

from typing import NamedTuple

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays, extremes, random_directions
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.kernels import spread_order

_SURVEYS_PER_PARAMETER, _MOST_SURVEYS = 6, 60
# The cuts move little between batches, so one survey of the boundary serves several.
_BATCHES_A_SURVEY = 4
_RAYS = 80
_PLACES_A_CURVE, _FAR_SIDE_CALLS = 3, 4


class _Survey(NamedTuple):
    """Points of a region, each ``(n, d)``, as they were with the cuts of the time."""

    cuts: Cuts
    ends: np.ndarray
    """The best fit, and the ends of the intervals."""
    boundary: np.ndarray
    uncut: np.ndarray
    """Points that would be in the region but for the cuts."""


def locate_cuts(basin: Basin, rng: np.random.Generator) -> bool:
    """Call beside the cuts until every call of a set succeeds or fails as foreseen."""
    for _ in range(min(_SURVEYS_PER_PARAMETER * (len(basin.centre) + 1), _MOST_SURVEYS)):
        if not (basin.surrogate.cuts or basin.history.box.allows):
            return True
        survey, n_before = _survey(basin, rng), len(basin.history.chi2)
        if basin.mend_stated_cuts(np.vstack(survey[1:])):
            continue
        is_located = any(_as_foreseen(basin, survey, rng) for _ in range(_BATCHES_A_SURVEY))
        if len(basin.history.chi2) > n_before:
            basin.refit_region(n_steps=0)
        if is_located and _is_current(survey, basin.surrogate.cuts) and not _gains_afar(basin, rng):
            return True
    return False


def have_held(cuts: Cuts, basin: Basin, first_row: int) -> bool:
    """Return whether `cuts` foresaw which calls near the basin, from `first_row` on, would fail."""
    history, surrogate = basin.history, basin.surrogate
    points = history.points[first_row:]
    excess = cuts.excess(points) / cuts.precision
    wrong = np.where(
        excess > 0, np.isfinite(history.chi2)[first_row:], history.is_excluded[first_row:]
    )
    near = surrogate.ellipsoid.radii(points) < surrogate.trusted_radius
    return not np.any(wrong & near & (np.abs(excess) > 0.5))


def _survey(basin: Basin, rng: np.random.Generator) -> _Survey:
    mode, cuts = basin.mode, basin.surrogate.cuts
    # A plane that is right around its rim is right in the middle too.
    levels = basin.levels if cuts.is_curved.any() else [basin.level]
    ends = [extremes(mode.patch(level), rng, n_starts=1, precise=False) for level in levels]
    uncut = cast_rays(mode.within_cuts(-1e3).patch(basin.level), _RAYS, rng)
    uncut = np.vstack([uncut, uncut + rng.random((_RAYS, 1)) * (rng.permutation(uncut) - uncut)])
    uncut = uncut[
        (cuts.excess(uncut) > cuts.precision) & (basin.surrogate.chi2(uncut) < basin.level + 0.1)
    ]
    boundary = cast_rays(mode.patch(basin.level), _RAYS, rng)
    return _Survey(cuts, np.vstack([mode.lowest_predicted(), *np.vstack(ends)]), boundary, uncut)


def _is_current(survey: _Survey, cuts: Cuts) -> bool:
    """Whether `cuts` lie near where the survey met them."""
    points = np.vstack([survey.ends, survey.boundary])
    then, now = (np.maximum(each.excess(points), -0.1) for each in (survey.cuts, cuts))
    return bool(np.abs(now - then).max() < 0.05)


def _gains_afar(basin: Basin, rng: np.random.Generator) -> bool:
    """Call where chi2 is heading beyond a cut, which may be a band; return whether it is lower."""
    surrogate, history, lowest = basin.surrogate, basin.history, basin.lowest
    depths = np.append(0, rng.random(_RAYS))[:, None]
    ball = depths * random_directions(len(depths), len(basin.centre), rng)
    points = surrogate.extrapolated(basin.level - basin.chi2, ball)
    is_far = surrogate.trusted.radii(surrogate.ellipsoid.whiten(points)) > 1
    points = points[is_far & (surrogate.cuts.excess(points) > 0)]
    basin.call(points[history.box.is_allowed(points)][:_FAR_SIDE_CALLS], "looking beyond a cut")
    if basin.lowest != lowest:
        basin.refit_region()
    return basin.lowest != lowest


def _as_foreseen(basin: Basin, survey: _Survey, rng: np.random.Generator) -> bool:
    """Call a set of trials, a batch at a time, for as long as none is a surprise."""
    history, cuts, axes = basin.history, basin.surrogate.cuts, basin.surrogate.ellipsoid.axes
    if not cuts.margins.any():
        return True
    places = _places(basin, survey, rng)
    sides = cuts.precision * rng.permutation(np.resize([1.0, -1.0], len(places)))
    beside = [cuts.beside(places, sign * sides, axes) for sign in (1, -1)]
    trials = np.vstack([*beside, _far_side(basin, survey), _close_passes(cuts, survey)])
    trials = trials[history.box.is_allowed(trials)]
    size = history.whole_batches(max(4, len(basin.centre) / 2))
    for start in range(0, len(trials), size):
        first_row = len(history.chi2)
        basin.call(trials[start : start + size], "locating a cut")
        if not have_held(cuts, basin, first_row):
            return False
    return True


def _places(basin: Basin, survey: _Survey, rng: np.random.Generator) -> np.ndarray:
    """Return points where cuts that calls locate bound the region: ends, and others in turn.

    The others lie far from earlier trials, for a wrong shape can be right at every one of those.
    """
    history, surrogate = basin.history, basin.surrogate
    cuts, whiten = surrogate.cuts, surrogate.ellipsoid.whiten

    def on_cut(points: np.ndarray) -> np.ndarray:
        depths = [each.linearised(points)[0][:, each.margins > 0] for each in (survey.cuts, cuts)]
        return points[np.hstack(depths).max(axis=1) > -2 * cuts.precision]

    faces = cuts.beside(survey.uncut, 0.0, surrogate.ellipsoid.axes)
    faces = on_cut(np.vstack([survey.boundary, faces[surrogate.chi2(faces) < basin.level]]))
    ends = rng.permutation(on_cut(survey.ends))
    tried = history.points[np.abs(cuts.excess(history.points)) < 3 * cuts.precision]
    n_each = len(basin.centre) // 2 + len(cuts) + _PLACES_A_CURVE * int(cuts.is_curved.sum())
    ends = ends[spread_order(whiten(ends), min(len(ends), n_each))]
    fresh = faces[
        spread_order(whiten(faces), min(len(faces), n_each), whiten(np.vstack([tried, ends])))
    ]
    turns = np.argsort(np.r_[: len(fresh), : len(ends)], kind="stable")
    return np.vstack([fresh, ends])[turns]


def _far_side(basin: Basin, survey: _Survey) -> np.ndarray:
    """Return points where the region would go on if the cuts ended, far from any failure."""
    history, whiten = basin.history, basin.surrogate.ellipsoid.whiten
    points = survey.uncut[basin.surrogate.cuts.excess(survey.uncut) > 0]
    failures = whiten(history.points[history.is_excluded])
    return points[spread_order(whiten(points), min(len(points), _FAR_SIDE_CALLS), failures)]


def _close_passes(cuts: Cuts, survey: _Survey) -> np.ndarray:
    """Return the nearest point of the region to each cut that could yet prove to touch it."""
    points = np.vstack([survey.ends, survey.boundary])
    depths = cuts.linearised(points)[0]
    could_touch = (depths.max(axis=0) > -cuts.margins) & (depths.max(axis=0) < -cuts.precision)
    return points[depths.argmax(axis=0)[could_touch]]
