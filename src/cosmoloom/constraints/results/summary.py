"""The numbers of a finished search, as ``summary.json`` holds them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.results.cloud import calls_at, calls_inside
from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.formats import SUMMARY
from cosmoloom.constraints.results.posterior import Posterior, describe_posterior
from cosmoloom.constraints.results.walls import unified_intervals
from cosmoloom.constraints.results.wording import FIRST_FORMAT_NOTE, notes, verdict
from cosmoloom.constraints.settings import SearchSettings
from cosmoloom.constraints.theory_search import theory_notes
from cosmoloom.likelihoods.protocol import SHARE, Prior
from cosmoloom.regions.calls.store import digest
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.intervals.result import Extent, SurrogateRegion

_VALIDATION_KEYS = ("n_calls", "rms_error", "max_error")

AnyRegion = SurrogateRegion | PosterRegion


def summarise(
    findings: Findings, settings: SearchSettings, posterior: Posterior | None
) -> dict[str, Any]:
    """Return the summary as JSON values."""
    region, problem, derived_names = findings.region, findings.problem, findings.derived
    levels, best = findings.levels, findings.of_call(region.best)
    chi2_prior = problem.prior_chi2(best)
    mapped = _mapped_region(region, problem, findings.extent, settings.chi2_limit)
    modes = [] if mapped["empty"] else _modes(region, problem, levels, mapped["chi2_limit"])
    free = _intervals(problem.names, findings.extent, levels)
    derived = _intervals(derived_names, findings.derived_extents.__getitem__, levels)
    both = {
        key: {level: free[key][level] | derived[key][level] for level in levels} for key in free
    }
    unified = unified_intervals(findings, settings)
    best_derived = {name: float(best[name]) for name in derived_names}
    reported = problem.names + derived_names
    summary = {
        "likelihood": problem.label,
        "method": settings.method,
        "converged": bool(region.converged),
        "n_evaluations": region.n_evaluations,
        "n_theory_calls": getattr(region, "n_theory_calls", region.n_evaluations),
        **_search_record(region),
        "chi2_min": float(region.chi2_min),
        "chi2_prior": chi2_prior,
        "chi2_likelihood": float(region.chi2_min - chi2_prior),
        "chi2_by_likelihood": {name.removeprefix(SHARE): best[name] for name in findings.shares},
        "priors": _roles(problem.priors),
        "data": _data(problem),
        "has_theory_code": any(term.has_theory and term.packages for term in problem.terms),
        "best_fit": _by_name(problem, region.best_fit) | best_derived,
        "levels": levels,
        **{key: both[key] | unified[key] for key in both},
        "feldman_cousins": unified["methods"],
        "derived": {"best_fit": best_derived, **derived},
        **describe_posterior(posterior, findings, both["ends"]["profile_95"]),
        "region": mapped,
        "n_modes": len(modes),
        "modes": modes,
        "goodness_of_fit": _goodness_of_fit(region, problem),
        "bounds": _by_name(problem, region.bounds),
        "nuisance": findings.nuisance,
        "log_scale": problem.space.logarithmic,
        "fixed": problem.space.fixed,
        "latex": {name: problem.latex[name] for name in reported if name in problem.latex},
    }
    said = [note for term in problem.terms for note in term.notes] + theory_notes(region)
    said += [FIRST_FORMAT_NOTE] * problem.first_format
    return SUMMARY.tag() | {"verdict": verdict(summary), "notes": said + notes(summary)} | summary


def _roles(priors: Sequence[Prior]) -> dict[str, list[str]]:
    """Name the priors by what they do. A flat one of one parameter is just its bounds."""
    return {
        "measurements": [prior.name for prior in priors if prior.measured and not prior.flat],
        "posterior_only": [prior.name for prior in priors if prior.weight and not prior.measured],
        "cuts": [prior.name for prior in priors if prior.cut and prior.flat],
    }


def _data(problem: Problem) -> list[dict[str, Any]]:
    """List all that chi2 counts, each with an ``id`` that is the same in any model."""

    def entry(name: str, kind: str, definition: Any, on: Sequence[str] = ()) -> dict[str, Any]:
        return {"name": name, "kind": kind, "id": digest({kind: definition}), "parameters": on}

    sets = [each for term in problem.terms for each in term.data]
    entries = [entry(name, "own" if is_own else "data", what) for name, what, is_own in sets]
    for prior in problem.priors:
        if prior.measured and not prior.flat:
            stated = problem.identity.get("priors", {}).get(prior.name)
            shape = prior.distribution.interval(0.5) if prior.distribution else stated
            entries.append(
                entry(f"prior {prior.name}", "prior", [prior.name, shape], prior.parameters)
            )
    return entries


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
        return [
            {"chi2": float(region.chi2[n]), "best_fit": _by_name(problem, region.points[n])}
            for n in calls_at(region, region.modes)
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
        untested = {"validation": None, "missed_basin": None, "noise": None}
        return record | {"hit_budget": True, "stop_reason": reason} | untested
    check = region.validation
    return record | {
        "hit_budget": bool(region.hit_budget),
        "stop_reason": region.stop_reason,
        "validation": check and {key: getattr(check, key) for key in _VALIDATION_KEYS},
        "missed_basin": region.missed_basin,
        "noise": float(region.noise),
    }


def _goodness_of_fit(region: AnyRegion, problem: Problem) -> dict[str, Any] | None:
    """Each prior counts as a data point. A bare chi2 does not tell how many there are."""
    n_priors, counts = (
        len(_roles(problem.priors)["measurements"]),
        [t.n_data for t in problem.terms],
    )
    if region.best.residuals is not None:
        n_data = len(region.best.residuals) - n_priors
    elif all(counts):
        n_data = sum(filter(None, counts))
    else:
        return None
    dof = n_data + n_priors - len(problem.names)
    fit: dict[str, Any] = {"n_data": n_data, "degrees_of_freedom": dof}
    if all(term.has_p_value for term in problem.terms):
        fit["p_value"] = float(chdtrc(dof, region.chi2_min)) if dof > 0 else None
    return fit
