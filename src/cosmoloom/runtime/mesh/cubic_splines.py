"""Particles on a mesh as cubic B-splines, four cells wide, and the slope of a field at them.

Cloud in cell puts a lattice's small displacements up to half a cell from where they are, and only
many short steps average that error out. These splines have next to none, and a gradient of their
own (Essmann et al. 1995). Lengths are in cells, and each line of a mesh has `MARGIN` entries
before its first cell and after its last.
"""

import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.simd import (
    add_pairs,
    fill,
    join,
    lane,
    load,
    multiply_add,
    spread,
    store,
)

MARGIN = 2

# For the four cells from the one before a particle's own, the coefficients of its place in that
# cell, from the third power down.
_WEIGHTS = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6
_SLOPES = np.vstack([np.zeros(4), _WEIGHTS[:3] * [[3], [2], [1]]])
_POLYNOMIALS = np.hstack([_WEIGHTS, _WEIGHTS, _SLOPES, _SLOPES, _WEIGHTS]).astype(np.float32)
# Where eight of its columns begin that hold weights (W) and slopes (S) in this order:
_WW, _WS, _SS, _SW = 0, 4, 8, 12


@kernel(_nrt=False, forceinline=True)
def _spline(coordinate: np.float32, first: int) -> object:
    place, weights = fill(coordinate - np.floor(coordinate), 8), load(_POLYNOMIALS, first, 8)
    for power in range(1, 4):
        weights = multiply_add(weights, place, load(_POLYNOMIALS, 20 * power + first, 8))
    return weights


@kernel(forceinline=True)
def _each(weights: object) -> tuple:
    return spread(weights, 0), spread(weights, 1), spread(weights, 2), spread(weights, 3)


@kernel(_nrt=False, forceinline=True)
def _lines_about(y: np.float32, n: int, length: int) -> tuple:
    """Where the four lines about `y` begin, in a periodic plane."""
    cell = np.int64(y)
    if 1 <= cell < n - 2:
        return (cell - 1) * length, cell * length, (cell + 1) * length, (cell + 2) * length
    return (cell - 1) % n * length, cell * length, (cell + 1) % n * length, (cell + 2) % n * length


@kernel(error_model="numpy")
def add_splines(planes: np.ndarray, first: int, rows: np.ndarray) -> None:
    """Add what falls on some `planes`, margins included, of which the first lies at x = `first`."""
    n_planes, n, length = planes.shape
    weights = np.empty(24, np.float32)
    for p in range(len(rows)):
        x, y, z = rows[p, 0], rows[p, 1], rows[p, 2]
        store(weights, 0, _spline(x, _WW))
        store(weights, 8, _spline(y, _WW))
        store(weights, 16, _spline(z, _WW))
        u, v, w = _each(load(weights, 0, 4)), _each(load(weights, 8, 4)), load(weights, 16, 4)
        across, lines = (v[0] * w, v[1] * w, v[2] * w, v[3] * w), _lines_about(y, n, length)
        for a in range(4):
            plane = np.int64(x) - 1 + a - first
            if np.uint64(plane) < np.uint64(n_planes):
                corner = plane * n * length + np.int64(z) - 1 + MARGIN
                for b in range(4):
                    at = corner + lines[b]
                    store(planes, at, multiply_add(across[b], u[a], load(planes, at, 4)))


@kernel(error_model="numpy")
def add_slopes(
    start: int, stop: int, rows: np.ndarray, planes: np.ndarray, first: int, kept: np.float32
) -> None:
    """Scale columns 3 to 5 of `rows` by `kept`, and add the gradient of the field on `planes`."""
    _, n, length = planes.shape
    for p in range(np.uint64(start), np.uint64(stop)):
        x, y, z = rows[p, 0], rows[p, 1], rows[p, 2]
        u, du, v = _each(_spline(x, _WW)), _each(_spline(x, _SS)), _each(_spline(y, _WS))
        corner = (np.int64(x) - 1 - first) * n * length + np.int64(z) - 1 + MARGIN
        lines = _lines_about(y, n, length)
        # Each vector holds four cells along z, and then their slopes along y.
        values = by_x = fill(np.float32(0), 8)
        for a in range(4):
            in_plane = fill(np.float32(0), 8)
            for b in range(4):
                cells = load(planes, corner + a * n * length + lines[b], 4)
                in_plane = multiply_add(join(cells, cells), v[b], in_plane)
            values, by_x = multiply_add(in_plane, u[a], values), multiply_add(in_plane, du[a], by_x)
        slopes = add_pairs(add_pairs(join(by_x * _spline(z, _WW), values * _spline(z, _SW))))
        rows[p, 3] = kept * rows[p, 3] + lane(slopes, 0)
        rows[p, 4] = kept * rows[p, 4] + lane(slopes, 3)
        rows[p, 5] = kept * rows[p, 5] + lane(slopes, 2)
