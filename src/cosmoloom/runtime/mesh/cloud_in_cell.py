"""Cloud-in-cell assignment of particles to a periodic mesh whose point 0 is at the origin."""

import numpy as np

from cosmoloom.runtime.compiling import kernel


def deposit(mesh: np.ndarray, positions: np.ndarray, period: float) -> np.ndarray:
    """Add a weight of one for each particle to a whole mesh, in place, and return it.

    `mesh` is a cube of floating-point numbers with side `period`. `positions` has shape ``(n, 3)``
    and may lie anywhere.
    """
    add_to_planes(mesh, 0, np.ascontiguousarray(positions), len(mesh) / period, 0)
    return mesh


@kernel(inline="always")
def _neighbours(coordinate: float, n_cells: int) -> tuple[np.uint64, np.uint64, np.float32]:
    floor = np.floor(coordinate)
    cell = np.int64(floor)
    if not 0 <= cell < n_cells:
        cell %= n_cells
    following = cell + 1 if cell + 1 < n_cells else 0
    return np.uint64(cell), np.uint64(following), np.float32(coordinate - floor)


@kernel
def add_to_planes(
    planes: np.ndarray, first: int, rows: np.ndarray, scale: float, padding: int
) -> None:
    """Add what falls on some planes of a mesh, of which ``planes[0]`` is number `first`.

    The first three columns of `rows`, times `scale`, are positions in cells. Each line of the
    planes begins with `padding` entries that are not cells.
    """
    n, one = planes.shape[1], np.float32(1)
    for p in range(len(rows)):
        i0, i1, u = _neighbours(rows[p, 0] * scale, n)
        j0, j1, v = _neighbours(rows[p, 1] * scale, n)
        k0, k1, w = _neighbours(rows[p, 2] * scale, n)
        k0, k1 = k0 + np.uint64(padding), k1 + np.uint64(padding)
        for side in range(2):
            i = (i1 if side else i0) - np.uint64(first)
            if i < np.uint64(len(planes)):
                along_x = u if side else one - u
                low, high = along_x * (one - v), along_x * v
                planes[i, j0, k0] += low * (one - w)
                planes[i, j0, k1] += low * w
                planes[i, j1, k0] += high * (one - w)
                planes[i, j1, k1] += high * w
