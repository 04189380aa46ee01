"""The compiled loop behind `fit_coefficients`.

Split the axes into two sides. With L and R the products of each side's basis functions, one row per
point, a bin's sums are the matrix product L^T R. The basis comes from Chebyshev's recurrence in
double precision, so that its error does not grow with the order. The product is taken in single
precision, a block of points at a time, and the blocks are added in double precision.
"""

import math

import numba
import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.simd import (
    WIDE_REGISTERS,
    add_pairs,
    at_most,
    fill,
    join,
    load,
    multiply_add,
    store,
)

LANES = 16
"""Points in a group, which is one vector of single-precision numbers."""

ALL_LANES = 2**LANES - 1

TILE = 4
"""Side of a tile of the product, whose sums stay in registers."""

TILE_ROW = TILE * LANES
HALF, HALF_ROW = LANES // 2, TILE_ROW // 2

STEP = np.repeat([1, 0], LANES).astype(np.float32)
"""Read from ``LANES - n``, this keeps the first n lanes."""

CACHE_FLOATS = 8192
"""Size of a block's L and R that leaves them in the first-level cache."""

SPARE_ROWS = 1
"""After each group's rows. Groups a power of two apart would compete for the same cache lines."""

SINE_SERIES = np.array(
    [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(8, -1, -1)]
)
"""Taylor coefficients of sin(pi t) / t in t^2, highest first; good to 5e-14 for |t| <= 1/2."""


