"""Gravity on a mesh: cloud-in-cell deposit, one pair of FFTs, and finite differences."""

import numba
import numpy as np
from scipy import fft, special

from cosmoloom.emulation.particle_mesh.particles import SortedParticles
from cosmoloom.runtime.threads import Threads

BLOCK_CELLS = 2**16  # each FFT call works on this many cells, which stay in the cache


class MeshForce:
    """Minus the gradient of the inverse Laplacian of the overdensity, in mesh cells.

    Parameters
    ----------
    reach
        If given, the mesh supplies just the force of a cloud of this radius in cells, with
        density proportional to ``1 - r^2 / reach^2``; the pair force adds the rest.
    """

    def __init__(self, n_mesh: int, n_particles: int, *, reach: float | None) -> None:
        self._mesh = np.empty((n_mesh,) * 3, np.float32)
        self._spectrum = np.empty((n_mesh, n_mesh, n_mesh // 2 + 1), np.complex64)
        self._green = green_function(n_mesh, reach) * np.float32(n_mesh**3 / n_particles)
        self._folded = np.minimum(np.arange(n_mesh), n_mesh - np.arange(n_mesh))
        self._block = max(1, BLOCK_CELLS // n_mesh**2)

    def kick(self, particles: SortedParticles, factor: float, threads: Threads) -> None:
        """Add `factor` times the force to each particle's momentum."""
        n_mesh, phase = len(self._mesh), particles.phase
        threads.loop(self._clear, n_mesh)
        # A slab of columns spills into the next one, so even and odd slabs take turns.
        slabs = particles.offsets[: -1 : particles.n_columns * particles.n_layers]
        for parity in (0, 1):
            starts, stops = slabs[parity:-1:2].copy(), slabs[parity + 1 :: 2].copy()
            threads.loop(_deposit, len(starts), starts, stops, phase, self._mesh)
        n_blocks = -(-n_mesh // self._block)
        for transform in (self._transform_planes, self._solve_along_x, self._restore_planes):
            threads.loop(transform, n_blocks)
        threads.loop(_kick, len(phase), phase, self._mesh, np.float32(factor))

    def _clear(self, start: int, stop: int) -> None:
        self._mesh[start:stop] = 0

    def _blocks(self, start: int, stop: int) -> list[slice]:
        return [slice(i * self._block, (i + 1) * self._block) for i in range(start, stop)]

    def _transform_planes(self, start: int, stop: int) -> None:
        for x in self._blocks(start, stop):
            self._spectrum[x] = fft.rfft2(self._mesh[x])

    def _solve_along_x(self, start: int, stop: int) -> None:
        for y in self._blocks(start, stop):
            modes = fft.fft(self._spectrum[:, y].copy(), axis=0, overwrite_x=True)
            modes *= self._green[:, self._folded[y]][self._folded]
            self._spectrum[:, y] = fft.ifft(modes, axis=0, overwrite_x=True)

    def _restore_planes(self, start: int, stop: int) -> None:
        for x in self._blocks(start, stop):
            lines = fft.ifft(self._spectrum[x], axis=1, overwrite_x=True)
            self._mesh[x] = fft.irfft(lines, len(self._mesh))


def green_function(n_mesh: int, reach: float | None) -> np.ndarray:
    """1 / k^2 on the octant of non-negative wavenumbers, shape ``(n_mesh // 2 + 1,) * 3``.

    With a `reach` it is the influence function of Hockney & Eastwood (1988, eq. 8-22) without
    aliases in the numerator: the cloud's transform 15 j2(k reach) / (k reach)^2, corrected for
    the deposit, the interpolation and the finite differences.
    """
    axis = (2 * np.pi * fft.rfftfreq(n_mesh)).astype(np.float32)

    def over_axes(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        return combine.outer(combine.outer(values, values), values)

    k2 = over_axes(np.add, axis**2)
    k2[0, 0, 0] = np.inf  # the mean density exerts no force
    if reach is None:
        return 1 / k2
    table = np.linspace(1e-3, np.sqrt(3) * np.pi, 4096)
    cloud = 15 * special.spherical_jn(2, table * reach) / (table * reach) ** 2
    difference = (8 * np.sin(axis) - np.sin(2 * axis)) / 6
    gradient = over_axes(np.add, axis * difference) / (over_axes(np.add, difference**2) + 1e-9)
    window = np.sinc(axis / (2 * np.pi)) ** 4 / (1 - 2 / 3 * np.sin(axis / 2) ** 2) ** 2
    green = np.interp(np.sqrt(k2), table, cloud).astype(np.float32)
    return green * gradient * over_axes(np.multiply, window) / k2


@numba.njit(inline="always")
def _wrap(index: int, n: int) -> np.uint64:
    return np.uint64(index + n if index < 0 else index - n if index >= n else index)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _deposit(
    first: int,
    last: int,
    starts: np.ndarray,
    stops: np.ndarray,
    phase: np.ndarray,
    mesh: np.ndarray,
) -> None:
    n, one = len(mesh), np.float32(1)
    for slab in range(first, last):
        for p in range(np.uint64(starts[slab]), np.uint64(stops[slab])):
            i, j, k = int(phase[p, 0]), int(phase[p, 1]), int(phase[p, 2])
            u = phase[p, 0] - np.float32(i)
            v = phase[p, 1] - np.float32(j)
            w = phase[p, 2] - np.float32(k)
            for a in range(2):
                for b in range(2):
                    weight = (u if a else one - u) * (v if b else one - v)
                    x, y = _wrap(i + a, n), _wrap(j + b, n)
                    mesh[x, y, np.uint64(k)] += weight * (one - w)
                    mesh[x, y, _wrap(k + 1, n)] += weight * w


@numba.njit(fastmath=True, inline="always")
def _slope(
    mesh: np.ndarray,
    corners: tuple,
    planes: tuple,
    fractions: tuple[np.float32, np.float32, np.float32],
) -> np.float32:
    """Twelve times the four-point difference along one axis, interpolated to a particle.

    `planes` are the six flat offsets along that axis, and `corners` the four across it.
    """
    u, v, w = fractions
    one, eight, total = np.float32(1), np.float32(8), np.float32(0)
    across = ((one - v) * (one - w), (one - v) * w, v * (one - w), v * w)
    for c in range(4):
        at = corners[c]
        f1, f2 = mesh[at + planes[1]], mesh[at + planes[2]]
        f3, f4 = mesh[at + planes[3]], mesh[at + planes[4]]
        low = eight * (f3 - f1) - (f4 - mesh[at + planes[0]])
        high = eight * (f4 - f2) - (mesh[at + planes[5]] - f1)
        total += across[c] * (low + u * (high - low))
    return total


@numba.njit(inline="always")
def _planes(index: int, n: int, stride: int) -> tuple:
    step = np.uint64(stride)
    return (
        _wrap(index - 2, n) * step,
        _wrap(index - 1, n) * step,
        np.uint64(index) * step,
        _wrap(index + 1, n) * step,
        _wrap(index + 2, n) * step,
        _wrap(index + 3, n) * step,
    )


@numba.njit(inline="always")
def _corners(a: tuple, b: tuple) -> tuple:
    return a[2] + b[2], a[2] + b[3], a[3] + b[2], a[3] + b[3]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _kick(start: int, stop: int, phase: np.ndarray, mesh: np.ndarray, factor: np.float32) -> None:
    n, flat, scale = len(mesh), mesh.reshape(-1), factor / np.float32(12)
    for p in range(np.uint64(start), np.uint64(stop)):
        i, j, k = int(phase[p, 0]), int(phase[p, 1]), int(phase[p, 2])
        u = phase[p, 0] - np.float32(i)
        v = phase[p, 1] - np.float32(j)
        w = phase[p, 2] - np.float32(k)
        x, y, z = _planes(i, n, n * n), _planes(j, n, n), _planes(k, n, 1)
        phase[p, 3] += scale * _slope(flat, _corners(y, z), x, (u, v, w))
        phase[p, 4] += scale * _slope(flat, _corners(x, z), y, (v, u, w))
        phase[p, 5] += scale * _slope(flat, _corners(x, y), z, (w, u, v))
