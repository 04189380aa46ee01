"""Testing a surrogate by fresh calls, wherever a result will rest on them."""

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays, extremes, islands
from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.design import around, most_informative
from cosmoloom.regions.surrogate.kernels import squared_distances

_WORST_IN_TOLERANCES = 3.0
# In whitened units: a call vouches for the points this near, whatever the process may think.
_VOUCHED = 0.2
# A point is suspect if chi2 has risen this many times less than in the ellipsoid's own Gaussian.
_SAGGING = 3.0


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


def unchecked_points(basin: Basin, rng: np.random.Generator, *, overcaution: float) -> np.ndarray:
    """Return a batch of points that a result would rest on, and that no call yet vouches for.

    These are sought on the final surrogate: its dips, the ends of its intervals and its contours.
    Its uncertainty is known to be too great by the factor `overcaution`. It may also be too small,
    so an end of the region, a dip or a sag that lies far from any call is called in any case.
    """
    mode, history = _callable_mode(basin), basin.history
    d, surrogate, ellipsoid = len(basin.centre), mode.surrogate, mode.surrogate.ellipsoid
    patches = [mode.patch(level) for level in basin.levels]
    ends = [extremes(patch, rng, n_starts=2).reshape(-1, d) for patch in patches]
    marks = np.vstack([*ends, mode.minima(), islands(patches[0], rng)])
    points = np.vstack(
        [
            marks,
            around(surrogate, np.vstack(ends), rng),
            *(cast_rays(patch, 100, rng) for patch in patches),
        ]
    )

    z, answered = ellipsoid.whiten(marks), np.isfinite(history.chi2)
    gaps = squared_distances(z, ellipsoid.whiten(history.points[answered])).min(axis=1)
    sags = np.sum(z**2, axis=1) > _SAGGING * surrogate.rise(marks) / ellipsoid.height
    reached = history.points[basin.members]
    overreach = np.maximum(marks - reached.max(axis=0), reached.min(axis=0) - marks)
    is_beyond_calls = np.any(overreach > 0.02 * np.ptp(marks, axis=0) + 1e-15, axis=1)
    far = marks[(sags & (gaps > _VOUCHED**2)) | is_beyond_calls]
    far = far[np.unique(ellipsoid.whiten(far).round(1), axis=0, return_index=True)[1]]

    allowed = overcaution * basin.allowed_uncertainty(surrogate.chi2(points))
    n_unsure = np.sum(surrogate.uncertainty(points) > allowed)
    if not n_unsure:
        return far
    size = history.whole_batches(len(far) + max(4, min(n_unsure, len(basin.members) / 10)))
    return most_informative(basin, far, points, size, tolerances=allowed)


def _callable_mode(basin: Basin) -> Mode:
    """Return the mode kept clear enough of its cuts for calls to succeed."""
    return basin.mode.within_cuts(2 * basin.surrogate.cuts.precision).with_inner_minima()
