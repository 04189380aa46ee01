"""Whether a search that has ended has earned the word "converged"."""

import numpy as np

from cosmoloom.regions.intervals.convergence import Convergence, Validation
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.search.history import CallHistory
from cosmoloom.regions.search.refinement import tolerance

CLEARLY = 0.1
"""As a share of the confidence level: a difference in chi2 that no surrogate's error excuses."""


def assess(modes: list[Basin], *, hit_budget: bool, missed_basin: float) -> Convergence:
    """Return how far the basins inside the level, which come best first, can be trusted."""
    history = modes[0].history
    made = [basin.validation for basin in modes if basin.validation is not None]
    passed = len(made) == len(modes) and all(check.passed for check in made)
    validation = Validation(np.concatenate([c.errors for c in made]), passed) if made else None
    converged = False
    if hit_budget:
        unfinished = "the search for other modes ended" if passed else "a validation was passed"
        reason = f"The budget ran out after {len(history.chi2):,} calls, before {unfinished}."
    elif is_flat(history, modes[0].delta_chi2):
        reason = "χ² is flat at every call, so any minimum is too narrow to have been seen."
    elif any(_falls_into_failures(basin) for basin in modes):
        reason = "χ² falls towards ground where calls fail, so its minimum is not known."
    elif not passed:
        reason = "The surrogate stopped improving: χ² is noisy, or not smooth, in the region."
    elif _is_contradicted(modes):
        reason = "The surrogate puts some calls on the wrong side of the boundary."
    else:
        converged = True
        reason = "Fresh calls confirmed the boundary, and probes of the box found no more modes."
    return Convergence(converged, hit_budget, reason, validation, missed_basin)


def is_flat(history: CallHistory, delta_chi2: float) -> bool:
    """Return whether all calls agree to within the tolerance, so that no minimum has been seen."""
    return bool(history.spread < tolerance(delta_chi2, delta_chi2))


def _falls_into_failures(basin: Basin) -> bool:
    gain = basin.history.chi2_min - basin.surrogate.chi2(basin.mode.lowest_predicted())[0]
    return basin.has_failures and gain > tolerance(basin.delta_chi2, basin.delta_chi2)


def _is_contradicted(modes: list[Basin]) -> bool:
    history, level, margin = modes[0].history, modes[0].level, CLEARLY * modes[0].delta_chi2
    predicted = np.min([basin.surrogate.chi2(history.points) for basin in modes], axis=0)
    low, high = np.sort([predicted, history.chi2], axis=0)
    return bool(np.any((low < level - margin) & (high > level + margin)))
