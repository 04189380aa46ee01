"""One bin's phase-space distribution at one scale, as coefficients of quadratic B-splines.

The coefficients are sums of the basis over particles, as the thesis's cosine coefficients are.
Evaluating them smooths by a near-Gaussian of width 0.71 cells that ends after three cells, and the
cells belong to one grid over the whole box. So a bin with that margin gives the whole box's values.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.simd import fill, load, multiply_add, store

N_CHANNELS = 8  # mass, velocity (3), move (3) and squared speed: one vector register
SUPPORT = 3  # cells, over which two particles can affect each other


def cells_across(side: float, scale: float) -> int:
    """Cells of about `scale` spacings that tile a box of `side` spacings."""
    return max(SUPPORT, round(side / scale))


class Splines(NamedTuple):
    """Coefficients, shape ``(nx, ny, nz, 8)``, from cell `origin` of a ring of `n_cells`."""

    coefficients: np.ndarray
    origin: np.ndarray
    n_cells: int
    cells_per_spacing: float

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """Each channel's density and its three derivatives, per cell; shape ``(n, 4, 8)``."""
        values = np.empty((len(points), 4, N_CHANNELS), np.float32)
        _evaluate(*self, points, values)
        return values

    def cell_masses(self, points: np.ndarray) -> np.ndarray:
        """The first channel's coefficient in the cell of each point."""
        cells = ((points * self.cells_per_spacing).astype(np.int32) - self.origin) % self.n_cells
        return self.coefficients[cells[:, 0], cells[:, 1], cells[:, 2], 0]


def fit_splines(
    points: np.ndarray,
    channels: np.ndarray,
    *,
    scale: float,
    side: float,
    low: np.ndarray,
    high: np.ndarray,
) -> Splines:
    """Fit what is needed to evaluate between the corners `low` and `high`.

    `points`, shape ``(n, 3)``, lie in a periodic box of `side` spacings and carry `channels`,
    shape ``(n, 8)``.
    """
    n_cells = cells_across(side, scale)
    per_spacing = n_cells / side
    # Two more cells on either side take the spill of the points that reach the ones needed.
    origin = np.array([math.floor(edge * per_spacing) - SUPPORT for edge in low])
    ends = np.array([math.floor(edge * per_spacing) + SUPPORT + 1 for edge in high])
    coefficients = np.zeros((*np.minimum(ends - origin, n_cells), N_CHANNELS), np.float32)
    splines = Splines(coefficients, origin % n_cells, n_cells, per_spacing)
    _accumulate(*splines, points, channels)
    return splines


@numba.njit(nogil=True, fastmath=True)
def _basis(coordinate: float, origin: int, n_cells: int) -> tuple:
    """The three local cells whose splines cover a point, with their values and slopes there."""
    cell = int(coordinate)
    t, half, one = np.float32(coordinate - cell), np.float32(0.5), np.float32(1)
    middle = cell - origin
    middle += n_cells if middle < 0 else -n_cells if middle >= n_cells else 0
    before = middle - 1 if middle else n_cells - 1
    after = middle + 1 if middle + 1 < n_cells else 0
    values = half * (one - t) * (one - t), half + t * (one - t), half * t * t
    return (before, middle, after), values, (t - one, one - t - t, t)


@kernel(fastmath=True)
def _accumulate(
    coefficients: np.ndarray,
    origin: np.ndarray,
    n_cells: int,
    per_spacing: float,
    points: np.ndarray,
    channels: np.ndarray,
) -> None:
    nx, ny, nz, _ = coefficients.shape
    for p in range(len(points)):
        i, u, _ = _basis(points[p, 0] * per_spacing, origin[0], n_cells)
        j, v, _ = _basis(points[p, 1] * per_spacing, origin[1], n_cells)
        k, w, _ = _basis(points[p, 2] * per_spacing, origin[2], n_cells)
        if max(i) >= nx or max(j) >= ny or max(k) >= nz:
            continue
        carried = load(channels, p * N_CHANNELS, N_CHANNELS)
        along_z = (
            carried * fill(w[0], N_CHANNELS),
            carried * fill(w[1], N_CHANNELS),
            carried * fill(w[2], N_CHANNELS),
        )
        for a in range(3):
            for b in range(3):
                weight, row = fill(u[a] * v[b], N_CHANNELS), (i[a] * ny + j[b]) * nz
                for c in range(3):
                    at = (row + k[c]) * N_CHANNELS
                    total = multiply_add(weight, along_z[c], load(coefficients, at, N_CHANNELS))
                    store(coefficients, at, total)


@kernel(fastmath=True)
def _evaluate(
    coefficients: np.ndarray,
    origin: np.ndarray,
    n_cells: int,
    per_spacing: float,
    points: np.ndarray,
    values: np.ndarray,
) -> None:
    _, ny, nz, _ = coefficients.shape
    zero = fill(np.float32(0), N_CHANNELS)
    for p in range(len(points)):
        i, u, du = _basis(points[p, 0] * per_spacing, origin[0], n_cells)
        j, v, dv = _basis(points[p, 1] * per_spacing, origin[1], n_cells)
        k, w, dw = _basis(points[p, 2] * per_spacing, origin[2], n_cells)
        value = by_x = by_y = by_z = zero
        for a in range(3):
            for b in range(3):
                line = line_by_z = zero
                for c in range(3):
                    at = ((i[a] * ny + j[b]) * nz + k[c]) * N_CHANNELS
                    cell = load(coefficients, at, N_CHANNELS)
                    line = multiply_add(fill(w[c], N_CHANNELS), cell, line)
                    line_by_z = multiply_add(fill(dw[c], N_CHANNELS), cell, line_by_z)
                weight = fill(u[a] * v[b], N_CHANNELS)
                value = multiply_add(weight, line, value)
                by_x = multiply_add(fill(du[a] * v[b], N_CHANNELS), line, by_x)
                by_y = multiply_add(fill(u[a] * dv[b], N_CHANNELS), line, by_y)
                by_z = multiply_add(weight, line_by_z, by_z)
        store(values, 4 * p * N_CHANNELS, value)
        store(values, (4 * p + 1) * N_CHANNELS, by_x)
        store(values, (4 * p + 2) * N_CHANNELS, by_y)
        store(values, (4 * p + 3) * N_CHANNELS, by_z)
