"""The one description of a universe, with its expansion rate and its growth of structure."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from cosmoloom.cosmology import radiation
from cosmoloom.cosmology.growth import Growth, growth_at
from cosmoloom.runtime.errors import InputError

HUBBLE = 100.0
"""H0 in km/s per Mpc/h."""
CLOSURE_TOLERANCE = 2e-3
"""By how much stated densities may miss a sum of one; headers round them."""
OTHER_NAMES = {"w": "w0", "omk": "omega_k", "logA": "lnA"}
"""What CAMB and Cobaya call some of the fields."""


def _parameter(meaning: str, low: float, high: float) -> Any:
    """A field that is unknown unless stated. A value beyond the limits is a slip, like h = 70."""
    return field(default=None, metadata={"meaning": meaning, "limits": (low, high)})


@dataclass(frozen=True)
class Cosmology:
    """A universe. Whatever is not stated stays None, and is never replaced by a default.

    The expansion holds just the ingredients that are stated. Without `TCMB` it has no radiation,
    as in most N-body codes; without `mnu`, no massive neutrinos; without `w0` and `wa`, constant
    dark energy; and with neither `omega_lambda` nor `omega_k`, no curvature.
    """

    omega_m: float | None = _parameter("Matter density today, massive neutrinos included", 0.01, 5)
    omega_lambda: float | None = _parameter("Dark-energy density today", -4, 2)
    h: float | None = _parameter("Hubble constant in 100 km/s/Mpc", 0.1, 2)
    omega_b: float | None = _parameter("Baryon density today", 0, 1)
    w0: float | None = _parameter("Dark energy's equation of state, w0 + wa (1 − a)", -5, 0)
    wa: float | None = _parameter("The evolving part of that equation of state", -10, 10)
    omega_k: float | None = _parameter("Curvature today", -1, 1)
    mnu: float | None = _parameter("Sum of the neutrino masses in eV", 0, 20)
    num_massive_neutrinos: int | None = _parameter("Species that share `mnu`; else one", 0, 3)
    nnu: float | None = _parameter("Effective number of neutrino species; else 3.044", 0, 15)
    TCMB: float | None = _parameter("Temperature of the CMB today in K", 2, 3.5)
    YHe: float | None = _parameter("Helium mass fraction; else that of nucleosynthesis", 0, 1)
    ns: float | None = _parameter("Scalar spectral index at 0.05/Mpc", 0, 2)
    nrun: float | None = _parameter("Running of that index", -1, 1)
    lnA: float | None = _parameter("ln(10¹⁰ As) at 0.05/Mpc", 0, 8)
    sigma8: float | None = _parameter("Linear σ8 of all matter today, in place of `lnA`", 0.01, 3)

    @classmethod
    def from_parameters(cls, values: Mapping[str, Any]) -> Self:
        """The cosmology among a likelihood's parameters, which may have CAMB's names.

        Beside the fields it takes ``ombh2, omch2, H0, As`` and `OTHER_NAMES`. It passes over the
        rest: see `parameter_names`.
        """
        given = {OTHER_NAMES.get(name, name): value for name, value in values.items()}
        stated = {each.name: given[each.name] for each in fields(cls) if each.name in given}
        if "H0" in given:
            stated["h"] = given["H0"] / HUBBLE
        if "As" in given:
            stated["lnA"] = np.log(1e10 * given["As"])
        if "h" in stated and "ombh2" in given:
            stated["omega_b"] = given["ombh2"] / stated["h"] ** 2
            if "omch2" in given:
                cold = stated["omega_b"] + given["omch2"] / stated["h"] ** 2
                stated["omega_m"] = cold + cls(**stated).omega_nu
        return cls(**stated)

    @classmethod
    def parameter_names(cls) -> set[str]:
        """The names that `from_parameters` takes."""
        return {each.name for each in fields(cls)} | {*OTHER_NAMES, "ombh2", "omch2", "H0", "As"}

    def stated(self) -> dict[str, Any]:
        """The fields that are known, by name."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def filled_from(self, other: "Cosmology") -> Self:
        """This cosmology, with `other`'s values for what it leaves open."""
        own = self.stated()
        taken = {name: value for name, value in other.stated().items() if name not in own}
        for alternatives in {"lnA", "sigma8"}, {"omega_lambda", "omega_k"}:
            if alternatives & own.keys():
                taken = {name: value for name, value in taken.items() if name not in alternatives}
        if own.get("omega_m", other.omega_m) != other.omega_m:  # `other`'s would bend space
            taken.pop("omega_lambda", None)
        return replace(self, **taken)

    def require(self, *names: str, purpose: str) -> list[Any]:
        """The values of these fields. Refuses one that is unknown, and any impossible value."""
        if missing := [name for name in names if getattr(self, name) is None]:
            raise InputError(
                f"{purpose} needs {' and '.join(missing)}, which the cosmology does not state; "
                "give a `cosmology` that does."
            )
        for each in fields(self):
            (low, high), value = each.metadata["limits"], getattr(self, each.name)
            if value is not None and not low <= value <= high:
                raise InputError(
                    f"The cosmology has {each.name} = {value}; expected {low} to {high}."
                )
        if self.mnu and self.num_massive_neutrinos == 0:
            raise InputError("The cosmology has mnu but num_massive_neutrinos = 0; remove one.")
        return [getattr(self, name) for name in names]

    @property
    def omega_nu(self) -> Any:
        """The density of massive neutrinos today."""
        if self.mnu is None or not np.any(self.mnu):
            return 0.0
        if self.h is None:
            raise InputError("The neutrinos' density needs h; give a `cosmology` that states it.")
        return np.where(self.mnu > 0, self._relics.massive(1.0), 0.0)[()] / self.h**2

    @property
    def omega_cold(self) -> float:
        """The density of cold dark matter and baryons today, which particles stand for."""
        return self.require("omega_m", purpose="The density of matter")[0] - self.omega_nu

    @property
    def curvature(self) -> float:
        """Ωk, as stated or as the stated densities leave it."""
        if self.omega_lambda is None:
            return self.omega_k or 0.0
        left = 1 - self.omega_cold - float(self._hot(1.0)) - self.omega_lambda
        if self.omega_k is not None and abs(self.omega_k - left) > CLOSURE_TOLERANCE:
            raise InputError(
                f"The cosmology has omega_k = {self.omega_k:.4g}, but its densities leave "
                f"{left:.4g}; remove omega_k or omega_lambda."
            )
        return left if self.omega_k is None else self.omega_k

    def with_dark_energy(self) -> Self:
        """With `omega_lambda` spelt out, as other codes expect of a file."""
        if self.omega_lambda is not None:
            return self
        others = self.omega_cold + float(self._hot(1.0)) + self.curvature
        return replace(self, omega_lambda=1 - others)

    def expansion_rate(self, a: Any) -> Any:
        """E = H / H0 at the scale factors `a`."""
        cold, curvature, w0, wa = self.omega_cold, self.curvature, self.w0, self.wa or 0.0
        exponent = -3 * (wa + (0.0 if w0 is None else 1 + w0))
        dark = (1 - cold - self._hot(1.0) - curvature) * a**exponent * np.exp(3 * wa * (a - 1))
        return np.sqrt(cold / a**3 + self._hot(a) + curvature / a**2 + dark)

    def growth(self, a: Any) -> Growth:
        """The growing modes of cold matter at the scale factors `a`, with D = 1 today.

        Massive neutrinos are smooth here, as they are below their free-streaming length.
        """
        return growth_at(self, a)

    def velocity_per_displacement(self, a: Any) -> Any:
        """a H f: the growing mode's peculiar velocity in km/s per comoving Mpc/h."""
        return HUBBLE * a * self.expansion_rate(a) * self.growth(a).rate

    @property
    def _relics(self) -> radiation.Relics:
        return radiation.Relics.of(self.TCMB, self.nnu, self.mnu, self.num_massive_neutrinos)

    def _hot(self, a: Any) -> Any:
        """The density of photons and neutrinos, over today's critical density."""
        if self.TCMB is None:
            return self.omega_nu / a**3
        (h,) = self.require("h", purpose="The density of radiation")
        return (self._relics.massless(a) + self._relics.massive(a)) / h**2


