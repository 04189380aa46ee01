"""Planck 2018's plik_lite (arXiv:1907.12875), with two low-l bins (arXiv:1909.05869)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import LinAlgError, block_diag, cholesky, solve_triangular

from cosmoloom.likelihoods.cmb.columns import read_columns
from cosmoloom.runtime.errors import InputError

LMAX = 2508
CAMB_SETTINGS = {"mnu": 0.06, "nnu": 3.044, "lens_potential_accuracy": 1}

_BINS = {"TT": (215,), "TTTEEE": (215, 199, 199)}
_ALL_BINS = sum(_BINS["TTTEEE"])
_LOW_BINS = 2


@dataclass(frozen=True)
class BandPowers:
    """Binned spectra with Gaussian errors. The calibration is fixed at 1."""

    measured: np.ndarray
    """C_l in muK^2, ``(n_bins,)``: TT, then any TE and EE, then any low-l TT."""
    windows: list[tuple[int, np.ndarray]]
    """For each run of bins, its spectrum (0 to 2: TT, TE, EE) and the matrix that bins D_l."""
    covariance_root: np.ndarray
    """The lower Cholesky factor of the covariance."""

    def residuals(self, tt: np.ndarray, te: np.ndarray, ee: np.ndarray) -> np.ndarray:
        """Return whitened residuals, ``(n_bins,)``, of D_l in muK^2 for l = 0 to `LMAX`."""
        spectra = tt, te, ee
        model = np.concatenate([window @ spectra[which] for which, window in self.windows])
        return solve_triangular(
            self.covariance_root, self.measured - model, lower=True, check_finite=False
        )


def count_bins(*, spectra: str, low_ell: bool) -> int:
    """Return the number of data points."""
    return sum(_BINS[spectra]) + _LOW_BINS * low_ell


def read_planck(folder: Path, *, spectra: str = "TTTEEE", low_ell: bool = True) -> BandPowers:
    """Read the band powers of `spectra`, ``TT`` or ``TTTEEE``, from the published files."""
    n_bins = sum(_BINS[spectra])
    measured = read_columns(folder / "cl_cmb_plik_v22.dat", n_rows=_ALL_BINS, n_columns=3)[1]
    measured = measured[:n_bins]
    root = _read_covariance_root(folder / "c_matrix_plik_v22.dat", n_bins)
    window = _read_window(folder, "", n_edges=645, n_weights=7437, first_multipole=30)
    windows = [(which, window[:n]) for which, n in enumerate(_BINS[spectra])]
    if low_ell:
        low_path = folder / "CTT_bin_low_ell_2018.dat"
        _, low, error = read_columns(low_path, n_rows=_LOW_BINS, n_columns=3)
        window = _read_window(folder, "_low_ell", n_edges=2, n_weights=28, first_multipole=2)
        windows.append((0, window))
        measured, root = np.append(measured, low), block_diag(root, np.diag(error))
    return BandPowers(measured, windows, root)


def _read_window(
    folder: Path, suffix: str, *, n_edges: int, n_weights: int, first_multipole: int
) -> np.ndarray:
    """Return the matrix that turns D_l into binned C_l. TE and EE reuse the bins of TT."""
    first, last = (
        read_columns(folder / f"{name}{suffix}.dat", n_rows=n_edges, n_columns=1).T[
            : _BINS["TT"][0]
        ]
        for name in ("blmin", "blmax")
    )
    (weights,) = read_columns(folder / f"bweight{suffix}.dat", n_rows=n_weights, n_columns=1)
    ell = np.arange(first_multipole, LMAX + 1)[:n_weights]
    index = ell - first_multipole
    window = np.zeros((len(first), LMAX + 1))
    in_bin = (first <= index) & (index <= last)
    window[:, ell] = in_bin * weights[index] * 2 * np.pi / (ell * (ell + 1))
    return window


def _read_covariance_root(path: Path, n_bins: int) -> np.ndarray:
    """Factorise the leading block of a Fortran record, of which the lower triangle is filled."""
    record = np.dtype([("size", "<i4"), ("matrix", "<f8", (_ALL_BINS,) * 2), ("end", "<i4")])
    if (size := path.stat().st_size) != record.itemsize:
        raise InputError(f"{path} has {size} bytes; expected {record.itemsize}. Copy it again.")
    try:
        return cholesky(np.fromfile(path, record)["matrix"][0, :n_bins, :n_bins], lower=True)
    except (LinAlgError, ValueError) as error:
        raise InputError(f"{path} holds no covariance matrix ({error}). Copy it again.") from error
