"""One finished constraint against another, from their summaries."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.regions.inference.significance import in_sigmas, log_p_value

STANDARD_VALUES = {"w": -1.0, "w0": -1.0, "wa": 0.0, "omk": 0.0, "nrun": 0.0, "r": 0.0}
STANDARD_VALUES |= {"nrunrun": 0.0, "nnu": 3.044, "Alens": 1.0, "meffsterile": 0.0}
"""What a theory code takes for a parameter that its input leaves out."""

_SAME = 1e-9  # as a share of a box's side
_CLEARLY_WORSE = 0.5  # in chi2: more than the searches' errors excuse


class Finished(NamedTuple):
    """A constraint's name, and the contents of its summary.json, profiles.json and samples."""

    name: str
    summary: Mapping[str, Any]
    profiles: Mapping[str, Any]
    samples: Mapping[str, np.ndarray]

    @property
    def free(self) -> list[str]:
        """The sampled parameters."""
        return list(self.summary["bounds"])

    def held_at(self, parameter: str) -> float | None:
        """Return the value of a parameter that is neither free nor derived here, if it is known."""
        if parameter in self.summary["posterior"]:
            return None
        standard = STANDARD_VALUES if self.summary["has_theory_code"] else {}
        value = (standard | self.summary["fixed"]).get(parameter)
        return value if isinstance(value, int | float) else None


def compare_pair(reference: Finished, other: Finished, same_data: bool | None) -> dict[str, Any]:
    """Return JSON values. Each difference is `other`'s less `reference`'s.

    Unless it is stated, `same_data` is told from the summaries. Where it cannot be, it stays None,
    and the results for both cases are given.
    """
    small, large = sorted([reference, other], key=lambda each: len(each.free))
    is_within = set(small.free) < set(large.free)
    extra = [name for name in large.free if name not in small.free]
    if same_data is None:
        same_data = _has_same_data(small, large, is_within)
    pair: dict[str, Any] = {"same_data": same_data, "notes": []}
    pair |= dict.fromkeys(["delta_chi2", "log_bayes_factor", "log_bayes_factor_error"])
    pair |= dict.fromkeys(["nested", "shifts", "joint_shift"])
    if same_data is not False:
        pair |= _fits(reference.summary, other.summary)
        if is_within:
            pair["nested"] = _nested(small, large, extra, pair["notes"])
        elif extra:
            pair["notes"].append(
                f"No significance is given, as {large.name} and {small.name} are not nested: each "
                "has a free parameter that the other lacks."
            )
        if changed := [
            n for n in small.free if n in large.free and _prior_differs(small, large, n)
        ]:
            pair["notes"].append(
                f"The ranges of {', '.join(changed)} differ too, and the Bayes factor counts that."
            )
    if same_data is not True:
        pair["shifts"] = _shifts(reference.summary["posterior"], other.summary["posterior"])
        pair["joint_shift"] = _joint_shift(small, large)
        if same_data is False and (common := _common_data(small, large)):
            pair["notes"].append(
                f"{reference.name} and {other.name} both use {', '.join(common)}. The shifts take "
                "their errors as independent, and so understate any tension."
            )
    return pair


def _measurements(own: Finished, other: Finished) -> list[Mapping[str, Any]]:
    """Its data sets, and those priors that measure no parameter that only it has."""
    private = set(own.free) - set(other.summary["posterior"])
    return [each for each in own.summary["data"] if private.isdisjoint(each["parameters"])]


def _has_same_data(small: Finished, large: Finished, is_within: bool) -> bool | None:
    """Two of the user's own functions may be two models of one data set, or two data sets."""
    first, second = _measurements(small, large), _measurements(large, small)
    ids = [{each["id"] for each in side} for side in (first, second)]
    if ids[0] == ids[1]:  # a constant may tell the user's function which data to take
        is_own = any(each["kind"] == "own" for each in first)
        return None if is_own and _differing_constants(small, large) else True
    differing = [each for each in first + second if each["id"] not in ids[0] & ids[1]]
    counts = {(each.summary["goodness_of_fit"] or {}).get("n_data") for each in (small, large)}
    may_be_models = all(each["kind"] == "own" for each in differing) and len(counts - {None}) < 2
    return None if may_be_models and is_within and len(first) == len(second) else False


def _differing_constants(first: Finished, second: Finished) -> list[str]:
    others = second.summary["fixed"]
    return [
        name for name, value in first.summary["fixed"].items() if others.get(name, value) != value
    ]


