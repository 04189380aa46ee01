"""Cloud-in-cell assignment in integers, whose sums do not depend on the order of particles."""

import numba
import numpy as np

_BITS = 10  # positions are resolved to 1/1024 of a cell
_STEPS = 1 << _BITS
PARTICLE_WEIGHT = _STEPS**3  # what one particle adds to a mesh; a cell can hold 2**33 of them


def new_mesh(n_cells: int) -> np.ndarray:
    """An empty mesh for `deposit`, with `n_cells` a side."""
    return np.zeros((n_cells,) * 3, np.int64)


def deposit(mesh: np.ndarray, positions: np.ndarray, period: float) -> np.ndarray:
    """Add particles to a periodic `mesh` of side `period`, in place, and return it.

    `positions` has shape ``(n, 3)`` and may lie anywhere. Mesh point 0 is at the origin.
    """
    _deposit(mesh, np.ascontiguousarray(positions), len(mesh) * _STEPS / period)
    return mesh


@numba.njit(cache=True, nogil=True)
def _locate(coordinate: float, n_cells: int) -> tuple[np.uint64, np.uint64, int]:
    step = np.int64(np.floor(coordinate + 0.5))
    cell = step >> _BITS
    if not 0 <= cell < n_cells:
        cell %= n_cells
    following = cell + 1 if cell + 1 < n_cells else 0
    return np.uint64(cell), np.uint64(following), int(step & (_STEPS - 1))


@numba.njit(cache=True, nogil=True)
def _deposit(mesh: np.ndarray, positions: np.ndarray, scale: float) -> None:
    for row in range(len(positions)):
        i0, i1, x = _locate(positions[row, 0] * scale, len(mesh))
        j0, j1, y = _locate(positions[row, 1] * scale, len(mesh))
        k0, k1, z = _locate(positions[row, 2] * scale, len(mesh))
        for i, along_x in ((i0, _STEPS - x), (i1, x)):
            for j, along_y in ((j0, _STEPS - y), (j1, y)):
                mesh[i, j, k0] += along_x * along_y * (_STEPS - z)
                mesh[i, j, k1] += along_x * along_y * z
