"""Fourier modes of a density mesh, and their sums over shells of wavenumber."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import fft

from cosmoloom.runtime.parallel import n_threads
from cosmoloom.snapshots.density import PARTICLE_WEIGHT


class Modes(NamedTuple):
    """The density contrast's Fourier coefficients, in `rfftn`'s layout, on a mesh of side `period`.

    If the period is a whole fraction of the box, they are exactly the box's own coefficients at
    those wavenumbers that both share (Jenkins et al. 1998).
    """

    values: np.ndarray
    period: float

    @classmethod
    def of(cls, mesh: np.ndarray, period: float, n_particles: int) -> "Modes":
        """Transform a mesh on which `n_particles` were deposited."""
        shares = np.multiply(mesh, 1 / (n_particles * PARTICLE_WEIGHT), dtype=np.float32)
        return cls(fft.rfftn(shares, workers=n_threads()), period)

    @property
    def nyquist(self) -> float:
        """The mesh's highest wavenumber along an axis, in h/Mpc."""
        return np.pi * len(self.values) / self.period


class ModeSums(NamedTuple):
    """Sums of Re(a b*) over the modes of each wavenumber `k`, which rises.

    Attributes
    ----------
    n_modes
        In the whole of Fourier space.
    plain
        Over the stored half of it, as it is. This serves ratios, in which the window cancels.
    monopole, quadrupole
        Over all of it, with the cloud-in-cell window divided out, and weighted by 1 and by
        5 L2(mu) about the z axis.
    """

    k: np.ndarray
    n_modes: np.ndarray
    plain: np.ndarray
    monopole: np.ndarray
    quadrupole: np.ndarray

    def in_shells(self, lows: np.ndarray, highs: np.ndarray) -> "ModeSums":
        """Add up the sums in each shell; `k` becomes the mean over its modes, or NaN if none."""
        starts, stops = np.searchsorted(self.k, (lows, highs))
        columns = np.array([self.k * self.n_modes, *self[1:]])
        sums = [
            columns[:, start:stop].sum(axis=1) for start, stop in zip(starts, stops, strict=True)
        ]
        k, n_modes, *others = np.transpose(sums)
        return ModeSums(ratio(k, n_modes), n_modes, *others)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, or NaN where the denominator is zero."""
    return numerator / np.where(denominator != 0, denominator, np.nan)


def sum_modes(first: Sequence[Modes], second: Sequence[Modes]) -> ModeSums:
    """Cross the modes of two fields, each given on the same meshes from coarse to fine.

    A mesh serves up to half of its Nyquist wavenumber, where aliasing is under 1%, and the last
    one up to all of it.
    """
    tables, low = [], 0.0
    for a, b in zip(first, second, strict=True):
        high = a.nyquist if a is first[-1] else a.nyquist / 2
        sums = _sum_by_radius(a.values, b.values)
        k = 2 * np.pi / a.period * np.sqrt(np.arange(len(sums)))
        tables.append(np.column_stack([k, sums])[(low < k) & (k <= high)])
        low = high
    return ModeSums(*np.concatenate(tables).T)


@numba.njit(cache=True, nogil=True)
def _sum_by_radius_within(
    a: np.ndarray, b: np.ndarray, gains: np.ndarray, sums: np.ndarray
) -> None:
    n = len(a)
    for i in range(n):
        for j in range(n):
            across = min(i, n - i) ** 2 + min(j, n - j) ** 2
            for along in range(a.shape[2]):
                square = across + along**2
                if square >= len(sums):
                    break
                x, y = a[i, j, along], b[i, j, along]
                product = x.real * y.real + x.imag * y.imag
                copies = 1 if along == 0 or 2 * along == n else 2
                corrected = copies * gains[i] * gains[j] * gains[along] * product
                sums[square, 0] += copies
                sums[square, 1] += product
                sums[square, 2] += corrected
                sums[square, 3] += corrected * along**2


def _sum_by_radius(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row m holds the last four columns of `ModeSums` for the integer wavevectors of square m."""
    sums = np.zeros(((len(a) // 2) ** 2 + 1, 4))
    _sum_by_radius_within(a, b, np.sinc(fft.fftfreq(len(a))) ** -4, sums)
    mu_squared = sums[:, 3] / np.maximum(np.arange(len(sums)), 1)
    sums[:, 3] = 2.5 * (3 * mu_squared - sums[:, 2])
    return sums
