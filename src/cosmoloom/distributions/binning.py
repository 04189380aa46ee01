"""Uniform binning by position, in one pass (Klein 2014, section 4.4)."""

from typing import NamedTuple

import numba
import numpy as np

from cosmoloom.errors import InputError


class Grouping(NamedTuple):
    """Rows grouped by key: those with key ``i`` are ``order[offsets[i]:offsets[i + 1]]``."""

    order: np.ndarray
    offsets: np.ndarray


def default_bins_per_side(n_points: int, n_dimensions: int = 3) -> int:
    """Return N^(1/2D), which makes the number of bins equal to the mean number of points in one."""
    return max(1, round(n_points ** (1 / (2 * n_dimensions))))


def cell_indices(
    positions: np.ndarray, cells_per_side: int, *, box_size: float = 1.0
) -> np.ndarray:
    """Number, in C order, the cell of a uniform grid that holds each position.

    `positions` is ``(n, D)``, in ``[0, box_size]``; one on a wall belongs to the cell inside it.
    The result is ``(n,)``, 64-bit.
    """
    return _cell_indices(positions, cells_per_side, cells_per_side / box_size)


def group_by(keys: np.ndarray, n_keys: int) -> Grouping:
    """Group rows by integer keys in ``range(n_keys)`` with a stable counting sort."""
    if len(keys) and not 0 <= keys.min() <= keys.max() < n_keys:
        raise InputError(
            f"keys run from {keys.min()} to {keys.max()}; expected 0 to {n_keys - 1}: raise n_keys"
        )
    return Grouping(*_counting_sort(keys, n_keys))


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


@numba.njit(cache=True, nogil=True)
def _counting_sort(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]:
    # Entry key + 1 starts as the key's first slot and ends as the next key's.
    offsets = np.zeros(n_keys + 2, np.int64)
    for key in keys:
        offsets[np.int64(key) + 2] += 1
    for key in range(2, n_keys + 2):
        offsets[key] += offsets[key - 1]
    order = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        slot = np.int64(keys[row]) + 1
        order[offsets[slot]] = row
        offsets[slot] += 1
    return order, offsets[:-1]
