"""Uniform binning by position, in one pass (Klein 2014, section 4.4)."""

from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.buckets import group_by_key
from cosmoloom.runtime.compiling import kernel


class Binned(NamedTuple):
    """The first two arguments of `fit_coefficients`: each bin is scaled to the unit cube."""

    points: np.ndarray
    offsets: np.ndarray


def bin_uniformly(positions: np.ndarray, bins_per_side: int, *, box_size: float = 1.0) -> Binned:
    """Sort `positions`, ``(n, D)`` in ``[0, box_size]``, into a grid of bins in C order."""
    coordinates = grid_coordinates(positions, bins_per_side, box_size=box_size)
    bins = cell_indices(coordinates, bins_per_side, box_size=bins_per_side)
    coordinates -= np.floor(coordinates)
    return Binned(*group_by_key(bins, coordinates, bins_per_side ** positions.shape[1]))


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
    scale = positions.dtype.type(cells_per_side / box_size)
    # A tuple's length is part of its type, so the loop over axes is unrolled and then vectorised.
    return _cell_indices(positions.ravel(), (cells_per_side,) * positions.shape[1], scale)


@kernel
def _cell_indices(coordinates: np.ndarray, shape: tuple[int, ...], scale: float) -> np.ndarray:
    cells = np.empty(len(coordinates) // len(shape), np.int64)
    for row in range(len(cells)):
        cell = 0
        for axis in range(len(shape)):
            index = int(coordinates[row * len(shape) + axis] * scale)
            cell = cell * shape[0] + min(max(index, 0), shape[0] - 1)
        cells[row] = cell
    return cells
