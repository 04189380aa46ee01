"""The densities of photons and neutrinos, with CAMB's conventions."""

from typing import Any, NamedTuple, Self

import numpy as np

TEMPERATURE = 2.7255
"""Of the CMB today, in K (Fixsen 2009)."""
STANDARD_NNU = 3.044
PHOTONS = 2.47297e-5
"""Ωγ h² at `TEMPERATURE`."""
EV_PER_KELVIN = 8.617333e-5
NEUTRINO_COOLING = (4 / 11) ** (1 / 3)

# Gauss-Laguerre nodes in momentum over temperature, weighted for a Fermi-Dirac distribution.
_MOMENTA, _WEIGHTS = np.polynomial.laguerre.laggauss(32)
_WEIGHTS = _WEIGHTS * _MOMENTA**2 / (1 + np.exp(-_MOMENTA))


class Relics(NamedTuple):
    """Ω h² today of massless particles, and of the massive neutrinos had they no mass."""

    light: Any
    heavy: Any
    mass: Any
    """Of one neutrino, over its temperature today."""

    @classmethod
    def of(cls, temperature: Any, nnu: Any, mnu: Any, n_massive: int | None) -> Self:
        """Each massive species counts for a third of the standard N_eff; any excess is massless."""
        temperature = TEMPERATURE if temperature is None else temperature
        nnu = STANDARD_NNU if nnu is None else nnu
        n_massive = n_massive or 1
        photons = PHOTONS * (temperature / TEMPERATURE) ** 4
        species = 7 / 8 * NEUTRINO_COOLING**4 * photons
        share = np.minimum(STANDARD_NNU / 3, nnu / n_massive)
        thermal = EV_PER_KELVIN * temperature * NEUTRINO_COOLING * share**0.25
        mass = 0.0 if mnu is None else mnu / n_massive / thermal
        return cls(photons + species * (nnu - n_massive * share), species * n_massive * share, mass)

    def massless(self, a: Any) -> Any:
        return self.light / a**4

    def massive(self, a: Any) -> Any:
        energies = np.hypot(_MOMENTA, np.asarray(self.mass * a)[..., None])
        return self.heavy / a**4 * (energies @ _WEIGHTS) / (_MOMENTA @ _WEIGHTS)
