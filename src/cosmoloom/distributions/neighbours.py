"""Exact nearest neighbours in any dimension.

Trees stop pruning beyond a few dimensions, and the ball tree of Klein (2014, section 4.3) ends up
visiting every point slowly. There a scan is far faster: squared distances come from a matrix
product in single precision, and the few points that might be neighbours, allowing for its rounding,
are measured again in double precision.
"""

from typing import Literal, NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import n_threads
from cosmoloom.runtime.simd import WIDE_REGISTERS, at_most, fill, load, multiply_add
from cosmoloom.runtime.threads import map_pieces

PANEL = 64 if WIDE_REGISTERS else 16
"""Points scanned together; their sums for four queries stay in registers."""

PACKED_ROWS = 1024
QUERY_BLOCK = 256
"""Queries that meet a panel while it is in the first-level cache."""


class Neighbours(NamedTuple):
    """Rows of the nearest points and Euclidean distances, ``(n_queries, k)``, nearest first."""

    indices: np.ndarray
    distances: np.ndarray


class NeighbourIndex:
    """Points ``(n, d)`` prepared for searching, by a k-d tree or by a scan, whichever is faster.

    A query's answer depends on neither the other queries nor the number of threads.
    """

    def __init__(
        self, points: np.ndarray, *, method: Literal["auto", "tree", "scan"] = "auto"
    ) -> None:
        self.points = _as_vectors(points, "points")
        if not self.points.size:
            raise InputError(f"points have shape {self.points.shape}; give at least one")
        self.method = _faster_method(self.points) if method == "auto" else method
        if self.method == "tree":
            from scipy.spatial import KDTree

            self._tree = KDTree(self.points, leafsize=32, balanced_tree=False)
        else:
            self._centre = self.points.mean(axis=0, dtype=float)
            self._scale = float(np.ptp(self.points, axis=0).max()) or 1.0
            self._panels = _pack(self.points, self._centre, self._scale)

    def query(self, queries: np.ndarray, k: int) -> Neighbours:
        """Find the `k` points nearest to each of `queries`, ``(n_queries, d)``."""
        queries = _as_vectors(queries, "queries").astype(float, copy=False)
        n_points, n_dimensions = self.points.shape
        if queries.shape[1] != n_dimensions:
            raise InputError(
                f"queries have {queries.shape[1]} columns; expected the points' {n_dimensions}"
            )
        if not 1 <= k <= n_points:
            raise InputError(f"asked for {k} neighbours; expected 1 to {n_points}, the points held")
        if self.method == "tree":
            distances, indices = self._tree.query(queries, k, workers=n_threads())
            return Neighbours(indices.reshape(-1, k), distances.reshape(-1, k))
        indices = np.zeros((len(queries), k), np.int64)
        squares = np.full((len(queries), k), np.inf)
        blocks = [slice(i, i + QUERY_BLOCK) for i in range(0, len(queries), QUERY_BLOCK)]
        map_pieces(lambda b: self._scan_block(queries[b], indices[b], squares[b]), blocks)
        return Neighbours(indices, np.sqrt(squares, out=squares))

    def _scan_block(self, queries: np.ndarray, indices: np.ndarray, squares: np.ndarray) -> None:
        centred = (queries - self._centre) / self._scale
        rough = np.zeros((len(queries) + -len(queries) % 4, queries.shape[1]), np.float32)
        rough[: len(queries)] = centred
        limits = np.full(len(rough), -np.inf, np.float32)
        limits[: len(queries)] = np.inf
        norms = _understated_norms(centred)
        _scan(
            self.points, queries, self._panels, rough, norms, limits, self._scale, indices, squares
        )


def _as_vectors(values: np.ndarray, name: str) -> np.ndarray:
    vectors = np.asarray(values)
    vectors = np.ascontiguousarray(vectors, np.float32 if vectors.dtype == np.float32 else float)
    if vectors.ndim != 2:
        raise InputError(f"{name} have shape {vectors.shape}; expected (n, dimensions)")
    if not np.isfinite(vectors).all():
        raise InputError(f"{name} hold NaN or infinity; remove those rows")
    return vectors


