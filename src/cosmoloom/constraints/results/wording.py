"""What a summary says in words. Tables, plots and samples repeat it."""

from collections.abc import Mapping
from typing import Any

LEVEL_TITLES = {"profile_68": "68% profile", "profile_95": "95% profile", "joint_95": "95% joint"}
UNIFIED_LEVELS = {"feldman_cousins_68": 0.6826894921370859, "feldman_cousins_95": 0.95}
END_MARKS = {"measured": "", "physical": "", "wall": "*", "failure": "†"}
END_LEGENDS = {
    "wall": "set by a wall of the box: a limit of the search, not a measurement",
    "failure": "set by a cut, beyond which a prior is zero or the likelihood fails",
}
FIRST_FORMAT_NOTE = (
    "The calls stored here by Cosmoloom 0.1 were reused. They hold χ² alone; for derived "
    "parameters and each likelihood's χ², search into a new folder."
)
_PRIOR_NOTES = {
    "measurements": "Priors that are measurements, and count in χ² and the profiles",
    "posterior_only": "Priors that are no measurements, and weigh the posterior alone",
    "cuts": "Priors that cut the box",
}
_CONSTRUCTIONS = {
    "neyman_belt": "from simulated data sets, refitted on the surrogate",
    "gaussian": "from the construction for a bounded Gaussian, applied to the profile",
}
NOTABLE_SHIFT = 0.3
"""In standard deviations. A posterior this far from its profile shows a prior-volume effect."""
_NOTABLE_NOISE = 0.01
_MOST_UNTESTED, _FEWEST_EFFECTIVE = 0.05, 2000
_LEVEL_ROUNDING = 1e-3  # a level typed as 12.59 is the one of 12.5916


def verdict(summary: Mapping[str, Any]) -> str:
    """Return one sentence on how far the numbers can be trusted."""
    calls, check = f"{summary['n_evaluations']:,} calls", summary["validation"]
    if summary["converged"] and check:
        state = (
            f"Converged in {calls}; {check['n_calls']} fresh ones matched the surrogate's χ² to "
            f"{max(check['rms_error'], 0.001):.2g} rms"
        )
    elif summary["hit_budget"] and "time limit" in summary["stop_reason"]:
        state = f"NOT CONVERGED: the search hit its time limit after {calls}"
    elif summary["hit_budget"]:
        state = f"NOT CONVERGED: the search hit its budget of {calls}"
    else:
        state = f"{'Converged' if summary['converged'] else 'NOT CONVERGED'} after {calls}"
    if summary["region"]["empty"]:
        state += f"; the region χ² ≤ {summary['region']['chi2_limit']:g} is empty"
        state += "" if summary["converged"] else " so far"
    return f"{state}."


def headline(summary: Mapping[str, Any]) -> str:
    """Return the line that goes wherever the numbers go: the data and the verdict."""
    return f"Likelihood: {summary['likelihood']}. {summary['verdict']}"


def notes(summary: Mapping[str, Any]) -> list[str]:
    """Return the caveats that follow from the search itself."""
    region, roles = summary["region"], summary["priors"]
    said = [f"{note}: {', '.join(roles[key])}." for key, note in _PRIOR_NOTES.items() if roles[key]]
    if (summary["noise"] or 0) > _NOTABLE_NOISE:
        said.append(
            f"χ² has noise or steps of {summary['noise']:.2g} rms, which were averaged out."
        )
    if not summary["converged"]:
        said.append(summary["stop_reason"])
    if summary["hit_budget"]:
        limit = "time_limit" if "time limit" in summary["stop_reason"] else "max_evaluations"
        said.append(f"Raise {limit} to go on; the calls made so far are reused.")
    if region["empty"]:
        said.append(
            f"No point was found under the limit: the least χ² is {summary['chi2_min']:.2f}. "
            "The intervals are rises above that minimum, and do not show that the model fits."
        )
    if "n_calls_inside" in region:
        said.append(
            f"Intervals span the calls under each level ({region['n_calls_inside']:,} lie inside "
            "the region) and what lies safely between calls. They fall short when those are few."
        )
    elif not region["absolute"]:
        reach = region["delta_chi2"] * (1 + _LEVEL_ROUNDING)
        if beyond := [level for level, delta in summary["levels"].items() if delta > reach]:
            said.append(f"Levels above delta_chi2 are extrapolated: {', '.join(beyond)}.")
    for kind, legend in END_LEGENDS.items():
        if names := _names_with_end(summary, kind):
            said.append(f"An interval of {', '.join(names)} has an end {legend}.")
    if _names_with_end(summary, "wall"):
        said.append(
            "At a wall Wilks' theorem fails, so a profile interval's confidence is approximate; "
            "the intervals of correlated parameters depend on that wall too."
        )
    said += _inference_notes(summary) if summary["posterior"] else []
    if summary["n_failed"]:
        said.append(f"{summary['n_failed']:,} calls failed; the first: {summary['first_error']}.")
    if (basin := summary["missed_basin"]) is not None:
        said.append(
            f"A further basin filling under {100 * basin:.2g}% of the box could have been missed."
            if basin < 1
            else "The rest of the box was not searched for other modes."
        )
    return said


def in_order_of_interest(summary: Mapping[str, Any]) -> list[str]:
    """Return the parameters, nuisance ones last, without our Omega_m if Cobaya's is among them."""
    names = [
        n for n in summary["best_fit"] if n != "Omega_m" or "omegam" not in summary["best_fit"]
    ]
    return sorted(names, key=summary.get("nuisance", []).__contains__)


def shifted(summary: Mapping[str, Any]) -> dict[str, float]:
    """Return the parameters whose posterior lies notably far from their profile, and how far."""
    shifts = {
        n: summary["posterior"][n]["profile_shift"] or 0 for n in in_order_of_interest(summary)
    }
    return {name: shift for name, shift in shifts.items() if abs(shift) > NOTABLE_SHIFT}


def _inference_notes(summary: Mapping[str, Any]) -> list[str]:
    methods, sampling, said = summary["feldman_cousins"], summary["sampling"], []
    for method, how in _CONSTRUCTIONS.items():
        if names := [name for name in methods if methods[name] == method]:
            said.append(f"The Feldman-Cousins intervals of {', '.join(names)} come {how}.")
    walled = [name for name in _names_with_end(summary, "wall") if name in summary["bounds"]]
    if names := [name for name in walled if name not in methods]:
        said.append(
            f"If a wall of {', '.join(names)} is a physical limit, say so under physical_walls for "
            "Feldman-Cousins intervals; if not, widen its range."
        )
    if shifts := [f"{name} ({shift:+.1f}σ)" for name, shift in shifted(summary).items()]:
        said.append(
            f"The posterior lies away from the profile for {', '.join(shifts)}. That is an effect "
            "of the priors and their volume, and not of the data."
        )
    if sampling["untested_share"] > _MOST_UNTESTED:
        said.append(
            f"{sampling['untested_share']:.0%} of the posterior lies where no call has tested the "
            "surrogate; raise delta_chi2 to test it."
        )
    if sampling["effective_size"] < _FEWEST_EFFECTIVE:
        said.append(f"The samples equal only {sampling['effective_size']:,} independent ones.")
    return said


def _names_with_end(summary: Mapping[str, Any], kind: str) -> list[str]:
    levels = [summary["ends"][level] for level in LEVEL_TITLES]
    return [name for name in summary["best_fit"] if any(kind in ends[name] for ends in levels)]
