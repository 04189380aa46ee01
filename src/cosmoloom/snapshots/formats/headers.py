"""The names under which the codes record their redshift and cosmology."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from cosmoloom.cosmology.background import HUBBLE, Cosmology
from cosmoloom.cosmology.radiation import STANDARD_NNU, TEMPERATURE, Relics

# GADGET's name comes first, and is the one that we write. Any field is also read under its own.
COSMOLOGY_NAMES = {
    "omega_m": ("Omega0", "Omega_Matter", "Omega_m", "OmegaM"),
    "omega_lambda": ("OmegaLambda", "Omega_Lambda", "Omega_lambda"),
    "omega_b": ("OmegaBaryon", "Omega_Baryon", "Omega_b"),
    "omega_k": ("OmegaK", "Omega_k"),
    "h": ("HubbleParam",),
    "w0": ("w0", "w_0", "W0", "DarkEnergyConstantW"),
    "wa": ("wa", "w_a", "WA"),
    "nnu": ("N_eff", "Neff"),
    "TCMB": ("CMBTemperature", "T_CMB_0 [K]", "T_cmb"),
}
UNSET_IF_ZERO = ("omega_m", "omega_b", "h", "TCMB")
LATEST_SCALE_FACTOR = 1.05  # a larger one with no redshift beside it is a time in other units


class Attributes:
    """Numbers from several sets of named attributes; the first set that has a name wins."""

    def __init__(self, *sets: Mapping[str, Any]) -> None:
        self._sets = [(set(values), values) for values in sets]

    def has(self, *names: str) -> bool:
        """Whether any of these names is there."""
        return any(not known.isdisjoint(names) for known, _ in self._sets)

    def array(self, *names: str) -> np.ndarray:
        """The values under any of these alternative names; empty if there are none."""
        found = (values[name] for known, values in self._sets for name in names if name in known)
        return np.atleast_1d(next(found, []))

    def number(self, *names: str) -> float | None:
        """The first of those values."""
        values = self.array(*names)
        return float(values[0]) if len(values) else None

    def positive(self, *names: str) -> float | None:
        """That value, unless it was left at zero."""
        return positive(self.number(*names))


def positive(value: float | None) -> float | None:
    """A header's value, or None if it was left at zero."""
    return float(value) if value is not None and 0 < value < np.inf else None


def recorded_redshift(redshift: float | None, *times: float | None) -> float | None:
    """The redshift, if one of a header's `times` is the scale factor that goes with it.

    Codes put other things there too: SWIFT the age of the universe, and MUSIC the redshift.
    """
    factors = [a for a in map(positive, times) if a]
    if redshift is None:
        return 1 / factors[0] - 1 if factors and factors[0] < LATEST_SCALE_FACTOR else None
    if not factors:
        return positive(redshift)
    return redshift if any(abs(a * (1 + redshift) - 1) < 1e-2 for a in factors) else None


def recorded_cosmology(header: Attributes, **known: float | None) -> Cosmology:
    """The cosmology in a header. What its format has worked out itself is `known`."""
    values: dict[str, Any] = {}
    for name in (each.name for each in fields(Cosmology)):
        value = known.get(name)
        if value is None:
            value = header.number(*COSMOLOGY_NAMES.get(name, ()), name)
        if value is not None and np.isfinite(value) and (value or name not in UNSET_IF_ZERO):
            values[name] = int(value) if name == "num_massive_neutrinos" else float(value)
    for name, needs in ("omega_lambda", "omega_m"), ("nnu", "TCMB"):
        if not values.get(name) and needs not in values:  # a zero among other zeros
            values.pop(name, None)
    if values.get("h", 0) > 10:
        values["h"] /= HUBBLE
    if (radiation := header.positive("Omega_Radiation")) and "h" in values:  # GIZMO's
        usual = Relics.of(TEMPERATURE, STANDARD_NNU, None, None)
        share = radiation * values["h"] ** 2 / (usual.light + usual.heavy)
        values["TCMB"] = float(TEMPERATURE * share**0.25)
    return Cosmology(**values)