def _faster_method(points: np.ndarray) -> Literal["tree", "scan"]:
    """Choose by the measured break-even: 32 points, times 5 for each axis along which they vary."""
    n_axes = np.count_nonzero(np.ptp(points, axis=0))
    return "tree" if np.log(len(points) / 32) > n_axes * np.log(5) else "scan"


def _understated_norms(vectors: np.ndarray) -> np.ndarray:
    """Return squared lengths, less a bound on their share of the scan's rounding error."""
    rounding = 2 * (vectors.shape[1] + 4) * float(np.finfo(np.float32).eps)
    return (1 - rounding) * np.einsum("ij,ij->i", vectors, vectors)


def _pack(points: np.ndarray, centre: np.ndarray, scale: float) -> np.ndarray:
    """Lay out ``(|x|^2, -2x)`` of the standardised points in panels, ``(n, 1 + d, PANEL)``."""
    panels = np.zeros((-(-len(points) // PANEL), 1 + points.shape[1], PANEL), np.float32)
    for start in range(0, len(points), PACKED_ROWS):
        block = (points[start : start + PACKED_ROWS] - centre) / scale
        panel, lane = np.divmod(start + np.arange(len(block)), PANEL)
        panels[panel, 0, lane], panels[panel, 1:, lane] = _understated_norms(block), -2 * block
    return panels


# Nothing here allocates, and counting references to the rows would cost more than the scan.
@kernel(error_model="numpy", _nrt=False)
def _scan(
    points: np.ndarray,
    queries: np.ndarray,
    panels: np.ndarray,
    rough: np.ndarray,
    norms: np.ndarray,
    limits: np.ndarray,
    scale: float,
    indices: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Fill `indices` and `squares`; a point is a candidate if |x|^2 - 2 q.x is within `limits`."""
    n_dimensions = points.shape[1]
    for panel in range(len(panels)):
        start = panel * (1 + n_dimensions) * PANEL
        for first in range(0, len(rough), 4):
            a = b = c = d = load(panels, start, PANEL)
            for axis in range(n_dimensions):
                column = load(panels, start + (1 + axis) * PANEL, PANEL)
                a = multiply_add(column, fill(rough[first, axis], PANEL), a)
                b = multiply_add(column, fill(rough[first + 1, axis], PANEL), b)
                c = multiply_add(column, fill(rough[first + 2, axis], PANEL), c)
                d = multiply_add(column, fill(rough[first + 3, axis], PANEL), d)
            candidates = (
                at_most(a, fill(limits[first], PANEL)),
                at_most(b, fill(limits[first + 1], PANEL)),
                at_most(c, fill(limits[first + 2], PANEL)),
                at_most(d, fill(limits[first + 3], PANEL)),
            )
            if not candidates[0] | candidates[1] | candidates[2] | candidates[3]:
                continue
            for query in range(first, min(first + 4, len(queries))):
                bits = candidates[query - first]
                while bits:
                    row = panel * PANEL + trailing_zeros(bits)  # type: ignore[call-arg]
                    bits &= bits - 1
                    if row < len(points):
                        square = _squared_distance(points[row], queries[query])
                        _insert(indices[query], squares[query], row, square)
                limits[query] = squares[query, -1] / scale**2 - norms[query]


@numba.njit(forceinline=True, fastmath={"reassoc", "contract"})
def _squared_distance(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(first)):
        difference = first[axis] - second[axis]
        total += difference * difference
    return total


@numba.njit(forceinline=True)
def _insert(indices: np.ndarray, squares: np.ndarray, row: int, square: float) -> None:
    """Put a point in its place among the nearest so far, after any that are equally near."""
    place = len(squares) - 1
    if square >= squares[place]:
        return
    while place > 0 and squares[place - 1] > square:
        indices[place], squares[place] = indices[place - 1], squares[place - 1]
        place -= 1
    indices[place], squares[place] = row, square
