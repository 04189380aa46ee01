"""The built-in CMB likelihoods as functions of cosmological parameters."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.cosmology.background import HUBBLE
from cosmoloom.cosmology.boltzmann import Spectra, cmb_spectra, solve_cmb
from cosmoloom.cosmology.derived import derive
from cosmoloom.likelihoods.cmb import planck, wmap
from cosmoloom.likelihoods.cmb.data_sets import camb_settings
from cosmoloom.likelihoods.cmb.published import DERIVED, POSSIBLE_VALUES
from cosmoloom.likelihoods.protocol import Fit, Likelihood, Products, Theory, Values
from cosmoloom.likelihoods.settings import Term
from cosmoloom.likelihoods.sums import named_apart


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


def load_cmb(
    terms: Sequence[Term],
    *,
    downloads: Path = Path(),
    seed: int = 0,
    lensed: bool = True,
    fast: bool = False,
    derived: bool = True,
) -> Likelihood:
    """Return the likelihood of all `terms`, which share one CAMB call, without priors.

    Terms without `data` read `downloads`; a simulated sky without `sky_seed` takes `seed`.
    """
    settings, lmax = camb_settings(terms)
    options: dict[str, Any] = {"lmax": lmax, "lensed": lensed, "fast": fast}

    def comparison(term: Term) -> Callable[[Products], np.ndarray]:
        folder = term.data_folder(downloads)
        if term.likelihood == "planck2018_lite":
            bands = planck.read_planck(folder, spectra=term.spectra, low_ell=term.low_ell)
            return lambda spectra: bands.residuals(*(spectra[name] for name in Spectra._fields))
        if term.likelihood == "wmap7_tt":
            wmap.read_spectrum(folder)  # refuses a bad file now; the sky costs a CAMB call
            sky = cache(partial(wmap7_sky, folder))
        else:
            sky_seed = seed if term.sky_seed is None else term.sky_seed
            sky = cache(partial(simulated_sky, sky_seed, lensed=lensed, fast=fast))
        return lambda spectra: sky().residuals(spectra["tt"][wmap.MULTIPOLES])

    comparisons = [(term.likelihood, comparison(term)) for term in terms]

    def compute(values: Values) -> Products:
        cosmology = {name: value for name, value in values.items() if name in POSSIBLE_VALUES}
        spectra, scales = solve_cmb(settings | cosmology, scales=derived, **options)
        return spectra._asdict() | {name: np.array(value) for name, value in scales.items()}

    def compare(products: Products, values: Values) -> Fit:
        residuals = named_apart([{name: against(products)} for name, against in comparisons])
        if not derived:
            return Fit(residuals, {})
        scales = {name: float(products[name]) for name in ("sigma8", "r_d")}
        scales |= derive({**settings, **values}) | {"H0": HUBBLE * values["h"]}
        s8 = scales["sigma8"] * np.sqrt(scales["Omega_m"] / 0.3)
        return Fit(residuals, {name: float((scales | {"S8": s8})[name]) for name in DERIVED})

    identity = {"camb": version("camb"), "settings": settings, "derived": derived, **options}
    theory = Theory(
        tuple(POSSIBLE_VALUES), compute, identity, lambda values: {**settings, **values}
    )
    return Likelihood(compare, theory, frozenset(POSSIBLE_VALUES))
