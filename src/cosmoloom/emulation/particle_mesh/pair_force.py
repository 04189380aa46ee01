"""The short-range part of gravity, summed over nearby pairs.

A unit mass at distance r pulls with ``r (r^-3 - (5 - 3 r^2 / R^2) / (2 R^3))``: Newton's force
less that of the mesh's cloud, which vanishes at the reach R. Inside the softening the bracket is
held constant. Sources that share a small cube act from their centre of mass, which bounds the
work per particle however dense a halo is.
"""

import numba
import numpy as np

from cosmoloom.emulation.particle_mesh.particles import SortedParticles
from cosmoloom.runtime.threads import Threads

CUBE_PER_SOFTENING = 1.8  # wider cubes would bind haloes too tightly
MAX_CUBES = 8  # across a column
GROUP = 24  # particles that share one list of sources
VECTOR = 32  # source lists are padded to a multiple of this, so that no scalar loop runs
MAX_SOURCES = 9 * 6 * MAX_CUBES**3  # a list spans nine columns and under six of their widths


def cubes_per_column(width: float, softening: float) -> int:
    """How many cubes span a column; the particles' layers must be as thick as one."""
    return min(max(round(width / (CUBE_PER_SOFTENING * softening)), 2), MAX_CUBES)


class PairForce:
    """The force that the mesh leaves out, in the mesh force's units; lengths are in cells.

    Attributes
    ----------
    stiffness
        For each particle of the last kick, the sum of its sources' pulls per unit distance: an
        upper estimate of its orbit's squared frequency.
    """

    def __init__(self, particles: SortedParticles, *, reach: float) -> None:
        self._reach = reach
        self._strength = particles.n_mesh**3 / len(particles.phase) / (4 * np.pi)
        self.stiffness = np.zeros(len(particles.phase), np.float32)
        self._sources = np.empty((len(particles.phase), 4), np.float32)
        self._offsets = np.empty((particles.n_columns**2, particles.n_layers + 1), np.uint32)

    def kick(
        self, particles: SortedParticles, factor: float, softening: float, threads: Threads
    ) -> None:
        """Add `factor` times the force to each particle's momentum."""
        layout = particles.phase, particles.offsets, particles.n_mesh, particles.n_columns
        arguments = len(self._offsets), *layout, self._sources, self._offsets
        threads.loop(_merge_sources, *arguments)
        lengths = np.float32(self._reach), np.float32(min(softening, self._reach))
        threads.loop(
            _kick,
            *arguments,
            *lengths,
            np.float32(self._strength),
            np.float32(factor),
            self.stiffness,
        )


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _merge_sources(
    start: int,
    stop: int,
    phase: np.ndarray,
    offsets: np.ndarray,
    n_mesh: int,
    n_columns: int,
    sources: np.ndarray,
    source_offsets: np.ndarray,
) -> None:
    """Write each occupied cube's centre of mass and mass, over its column's own rows."""
    n_layers = source_offsets.shape[1] - 1
    across, per_cube = n_layers // n_columns, n_layers / n_mesh
    row_of_cube = np.empty(across**2, np.int64)
    for column in range(start, stop):
        i0, j0 = column // n_columns * across, column % n_columns * across
        end = np.int64(offsets[column * n_layers])
        for cube in range(len(row_of_cube)):
            row_of_cube[cube] = -1
        for layer in range(n_layers):
            first, cell = end, np.uint64(column * n_layers + layer)
            source_offsets[column, layer] = first
            for p in range(offsets[cell], offsets[cell + np.uint64(1)]):
                i = min(max(int(phase[p, 0] * per_cube) - i0, 0), across - 1)
                j = min(max(int(phase[p, 1] * per_cube) - j0, 0), across - 1)
                cube = i * across + j
                row = row_of_cube[cube]
                if row < first:
                    row_of_cube[cube] = end
                    for axis in range(3):
                        sources[end, axis] = phase[p, axis]
                    sources[end, 3] = 1
                    end += 1
                else:
                    sources[row, 3] += 1
                    for axis in range(3):
                        sources[row, axis] += (phase[p, axis] - sources[row, axis]) / sources[
                            row, 3
                        ]
        source_offsets[column, n_layers] = end


