"""Cubic bins with margins, each of which is independent work for one rank."""

import math
from typing import NamedTuple

import numba
import numpy as np

from cosmoloom.distributions.binning import cell_indices
from cosmoloom.runtime.buckets import group_by_key

TILE = 4  # spacings; particles of one tile are kept together, so that their splines stay in cache
TILES_ACROSS = 32  # after which the tiles' numbers repeat


class Bins(NamedTuple):
    """A periodic box of `side` spacings, cut `per_side` times along each axis."""

    side: float
    per_side: int

    @classmethod
    def no_wider_than(cls, size: float, side: float) -> "Bins":
        """The fewest bins of at most `size` spacings."""
        return cls(side, math.ceil(round(side) / size))

    @property
    def n_bins(self) -> int:
        return self.per_side**3

    def corners(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of a bin."""
        index = np.array(np.unravel_index(number, (self.per_side,) * 3))
        return index * self.side / self.per_side, (index + 1) * self.side / self.per_side

    def within_margin(self, points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of a point's row and a bin that holds it or lies within `margin` of it."""
        per_spacing = self.per_side / self.side
        lows = np.floor((points - margin) * per_spacing).astype(np.int32)
        spans = np.floor((points + margin) * per_spacing).astype(np.int32) - lows + 1
        np.minimum(spans, self.per_side, out=spans)
        n_pairs = int((spans[:, 0] * spans[:, 1] * spans[:, 2]).sum())
        rows, numbers = np.empty((2, n_pairs), np.int64)
        _list_pairs(lows, spans, self.per_side, rows, numbers)
        return rows, numbers

    def own_first(
        self, number: int, particles: np.ndarray, points: np.ndarray
    ) -> tuple[np.ndarray, int]:
        """Sort a bin's particles, its own ahead of those in the margin, and count its own."""
        outside = cell_indices(points, self.per_side, box_size=self.side) != number
        keys = outside * TILES_ACROSS**3 + tile_numbers(points)
        ordered, offsets = group_by_key(keys, particles, 2 * TILES_ACROSS**3)
        return ordered, int(offsets[TILES_ACROSS**3])


def tile_numbers(points: np.ndarray) -> np.ndarray:
    """Keys that bring neighbours together when sorted."""
    x, y, z = ((points / TILE).astype(np.int32) & (TILES_ACROSS - 1)).T
    return (x * TILES_ACROSS + y) * TILES_ACROSS + z


@numba.njit(cache=True, nogil=True)
def _list_pairs(
    lows: np.ndarray, spans: np.ndarray, n: int, rows: np.ndarray, numbers: np.ndarray
) -> None:
    pair = 0
    for p in range(len(lows)):
        for i in range(lows[p, 0], lows[p, 0] + spans[p, 0]):
            for j in range(lows[p, 1], lows[p, 1] + spans[p, 1]):
                for k in range(lows[p, 2], lows[p, 2] + spans[p, 2]):
                    rows[pair], numbers[pair] = p, (i % n * n + j % n) * n + k % n
                    pair += 1
