"""A whole comparison, as ``comparison.json`` holds it, and what it says in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from cosmoloom.constraints.comparisons.pairs import Finished, compare_pair
from cosmoloom.constraints.comparisons.settings import MOST_DRAWN, Comparison
from cosmoloom.runtime.errors import InputError

NOTABLE = 2.0
"""In standard deviations: a smaller preference or shift is not called one."""

_KEPT = ["likelihood", "converged", "chi2_min", "log_evidence", "log_evidence_error"]
_KEPT += ["posterior", "bounds", "log_scale"]


def compare(members: Sequence[Finished], settings: Comparison) -> dict[str, Any]:
    """Set each of `members` against the first, and return JSON values."""
    reference, others = members[0], members[1:]
    pairs = {other.name: compare_pair(reference, other, settings.same_data) for other in others}
    drawn = settings.parameters or _telling_parameters(members)
    known = dict.fromkeys(name for each in members for name in each.summary["posterior"])
    for name in drawn:
        if name not in known:
            raise InputError(f"parameters names '{name}'; the constraints have {', '.join(known)}.")
    nuisance = {name for each in members for name in each.summary["nuisance"]}
    listed = [name for name in known if name in drawn or name not in nuisance]
    unfinished = [each.name for each in members if not each.summary["converged"]]
    verdicts = [f"NOT CONVERGED: {', '.join(unfinished)}."] * bool(unfinished)
    verdicts += [_verdict(reference.name, name, pair) for name, pair in pairs.items()]
    return {
        "verdict": " ".join(verdicts),
        "notes": list(
            dict.fromkeys([*(n for p in pairs.values() for n in p["notes"]), *_keys(pairs)])
        ),
        "converged": not unfinished,
        "reference": reference.name,
        "against_reference": {name: _without_notes(pair) for name, pair in pairs.items()},
        "listed": listed,
        "drawn": drawn,
        "latex": {n: text for each in members[::-1] for n, text in each.summary["latex"].items()},
        "constraints": {
            each.name: {key: each.summary[key] for key in _KEPT}
            | {"held": {n: each.held_at(n) for n in listed if each.held_at(n) is not None}}
            for each in members
        },
    }


def largest_shift(pair: Mapping[str, Any]) -> tuple[str, float] | None:
    """Return the parameter that moves most between two constraints, and by how many sigma."""
    return max((pair["shifts"] or {}).items(), key=lambda item: abs(item[1]), default=None)


def _without_notes(pair: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in pair.items() if key != "notes"}


def _telling_parameters(members: Sequence[Finished]) -> list[str]:
    """Return those that one model frees and another holds, and then the shared ones first."""
    shown = dict.fromkeys(name for each in members for name in each.profiles["shown"])
    free = dict.fromkeys(name for each in members for name in each.free)
    freed = [name for name in free if any(each.held_at(name) is not None for each in members)]

    def n_holders(name: str) -> int:
        return sum(name in each.summary["posterior"] for each in members)

    return list(dict.fromkeys(freed + sorted(shown, key=n_holders, reverse=True)))[:MOST_DRAWN]


def _verdict(reference: str, name: str, pair: Mapping[str, Any]) -> str:
    if pair["same_data"] is None:
        models, data = _of_models(reference, name, pair), _of_data(reference, name, pair)
        return f"If the data are the same: {models} If they are independent: {data}"
    return (_of_models if pair["same_data"] else _of_data)(reference, name, pair)


def _of_models(reference: str, name: str, pair: Mapping[str, Any]) -> str:
    log_factor, nested = pair["log_bayes_factor"], pair["nested"]
    favoured = name if log_factor > 0 else reference
    evidence = f"the evidence favours {favoured if abs(log_factor) > 1 else 'neither'}"
    evidence += f" (|ln B| = {abs(log_factor):.1f})"
    if not nested:
        return f"{name} has Δχ² = {pair['delta_chi2']:z.1f} against {reference}; {evidence}."
    sigma, fall = nested["sigma"], abs(pair["delta_chi2"])
    how = "is preferred to {} at" if sigma >= NOTABLE else "improves on {} by only"
    how = how.format(nested["smaller"])
    return f"{nested['larger']} {how} {sigma:.1f}σ (χ² falls by {fall:.1f}); {evidence}."


def _of_data(reference: str, name: str, pair: Mapping[str, Any]) -> str:
    if not (largest := largest_shift(pair)):
        return f"{name} and {reference} share no parameter."
    parameter, shift, joint = largest[0], abs(largest[1]), pair["joint_shift"]
    is_notable = max(shift, joint["sigma"] if joint else 0) >= NOTABLE
    said = f"{name} {'differs from' if is_notable else 'agrees with'} {reference}: "
    said += f"{parameter} moves most, by {shift:.1f}σ"
    return said + (f", and all at once by {joint['sigma']:.1f}σ." if joint else ".")


def _keys(pairs: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Return how to read the numbers that these pairs have."""
    said = []
    for pair in pairs.values():
        if pair["same_data"] is None:
            said.append("Whether the data are the same cannot be told; state same_data.")
        if pair["same_data"] is not False:
            said.append(
                "ln B is positive if it favours a model, and depends on the priors' widths."
            )
        if nested := pair["nested"]:
            said.append("A significance is that of a Gaussian with the same two-sided p-value.")
            if walls := ", ".join(nested["on_walls"]):
                said.append(f"It allows for the wall on which {nested['smaller']} holds {walls}.")
        if pair["shifts"]:
            said.append("A shift, in brackets, is that of the mean over both errors in quadrature.")
        if joint := pair["joint_shift"]:
            said.append(f"The joint shift takes {', '.join(joint['parameters'])} as Gaussian.")
    return said
