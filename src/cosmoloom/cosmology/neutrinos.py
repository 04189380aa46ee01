"""Massive neutrinos as a linear field, and the growth that depends on scale because of them.

Their overdensity is taken as the cold matter's times the ratio of the two in linear theory, which
leaves the spectrum of cold matter good to about 0.1% (Ali-Haïmoud & Bird 2013 treat the response
in full). Below their free-streaming length the ratio vanishes.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cosmoloom.cosmology import radiation
from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World

MAX_MASS = 0.6  # eV, summed; heavier neutrinos cluster in haloes
LOG_A = np.linspace(np.log(1 / 256), 0, 20)
LOG_K = np.linspace(np.log(1e-4), np.log(20), 160)  # h/Mpc


@dataclass(frozen=True, eq=False)
class NeutrinoField:
    """`pulls` is the neutrinos' gravity over the cold matter's, at `LOG_A` by `LOG_K`."""

    cosmology: Cosmology
    pulls: np.ndarray

    def pull(self, k: np.ndarray, a: float) -> np.ndarray:
        """The neutrinos' gravity over the cold matter's, at `k` in h/Mpc."""
        return _at(k, self._pulls_at(np.clip(np.log(a), LOG_A[0], 0)))

    def growth(self, k: np.ndarray, a: float) -> tuple[np.ndarray, np.ndarray]:
        """The cold matter's growth factor, which is 1 today, and dln D / dln a."""
        factor, rate = self._growth_at(np.clip(np.log(a), LOG_A[0], 0))
        smooth = self.cosmology.growth(a)
        return smooth.factor * _at(k, factor), smooth.rate * _at(k, rate)

    @cached_property
    def _pulls_at(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(LOG_A, self.pulls)

    @cached_property
    def _growth_at(self) -> Any:
        """Both, over their values with smooth neutrinos."""
        from scipy.integrate import solve_ivp
        from scipy.interpolate import CubicSpline

        def inertia(log_a: Any) -> Any:
            return np.exp(2 * log_a) * self.cosmology.expansion_rate(np.exp(log_a))

        def slopes(log_a: float, state: np.ndarray) -> np.ndarray:
            factor, momentum = state.reshape(2, -1)
            gravity = 1.5 * self.cosmology.omega_cold * np.exp(log_a) * (1 + self._pulls_at(log_a))
            return np.concatenate([momentum, gravity * factor]) / inertia(log_a)

        smooth = self.cosmology.growth(np.exp(LOG_A))
        rate = smooth.rate[0] * (1 + 0.6 * self.pulls[0])  # the growing mode, to first order
        start = np.concatenate([np.ones_like(rate), rate * inertia(LOG_A[0])])
        solved = solve_ivp(slopes, LOG_A[[0, -1]], start, "DOP853", LOG_A, rtol=1e-7, atol=1e-10)
        factor, momentum = solved.y.reshape(2, len(LOG_K), -1)
        ratios = (
            factor / factor[:, -1:] / smooth.factor,
            momentum / (inertia(LOG_A) * factor * smooth.rate),
        )
        return CubicSpline(LOG_A, np.moveaxis(np.array(ratios), -1, 0))


def _at(k: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.interp(np.log(np.maximum(k, 1e-30)), LOG_K, values)


def check_neutrinos(cosmology: Cosmology) -> None:
    """Refuse neutrinos that a linear field cannot stand for."""
    if cosmology.mnu and cosmology.mnu > MAX_MASS:
        raise InputError(
            f"The cosmology has mnu = {cosmology.mnu:g} eV; expected at most {MAX_MASS}, because "
            "the built-in solver's neutrinos are a linear field. Use a code that has them as "
            "particles."
        )


def neutrino_field(cosmology: Cosmology, world: World = SERIAL) -> NeutrinoField | None:
    """The field of a cosmology's massive neutrinos, if it has any. Collective; calls CAMB once."""
    if not cosmology.mnu:
        return None
    check_neutrinos(cosmology)
    pulls: Any = _pulls(cosmology) if world.is_root else None
    return NeutrinoField(cosmology, world.broadcast(pulls))


@lru_cache
def _pulls(cosmology: Cosmology) -> Any:
    from cosmoloom.cosmology.boltzmann import WAVENUMBERS, matter_spectra

    # The ratio does not depend on the primordial spectrum, and hardly on the share of baryons.
    complete = replace(cosmology, ns=1.0, nrun=None, lnA=3.0, sigma8=None).filled_from(
        Cosmology(omega_b=0.16 * cosmology.omega_cold, TCMB=radiation.TEMPERATURE)
    )
    redshifts = np.abs(np.expm1(-LOG_A)).tolist()
    ratios = matter_spectra(complete, redshifts, camb_settings={"kmax": 1.0}).neutrino_ratio
    share = cosmology.omega_nu / cosmology.omega_cold
    return share * np.array([np.interp(LOG_K, np.log(WAVENUMBERS), ratio) for ratio in ratios])