NAMED = {
    # Planck 2018 VI, table 2: TT,TE,EE+lowE+lensing, and the same with BAO.
    "planck18": {"ombh2": 0.02237, "omch2": 0.1200, "h": 0.6736, "ns": 0.9649, "lnA": 3.044},
    "planck18_bao": {"ombh2": 0.02242, "omch2": 0.11933, "h": 0.6766, "ns": 0.9665, "lnA": 3.047},
    # Planck 2015 XIII, table 4: TT,TE,EE+lowP+lensing+ext.
    "planck15": {"ombh2": 0.02230, "omch2": 0.1188, "h": 0.6774, "ns": 0.9667, "lnA": 3.064},
    # The fiducial model of Villaescusa-Navarro et al. (2020).
    "quijote": {
        "omega_m": 0.3175,
        "omega_b": 0.049,
        "h": 0.6711,
        "ns": 0.9624,
        "sigma8": 0.834,
        "mnu": 0.0,
    },
}
_UNLESS_LISTED = {"mnu": 0.06, "nnu": 3.046, "TCMB": radiation.TEMPERATURE}


def named(name: str) -> Cosmology:
    """A published cosmology: planck18, planck18_bao, planck15 or quijote."""
    if name.lower() not in NAMED:
        raise InputError(f"'{name}' names no cosmology; expected one of {', '.join(NAMED)}.")
    return Cosmology.from_parameters(_UNLESS_LISTED | NAMED[name.lower()])
