"""Adaptive bins: cells that are halved along every axis until none is crowded.

Each cell of a uniform grid is the root of a tree. Its finest cells are numbered in Z order, which
makes every possible bin a run of consecutive ones, so their counts suffice to grow the tree.
"""

from typing import NamedTuple

import numpy as np


class Leaves(NamedTuple):
    """Bins in the order of their finest cells.

    Attributes
    ----------
    roots, depths
        Each bin's root cell, and how often that was halved to make it, ``(n_bins,)``.
    corners
        Lowest corners, ``(n_bins, D)``, with the root cell as the unit cube.
    of_cell
        The bin that holds each finest cell.
    """

    roots: np.ndarray
    depths: np.ndarray
    corners: np.ndarray
    of_cell: np.ndarray


def finest_cells(roots: np.ndarray, points: np.ndarray, max_depth: int) -> np.ndarray:
    """Number the finest cell of `points`, ``(n, D)``, which lie in [0, 1) within their `roots`."""
    n_dimensions, side = points.shape[1], 2**max_depth
    spread = sum((np.arange(side) >> bit & 1) << bit * n_dimensions for bit in range(max_depth))
    cells = roots * side**n_dimensions
    for axis in range(n_dimensions if max_depth else 0):
        cells += np.take(spread << n_dimensions - 1 - axis, (points[:, axis] * side).astype(int))
    return cells


def grow_leaves(counts: np.ndarray, *, max_count: int, max_depth: int, n_dimensions: int) -> Leaves:
    """Split every cell that holds over `max_count` points, given the `counts` of `finest_cells`."""
    depth_of_cell = np.zeros(len(counts), np.int64)
    for depth in range(max_depth):
        run = 2 ** (n_dimensions * (max_depth - depth))
        depth_of_cell += np.repeat(counts.reshape(-1, run).sum(axis=1) > max_count, run)
    is_first = np.arange(len(counts)) % 2 ** (n_dimensions * (max_depth - depth_of_cell)) == 0
    firsts = np.flatnonzero(is_first)
    corners = np.zeros((len(firsts), n_dimensions))
    for bit in range(max_depth):
        shifts = bit * n_dimensions + np.arange(n_dimensions)[::-1]
        corners += (firsts[:, np.newaxis] >> shifts & 1) * 2.0 ** (bit - max_depth)
    roots = firsts >> n_dimensions * max_depth
    return Leaves(roots, depth_of_cell[firsts], corners, np.cumsum(is_first) - 1)


def within_leaves(points: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Turn coordinates within root cells into coordinates within bins of these `depths`."""
    stretched = points * (1 << depths).astype(points.dtype)[:, np.newaxis]
    return stretched - np.floor(stretched)
