"""What is known of the built-in likelihoods without calling CAMB: settings, names and caveats."""

from collections.abc import Sequence
from pathlib import Path

from cosmoloom.likelihoods.cmb import planck, wmap
from cosmoloom.likelihoods.cmb.published import PUBLISHED_FILES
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


def count_data(term: Term) -> int:
    """Return the length of a term's residual vector."""
    if term.likelihood == "planck2018_lite":
        return planck.count_bins(spectra=term.spectra, low_ell=term.low_ell)
    return len(wmap.MULTIPOLES)


def caveats(term: Term, downloads: Path) -> list[str]:
    """Return what a reader of a term's results must be told."""
    return [_CAVEATS[term.likelihood]] + [
        f"{file.name} differs from the published file (by its SHA-256)."
        for file in term.files(downloads)
        if sha256(file) != PUBLISHED_FILES[term.likelihood][file.name].sha256
    ]
