"""Teaching a surrogate the boundary of its region, until fresh calls bear it out."""

from typing import NamedTuple

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays, extremes, islands
from cosmoloom.regions.search.basin import LONG_ARM, Basin
from cosmoloom.regions.search.cut_checks import have_held, locate_cuts
from cosmoloom.regions.search.design import around, most_informative
from cosmoloom.regions.search.roughness import WILD, find_cliff, measure_noise
from cosmoloom.regions.search.validation import errors_at, rms, unchecked_points, validate
from cosmoloom.regions.surrogate.cuts import PRECISION

# The least certain points err more than typical ones: this many tolerances promise a pass.
_READY = 1.1
# A best fit this close in chi2 is within 0.05 standard deviations of the true one.
_GAIN_WORTH_A_CALL = 0.002
_POLISHING_CALLS_PER_PARAMETER = 15
_FIRST_WILD_CALLS = 3
# Of the uncertainty, where the least certain points come out well within their tolerance.
_MOST_OVERCAUTION = 4.0
# Cuts that could not be located in this many attempts will not be.
_ATTEMPTS_AT_CUTS = 2


class _Progress(NamedTuple):
    """After a call: the rms error of its batch in tolerances, and the widths of the region."""

    error: float
    widths: np.ndarray


def refine(basin: Basin, rng: np.random.Generator) -> None:
    """Call where the surrogate is least sure, until it is confirmed or stops improving."""
    history, d = basin.history, basin.history.n_parameters
    progress: list[_Progress] = []
    roughness, n_attempts_at_cuts = _RoughnessTests(basin), 0
    basin.validation, basin.is_confirmed, basin.misses = None, False, []
    basin.refit_region()
    while basin.chi2 < basin.level and not _stalled(progress, basin):
        batch = _informative_batch(basin, rng, with_ends=len(progress) >= 4 * d)
        error = rms(errors_at(basin, batch, "refining the boundary")[1])
        basin.refit_region()
        progress += [_Progress(error, np.ptp(history.points[basin.members], axis=0))] * len(batch)
        if error < _READY and history.remaining > 6 * d:
            basin.has_lost_cuts = not locate_cuts(basin, rng)
            basin.is_confirmed = not basin.has_lost_cuts and _confirm(basin, rng)
            n_attempts_at_cuts += basin.has_lost_cuts
            if basin.is_confirmed or n_attempts_at_cuts == _ATTEMPTS_AT_CUTS:
                break
        if roughness.make_due(rng):
            progress = []
    if not basin.is_confirmed:
        _polish(basin)
    basin.refined_level = basin.level


class _RoughnessTests:
    """Tests for noise and cliffs, which more calls would not cure. Each falls due less often."""

    def __init__(self, basin: Basin) -> None:
        self._basin, self._first_row = basin, len(basin.history.chi2)
        self._next_cliff_test = _FIRST_WILD_CALLS
        self._next_noise_test = 20 + 2 * basin.n_terms

    def make_due(self, rng: np.random.Generator) -> bool:
        """Make any test that is due; return whether it found a cliff, or more noise."""
        basin, history = self._basin, self._basin.history
        rises = history.chi2[self._first_row :] - history.chi2_min
        wild = self._first_row + np.flatnonzero(rises > WILD * max(basin.delta_chi2, 1))
        n_tested, noise = len(basin.misses), history.noise
        if len(wild) >= self._next_cliff_test:
            found = find_cliff(basin, wild)
            self._next_cliff_test = _FIRST_WILD_CALLS if found else 4 * len(wild)
        elif n_tested >= self._next_noise_test and (
            _looks_noisy(basin) or _has_levelled_off([miss for _, miss in basin.misses])
        ):
            history.noise = max(noise, measure_noise(basin, rng))
            found, self._next_noise_test = history.noise > 1.5 * noise, 2 * n_tested + 40
        else:
            return False
        basin.refit_region()
        return found


