"""Testing a surrogate by fresh calls, wherever a result will rest on them."""

import numpy as np

from cosmoloom.regions.intervals.boundary import Patch, cast_rays, extremes, islands
from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.intervals.profiles import profile
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.design import around, most_informative
from cosmoloom.regions.surrogate.cuts import ON_CUT
from cosmoloom.regions.surrogate.kernels import squared_distances

WORST_IN_TOLERANCES = 3.0
"""No one error may be greater."""

# In whitened units: a call vouches for the points this near, whatever the process may think.
_VOUCHED = 0.2
# A point is suspect if chi2 has risen this many times less than in the ellipsoid's own Gaussian.
_SAGGING = 3.0
# As a share of an interval: how far its end may lie beyond the outermost call.
_OVERREACH = 0.02
_PROFILE_NODES = 9


def errors_at(basin: Basin, points: np.ndarray, note: str) -> tuple[np.ndarray, np.ndarray]:
    """Call `points`; return the errors of the predictions made first, also in tolerances.

    Both are NaN where a call failed.
    """
    points = basin.allowed(points)
    predicted = basin.surrogate.chi2(points)
    allowed = basin.tolerance(predicted)
    errors = predicted - basin.call(points, note)
    misses, answered = errors / allowed, np.isfinite(errors)
    basin.misses += zip(points[answered], misses[answered], strict=True)
    if answered.any():
        basin.history.latest_error = rms(errors)
    return errors, misses


def rms(errors: np.ndarray) -> float:
    """Return the root mean square of the `errors` that are not NaN; infinity if there are none."""
    answered = errors[np.isfinite(errors)]
    return float(np.sqrt(np.mean(answered**2))) if len(answered) else np.inf


def validate(basin: Basin, rng: np.random.Generator) -> bool:
    """Test the surrogate at the ends of the intervals and at random points of the boundary.

    Every end of the region is tested, and every other end of the 68% and 95% profile intervals.
    """
    history, d, level = basin.history, len(basin.centre), basin.level
    mode = _callable_mode(basin)
    ends = [extremes(mode.patch(level), rng).reshape(-1, d), islands(mode.patch(level), rng)[:d]]
    for turn, inner in enumerate(basin.levels[1:]):
        ends.append(extremes(mode.patch(inner), rng)[np.add.outer(range(d), [0, 1]) % 2 == turn])
    n_ends = sum(map(len, ends))
    n_random = history.whole_batches(n_ends + max(4, d)) - n_ends
    points = np.vstack([*ends, cast_rays(mode.patch(level), n_random, rng)])
    # The least certain go first: if the test is to fail, it fails there, and the rest is saved.
    points = points[np.argsort(-mode.surrogate.uncertainty(points), kind="stable")]
    errors, misses = np.empty((2, 0))
    for stage in np.split(points, [history.whole_batches(len(points) / 8)]):
        errors, misses = np.hstack([[errors, misses], errors_at(basin, stage, "validating")])
        passed = np.nansum(misses**2) < len(points) and not any(abs(misses) > WORST_IN_TOLERANCES)
        if not passed:
            break
    basin.refit_region()
    answered = np.isfinite(errors)
    if not answered.any():
        return False
    passed = passed and rms(misses) < 1
    basin.validation = Validation(errors[answered], bool(passed))
    return basin.validation.passed


def unchecked_points(basin: Basin, rng: np.random.Generator, *, overcaution: float) -> np.ndarray:
    """Return a batch of points that a result would rest on, and that no call yet vouches for.

    These are sought on the final surrogate: its dips, the ends of its intervals, its contours and
    its profile curves. Its uncertainty has proved too great by the factor `overcaution`.
    """
    mode, d = _callable_mode(basin), len(basin.centre)
    surrogate, patches = mode.surrogate, [mode.patch(level) for level in basin.levels]
    ends = np.vstack([extremes(patch, rng, n_starts=2).reshape(-1, d) for patch in patches])
    marks = np.vstack([ends, mode.minima(), islands(patches[0], rng)])
    if surrogate.outline:
        marks = np.vstack([marks, _along_profiles(patches[0], ends, rng)])
    contours = [cast_rays(patch, 100, rng) for patch in patches]
    points = np.vstack([marks, around(surrogate, ends, rng), *contours])
    allowed = overcaution * basin.allowed_uncertainty(surrogate.chi2(points))
    required = _far_from_calls(basin, marks)
    if not (n_unsure := np.sum(surrogate.uncertainty(points) > allowed)):
        return required
    size = len(required) + max(4, min(n_unsure, len(basin.members) / 10))
    size = basin.history.whole_batches(size)
    return most_informative(basin, required, points, size, tolerances=allowed)


def _along_profiles(patch: Patch, ends: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the points on which each parameter's profile curve rests, between its `ends`."""
    grids = np.linspace(ends.min(axis=0), ends.max(axis=0), _PROFILE_NODES + 2)[1:-1].T
    fits = [profile(patch, [index], grid[:, None], rng) for index, grid in enumerate(grids)]
    chi2, points = (np.concatenate(part) for part in zip(*fits, strict=True))
    is_inside = chi2 < patch.surrogate.chi2_centre + patch.rise
    return points[is_inside & (patch.surrogate.cuts.excess(points) < ON_CUT)]


def _far_from_calls(basin: Basin, points: np.ndarray) -> np.ndarray:
    """Return those `points` that need a call however sure the process is, for it can be too sure.

    They lie beyond all the calls in the region, or in a sag of the surrogate that has none.
    """
    history, surrogate, ellipsoid = basin.history, basin.surrogate, basin.surrogate.ellipsoid
    z, calls = ellipsoid.whiten(points), ellipsoid.whiten(history.points[np.isfinite(history.chi2)])
    is_sagging = np.sum(z**2, axis=1) > _SAGGING * surrogate.rise(points) / ellipsoid.height
    is_alone = squared_distances(z, calls).min(axis=1) > _VOUCHED**2
    reached = history.points[basin.members]
    overreach = np.maximum(points - reached.max(axis=0), reached.min(axis=0) - points)
    is_beyond = np.any(overreach > _OVERREACH * np.ptp(points, axis=0) + 1e-15, axis=1)
    chosen = (is_sagging & is_alone) | is_beyond
    return points[chosen][np.unique((z[chosen] / _VOUCHED).round(), axis=0, return_index=True)[1]]


def _callable_mode(basin: Basin) -> Mode:
    """Return the mode kept clear enough of its cuts for calls to succeed."""
    return basin.mode.within_cuts(2 * basin.surrogate.cuts.precision).with_inner_minima()