def _common_data(first: Finished, second: Finished) -> list[str]:
    ids = {each["id"] for each in second.summary["data"] if each["kind"] != "prior"}
    return [each["name"] for each in first.summary["data"] if each["id"] in ids]


def _prior_differs(first: Finished, second: Finished, name: str) -> bool:
    """A box around a Gaussian prior is no part of that prior."""
    measured = {n for each in first.summary["data"] for n in each["parameters"]}
    return name not in measured and first.summary["bounds"][name] != second.summary["bounds"][name]


def _fits(reference: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    errors = [each["log_evidence_error"] for each in (reference, other)]
    return {
        "delta_chi2": other["chi2_min"] - reference["chi2_min"],
        "log_bayes_factor": other["log_evidence"] - reference["log_evidence"],
        "log_bayes_factor_error": None if None in errors else float(np.hypot(*errors)),
    }


def _nested(
    small: Finished, large: Finished, extra: list[str], notes: list[str]
) -> dict[str, Any] | None:
    """Test `small` against `large`, or add to `notes` why the one is no case of the other."""
    held, bounds = {name: small.held_at(name) for name in extra}, large.summary["bounds"]
    places = {
        name: (value - bounds[name][0]) / np.ptp(bounds[name])
        for name, value in held.items()
        if value is not None
    }
    fall = small.summary["chi2_min"] - large.summary["chi2_min"]
    if obstacle := _obstacle(small, large, places, fall):
        notes.append(f"No significance is given for {large.name} over {small.name}: {obstacle}.")
        return None
    if unknown := [name for name in extra if name not in places]:
        notes.append(
            f"{small.name} gives no value of {', '.join(unknown)}, so it is taken to lie inside "
            f"the box of {large.name}. If it lies on a wall, the significance is understated."
        )
    on_walls = [name for name, place in places.items() if abs(place - 0.5) > 0.5 - _SAME]
    rows, signs = [*map(large.free.index, on_walls)], [1 - 2 * places[name] for name in on_walls]
    correlations = np.array(large.profiles["correlations"])[np.ix_(rows, rows)]
    log_p = log_p_value(fall, len(extra), correlations * np.outer(signs, signs))
    return {
        "larger": large.name,
        "smaller": small.name,
        "extra": held,
        "on_walls": on_walls,
        "p_value": float(np.exp(log_p)),
        "sigma": in_sigmas(log_p),
    }


def _obstacle(
    small: Finished, large: Finished, places: Mapping[str, float], fall: float
) -> str | None:
    if outside := [name for name, place in places.items() if abs(place - 0.5) > 0.5 + _SAME]:
        return f"the value of {', '.join(outside)} in {small.name} lies outside the other's box"
    if differing := _differing_constants(small, large):
        return f"they fix {', '.join(differing)} at different values"
    ids = {each["id"] for each in _measurements(large, small)}
    if own := [each["name"] for each in large.summary["data"] if each["id"] not in ids]:
        return f"only the χ² of {large.name} holds the {', '.join(own)}"
    if fall < -_CLEARLY_WORSE:
        return "it fits worse, so it does not contain that model, or its best fit was missed"
    return None


def _shifts(reference: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, float]:
    """Return the difference of each shared parameter's means, over their errors in quadrature."""
    pairs = {name: (reference[name], other[name]) for name in reference if name in other}
    return {
        name: (second["mean"] - first["mean"]) / error
        for name, (first, second) in pairs.items()
        if (error := float(np.hypot(first["std"], second["std"])))
    }


def _joint_shift(first: Finished, second: Finished) -> dict[str, Any] | None:
    """Shift all shared parameters at once, taking both posteriors as Gaussian.

    Two narrow degeneracies can lie far apart and yet overlap in every single parameter.
    """
    names = [n for n in first.free if n in second.samples and n not in first.summary["nuisance"]]
    if len(names) < 2:
        return None
    logarithmic = set(first.summary["log_scale"]) & set(second.summary["log_scale"])
    tables = [
        np.array([np.log(each.samples[n]) if n in logarithmic else each.samples[n] for n in names])
        for each in (first, second)
    ]
    units = tables[0].std(axis=1, keepdims=True)
    offset = (tables[1].mean(axis=1) - tables[0].mean(axis=1)) / units[:, 0]
    chi2 = offset @ np.linalg.solve(sum(np.cov(table / units) for table in tables), offset)
    return {"parameters": names, "sigma": in_sigmas(log_p_value(chi2, len(names), np.eye(0)))}
