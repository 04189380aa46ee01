"""Teaching a surrogate the boundary of its region, until fresh calls bear it out."""

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays, extremes, islands
from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.intervals.levels import ONE_SIGMA, delta_chi2_for
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.design import most_informative
from cosmoloom.regions.search.frontier import lowest_before_failures

# An error of this many sqrt(rise) in chi2 moves the boundary by 0.018 standard deviations.
_TOLERANCE = 0.035
_WORST_IN_TOLERANCES = 3.0
# The least certain points err more than typical ones: this many tolerances promise a pass.
_READY = 1.1
# A best fit this close in chi2 is within 0.05 standard deviations of the true one.
_GAIN_WORTH_A_CALL = 0.002
_POLISHING_CALLS_PER_PARAMETER = 15


def tolerance(rise: np.ndarray | float, delta_chi2: float) -> np.ndarray:
    """Return the rms error allowed where chi2 is `rise` above its minimum: 0.12 at 12.6."""
    return _TOLERANCE * np.sqrt(np.maximum(rise, 1)) * min(delta_chi2, 1)


def refine(basin: Basin, rng: np.random.Generator) -> None:
    """Call where the surrogate is least sure, until it passes a validation or stops improving."""
    history, d = basin.history, basin.history.n_parameters
    recent_misses: list[float] = []
    basin.validation = None
    basin.refit_region()
    while basin.chi2 < basin.level and not _stalled(recent_misses, basin):
        size = history.whole_batches(max(4, d / 2, len(basin.members) / 10))
        batch = _informative_batch(basin, size, rng, with_ends=len(recent_misses) >= 4 * d)
        misses = _misses(basin, batch, "refining the boundary")[1]
        basin.refit_region()
        rms = float(np.sqrt(np.mean(misses**2))) if len(misses) else np.inf
        recent_misses += [rms] * size
        if rms < _READY and history.remaining > 6 * d and _validate(basin, rng):
            break
    basin.refined_level = basin.level
    _polish(basin)


def _informative_batch(
    basin: Basin, size: int, rng: np.random.Generator, *, with_ends: bool
) -> np.ndarray:
    """Return the predicted best fit, if it is a gain, and the least certain points of the region.

    Rays seldom reach the tips of a bent region; the ends of its intervals, dearer to find, do.
    """
    patch, d = basin.mode.patch(basin.level), len(basin.centre)
    edge = cast_rays(patch, 60 + 4 * size + 4 * d, rng)
    inner = basin.centre + rng.uniform(0.2, 1, (len(edge) // 2, 1)) * (edge[::2] - basin.centre)
    candidates = np.vstack([edge, inner])
    if with_ends:
        candidates = np.vstack([candidates, *extremes(patch, rng, n_starts=1, precise=False)])
    allowed = tolerance(basin.surrogate.chi2(candidates) - basin.chi2, basin.delta_chi2)
    return most_informative(basin, _better_fit(basin), candidates, size, tolerances=allowed)


def _validate(basin: Basin, rng: np.random.Generator) -> bool:
    """Test the surrogate at the ends of the intervals and at random points of the boundary.

    Every end of the region is tested, and every other end of the 68% and 95% profile intervals:
    all of them, if calls fail nearby.
    """
    d, level, mode = len(basin.centre), basin.level, basin.mode.with_inner_minima()
    ends = [extremes(mode.patch(level), rng).reshape(-1, d), islands(mode.patch(level), rng)[:d]]
    for turn, probability in enumerate([ONE_SIGMA, 0.95]):
        inner = level - basin.delta_chi2 + delta_chi2_for(probability, 1)
        if basin.chi2 < inner < level - 1:
            tested = (np.add.outer(np.arange(d), [0, 1]) % 2 == turn) | basin.has_failures
            ends.append(extremes(mode.patch(inner), rng)[tested])
    n_ends = sum(map(len, ends))
    n_random = basin.history.whole_batches(n_ends + max(4, d)) - n_ends
    points = np.vstack([*ends, cast_rays(mode.patch(level), n_random, rng)])
    # The least certain go first: if the test is to fail, it fails there, and the rest is saved.
    points = points[np.argsort(-np.diag(mode.surrogate.covariance(points)), kind="stable")]
    errors, misses = np.empty((2, 0))
    for stage in np.split(points, [basin.history.whole_batches(len(points) / 8)]):
        errors, misses = np.hstack([[errors, misses], _misses(basin, stage, "validating")])
        passed = np.sum(misses**2) < len(points) and np.all(np.abs(misses) < _WORST_IN_TOLERANCES)
        if not passed:
            break
    basin.refit_region()
    if not len(errors):
        return False
    basin.validation = Validation(errors, bool(passed and np.mean(misses**2) < 1))
    return basin.validation.passed


def _misses(basin: Basin, points: np.ndarray, note: str) -> tuple[np.ndarray, np.ndarray]:
    """Call `points`; return the errors of the predictions made first, also in tolerances."""
    predicted, floor = basin.surrogate.chi2(points), basin.level - basin.delta_chi2
    errors = predicted - basin.call(points, note)
    answered = np.isfinite(errors)
    return errors[answered], (errors / tolerance(predicted - floor, basin.delta_chi2))[answered]


def _better_fit(basin: Basin) -> np.ndarray:
    """Return the surrogate's minimum as ``(1, d)``, or ``(0, d)`` if it is not worth a call."""
    surrogate = basin.surrogate
    point = basin.mode.lowest_predicted()
    if basin.nearest_call_failed(point)[0]:
        # With no edge to slide along, the failure was a lone one and half the way will do.
        point = np.vstack([lowest_before_failures(basin), (point + basin.centre) / 2])[:1]
    gain = surrogate.chi2(basin.centre[None]) - surrogate.chi2(point)
    return point[gain > _GAIN_WORTH_A_CALL * min(basin.delta_chi2, 1)]


def _polish(basin: Basin) -> None:
    """Call the predicted best fit until it is the true one, or as near as failures allow."""
    for _ in range(_POLISHING_CALLS_PER_PARAMETER * len(basin.centre)):
        point, before = _better_fit(basin), basin.chi2
        if not len(point) or basin.call(point, "polishing the best fit")[0] >= before:
            return
        if basin.chi2 < before:
            basin.refit_region(n_steps=0)


def _stalled(recent_misses: list[float], basin: Basin) -> bool:
    """Whether the errors of many calls, in order, have all but stopped falling."""
    n_calls = len(recent_misses)
    if n_calls < 200 + 4 * basin.n_terms:
        return False
    earlier, later = recent_misses[n_calls // 4 : n_calls // 2], recent_misses[3 * n_calls // 4 :]
    return bool(np.median(later) >= 0.8 * np.median(earlier))
