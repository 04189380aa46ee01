"""CMB spectra and the linear matter power spectrum. The only module that calls CAMB."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import camb
import numpy as np
from scipy.interpolate import CubicSpline

# Multipoles computed beyond the last one used, so that the lensing convolution has converged there.
LENSING_MARGIN = 150

# Halves the cost of a call. WMAP7's chi2 moves by about 0.3 near the best fit; large-scale
# polarisation is no longer good to a percent.
FAST_SETTINGS = {
    "Accuracy.AccurateReionization": False,
    "Accuracy.IntTolBoost": 0.3,
    "Accuracy.TimeStepBoost": 0.6,
}

# The Boltzmann equations are solved to this wavenumber (1/Mpc); their cost grows in proportion.
MATTER_K_MAX = 5.0

# The amplitude at which the matter power is computed before it is rescaled.
REFERENCE_LN_A = 3.0


class Spectra(NamedTuple):
    """D_l = l (l + 1) C_l / 2 pi in muK^2, each of shape ``(lmax + 1,)`` and indexed by l."""

    tt: np.ndarray
    te: np.ndarray
    ee: np.ndarray


def cmb_spectra(
    parameters: Mapping[str, Any], *, lmax: int, lensed: bool = True, fast: bool = False
) -> Spectra:
    """Compute the scalar CMB spectra of a cosmology.

    Parameters
    ----------
    parameters
        ``ombh2, omch2, h, tau, ns`` and ``lnA`` = ln(1e10 A_s) at k = 0.05/Mpc. Any other entry
        is a keyword of `camb.set_params`, such as ``mnu`` (eV), ``omk``, ``w`` or ``nnu``.
    lmax
        Last multipole.
    lensed
        Whether to include gravitational lensing.
    fast
        Whether to trade accuracy for speed, by `FAST_SETTINGS`.
    """
    settings = {
        "lmax": lmax,
        "lens_potential_accuracy": 0,
        "lens_output_margin": LENSING_MARGIN,
        **(FAST_SETTINGS if fast else {}),
        **parameters,
    }
    results = camb.get_results(_camb_parameters(settings, camb.CAMBparams(DoLensing=lensed)))
    spectra = results.get_lensed_scalar_cls if lensed else results.get_unlensed_scalar_cls
    tt, ee, _, te = spectra(lmax, CMB_unit="muK").T
    return Spectra(tt, te, ee)


def linear_power(
    k: np.ndarray,
    *,
    omega_m: float,
    omega_b: float,
    h: float,
    ns: float,
    sigma8: float | None = None,
    lnA: float | None = None,
) -> np.ndarray:
    """Linear matter power spectrum at z = 0 in flat LCDM with massless neutrinos.

    Beyond `MATTER_K_MAX` the transfer function follows its asymptote, k^2 T = a + b ln k.
    One cosmology is solved once per process, whatever the amplitude.

    Parameters
    ----------
    k
        Wavenumbers in h/Mpc, of any shape. The power at k = 0 is zero.
    omega_m, omega_b
        Densities of all matter and of baryons, in units of the critical density.
    sigma8, lnA
        The amplitude, as exactly one of sigma_8 and ln(1e10 A_s).

    Returns
    -------
    power
        In (Mpc/h)^3, with the shape of `k`.
    """
    growth, reference_sigma8 = _solve_matter(omega_m, omega_b, h, ns)
    if sigma8 is not None and lnA is None:
        amplitude = (sigma8 / reference_sigma8) ** 2
    elif lnA is not None and sigma8 is None:
        amplitude = np.exp(lnA - REFERENCE_LN_A)
    else:
        raise TypeError("give exactly one of sigma8 and lnA")

    k = np.asarray(k, dtype=float)
    first, last = growth.x[[0, -1]]
    log_k = np.log(np.maximum(k, np.exp(first)))
    beyond = np.maximum(log_k - last, 0)
    slope = np.exp(growth(last)) - np.exp(growth(last - 1))
    k2_transfer = np.exp(growth(log_k - beyond)) + slope * beyond
    return amplitude * k**ns * (k2_transfer * np.exp(-2 * log_k)) ** 2


@lru_cache
def _solve_matter(omega_m: float, omega_b: float, h: float, ns: float) -> tuple[CubicSpline, float]:
    """Return ln(k^2 T) against ln k, where P = k^ns T^2, and sigma_8, both at `REFERENCE_LN_A`."""
    settings = {
        "ombh2": omega_b * h**2,
        "omch2": (omega_m - omega_b) * h**2,
        "h": h,
        "ns": ns,
        "lnA": REFERENCE_LN_A,
        "mnu": 0,
        "redshifts": [0],
        "kmax": MATTER_K_MAX,
    }
    start = camb.CAMBparams(WantCls=False, DoLensing=False)
    results = camb.get_results(_camb_parameters(settings, start))
    k, _, (power,) = results.get_linear_matter_power_spectrum()
    growth = CubicSpline(np.log(k), np.log(power * k ** (4 - ns)) / 2)
    return growth, float(results.get_sigma8_0())


def _camb_parameters(settings: dict[str, Any], start: camb.CAMBparams) -> camb.CAMBparams:
    settings["H0"] = 100 * settings.pop("h")
    settings["As"] = 1e-10 * np.exp(settings.pop("lnA"))
    if settings.get("mnu") == 0:
        settings["num_massive_neutrinos"] = 0
    if "wa" in settings:  # the default fluid model cannot cross w = -1
        settings.setdefault("dark_energy_model", "ppf")
    return camb.set_params(start, **settings)
