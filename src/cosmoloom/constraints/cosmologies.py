"""Points spread over a confidence region, and the cosmologies that they stand for."""

import logging
from pathlib import Path

from cosmoloom.constraints.formats import REGION_POINTS
from cosmoloom.cosmology.derived import derive
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import read_json

logger = logging.getLogger(__name__)


_NEEDED = ("ombh2", "omch2", "h", "ns", "lnA")
_FLAT_LCDM = {"omk": 0.0, "w": -1.0, "wa": 0.0, "nrun": 0.0}
# Planck's 0.06 eV lowers the small-scale power by 4%; much more is another cosmology.
_MOST_NEUTRINO_EV = 0.1


def read_cosmologies(path: Path, n: int = 1) -> list[dict[str, float]]:
    """Return ``omega_m, omega_b, h, ns, lnA`` of the best fit and `n` - 1 further points.

    `path` is a constraint's ``region_points.json``. However many are taken, they are well spread
    over its joint 95% region. Massive neutrinos count towards ``omega_m``, as if they were cold.
    """
    content = read_json(path)
    REGION_POINTS.check(content, path)
    if n > (available := len(content["points"])):
        raise InputError(
            f"{path} holds {available} points of the region; {n} are wanted. Ask for fewer, or "
            "raise that constraint's max_evaluations."
        )
    points = [content["fixed"] | point for point in content["points"][:n]]
    for values in points:
        _require_flat_lcdm(values, path)
    if mass := max(values.get("mnu", 0.0) for values in points):
        logger.warning("%s: neutrinos of up to %.2g eV are simulated as cold matter.", path, mass)
    return [
        {
            "omega_m": derive(values)["Omega_m"],
            "omega_b": values["ombh2"] / values["h"] ** 2,
            **{name: values[name] for name in ("h", "ns", "lnA")},
        }
        for values in points
    ]


def _require_flat_lcdm(values: dict[str, float], path: Path) -> None:
    if missing := [name for name in _NEEDED if name not in values]:
        raise InputError(f"{path} has no {missing[0]}; a cosmology needs {', '.join(_NEEDED)}.")
    for name, flat in _FLAT_LCDM.items():
        if values.get(name, flat) != flat:
            raise InputError(
                f"{path} has {name} = {values[name]:.3g}; simulations are of flat ΛCDM, so fix "
                f"{name} at {flat:g} in that constraint."
            )
    if values.get("mnu", 0.0) > _MOST_NEUTRINO_EV:
        raise InputError(
            f"{path} has mnu = {values['mnu']:.3g} eV; simulations have no massive neutrinos, so "
            f"fix mnu at {_MOST_NEUTRINO_EV} or less in that constraint."
        )
