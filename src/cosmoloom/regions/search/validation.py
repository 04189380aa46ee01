"""Testing a surrogate and its cuts by fresh calls, wherever a result will rest on them."""

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays, extremes, islands, spread_order
from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.intervals.levels import ONE_SIGMA, delta_chi2_for
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.design import most_informative
from cosmoloom.regions.surrogate.cuts import PRECISION

_WORST_IN_TOLERANCES = 3.0
_PROFILE_LEVELS = delta_chi2_for(ONE_SIGMA, 1), delta_chi2_for(0.95, 1)


def errors_at(basin: Basin, points: np.ndarray, note: str) -> tuple[np.ndarray, np.ndarray]:
    """Call `points`; return the errors of the predictions made first, also in tolerances.

    Both are NaN where a call failed.
    """
    points = basin.allowed(points)
    predicted = basin.surrogate.chi2(points)
    allowed = basin.tolerance(predicted)
    errors = predicted - basin.call(points, note)
    basin.note_errors(points, errors / allowed)
    return errors, errors / allowed


def validate(basin: Basin, rng: np.random.Generator) -> bool:
    """Test the surrogate at the ends of the intervals and at random points of the boundary.

    Every end of the region is tested, and every other end of the 68% and 95% profile intervals.
    """
    history, d, level = basin.history, len(basin.centre), basin.level
    mode = basin.mode.within_cuts(3 * PRECISION).with_inner_minima()
    ends = [extremes(mode.patch(level), rng).reshape(-1, d), islands(mode.patch(level), rng)[:d]]
    for turn, inner in enumerate(_inner_levels(basin)):
        ends.append(extremes(mode.patch(inner), rng)[np.add.outer(range(d), [0, 1]) % 2 == turn])
    n_ends = sum(map(len, ends))
    n_random = history.whole_batches(n_ends + max(4, d)) - n_ends
    points = np.vstack([*ends, cast_rays(mode.patch(level), n_random, rng)])
    # The least certain go first: if the test is to fail, it fails there, and the rest is saved.
    points = points[np.argsort(-mode.surrogate.uncertainty(points), kind="stable")]
    errors, misses = np.empty((2, 0))
    for stage in np.split(points, [history.whole_batches(len(points) / 8)]):
        errors, misses = np.hstack([[errors, misses], errors_at(basin, stage, "validating")])
        passed = np.nansum(misses**2) < len(points) and not any(abs(misses) > _WORST_IN_TOLERANCES)
        if not passed:
            break
    basin.refit_region()
    answered = np.isfinite(errors)
    if not answered.any():
        return False
    passed = passed and np.mean(misses[answered] ** 2) < 1
    basin.validation = Validation(errors[answered], bool(passed))
    return basin.validation.passed


def unchecked_points(basin: Basin, rng: np.random.Generator) -> np.ndarray:
    """Return a batch of points that a result would rest on, and that no call yet vouches for.

    These are sought on the final surrogate: its dips, the ends of its intervals and its contours.
    """
    mode = basin.mode.within_cuts(3 * PRECISION).with_inner_minima()
    d, surrogate = len(basin.centre), mode.surrogate
    patches = [mode.patch(level) for level in (*_inner_levels(basin), basin.level)]
    points = np.vstack(
        [
            *(extremes(patch, rng, n_starts=2).reshape(-1, d) for patch in patches),
            *(cast_rays(patch, 100, rng) for patch in patches),
            mode.minima(),
            islands(patches[-1], rng),
        ]
    )
    allowed = basin.allowed_uncertainty(surrogate.chi2(points))
    unsure = surrogate.uncertainty(points) > allowed
    if not unsure.any():
        return points[:0]
    size = basin.history.whole_batches(max(4, min(unsure.sum(), len(basin.members) / 10)))
    return most_informative(basin, points[:0], points, size, tolerances=allowed)


def cuts_are_located(basin: Basin, rng: np.random.Generator) -> bool:
    """Call on either side of the cuts that bound the region; return whether all came as foreseen.

    A cut that the caller stated needs no call.
    """
    mode, history = basin.mode, basin.history
    cuts, ellipsoid = mode.surrogate.cuts, mode.surrogate.ellipsoid
    if not cuts.margins.any():
        return True
    patch = mode.patch(basin.level)
    points = np.vstack([basin.centre, *extremes(patch, rng, n_starts=2), cast_rays(patch, 99, rng)])
    values, normals = cuts.linearised(points)
    on_cut = np.flatnonzero(values[:, cuts.margins > 0].max(axis=1) > -PRECISION)
    if not len(on_cut):
        return True
    n_curved = int(cuts.curvatures.any(axis=1).sum())
    n_places = min(len(on_cut), len(basin.centre) + 2 * (len(cuts) + n_curved))
    on_cut = rng.permutation(on_cut)
    rows = on_cut[spread_order(ellipsoid.whiten(points[on_cut]), n_places)]
    which = np.where(cuts.margins > 0, values[rows], -np.inf).argmax(axis=1)
    outwards = normals[rows, which] @ ellipsoid.axes.T
    outwards /= np.sum(outwards**2, axis=1, keepdims=True)
    # Where the calls leave a wide gap, places spread across it narrow it fastest.
    steps = np.maximum(PRECISION, cuts.margins[which] * rng.uniform(0.1, 0.6, n_places))
    offsets = steps[:, None] * outwards @ ellipsoid.axes
    sides = np.resize([1.0, -1.0], (n_places, 1))
    trials = np.vstack([points[rows] + sides * offsets, points[rows] - sides * offsets])
    trials = np.clip(np.vstack([trials, _far_side(mode, basin.level, rng)]), 0, 1)
    trials = trials[history.box.is_allowed(trials) & (np.abs(cuts.excess(trials)) > PRECISION / 2)]
    size = history.whole_batches(max(4, len(basin.centre) / 2))
    for stage in np.split(trials, range(size, len(trials), size)):
        failed = np.isnan(basin.call(stage, "locating a cut"))
        is_beyond = cuts.excess(stage) > 0
        # Of a failure on the near side, only a second look can tell whether it was an accident.
        if np.any(is_beyond & ~failed) or np.any(
            basin.surrogate.cuts.excess(stage[~is_beyond]) > 0
        ):
            return False
        if np.any(steps > PRECISION):
            return False
    return True


def _far_side(mode: Mode, level: float, rng: np.random.Generator) -> np.ndarray:
    """Return a few points well beyond the cuts, where the region would go on if they ended."""
    cuts = mode.surrogate.cuts
    uncut = mode.within_cuts(-1e3).patch(level)
    points = cast_rays(uncut, 60, rng)
    points = points[np.argsort(-cuts.excess(points), kind="stable")]
    points = points[cuts.excess(points) > PRECISION]
    if not len(points):
        return points
    return points[spread_order(mode.surrogate.ellipsoid.whiten(points), min(len(points), 3))]


def _inner_levels(basin: Basin) -> list[float]:
    """Return the chi2 of the 68% and 95% profile intervals, where the basin reaches them."""
    levels = basin.level - basin.delta_chi2 + np.array(_PROFILE_LEVELS)
    return [level for level in levels if basin.chi2 < level < basin.level - 1]