def _confirm(basin: Basin, rng: np.random.Generator) -> bool:
    """Validate, and then call whatever the final surrogate is unsure of."""
    history, overcaution = basin.history, 1.0
    cuts, first_row = basin.surrogate.cuts, len(history.chi2)
    if not validate(basin, rng):
        return False
    n_most = 2 * len(history.chi2) + 400 * bool(history.noise)
    for _ in range(n_most):
        _polish(basin)
        if not have_held(cuts, basin, first_row):
            if not locate_cuts(basin, rng):
                return False
            cuts, first_row = basin.surrogate.cuts, len(history.chi2)
            _polish(basin)
        points, n_before = unchecked_points(basin, rng, overcaution=overcaution), len(history.chi2)
        if not len(points):
            return True
        error = rms(errors_at(basin, points, "checking the result")[1])
        basin.refit_region()
        if np.inf > error > 2 * _READY or not n_before < len(history.chi2) < n_most:
            break
        overcaution = (
            min(1.5 * overcaution, _MOST_OVERCAUTION) if error < 0.5 and not history.noise else 1
        )
    return False


def _looks_noisy(basin: Basin) -> bool:
    """Whether the process puts down to noise an error that would keep it from being confirmed."""
    surrogate = basin.surrogate
    unexplained = surrogate.ellipsoid.height * surrogate.process.noise
    if basin.history.has_residuals:
        unexplained *= 2 * np.sqrt(1 + abs(basin.chi2) / surrogate.ellipsoid.height)
    return bool(unexplained > 0.5 * basin.tolerance(basin.chi2))


def _informative_batch(basin: Basin, rng: np.random.Generator, *, with_ends: bool) -> np.ndarray:
    """Return the predicted best fit, if it is a gain, and the least certain points of the region.

    Rays seldom reach the tips of a bent region; the ends of its intervals, dearer to find, do.
    """
    patch, d = basin.mode.patch(basin.level), len(basin.centre)
    size = basin.history.whole_batches(max(4, d / 2, len(basin.members) / 10))
    edge = cast_rays(patch, 60 + 4 * size + 4 * d, rng)
    inner = basin.centre + rng.uniform(0.2, 1, (len(edge) // 2, 1)) * (edge[::2] - basin.centre)
    candidates = np.vstack([edge, inner[patch.surrogate.cuts.excess(inner) < 0]])
    if with_ends:
        ends = np.concatenate(extremes(patch, rng, n_starts=1, precise=False))
        tips = ends[patch.surrogate.ellipsoid.radii(ends) > LONG_ARM]
        candidates = np.vstack([candidates, ends, around(patch.surrogate, tips, rng)])
    if basin.surrogate.outline:
        candidates = np.vstack([candidates, islands(patch, rng)])
    allowed, required = basin.tolerance(basin.surrogate.chi2(candidates)), _better_fit(basin)
    # A process that has lately been right is believed when it says that few calls are needed.
    is_reliable = rms(np.array([miss for _, miss in basin.misses[-size:]])) < _READY
    enough = 0.3 if is_reliable and not basin.history.noise else 0.0
    return most_informative(basin, required, candidates, size, tolerances=allowed, enough=enough)


def _better_fit(basin: Basin) -> np.ndarray:
    """Return the surrogate's minimum as ``(1, d)``, or ``(0, d)`` if it is not worth a call."""
    surrogate, margins = basin.surrogate, basin.surrogate.cuts.margins
    # Half of the calls right on a cut would fail, and they locate it no better than this.
    point = basin.mode.within_cuts(np.minimum(margins, PRECISION / 4)).lowest_predicted()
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


def _stalled(progress: list[_Progress], basin: Basin) -> bool:
    """Whether, after many calls, the errors have all but stopped falling and the region growing."""
    n_calls = len(progress)
    if n_calls < 200 + 4 * basin.n_terms:
        return False
    has_grown = np.any(progress[-1].widths > 1.1 * progress[3 * n_calls // 4].widths)
    return not has_grown and _has_levelled_off([each.error for each in progress])


def _has_levelled_off(errors: list[float]) -> bool:
    _, earlier, _, later = np.array_split(np.abs(errors), 4)
    return bool(np.median(later) >= 0.8 * np.median(earlier))
