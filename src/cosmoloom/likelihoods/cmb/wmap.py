"""The WMAP 7-year temperature likelihood, and a simulated sky like it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosmoloom.likelihoods.cmb.columns import read_columns
from cosmoloom.likelihoods.cmb.published import WMAP7_SPECTRUM
from cosmoloom.runtime.errors import InputError

LMAX = 1200
MULTIPOLES = np.arange(2, LMAX + 1)

CAMB_SETTINGS = {"mnu": 0.0, "nnu": 3.04, "YHe": 0.24, "TCMB": 2.726}
"""What the WMAP team held fixed."""

FIDUCIAL = {
    "ombh2": 0.02227,
    "omch2": 0.1116,
    "h": 0.7028,
    "tau": 0.085,
    "ns": 0.966,
    "lnA": float(np.log(24.2) + (0.966 - 1) * np.log(0.05 / 0.002)),  # 2.42e-9 at 0.002/Mpc
}
"""WMAP7's maximum-likelihood model (Komatsu et al. 2011), at which its errors are tabulated."""

# White noise behind a Gaussian beam, within a factor of two of WMAP7's noise at every multipole.
SIMULATED_NOISE = 0.016  # C_l in muK^2
SIMULATED_BEAM = np.radians(14 / 60) / np.sqrt(8 * np.log(2))  # 14 arcminutes at half maximum
SIMULATED_SKY_FRACTION = 0.7


@dataclass(frozen=True)
class TemperatureSky:
    """A measured spectrum with the diagonal likelihood of Verde et al. (2003).

    With ``x = (measured + noise) / (model + noise)``,
    ``chi2 = sum_l weight^2 [(x - 1)^2 / 3 + 2 (ln x)^2 / 3]``.
    All arrays run over `MULTIPOLES`; spectra are D_l in muK^2.
    """

    measured: np.ndarray
    noise: np.ndarray
    weight: np.ndarray
    """The ratio of a spectrum to its cosmic variance, f_sky sqrt(l + 1/2)."""

    def residuals(self, model: np.ndarray) -> np.ndarray:
        """Return signed roots of chi2's terms, which are smooth in `model`, ``(..., 1199)``."""
        excess = (self.measured - model) / (model + self.noise)
        size = np.sqrt((excess**2 + 2 * np.log1p(excess) ** 2) / 3)
        return self.weight * np.copysign(size, excess)

    def chi2(self, model: np.ndarray) -> np.ndarray:
        """Return chi2, ``(...)``, of spectra of shape ``(..., 1199)``."""
        return np.sum(self.residuals(model) ** 2, axis=-1)


def read_spectrum(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return WMAP7's unbinned D_l, its error, and the part of that from cosmic variance."""
    path = folder / WMAP7_SPECTRUM
    ell, measured, error, _, cosmic_error = read_columns(path, n_rows=len(MULTIPOLES), n_columns=5)
    if not np.array_equal(ell, MULTIPOLES):
        raise InputError(f"{path}: the first column must run from l = 2 to {LMAX}, in order.")
    if not np.all((cosmic_error > 0) & (error >= cosmic_error)):
        raise InputError(
            f"{path}: expected columns l, D_l, error, its noise part and its cosmic-variance "
            "part, but the last is not between 0 and the third. Use the file as published."
        )
    return measured, error, cosmic_error


def read_wmap7(folder: Path, fiducial: np.ndarray) -> TemperatureSky:
    """Read WMAP7's sky. `fiducial`, D_l of `FIDUCIAL`, separates out the noise."""
    path, (measured, error, cosmic_error) = folder / WMAP7_SPECTRUM, read_spectrum(folder)
    noise = fiducial * (error / cosmic_error - 1)
    if np.any(negative := measured + noise <= 0):
        raise InputError(
            f"{path}: D_l plus noise is not positive at l = {MULTIPOLES[negative][0]}; expected "
            "the TT spectrum in muK^2. Use the file as published."
        )
    return TemperatureSky(measured, noise, fiducial / cosmic_error)


def simulate_sky(truth: np.ndarray, seed: int) -> TemperatureSky:
    """Draw a WMAP-like measurement of the spectrum `truth`, with noise and cosmic variance."""
    ell = MULTIPOLES
    noise = SIMULATED_NOISE * np.exp((ell * SIMULATED_BEAM) ** 2) * ell * (ell + 1) / (2 * np.pi)
    n_modes = (2 * ell + 1) * SIMULATED_SKY_FRACTION**2
    scatter = np.random.default_rng(seed).chisquare(n_modes) / n_modes
    return TemperatureSky((truth + noise) * scatter - noise, noise, np.sqrt(n_modes / 2))
