"""The solver's particles, kept sorted in space so that both forces read memory in order."""

import numba
import numpy as np

from cosmoloom.runtime.threads import Threads


class SortedParticles:
    """Particles in columns along z, each column cut into thin layers.

    Attributes
    ----------
    phase
        Shape ``(n, 6)``: position in mesh cells, then momentum a^2 dx/dt in cells times H0.
    origin
        The row that each particle came from.
    offsets
        Layer ``l`` of column ``(i, j)`` is rows ``offsets[c]:offsets[c + 1]``, with
        ``c = (i * n_columns + j) * n_layers + l``.
    """

    def __init__(self, phase: np.ndarray, *, n_mesh: int, n_columns: int, n_layers: int) -> None:
        self.phase, self._spare_phase = phase, np.empty_like(phase)
        self.origin = np.arange(len(phase), dtype=np.uint32)
        self._spare_origin, self._keys, self._order = np.empty((3, len(phase)), np.uint32)
        self.n_mesh, self.n_columns, self.n_layers = n_mesh, n_columns, n_layers
        self.offsets = np.empty(n_columns**2 * n_layers + 2, np.uint32)

    def subset(self, rows: np.ndarray) -> "SortedParticles":
        """A copy of some of the particles, yet to be sorted."""
        layout = {"n_mesh": self.n_mesh, "n_columns": self.n_columns, "n_layers": self.n_layers}
        return SortedParticles(self.phase.take(rows, axis=0), **layout)

    def drift(self, factor: float, shift: np.ndarray, threads: Threads) -> None:
        """Move each particle by `factor` times its momentum, plus `shift`."""
        move = np.float32(factor), shift.astype(np.float32)
        threads.loop(_drift, len(self.phase), self.phase, *move)

    def sort(self, threads: Threads) -> None:
        """Wrap the particles into the box and put them in order, as the forces need."""
        n, shape = len(self.phase), (self.n_mesh, self.n_columns, self.n_layers)
        threads.loop(_locate, n, self.phase, *shape, self._keys)
        self.offsets[:] = 0
        _counting_sort(self._keys, self.offsets, self._order)
        sorted_arrays = self._spare_phase, self._spare_origin
        threads.loop(_reorder, n, self._order, self.phase, self.origin, *sorted_arrays)
        self._spare_phase, self._spare_origin = self.phase, self.origin
        self.phase, self.origin = sorted_arrays


@numba.njit(cache=True, nogil=True)
def _drift(start: int, stop: int, phase: np.ndarray, factor: np.float32, shift: np.ndarray) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        for axis in range(3):
            phase[p, axis] += factor * phase[p, 3 + axis] + shift[axis]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _locate(
    start: int,
    stop: int,
    phase: np.ndarray,
    n_mesh: int,
    n_columns: int,
    n_layers: int,
    keys: np.ndarray,
) -> None:
    box = np.float32(n_mesh)
    per_column, per_layer = n_columns / n_mesh, n_layers / n_mesh
    for p in range(np.uint64(start), np.uint64(stop)):
        for axis in range(3):
            x = phase[p, axis]
            if not 0 <= x < box:
                x -= box * np.floor(x / box)
                if not 0 <= x < box:  # rounding can land on the far wall
                    x = np.float32(0)
                phase[p, axis] = x
        column = int(phase[p, 0] * per_column) * n_columns + int(phase[p, 1] * per_column)
        keys[p] = column * n_layers + int(phase[p, 2] * per_layer)


@numba.njit(cache=True, nogil=True)
def _counting_sort(keys: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> None:
    """Stable sort. Counts sit two places up, so that placing the rows leaves the offsets."""
    counts, cursors = offsets[2:], offsets[1:]
    for key in keys:
        counts[key] += 1
    total = 0
    for cell in range(len(counts)):
        total += counts[cell]
        counts[cell] = total
    for p in range(len(keys)):
        order[cursors[keys[p]]] = p
        cursors[keys[p]] += 1


@numba.njit(cache=True, nogil=True)
def _reorder(
    start: int,
    stop: int,
    order: np.ndarray,
    phase: np.ndarray,
    origin: np.ndarray,
    sorted_phase: np.ndarray,
    sorted_origin: np.ndarray,
) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        sorted_origin[p] = origin[order[p]]
        for component in range(6):
            sorted_phase[p, component] = phase[order[p], component]
