"""CMB spectra and the linear matter power spectrum. The only module that calls CAMB."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import camb
import numpy as np
from scipy.interpolate import CubicSpline

from cosmoloom.cosmology.background import CLOSURE_TOLERANCE, HUBBLE, Cosmology
from cosmoloom.runtime.errors import InputError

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
HMCODE_K_MAX = 15.0  # it integrates over small scales: 5 would leave it 3% low at z = 2

# The amplitude at which the matter power is computed before it is rescaled.
REFERENCE_LN_A = 3.0

WAVENUMBERS = np.geomspace(1e-4, 1e4, 2048)
"""h/Mpc. Close enough that interpolation in logarithms follows the baryon wiggles to 1e-4."""

# By how much CAMB's expansion rate may differ from the cosmology's, which simulations follow.
EXPANSION_TOLERANCE = 2e-3


class Spectra(NamedTuple):
    """D_l = l (l + 1) C_l / 2 pi in muK^2, each of shape ``(lmax + 1,)`` and indexed by l."""

    tt: np.ndarray
    te: np.ndarray
    ee: np.ndarray


def cmb_spectra(
    parameters: Mapping[str, Any], *, lmax: int, lensed: bool = True, fast: bool = False
) -> Spectra:
    """Return the spectra of `solve_cmb` alone."""
    return solve_cmb(parameters, lmax=lmax, lensed=lensed, fast=fast, scales=False)[0]


def solve_cmb(
    parameters: Mapping[str, Any], *, lmax: int, lensed: bool, fast: bool, scales: bool
) -> tuple[Spectra, dict[str, float]]:
    """Compute the scalar CMB spectra of a cosmology and, if `scales`, its sigma8 and r_d in Mpc.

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
    others = {key: parameters[key] for key in parameters.keys() - Cosmology.parameter_names()}
    settings = {
        "lmax": lmax,
        "lens_potential_accuracy": 0,
        "lens_output_margin": LENSING_MARGIN,
        **(FAST_SETTINGS if fast else {}),
        **_camb_keywords(Cosmology.from_parameters(parameters)),
        **others,
    }
    inputs = camb.set_params(camb.CAMBparams(DoLensing=lensed), **settings)
    inputs.WantTransfer |= scales
    results = camb.get_results(inputs)
    spectra = results.get_lensed_scalar_cls if lensed else results.get_unlensed_scalar_cls
    tt, ee, _, te = spectra(lmax, CMB_unit="muK").T
    if not scales:
        return Spectra(tt, te, ee), {}
    drag = results.get_derived_params()["rdrag"]
    return Spectra(tt, te, ee), {"sigma8": results.get_sigma8_0(), "r_d": drag}


class MatterSpectra(NamedTuple):
    """Spectra in (Mpc/h)³, with a row for each of `redshifts` and a column for each `WAVENUMBERS`.

    Attributes
    ----------
    cold, total
        Linear power of cold dark matter with baryons, and of these with massive neutrinos.
    neutrino_ratio
        The massive neutrinos' linear overdensity over the cold matter's.
    hmcode
        Nonlinear power of all matter by HMcode-2020, or None if it was not asked for. It is NaN
        beyond `HMCODE_K_MAX`.
    sigma8, lnA
        The amplitude, in both forms.
    """

    redshifts: np.ndarray
    cold: np.ndarray
    total: np.ndarray
    neutrino_ratio: np.ndarray
    hmcode: np.ndarray | None
    sigma8: float
    lnA: float


def matter_spectra(
    cosmology: Cosmology,
    redshifts: Sequence[float] = (0.0,),
    *,
    hmcode: bool = False,
    camb_settings: Mapping[str, Any] | None = None,
) -> MatterSpectra:
    """The matter spectra of a cosmology, from one call of CAMB.

    The spectrum needs radiation, so it has the standard `TCMB` and `nnu` where none are stated.
    `camb_settings` are further keywords of `camb.set_params`; they may not change the expansion.
    """
    cosmology.require("omega_m", "omega_b", "h", "ns", purpose="The linear spectrum")
    if (cosmology.sigma8 is None) == (cosmology.lnA is None):
        raise InputError("The linear spectrum needs one of sigma8 and lnA; state exactly one.")
    solved = sorted({0.0, *map(float, redshifts)})
    results = _transfer_functions(cosmology, solved, dict(camb_settings or {}), hmcode=hmcode)
    primordial = results.Params.InitPower
    if cosmology.sigma8 is not None:
        primordial.As *= (cosmology.sigma8 / results.get_sigma8_0()) ** 2
        results.calc_power_spectra()
    rows = [solved.index(float(z)) for z in redshifts]

    def linear(species: str) -> np.ndarray:
        k, _, power = results.get_linear_matter_power_spectrum(species, species)
        return _extended(k, power[rows], results.Params.scalar_power, results.Params.h)

    cold, total = linear("delta_nonu"), linear("delta_tot")
    transfer = results.get_matter_transfer_data()
    log_k = np.log(transfer.transfer_z("k/h", 0))
    ratios = (  # CAMB lists the earliest time first here
        transfer.transfer_z("delta_nu", -1 - row) / transfer.transfer_z("delta_nonu", -1 - row)
        for row in rows
    )
    neutrinos = np.array([np.interp(np.log(WAVENUMBERS), log_k, ratio) for ratio in ratios])
    nonlinear = None
    if hmcode:
        k, _, power = results.get_nonlinear_matter_power_spectrum()
        boosts = power / results.get_linear_matter_power_spectrum()[2]
        boost = CubicSpline(np.log(k), np.log(boosts[rows]), axis=1, extrapolate=False)
        nonlinear = total * np.exp(boost(np.log(np.maximum(WAVENUMBERS, k[0]))))
    amplitudes = float(results.get_sigma8_0()), float(np.log(1e10 * primordial.As))
    return MatterSpectra(np.array(redshifts, float), cold, total, neutrinos, nonlinear, *amplitudes)