@numba.njit(nogil=True, fastmath=True, error_model="numpy")
def _list_sources(
    column: int,
    low: float,
    high: float,
    n_mesh: int,
    n_columns: int,
    sources: np.ndarray,
    offsets: np.ndarray,
    near: np.ndarray,
) -> int:
    """Copy the sources from z = `low` to `high` in the nine columns around one into `near`."""
    n_layers = offsets.shape[1] - 1
    first = int(np.floor(low * n_layers / n_mesh))
    last = int(high * n_layers / n_mesh) + 1
    count = np.uint64(0)
    i0, j0 = column // n_columns, column % n_columns
    for image in range(-1 if first < 0 else 0, 2 if last > n_layers else 1):
        bottom = max(first - image * n_layers, 0)
        top = min(last - image * n_layers, n_layers)
        for i in range(i0 - 1, i0 + 2):
            x_image = (i >= n_columns) - (i < 0)
            for j in range(j0 - 1, j0 + 2):
                y_image = (j >= n_columns) - (j < 0)
                other = (i - x_image * n_columns) * n_columns + j - y_image * n_columns
                for row in range(offsets[other, bottom], offsets[other, top]):
                    near[0, count] = sources[row, 0] + np.float32(x_image * n_mesh)
                    near[1, count] = sources[row, 1] + np.float32(y_image * n_mesh)
                    near[2, count] = sources[row, 2] + np.float32(image * n_mesh)
                    near[3, count] = sources[row, 3]
                    count += np.uint64(1)
    padded = (int(count) + VECTOR - 1) // VECTOR * VECTOR
    for row in range(int(count), padded):
        for component in range(4):
            near[component, row] = 0
    return padded


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _kick(
    start: int,
    stop: int,
    phase: np.ndarray,
    offsets: np.ndarray,
    n_mesh: int,
    n_columns: int,
    sources: np.ndarray,
    source_offsets: np.ndarray,
    reach: np.float32,
    softening: np.float32,
    strength: np.float32,
    factor: np.float32,
    stiffness: np.ndarray,
) -> None:
    n_layers = source_offsets.shape[1] - 1
    near = np.empty((4, MAX_SOURCES + VECTOR), np.float32)
    inner, outer = softening * softening, reach * reach
    constant, slope = np.float32(2.5 / reach**3), np.float32(1.5 / reach**5)
    for column in range(start, stop):
        first, end = np.int64(offsets[column * n_layers]), offsets[(column + 1) * n_layers]
        while first < end:
            low = high = phase[first, 2]
            last = first + 1
            while last < min(end, first + GROUP) and phase[last, 2] - low < 2 * reach:
                low, high = min(low, phase[last, 2]), max(high, phase[last, 2])
                last += 1
            count = _list_sources(
                column, low - reach, high + reach, n_mesh, n_columns, sources, source_offsets, near
            )
            for p in range(first, last):
                x, y, z = phase[p, 0], phase[p, 1], phase[p, 2]
                fx = fy = fz = total = np.float32(0)
                for s in range(count):
                    dx, dy, dz = near[0, s] - x, near[1, s] - y, near[2, s] - z
                    r2 = min(max(dx * dx + dy * dy + dz * dz, inner), outer)
                    pull = near[3, s] * (np.float32(1) / (r2 * np.sqrt(r2)) - constant + slope * r2)
                    fx, fy, fz = fx + pull * dx, fy + pull * dy, fz + pull * dz
                    total += pull
                stiffness[p] = strength * total
                phase[p, 3] += factor * strength * fx
                phase[p, 4] += factor * strength * fy
                phase[p, 5] += factor * strength * fz
            first = last
