"""Whether a search that has ended has earned the word "converged", and if not, why."""

from collections.abc import Sequence

import numpy as np

from cosmoloom.regions.intervals.convergence import Convergence, Validation
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.validation import WORST_IN_TOLERANCES

CLEARLY = 0.1
"""As a share of the confidence level: a difference in chi2 that no surrogate's error excuses."""

_RECENT_ERRORS, _WORST_ERRORS = 60, 8
# A parameter is named if it has this share of the leading part in a direction.
_TAKES_PART = 0.5


def assess(
    modes: list[Basin], names: Sequence[str], *, hit_budget: bool, missed_basin: float
) -> Convergence:
    """Return how far the basins inside the level, which come best first, can be trusted."""
    history = modes[0].history
    made = [basin.validation for basin in modes if basin.validation is not None]
    unconfirmed = [basin for basin in modes if not basin.is_confirmed]
    passed = len(made) == len(modes) and all(check.passed for check in made)
    validation = Validation(np.concatenate([c.errors for c in made]), passed) if made else None
    converged = False
    if hit_budget:
        limit = "time limit" if history.remaining else "budget"
        step = "a validation was passed" if unconfirmed else "the search for other modes ended"
        reason = f"The {limit} ran out after {len(history.chi2):,} calls, before {step}."
    elif is_flat(modes[0]):
        reason = "χ² is flat at every call, so any minimum is too narrow to have been seen."
    elif any(basin.has_lost_cuts for basin in unconfirmed):
        reason = "The edge of the points where calls fail, or of a stated cut, is too intricate."
    elif unconfirmed:
        reason = "The surrogate stopped improving before fresh calls had confirmed it."
    elif any(_falls_further(basin) for basin in modes):
        reason = "χ² falls towards points where calls fail, so its minimum is not known."
    elif _is_contradicted(modes):
        reason = "The surrogate puts some calls on the wrong side of the boundary."
    elif any(_misses_its_calls(basin) for basin in modes):
        reason = "The surrogate cannot follow some calls in the region, as at a kink in χ²."
    else:
        converged = True
        reason = "Fresh calls confirmed the boundary, and probes of the box found no more modes."
        if missed_basin == 1:
            reason = "Fresh calls confirmed the boundary; other modes were not ruled out."
    if history.noise:
        reason += f" χ² is noisy or stepped, by {history.noise:.2g} rms."
    if unconfirmed:
        reason += _where_it_errs(unconfirmed[0], names)
    return Convergence(converged, hit_budget, reason, validation, missed_basin, history.noise)


def is_flat(basin: Basin) -> bool:
    """Return whether all calls agree to within the tolerance, so that no minimum has been seen."""
    return bool(basin.history.spread < basin.tolerance(basin.level))


def _where_it_errs(basin: Basin, names: Sequence[str]) -> str:
    """Name the direction from the best fit in which the latest predictions missed most."""
    recent = sorted(basin.misses[-_RECENT_ERRORS:], key=lambda pair: -abs(pair[1]))
    worst = [point for point, miss in recent[:_WORST_ERRORS] if abs(miss) > 1]
    if len(worst) < 3:
        return ""
    offsets = (worst - basin.centre) / np.maximum(
        np.ptp(basin.mode.seeds, axis=0), basin.surrogate.ellipsoid.extents
    )
    direction = np.linalg.svd(offsets, full_matrices=False)[2][0]
    direction *= np.sign(np.sum(offsets @ direction)) / np.abs(direction).max()
    parts = [
        f"{names[index]} {'rises' if direction[index] > 0 else 'falls'}"
        for index in np.flatnonzero(np.abs(direction) >= _TAKES_PART).tolist()
    ]
    return (
        f" It errs most in the direction in which {', '.join(parts)}: "
        "narrow those bounds, or straighten it by other parameters, such as logarithms."
    )


def _falls_further(basin: Basin) -> bool:
    gain = basin.history.chi2_min - basin.surrogate.chi2(basin.mode.lowest_predicted())[0]
    return bool(np.isnan(basin.history.chi2).any() and gain > basin.tolerance(basin.level))


def _misses_its_calls(basin: Basin) -> bool:
    points, chi2 = basin.history.points[basin.members], basin.history.returned[basin.members]
    allowed = WORST_IN_TOLERANCES * basin.tolerance(chi2) + 2 * basin.history.noise
    return bool(
        np.any((np.abs(basin.surrogate.chi2(points) - chi2) > allowed) & (chi2 < basin.level))
    )


def _is_contradicted(modes: list[Basin]) -> bool:
    history, level = modes[0].history, modes[0].level
    margin = CLEARLY * modes[0].delta_chi2 + 3 * history.noise
    predicted = np.min([basin.surrogate.chi2(history.points) for basin in modes], axis=0)
    low, high = np.sort([predicted, history.chi2], axis=0)
    return bool(np.any((low < level - margin) & (high > level + margin)))