def fit_bins(points: np.ndarray, offsets: np.ndarray, n_terms: int, out: np.ndarray) -> bool:
    """Write each bin's coefficients to `out`; return whether all points lay in the unit cube."""
    n_dimensions = points.shape[1]
    n_left, n_right = n_terms ** (n_dimensions // 2), n_terms ** ((n_dimensions + 1) // 2)
    left_tiles, right_tiles = -(-n_left // TILE), -(-n_right // TILE)
    n_groups = int(np.clip(CACHE_FLOATS // ((left_tiles + right_tiles) * TILE_ROW), 8, 32))
    row, column = np.ogrid[:n_left, :n_right]
    tile = row // TILE * right_tiles + column // TILE
    places = ((tile * TILE + row % TILE) * TILE + column % TILE).ravel().astype(np.uint32)
    return _fit_bins(
        points,
        offsets,
        _aligned((n_groups * LANES,), np.float64),
        _aligned((n_groups, n_terms, LANES), np.float32),
        _aligned((n_groups, left_tiles * TILE + SPARE_ROWS, LANES), np.float32),
        _aligned((n_groups, right_tiles * TILE + SPARE_ROWS, LANES), np.float32),
        _aligned((left_tiles * right_tiles * TILE**2,), np.float64),
        places,
        out,
    )


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    padded: np.ndarray = np.zeros(size + LANES, dtype)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + size].reshape(shape)


@kernel(error_model="numpy")
def _fit_bins(
    points: np.ndarray,
    offsets: np.ndarray,
    column: np.ndarray,
    basis: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    sums: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Loop over bins and blocks; `places` says where in the tiles of `sums` each coefficient is."""
    n_dimensions, block = points.shape[1], len(column)
    n_terms, split = basis.shape[1], n_dimensions // 2
    for index in range(len(out)):
        first, last = offsets[index], offsets[index + 1]
        for start in range(first, last, block):
            count = min(block, last - start)
            n_groups = (count + LANES - 1) // LANES
            for axis in range(n_dimensions):
                table, earlier = (left, axis) if axis < split else (right, axis - split)
                for row in range(count):
                    column[row] = points[np.uint64(start + row), axis]
                if not _evaluate_basis(column, n_groups, n_terms, basis if earlier else table):
                    return False
                if earlier:
                    _expand(table, n_terms**earlier, basis, n_groups)
            _mask(left, count, n_terms**split)
            _add_product(left, right, n_groups, sums)
        weight = 1 / max(last - first, 1)
        for coefficient in range(len(places)):
            out[index, coefficient] = sums[places[coefficient]] * weight
        out[index, 0] = last > first
        for place in range(0, len(sums), LANES):
            store(sums, place, fill(0.0, LANES))
    return True


@numba.njit(forceinline=True)
def _evaluate_basis(x: np.ndarray, n_groups: int, n_terms: int, table: np.ndarray) -> bool:
    """Set the table's first rows to the basis, by phi_{j+1} = 2 cos(pi x) phi_j - phi_{j-1}.

    Returns whether all of `x` is in [0, 1].
    """
    inside = ALL_LANES
    for group in range(n_groups):
        t = fill(0.5, LANES) - load(x, group * LANES, LANES)
        inside &= at_most(t * t, fill(0.25, LANES))
        series = fill(SINE_SERIES[0], LANES)
        for power in range(1, len(SINE_SERIES)):
            series = multiply_add(series, t * t, fill(SINE_SERIES[power], LANES))
        cosine = series * t
        previous = fill(math.sqrt(2), LANES)
        current = previous * cosine
        start = group * table.shape[1] * LANES
        store(table, start, fill(1.0, LANES))
        for term in range(1, n_terms):
            store(table, start + term * LANES, current)
            previous, current = current, (cosine + cosine) * current - previous
    return inside == ALL_LANES


@numba.njit(forceinline=True)
def _expand(table: np.ndarray, n_rows: int, basis: np.ndarray, n_groups: int) -> None:
    """Replace the table's first rows by their products with each basis function, in C order."""
    n_terms = basis.shape[1]
    for row in range(n_rows - 1, -1, -1):
        for group in range(n_groups):
            start = group * table.shape[1]
            factor = load(table, (start + row) * LANES, LANES)
            for term in range(n_terms):
                product = factor * load(basis, (group * n_terms + term) * LANES, LANES)
                store(table, (start + row * n_terms + term) * LANES, product)


@numba.njit(forceinline=True)
def _mask(table: np.ndarray, count: int, n_rows: int) -> None:
    """Zero the lanes after the last point."""
    if n_rows == 1:
        for group in range((count + LANES - 1) // LANES):
            store(table, group * table.shape[1] * LANES, fill(1.0, LANES))
    if count % LANES:
        keep = load(STEP, LANES - count % LANES, LANES)
        for row in range(n_rows):
            start = (count // LANES * table.shape[1] + row) * LANES
            store(table, start, load(table, start, LANES) * keep)


@numba.njit(forceinline=True)
def _add_whole_tiles(left: np.ndarray, right: np.ndarray, n_groups: int, sums: np.ndarray) -> None:
    """Add L^T R to `sums`, tile by tile."""
    place = 0
    for row in range(0, left.shape[1] - SPARE_ROWS, TILE):
        for column in range(0, right.shape[1] - SPARE_ROWS, TILE):
            a = b = c = d = fill(np.float32(0), TILE_ROW)
            for group in range(n_groups):
                factors = load(right, (group * right.shape[1] + column) * LANES, TILE_ROW)
                start = (group * left.shape[1] + row) * LANES
                a = multiply_add(factors, _repeated(left, start), a)
                b = multiply_add(factors, _repeated(left, start + LANES), b)
                c = multiply_add(factors, _repeated(left, start + 2 * LANES), c)
                d = multiply_add(factors, _repeated(left, start + 3 * LANES), d)
            totals = add_pairs(add_pairs(add_pairs(add_pairs(join(join(a, b), join(c, d))))))
            store(sums, place, load(sums, place, LANES) + totals)
            place += LANES


@numba.njit(forceinline=True)
def _repeated(table: np.ndarray, start: int) -> object:
    row = load(table, start, LANES)
    return join(join(row, row), join(row, row))


@numba.njit(forceinline=True)
def _add_quarter_tiles(
    left: np.ndarray, right: np.ndarray, n_groups: int, sums: np.ndarray
) -> None:
    """The same additions in the same order, for two rows and half the lanes at a time."""
    place = 0
    for row in range(0, left.shape[1] - SPARE_ROWS, TILE):
        for column in range(0, right.shape[1] - SPARE_ROWS, TILE):
            for pair in range(row, row + TILE, 2):
                totals = fill(np.float32(0), HALF)
                for lane in range(0, LANES, HALF):
                    a = b = fill(np.float32(0), HALF_ROW)
                    for group in range(n_groups):
                        start = (group * right.shape[1] + column) * LANES + lane
                        factors = _half_rows(right, start, LANES)
                        start = (group * left.shape[1] + pair) * LANES + lane
                        a = multiply_add(factors, _half_rows(left, start, 0), a)
                        b = multiply_add(factors, _half_rows(left, start + LANES, 0), b)
                    totals = totals + add_pairs(add_pairs(add_pairs(join(a, b))))
                store(sums, place, load(sums, place, HALF) + totals)
                place += HALF


@numba.njit(forceinline=True)
def _half_rows(table: np.ndarray, start: int, step: int) -> object:
    first = join(load(table, start, HALF), load(table, start + step, HALF))
    return join(
        first, join(load(table, start + 2 * step, HALF), load(table, start + 3 * step, HALF))
    )


_add_product = _add_whole_tiles if WIDE_REGISTERS else _add_quarter_tiles
