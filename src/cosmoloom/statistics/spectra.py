"""How two sets of particles compare in Fourier space."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from cosmoloom.runtime.parallel import SERIAL, World, n_threads
from cosmoloom.statistics.modes import Field, Meshes, ModeSums, Shells, ratio, wave_numbers

WAVENUMBERS = np.array([0.2, 0.5, 1.0, 2.0, 3.0])  # of the scores, per mean particle spacing
SHELL_HALF_WIDTH = 0.15  # relative
CELLS_PER_SPACING = 2
LARGEST_MESH = 256  # cells a side; 67 MB, of which scoring holds eight
CURVE_STEP = 1.2  # ratio of neighbouring bin edges in a whole spectrum


def meshes_for_scores(
    box_size: float, spacing: float, world: World = SERIAL, *, largest: int = LARGEST_MESH
) -> Meshes:
    return Meshes(box_size, CELLS_PER_SPACING * round(box_size / spacing), largest, world)


def shells_for_scores(spacing: float, wavenumbers: np.ndarray = WAVENUMBERS) -> Shells:
    """Narrow shells about `wavenumbers`, which are per particle spacing."""
    centres = np.asarray(wavenumbers) / spacing
    return Shells(centres * (1 - SHELL_HALF_WIDTH), centres * (1 + SHELL_HALF_WIDTH))


def shells_for_curves(box_size: float, spacing: float) -> Shells:
    """Adjoining shells, none empty, from the longest wave to the highest of the scores."""
    fundamental = 2 * np.pi / box_size
    highest = WAVENUMBERS[-1] * (1 + SHELL_HALF_WIDTH) / spacing / fundamental
    edges = [0.5]
    while edges[-1] < highest:
        edges.append(max(edges[-1] + 1, edges[-1] * CURVE_STEP))
    edges[-1] = max(highest, edges[-2] + 1)
    return Shells.between(fundamental * np.array(edges))


class Comparison(NamedTuple):
    """Power over the exact run's, and the cross-correlation coefficient with it, at `k` (h/Mpc)."""

    k: np.ndarray
    power_ratio: np.ndarray
    correlation: np.ndarray

    @classmethod
    def of(cls, shells: Shells, own: ModeSums, exact: ModeSums, cross: ModeSums) -> "Comparison":
        """From the sums of each field with itself, and of one with the other."""
        a, b, ab = own.plain, exact.plain, cross.plain
        return cls((shells.lows + shells.highs) / 2, ratio(a, b), ratio(ab, np.sqrt(a * b)))


class Reference:
    """Exact positions in a periodic box, transformed once, with which to compare many others."""

    def __init__(
        self,
        positions: np.ndarray,
        box_size: float,
        spacing: float,
        *,
        wavenumbers: np.ndarray = WAVENUMBERS,
    ) -> None:
        self._geometry = box_size, spacing
        self._field = meshes_for_scores(*self._geometry).add(positions).field()
        # One at a time, for the caller's shells may overlap.
        self._shells = [shells_for_scores(spacing, np.array([k])) for k in wavenumbers]
        self._sums = [self._field.cross(self._field, shell) for shell in self._shells]

    def compare(self, positions: np.ndarray) -> Comparison:
        """Score `positions`, shape ``(n, 3)``, which need be neither wrapped nor in any order."""
        own = meshes_for_scores(*self._geometry).add(positions).field()
        rows = [
            Comparison.of(shell, own.cross(own, shell), exact, own.cross(self._field, shell))
            for shell, exact in zip(self._shells, self._sums, strict=True)
        ]
        return Comparison(*np.concatenate(rows, axis=1))


def equilateral_bispectrum(field: Field, shells: Shells) -> np.ndarray:
    """V² times the mean of δ δ δ over the triangles with all sides in a shell, in (Mpc/h)⁶.

    By the Fourier transforms of Scoccimarro (2015). Shot noise is left in; a shell without a
    triangle gets NaN. Collective.
    """
    means = []
    for low, high in np.transpose(shells) * field.box_size / (2 * np.pi):
        n_folds = 1 if high <= field.n_cells / 4 else max(field.blocks)
        reach = min(int(high / n_folds), (field.n_cells - 1) // 2)
        modes = field.long_waves(reach, n_folds)
        waves = n_folds * wave_numbers(modes)
        inside = (low <= waves) & (waves < high)
        product, n_triangles = (_sum_over_triangles(each) for each in (modes * inside, inside))
        means.append(product / n_triangles if n_triangles > 0.5 else np.nan)
    return field.box_size**6 * np.array(means)


def _sum_over_triangles(long_waves: np.ndarray) -> float:
    reach = len(long_waves) // 2
    n = fft.next_fast_len(3 * reach + 1, real=True)  # so that no sum of three wraps round to zero
    padded = np.zeros((n, n, n // 2 + 1), np.complex64)
    waves = np.r_[: reach + 1, -reach:0]
    padded[waves[:, None], waves, : reach + 1] = long_waves
    values = fft.irfftn(padded, (n,) * 3, norm="forward", overwrite_x=True, workers=n_threads())
    return float((values * values * values).mean(dtype=float))
