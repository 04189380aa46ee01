"""What is known of the built-in likelihoods without calling CAMB: settings, names and caveats."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cosmoloom.likelihoods.cmb import planck, wmap
from cosmoloom.likelihoods.cmb.published import (
    DEFAULT_BOXES,
    DERIVED,
    POSSIBLE_VALUES,
    PUBLISHED_FILES,
)
from cosmoloom.likelihoods.protocol import DataSet, Description, Likelihood, Names, Parameter
from cosmoloom.likelihoods.settings import Term
from cosmoloom.runtime.files import sha256

_LABELS = {
    "wmap7_tt": "WMAP7 TT (approximate likelihood)",
    "simulated_tt": "simulated WMAP-like TT sky",
    "planck2018_lite": "Planck 2018 {spectra} (plik_lite)",
}
_CAVEATS = {
    "wmap7_tt": "This WMAP7 likelihood approximates the official one: it is diagonal, and has no "
    "polarisation, beam or point-source terms. Its absolute χ² is no measure of goodness of fit.",
    "simulated_tt": "The sky is simulated: these numbers say nothing about the real universe.",
    "planck2018_lite": "Planck's plik_lite is used with its calibration fixed at 1.",
}


def camb_settings(terms: Sequence[Term]) -> tuple[dict[str, float], int]:
    """Return CAMB's fixed settings and last multipole: Planck's if it is a term, else WMAP's."""
    if any(term.likelihood == "planck2018_lite" for term in terms):
        return dict(planck.CAMB_SETTINGS), planck.LMAX
    return dict(wmap.CAMB_SETTINGS), wmap.LMAX


def label(term: Term) -> str:
    """Return the name that goes beside a term's results."""
    return _LABELS[term.likelihood].format(spectra=term.spectra)


def describe_cmb(terms: Sequence[Term], downloads: Path, **options: Any) -> Description:
    """Describe all the built-in terms of a sum as one. `options` are those of `load_cmb`."""
    box: dict[str, tuple[float, float]] = {}
    for term in reversed(terms):
        box |= DEFAULT_BOXES[term.likelihood]
    return Description(
        label=" + ".join(map(label, terms)),
        load=partial(_load, terms, options | {"downloads": downloads}),
        data=[_data_set(term, options) for term in terms],
        has_theory=True,
        parameters={name: Parameter(*ends) for name, ends in box.items()},
        possible=POSSIBLE_VALUES,
        defaults={k: v for k, v in camb_settings(terms)[0].items() if k in POSSIBLE_VALUES},
        derived=dict.fromkeys(DERIVED, (0.0, None)),
        notes=[note for term in terms for note in _caveats(term, downloads)],
        n_data=sum(map(_count_data, terms)),
        has_p_value=all(term.likelihood != "wmap7_tt" for term in terms),
        packages=("camb",),
        digest="with sigma8",  # asking CAMB for it moves the spectra by parts in 100,000
    )


def _data_set(term: Term, options: Mapping[str, Any]) -> DataSet:
    seed = options.get("seed") if term.sky_seed is None else term.sky_seed
    sky = seed if term.likelihood == "simulated_tt" else None
    return DataSet(label(term), [term.likelihood, term.spectra, term.low_ell, sky])


def _load(terms: Sequence[Term], options: dict[str, Any], names: Names) -> Likelihood:
    from cosmoloom.likelihoods.cmb.likelihood import load_cmb  # which imports CAMB

    return load_cmb(terms, **options)


def _count_data(term: Term) -> int:
    if term.likelihood == "planck2018_lite":
        return planck.count_bins(spectra=term.spectra, low_ell=term.low_ell)
    return len(wmap.MULTIPOLES)


def _caveats(term: Term, downloads: Path) -> list[str]:
    return [_CAVEATS[term.likelihood]] + [
        f"{file.name} differs from the published file (by its SHA-256)."
        for file in term.files(downloads)
        if file.exists() and sha256(file) != PUBLISHED_FILES[term.likelihood][file.name].sha256
    ]