_spectra_today = lru_cache(matter_spectra)


def linear_power(k: np.ndarray, cosmology: Cosmology) -> np.ndarray:
    """The linear power of cold matter today in (Mpc/h)³, at `k` in h/Mpc of any shape."""
    log_k = np.log(np.maximum(k, WAVENUMBERS[0]))
    log_power = np.interp(log_k, np.log(WAVENUMBERS), np.log(_spectra_today(cosmology).cold[0]))
    return np.exp(log_power) * np.minimum(k / WAVENUMBERS[0], 1) ** cosmology.ns


def _transfer_functions(
    cosmology: Cosmology, redshifts: list[float], others: dict[str, Any], *, hmcode: bool
) -> camb.CAMBdata:
    keywords = _camb_keywords(cosmology) | {"redshifts": redshifts[::-1]}
    if hmcode:
        keywords |= {"NonLinear": camb.model.NonLinear_pk, "halofit_version": "mead2020"}
    k_max = HMCODE_K_MAX if hmcode else MATTER_K_MAX
    if repeated := sorted(others.keys() & (keywords.keys() | Cosmology.parameter_names())):
        raise InputError(f"CAMB's {repeated[0]} follows from the cosmology; state it there.")
    try:
        start = camb.CAMBparams(WantCls=False, DoLensing=False)
        results = camb.get_results(camb.set_params(start, **{"kmax": k_max} | keywords | others))
    except (camb.CAMBError, ValueError) as error:
        raise InputError(f"CAMB refuses this cosmology: {error}") from None
    a = np.geomspace(0.1, 1, 8)
    theirs = results.hubble_parameter(1 / a - 1) / results.Params.H0
    if others and np.abs(theirs / cosmology.expansion_rate(a) - 1).max() > EXPANSION_TOLERANCE:
        raise InputError(
            f"CAMB's {', '.join(sorted(others))} change the expansion, which simulations take "
            "from the cosmology; remove them."
        )
    return results


def _extended(
    k: np.ndarray, power: np.ndarray, primordial: Callable[[np.ndarray], np.ndarray], h: float
) -> np.ndarray:
    """Rows of `power` at `WAVENUMBERS`. Beyond CAMB's range, k² T goes as a + b ln k."""
    spline = CubicSpline(np.log(k), np.log(power * k**3 / primordial(k * h)) / 2, axis=1)
    first, last = spline.x[[0, -1]]
    log_k = np.log(WAVENUMBERS)
    within = np.clip(log_k, first, last)
    slope = np.exp(spline([last])) - np.exp(spline([last - 1]))
    k2_transfer = np.exp(spline(within) + 2 * np.minimum(log_k - first, 0))
    k2_transfer += slope * np.maximum(log_k - last, 0)
    return k2_transfer**2 * primordial(WAVENUMBERS * h) / WAVENUMBERS**3


def _camb_keywords(cosmology: Cosmology) -> dict[str, Any]:
    """A cosmology as keywords of `camb.set_params`. CAMB's own default would add 0.06 eV."""
    omega_b, h = cosmology.require("omega_b", "h", purpose="CAMB")
    renamed = {"w0": "w"}
    replaced = {"omega_m", "omega_b", "omega_lambda", "omega_k", "h", "lnA", "sigma8"}
    keywords = {renamed.get(k, k): v for k, v in cosmology.stated().items() if k not in replaced}
    curvature = cosmology.curvature
    if cosmology.omega_k is None and abs(curvature) < CLOSURE_TOLERANCE:
        curvature = 0.0  # mere rounding of the densities
    keywords |= {
        "ombh2": omega_b * h**2,
        "omch2": (cosmology.omega_cold - omega_b) * h**2,
        "omk": curvature,
        "H0": HUBBLE * h,
        "As": 1e-10 * np.exp(REFERENCE_LN_A if cosmology.lnA is None else cosmology.lnA),
    }
    if not cosmology.mnu:
        keywords |= {"mnu": 0, "num_massive_neutrinos": 0}
    if cosmology.wa is not None:  # the default fluid model cannot cross w = -1
        keywords["dark_energy_model"] = "ppf"
    return keywords
