"""Uniform binning by position, in one pass (Klein 2014, section 4.4)."""

import numba
import numpy as np


def default_bins_per_side(n_points: int, n_dimensions: int = 3) -> int:
    """Return N^(1/2D), which makes the number of bins equal to the mean number of points in one."""
    return max(1, round(n_points ** (1 / (2 * n_dimensions))))


def grid_coordinates(
    positions: np.ndarray, cells_per_side: int, *, box_size: float = 1.0
) -> np.ndarray:
    """Return `positions` in units of a cell, in single precision and short of the far wall.

    The whole part of a coordinate is then its cell, and the rest its place within that.
    """
    scaled = (positions * (cells_per_side / box_size)).astype(np.float32, copy=False)
    return np.clip(scaled, 0, np.nextafter(np.float32(cells_per_side), np.float32(0)), out=scaled)


def cell_indices(
    positions: np.ndarray, cells_per_side: int, *, box_size: float = 1.0
) -> np.ndarray:
    """Number, in C order, the cell of a uniform grid that holds each position.

    `positions` is ``(n, D)``, in ``[0, box_size]``; one on a wall belongs to the cell inside it.
    The result is ``(n,)``, 64-bit.
    """
    return _cell_indices(positions, cells_per_side, cells_per_side / box_size)


@numba.njit(cache=True, nogil=True)
def _cell_indices(positions: np.ndarray, cells_per_side: int, scale: float) -> np.ndarray:
    cells = np.empty(len(positions), np.int64)
    for row in range(len(positions)):
        cell = 0
        for axis in range(positions.shape[1]):
            index = min(max(int(positions[row, axis] * scale), 0), cells_per_side - 1)
            cell = cell * cells_per_side + index
        cells[row] = cell
    return cells
