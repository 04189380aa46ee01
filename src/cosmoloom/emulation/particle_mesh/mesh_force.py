"""Gravity on a mesh: cloud-in-cell deposit, one pair of FFTs, and finite differences."""

from collections.abc import Callable

import numpy as np

from cosmoloom.distributions.simd import add_pairs, fill, join, lane, load, multiply_add
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.mesh.fourier import MARGIN, Mesh, Modes
from cosmoloom.runtime.threads import Threads

SAMPLES_PER_WAVE = 16  # of the source's transform, between two wavenumbers of the box

# Cloud-in-cell weights of the eight cells from two before a particle's own, and twelve times
# their four-point differences: for a particle on its cell, and their change across the cell.
_STENCILS = np.array(
    [
        [0, 0, 1, 0, 0, 0, 0, 0],
        [0, 0, -1, 1, 0, 0, 0, 0],
        [1, -8, 0, 8, -1, 0, 0, 0],
        [-1, 9, -8, -8, 9, -1, 0, 0],
    ],
    np.float32,
)


def cloud(k: np.ndarray, radius: float) -> np.ndarray:
    """The transform 15 j2(k R) / (k R)² of a cloud whose density goes as 1 − r² / R²."""
    x = np.maximum(k * radius, 0.02)  # below, the formula cancels and the transform is 1
    return 15 * ((3 - x**2) * np.sin(x) - 3 * x * np.cos(x)) / x**5


def mesh_kick(
    columns: Columns,
    factor: float,
    threads: Threads,
    *,
    source: Callable[[np.ndarray], np.ndarray],
    sharpened: bool,
) -> None:
    """Add to each momentum `factor` times −∇∇⁻² of the particles per cell. Collective.

    Parameters
    ----------
    columns
        With lengths in cells.
    source
        The transform of the shape that each particle acts as, at wavenumbers in radians a cell.
    sharpened
        Whether to undo the blur of the deposit, the differences and the interpolation, by the
        influence function of Hockney & Eastwood (1988, eq. 8-22) without aliases in its numerator.
        The source must then vanish near the mesh's Nyquist frequency.
    """
    n = round(columns.period)
    k = 2 * np.pi / n * np.arange(n // 2 + 1)
    axes = np.ones((4, len(k)), np.float32)
    axes[0] = k**2
    if sharpened:
        difference = (8 * np.sin(k) - np.sin(2 * k)) / 6
        window = np.sinc(k / (2 * np.pi)) ** 4 / (1 - 2 / 3 * np.sin(k / 2) ** 2) ** 2
        axes[1:] = k * difference, difference**2, window
    per_radian = SAMPLES_PER_WAVE * n / (2 * np.pi)
    radial = source(np.arange(SAMPLES_PER_WAVE * n) / per_radian).astype(np.float32)

    def solve(modes: Modes) -> None:
        _apply_green(modes.values.view(np.float32), modes.y.start, axes, radial, per_radian)

    mesh = Mesh.of_columns(columns, n, threads)
    mesh.filter(solve)
    mesh.fill_margins()
    arguments = columns.own, mesh.padded, mesh.slabs.own.start, _STENCILS, np.float32(factor / 12)
    threads.loop(_kick, len(columns.own), *arguments)


@kernel(fastmath=True, error_model="numpy")
def _apply_green(
    modes: np.ndarray, first_y: int, axes: np.ndarray, radial: np.ndarray, per_radian: float
) -> None:
    n, tiny, scale = len(modes), np.float32(1e-12), np.float32(per_radian)
    square, along, difference, window = axes[0], axes[1], axes[2], axes[3]
    green, sample = np.empty(len(square), np.float32), np.empty(len(square), np.uint32)
    for y in range(modes.shape[1]):
        j = min(first_y + y, n - first_y - y)
        for i in range(n // 2 + 1):
            a, b = square[i] + square[j] + tiny, along[i] + along[j]
            c, d = difference[i] + difference[j] + tiny, window[i] * window[j]
            for z in range(len(green)):
                k2 = a + square[z]
                green[z] = d * window[z] * (b + along[z]) / ((c + difference[z]) * k2)
                sample[z] = np.int32(np.sqrt(k2) * scale + np.float32(0.5))
            for z in range(len(green)):
                green[z] *= radial[sample[z]]
            if i == j == 0:
                green[0] = 0  # the mean density exerts no force
            for mirrored in range(2 if 0 < 2 * i < n else 1):
                line = modes[n - i if mirrored else i, y]
                for z in range(len(green)):
                    line[2 * z] *= green[z]
                    line[2 * z + 1] *= green[z]


@kernel(inline="always")
def _between(mesh: np.ndarray, first: int, second: int, fraction: np.float32) -> object:
    """Eight cells along z, interpolated between two lines."""
    low = load(mesh, first, 8)
    return multiply_add(load(mesh, second, 8) - low, fill(fraction, 8), low)


@kernel(inline="always")
def _stencil(stencils: np.ndarray, row: int, fraction: np.float32) -> object:
    return multiply_add(
        load(stencils, 8 * row + 8, 8), fill(fraction, 8), load(stencils, 8 * row, 8)
    )


@kernel
def _kick(
    start: int,
    stop: int,
    rows: np.ndarray,
    mesh: np.ndarray,
    first_plane: int,
    stencils: np.ndarray,
    factor: np.float32,
) -> None:
    n, line = mesh.shape[1], mesh.shape[2]
    plane, zero = n * line, fill(np.float32(0), 8)
    lines = np.empty(n + 6, np.int64)
    for number in range(n + 6):
        lines[number] = (number - 2) % n * line
    for p in range(np.uint64(start), np.uint64(stop)):
        i, j, k = np.int64(rows[p, 0]), np.uint64(np.int64(rows[p, 1])), np.int64(rows[p, 2])
        u, v, w = rows[p, 0] - np.float32(i), rows[p, 1] - np.float32(j), rows[p, 2] - np.float32(k)
        corner = (i - first_plane + MARGIN) * plane + k - 2 + MARGIN
        near, far = corner + lines[j + np.uint64(2)], corner + lines[j + np.uint64(3)]
        across_x, across_y = _stencil(stencils, 2, u), _stencil(stencils, 2, v)
        gx = gy = zero
        for s in range(6):
            values = _between(mesh, near + (s - 2) * plane, far + (s - 2) * plane, v)
            gx = multiply_add(values, fill(lane(across_x, s), 8), gx)
            at = corner + lines[j + np.uint64(s)]
            gy = multiply_add(_between(mesh, at, at + plane, u), fill(lane(across_y, s), 8), gy)
        low = _between(mesh, near, far, v)
        gz = multiply_add(_between(mesh, near + plane, far + plane, v) - low, fill(u, 8), low)
        weights = _stencil(stencils, 0, w)
        terms = join(join(gx * weights, gy * weights), join(gz * _stencil(stencils, 2, w), zero))
        force = add_pairs(add_pairs(add_pairs(terms)))
        for axis in range(3):
            rows[p, 3 + axis] += factor * lane(force, axis)
