"""Teaching a surrogate the boundary of its region, until fresh calls bear it out."""

import numpy as np

from cosmoloom.regions.basin import Basin
from cosmoloom.regions.boundary import cast_rays, extremes
from cosmoloom.regions.design import most_informative
from cosmoloom.regions.levels import delta_chi2_for
from cosmoloom.regions.newton import minimise
from cosmoloom.regions.verdict import Validation
import os

DEBUG = os.environ.get("DBG")

# An error of this many sqrt(rise) in chi2 moves the boundary by 0.018 standard deviations.
_TOLERANCE = 0.035
_WORST_IN_TOLERANCES = 3.0
# A best fit this close in chi2 is within 0.05 standard deviations of the true one.
_GAIN_WORTH_A_CALL = 0.002
_POLISHING_CALLS = 3


def tolerance(rise: np.ndarray | float) -> np.ndarray:
    """Return the rms error allowed where chi2 is `rise` above its minimum: 0.12 at 12.6."""
    return _TOLERANCE * np.sqrt(np.maximum(rise, 1))


def refine(basin: Basin, rng: np.random.Generator) -> None:
    """Call where the surrogate is least sure, until it passes a validation or stops improving."""
    ledger, d = basin.ledger, basin.ledger.n_parameters
    history: list[tuple[int, float]] = []
    basin.validation = None
    basin.refit_region()
    while basin.chi2 < basin.level and not _stalled(history, basin):
        size = ledger.whole_batches(max(4, d / 2, len(basin.members) / 10))
        batch = _informative_batch(basin, size, rng)
        misses = _misses(basin, batch, "refining the boundary")[1]
        basin.refit_region()
        rms = float(np.sqrt(np.mean(misses**2))) if len(misses) else np.inf
        history.append((size, rms))
        if DEBUG:
            print(
                len(ledger.chi2),
                f"refine f {basin.chi2:.4f} rms {rms:.2f} reach {basin.reach:.2f} R {basin.radius:.2f} mem {len(basin.members)} n {len(basin.surrogate.process.sites)}",
                np.round(basin.surrogate.process.log_scales / 2.3, 1),
            )
        if rms < 1.5 and ledger.remaining > 5 * d + _POLISHING_CALLS and _validate(basin, rng):
            break
    _polish(basin)
    basin.refined_level = basin.level


def _informative_batch(basin: Basin, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the predicted best fit, if it is a gain, and the least certain points of the region."""
    edge = cast_rays(basin.mode.patch(basin.level), 60 + 4 * size + 4 * len(basin.centre), rng)
    within = basin.centre + rng.uniform(0.2, 1, (len(edge) // 2, 1)) * (edge[::2] - basin.centre)
    candidates = np.vstack([edge, within])
    allowed = tolerance(basin.surrogate.chi2(candidates) - basin.chi2)
    return most_informative(basin, _better_fit(basin), candidates, size, tolerances=allowed)


def _validate(basin: Basin, rng: np.random.Generator) -> bool:
    """Test the surrogate at the ends of the intervals and at random points of the boundary."""
    d, best = len(basin.centre), basin.level - basin.delta_chi2
    levels = [basin.level]
    if basin.chi2 < (one_parameter := best + delta_chi2_for(0.95, 1)) < basin.level - 1:
        levels.append(one_parameter)
    ends = np.vstack([extremes(basin.mode.patch(level), rng).reshape(-1, d) for level in levels])
    n_random = basin.ledger.whole_batches(len(ends) + max(4, d)) - len(ends)
    points = np.vstack([ends, cast_rays(basin.mode.patch(basin.level), n_random, rng)])
    errors, misses = _misses(basin, points, "validating")
    basin.refit_region()
    if not len(errors):
        return False
    passed = np.mean(misses**2) < 1 and np.abs(misses).max() < _WORST_IN_TOLERANCES
    if DEBUG:
        print("validate", np.round(misses, 1))
    basin.validation = Validation(errors, bool(passed))
    return bool(passed)


def _misses(basin: Basin, points: np.ndarray, note: str) -> tuple[np.ndarray, np.ndarray]:
    """Call `points`; return the errors of the predictions made first, also in tolerances."""
    predicted, floor = basin.surrogate.chi2(points), basin.level - basin.delta_chi2
    errors = predicted - basin.call(points, note)
    answered = np.isfinite(errors)
    return errors[answered], (errors / tolerance(predicted - floor))[answered]


def _better_fit(basin: Basin) -> np.ndarray:
    """Return the surrogate's minimum as ``(1, d)``, or ``(0, d)`` if it is not worth a call."""
    surrogate = basin.surrogate
    point, _ = minimise(
        lambda points, _: surrogate.taylor(points),
        basin.centre[None],
        surrogate.frame.metric,
        tolerance=1e-6,
    )
    gain = basin.surrogate.chi2(basin.centre[None]) - basin.surrogate.chi2(point)
    return point[(gain > _GAIN_WORTH_A_CALL) & ~basin.on_failed_ground(point)]


def _polish(basin: Basin) -> None:
    for _ in range(_POLISHING_CALLS):
        point = _better_fit(basin)
        if not len(point):
            return
        basin.call(point, "polishing the best fit")
        basin.refit_region(n_steps=0)


def _stalled(history: list[tuple[int, float]], basin: Basin) -> bool:
    """Whether the later half of many calls did hardly better than the quarter before it."""
    if not history:
        return False
    errors = np.repeat([rms for _, rms in history], [size for size, _ in history])
    n_calls = len(errors)
    if n_calls < 200 + 4 * basin.n_terms:
        return False
    earlier, later = errors[n_calls // 4 : n_calls // 2], errors[3 * n_calls // 4 :]
    return bool(np.median(later) >= 0.7 * np.median(earlier))
