"""The cosmologies that a constraint's points stand for."""

from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.constraints.results.formats import REGION_POINTS
from cosmoloom.cosmology.background import Cosmology
from cosmoloom.cosmology.derived import BEYOND_COSMOLOGY
from cosmoloom.runtime.errors import InputError


def read_cosmologies(path: Path, n: int = 1) -> list[Cosmology]:
    """Return the best fit and `n` - 1 further cosmologies, with all that the fit held fixed.

    `path` is a constraint's ``region_points.json``. However many are taken, they are well spread
    over its joint 95% region.
    """
    content = REGION_POINTS.read_json(path)
    if n > (available := len(content["points"])):
        raise InputError(
            f"{path} holds {available} points of the region; {n} are wanted. Ask for fewer, or "
            "raise that constraint's max_evaluations."
        )
    derived = {
        name: np.broadcast_to(values, available).tolist()
        for name, values in content.get("derived", {}).items()
        if name in Cosmology.parameter_names()
    }
    return [
        _cosmology(
            {name: values[row] for name, values in derived.items()}, content["fixed"] | point, path
        )
        for row, point in enumerate(content["points"][:n])
    ]


def _cosmology(derived: dict[str, float], stated: dict[str, Any], path: Path) -> Cosmology:
    for name in stated.keys() & BEYOND_COSMOLOGY.keys():
        if stated[name] not in BEYOND_COSMOLOGY[name]:
            raise InputError(
                f"{path} has {name} = {stated[name]}, which a simulation cannot follow; remove it "
                "from that constraint, or give the simulation a cosmology of its own."
            )
    values = derived | stated
    if {"lnA", "logA", "As"} & values.keys():
        values.pop("sigma8", None)
    if "As" in values:  # a user's logA need not be ours
        values.pop("logA", None)
    cosmology = Cosmology.from_parameters(values)
    known = cosmology.stated().keys()
    if not (known >= {"omega_m", "omega_b", "h", "ns"} and known & {"lnA", "sigma8"}):
        raise InputError(
            f"{path} has {', '.join(values)}; a cosmology needs ombh2, omch2, h (or H0), ns and "
            "lnA (or As). Add what is missing to that constraint's `fixed`."
        )
    return cosmology
