"""The built-in CMB likelihoods as functions of cosmological parameters."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from cosmoloom.cosmology.boltzmann import Spectra, cmb_spectra
from cosmoloom.likelihoods.cmb import planck, wmap
from cosmoloom.likelihoods.cmb.data_sets import camb_settings
from cosmoloom.likelihoods.cmb.published import POSSIBLE_VALUES
from cosmoloom.likelihoods.settings import Term


def temperature_spectrum(
    parameters: Mapping[str, float], *, lensed: bool = True, fast: bool = False
) -> np.ndarray:
    """Return D_l in muK^2 at WMAP's multipoles, with what WMAP held fixed."""
    spectra = cmb_spectra(
        {**wmap.CAMB_SETTINGS, **parameters}, lmax=wmap.LMAX, lensed=lensed, fast=fast
    )
    return spectra.tt[wmap.MULTIPOLES]


def wmap7_sky(folder: Path) -> wmap.TemperatureSky:
    """Read the real WMAP7 spectrum, at the cost of one CAMB call for its fiducial model."""
    return wmap.read_wmap7(folder, temperature_spectrum(wmap.FIDUCIAL))


def simulated_sky(seed: int, *, lensed: bool = True, fast: bool = False) -> wmap.TemperatureSky:
    """Draw a WMAP-like sky whose true cosmology is `wmap.FIDUCIAL`."""
    return wmap.simulate_sky(temperature_spectrum(wmap.FIDUCIAL, lensed=lensed, fast=fast), seed)


def cmb_likelihood(
    terms: Sequence[Term],
    *,
    downloads: Path = Path(),
    seed: int = 0,
    lensed: bool = True,
    fast: bool = False,
) -> Callable[[Mapping[str, float]], np.ndarray]:
    """Return the function from parameter values to the residuals of all `terms`, without priors.

    A call runs CAMB once, however many terms there are. Terms without `data` read `downloads`;
    a simulated sky without `sky_seed` takes `seed`.
    """
    settings, lmax = camb_settings(terms)

    def comparison(term: Term) -> Callable[[Spectra], np.ndarray]:
        folder = term.data_folder(downloads)
        if term.likelihood == "planck2018_lite":
            bands = planck.read_planck(folder, spectra=term.spectra, low_ell=term.low_ell)
            return lambda spectra: bands.residuals(*spectra)
        if term.likelihood == "wmap7_tt":
            sky = wmap7_sky(folder)
        else:
            sky_seed = seed if term.sky_seed is None else term.sky_seed
            sky = simulated_sky(sky_seed, lensed=lensed, fast=fast)
        return lambda spectra: sky.residuals(spectra.tt[wmap.MULTIPOLES])

    comparisons = [comparison(term) for term in terms]

    def residuals(values: Mapping[str, float]) -> np.ndarray:
        cosmology = {name: value for name, value in values.items() if name in POSSIBLE_VALUES}
        spectra = cmb_spectra(settings | cosmology, lmax=lmax, lensed=lensed, fast=fast)
        return np.concatenate([compare(spectra) for compare in comparisons])

    return residuals
