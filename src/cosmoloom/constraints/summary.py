"""The numbers of a finished search, as ``summary.json`` holds them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from cosmoloom.constraints.cloud import calls_inside, cloud_derived_extent, cloud_extent
from cosmoloom.constraints.formats import SUMMARY
from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.wording import notes, verdict
from cosmoloom.regions.intervals.levels import standard_levels
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.intervals.result import Extent, SurrogateRegion

_VALIDATION_KEYS = ("n_calls", "rms_error", "max_error")

AnyRegion = SurrogateRegion | PosterRegion


def summarise(
    region: AnyRegion, problem: Problem, *, method: str, chi2_limit: float | None = None
) -> dict[str, Any]:
    """Return the summary as JSON values. `chi2_limit` is the absolute limit, if one was set."""
    levels = standard_levels(len(problem.names))
    extent = partial(cloud_extent, region) if isinstance(region, PosterRegion) else region.extent
    chi2_prior = problem.prior_chi2(problem.values(region.best_fit))
    mapped = _mapped_region(region, problem, extent, chi2_limit)
    modes = [] if mapped["empty"] else _modes(region, problem, levels, mapped["chi2_limit"])
    summary = {
        "likelihood": problem.label,
        "method": method,
        "converged": bool(region.converged),
        "n_evaluations": region.n_evaluations,
        **_search_record(region),
        "chi2_min": float(region.chi2_min),
        "chi2_prior": chi2_prior,
        "chi2_likelihood": float(region.chi2_min - chi2_prior),
        "best_fit": _by_name(problem, region.best_fit),
        "levels": levels,
        **_intervals(problem.names, extent, levels),
        "derived": _derived(region, problem, levels),
        "region": mapped,
        "n_modes": len(modes),
        "modes": modes,
        "goodness_of_fit": _goodness_of_fit(region, problem),
        "bounds": _by_name(problem, problem.bounds),
        "fixed": problem.fixed,
        "latex": problem.latex,
    }
    words = {"verdict": verdict(summary), "notes": problem.notes + notes(summary)}
    return SUMMARY.tag() | words | summary


def _by_name(problem: Problem, values: np.ndarray) -> dict[str, Any]:
    return dict(zip(problem.names, values.tolist(), strict=True))


def _describe(names: list[str], extent: Extent) -> dict[str, dict[str, Any]]:
    """Return the intervals, and what each end is: ``measured``, a ``wall`` or a ``failure``."""
    kinds = np.select([extent.at_wall, extent.at_failure], ["wall", "failure"], "measured")
    return {
        "intervals": dict(zip(names, np.reshape(extent.ends, (-1, 2)).tolist(), strict=True)),
        "ends": dict(zip(names, kinds.reshape(-1, 2).tolist(), strict=True)),
    }


def _intervals(
    names: list[str], extent: Callable[[float], Extent], levels: Mapping[str, float]
) -> dict[str, dict[str, Any]]:
    described = {level: _describe(names, extent(delta)) for level, delta in levels.items()}
    return {
        key: {level: described[level][key] for level in levels} for key in ("intervals", "ends")
    }


def _derived(region: AnyRegion, problem: Problem, levels: Mapping[str, float]) -> dict[str, Any]:
    functions = {name: problem.derived(name) for name in problem.derived_names}
    extent_of = (
        partial(cloud_derived_extent, region)
        if isinstance(region, PosterRegion)
        else region.derived_extent
    )

    def extent(delta_chi2: float) -> Extent:
        each = [extent_of(function, delta_chi2) for function in functions.values()]
        ends, at_wall, at_failure = np.reshape(each, (-1, 3, 2)).swapaxes(0, 1)
        return Extent(ends, at_wall.astype(bool), at_failure.astype(bool))

    best_fit = {name: float(function(region.best_fit)) for name, function in functions.items()}
    return {"best_fit": best_fit, **_intervals(list(functions), extent, levels)}


def _mapped_region(
    region: AnyRegion, problem: Problem, extent: Callable[[float], Extent], limit: float | None
) -> dict[str, Any]:
    """Describe the region that the search was asked for, which may be none of the levels."""
    is_absolute = limit is not None
    if isinstance(region, PosterRegion):
        limit = region.chi2_limit
    elif limit is None:
        limit = region.chi2_min + region.delta_chi2
    rise = float(limit - region.chi2_min)
    mapped = {"chi2_limit": limit, "absolute": is_absolute, "delta_chi2": rise, "empty": rise < 0}
    if isinstance(region, PosterRegion):
        mapped["n_calls_inside"] = len(calls_inside(region, rise))
    if rise < 0:
        return mapped | {"intervals": None, "ends": None}
    return mapped | _describe(problem.names, extent(rise))


def _modes(
    region: AnyRegion, problem: Problem, levels: Mapping[str, float], limit: float
) -> list[dict[str, Any]]:
    """Levels count from the overall minimum, so a shallow mode has no interval at a low one."""
    if isinstance(region, PosterRegion):
        calls = [np.all(region.points == mode, axis=1).argmax() for mode in region.modes]
        return [
            {"chi2": float(region.chi2[n]), "best_fit": _by_name(problem, region.points[n])}
            for n in calls
        ]
    return [
        {
            "chi2": float(chi2),
            "best_fit": _by_name(problem, point),
            **_intervals(problem.names, partial(region.extent, mode=mode), levels),
        }
        for mode, (point, chi2) in enumerate(zip(region.modes, region.mode_chi2, strict=True))
        if chi2 <= limit
    ]


def _search_record(region: AnyRegion) -> dict[str, Any]:
    errors = [call.error for call in region.evaluations if call.failed]
    record = {"n_failed": len(errors), "first_error": errors[0] if errors else None}
    if isinstance(region, PosterRegion):
        reason = "The poster's method has no stopping rule, and does not test its result."
        untested = {"validation": None, "missed_basin": None}
        return record | {"hit_budget": True, "stop_reason": reason} | untested
    check = region.validation
    return record | {
        "hit_budget": bool(region.hit_budget),
        "stop_reason": region.stop_reason,
        "validation": check and {key: getattr(check, key) for key in _VALIDATION_KEYS},
        "missed_basin": float(region.missed_basin),
    }


def _goodness_of_fit(region: AnyRegion, problem: Problem) -> dict[str, Any] | None:
    """Each prior counts as a data point. A bare chi2 does not tell how many there are."""
    if region.best.residuals is not None:
        n_terms = len(region.best.residuals)
    elif problem.n_data is not None:
        n_terms = problem.n_data + problem.n_priors
    else:
        return None
    dof = n_terms - len(problem.names)
    p_value = float(chdtrc(dof, region.chi2_min)) if dof > 0 else None
    fit = {"n_data": n_terms - problem.n_priors, "degrees_of_freedom": dof}
    return fit | {"p_value": p_value} if problem.has_p_value else fit
