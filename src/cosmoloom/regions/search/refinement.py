"""Teaching a surrogate the boundary of its region, until fresh calls bear it out."""

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays, extremes
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.design import most_informative
from cosmoloom.regions.search.noise import measure_noise
from cosmoloom.regions.search.validation import (
    cuts_are_located,
    errors_at,
    unchecked_points,
    validate,
)

# The least certain points err more than typical ones: this many tolerances promise a pass.
_READY = 1.1
# A best fit this close in chi2 is within 0.05 standard deviations of the true one.
_GAIN_WORTH_A_CALL = 0.002
_POLISHING_CALLS_PER_PARAMETER = 15
_CUT_ROUNDS_PER_PARAMETER = 30


def refine(basin: Basin, rng: np.random.Generator) -> None:
    """Call where the surrogate is least sure, until it is confirmed or stops improving."""
    history, d = basin.history, basin.history.n_parameters
    progress: list[float] = []  # for each call, the rms error of its batch in tolerances
    next_noise_test = 20 + 2 * basin.n_terms
    basin.validation, basin.is_confirmed, basin.misses = None, False, []
    basin.refit_region()
    while basin.chi2 < basin.level and not _stalled(progress, basin):
        size = history.whole_batches(max(4, d / 2, len(basin.members) / 10))
        batch = _informative_batch(basin, size, rng, with_ends=len(progress) >= 4 * d)
        rms = _rms(errors_at(basin, batch, "refining the boundary")[1])
        basin.refit_region()
        progress += [rms] * size
        if rms < _READY and history.remaining > 6 * d and _confirm(basin, rng):
            basin.is_confirmed = True
            break
        if len(basin.misses) >= next_noise_test and _looks_noisy(basin):
            history.noise = max(history.noise, measure_noise(basin, rng))
            next_noise_test = 2 * len(basin.misses) + 40
            basin.refit_region()
    else:
        _polish(basin)
    basin.refined_level = basin.level


def _confirm(basin: Basin, rng: np.random.Generator) -> bool:
    """Locate the cuts, validate, and then call whatever the final surrogate is unsure of."""
    if not (_locate_cuts(basin, rng) and validate(basin, rng)):
        return False
    n_most = 2 * len(basin.history.chi2) + 400 * bool(basin.history.noise)
    while len(basin.history.chi2) < n_most:
        _polish(basin)
        if not len(points := unchecked_points(basin, rng)):
            return True
        misses = errors_at(basin, points, "checking the result")[1]
        basin.refit_region()
        if _rms(misses) > 2 * _READY:
            break
    return False


def _locate_cuts(basin: Basin, rng: np.random.Generator) -> bool:
    for _ in range(_CUT_ROUNDS_PER_PARAMETER * len(basin.centre)):
        n_before = len(basin.history.chi2)
        is_located = cuts_are_located(basin, rng)
        if len(basin.history.chi2) > n_before:
            basin.refit_region(n_steps=0)
        if is_located:
            return True
    return False


def _rms(misses: np.ndarray) -> float:
    answered = misses[np.isfinite(misses)]
    return float(np.sqrt(np.mean(answered**2))) if len(answered) else np.inf


def _looks_noisy(basin: Basin) -> bool:
    """Whether the process puts down to noise an error that would keep it from being confirmed."""
    surrogate = basin.surrogate
    unexplained = surrogate.ellipsoid.height * surrogate.process.noise
    if basin.history.has_residuals:
        unexplained *= 2 * np.sqrt(1 + abs(basin.chi2) / surrogate.ellipsoid.height)
    return bool(unexplained > 0.5 * basin.tolerance(basin.chi2))


def _informative_batch(
    basin: Basin, size: int, rng: np.random.Generator, *, with_ends: bool
) -> np.ndarray:
    """Return the predicted best fit, if it is a gain, and the least certain points of the region.

    Rays seldom reach the tips of a bent region; the ends of its intervals, dearer to find, do.
    """
    patch, d = basin.mode.patch(basin.level), len(basin.centre)
    edge = cast_rays(patch, 60 + 4 * size + 4 * d, rng)
    inner = basin.centre + rng.uniform(0.2, 1, (len(edge) // 2, 1)) * (edge[::2] - basin.centre)
    candidates = np.vstack([edge, inner[patch.surrogate.cuts.excess(inner) < 0]])
    if with_ends:
        candidates = np.vstack([candidates, *extremes(patch, rng, n_starts=1, precise=False)])
    allowed = basin.tolerance(basin.surrogate.chi2(candidates))
    return most_informative(basin, _better_fit(basin), candidates, size, tolerances=allowed)


def _better_fit(basin: Basin) -> np.ndarray:
    """Return the surrogate's minimum as ``(1, d)``, or ``(0, d)`` if it is not worth a call."""
    surrogate = basin.surrogate
    point = basin.mode.lowest_predicted()
    gain = surrogate.chi2(basin.centre[None]) - surrogate.chi2(point)
    return point[gain > _GAIN_WORTH_A_CALL * min(basin.delta_chi2, 1)]


def _polish(basin: Basin) -> None:
    """Call the predicted best fit until it is the true one, or as near as a cut allows."""
    for _ in range(_POLISHING_CALLS_PER_PARAMETER * len(basin.centre)):
        point, before = _better_fit(basin), basin.chi2
        if not len(point):
            return
        chi2 = basin.call(point, "polishing the best fit")[0]
        if chi2 >= before and not basin.history.noise:
            return
        if np.isfinite(chi2):
            basin.refit_region(n_steps=0)


def _stalled(progress: list[float], basin: Basin) -> bool:
    """Whether the errors of many calls, in order, have all but stopped falling."""
    n_calls = len(progress)
    if n_calls < 200 + 4 * basin.n_terms:
        return False
    earlier, later = progress[n_calls // 4 : n_calls // 2], progress[3 * n_calls // 4 :]
    return bool(np.median(later) >= 0.8 * np.median(earlier))
