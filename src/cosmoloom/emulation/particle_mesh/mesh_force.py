"""Gravity on a mesh: cubic splines, one pair of FFTs, and the splines' own gradient."""

from collections.abc import Callable

import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.mesh.cubic_splines import MARGIN, add_slopes
from cosmoloom.runtime.mesh.fourier import Mesh, Modes
from cosmoloom.runtime.threads import Threads

SAMPLES_PER_WAVE = 16  # of the source's transform, between two wavenumbers of the box
FIRST_ZERO = 5.7635  # of j2
ALIASES = 2 * np.pi * np.arange(-4, 5)[:, None]


def cloud(k: np.ndarray, radius: float) -> np.ndarray:
    """The transform 15 j2(k R) / (k R)² of a cloud whose density goes as 1 − r² / R².

    It is cut off at its first zero. The rest is under 5%, and would cost a third of the FFTs.
    """
    x = np.clip(k * radius, 0.02, FIRST_ZERO)  # below, the formula cancels and the transform is 1
    return 15 * ((3 - x**2) * np.sin(x) - 3 * x * np.cos(x)) / x**5 * (x < FIRST_ZERO)


def bare_cloud(k: np.ndarray) -> np.ndarray:
    """That of the smallest that the mesh can carry, for a run without a pair force."""
    square = np.sin(np.minimum(k, np.pi) / 2) ** 2
    return (1 - square) * (1 + square / 2)


def spline_power(k: np.ndarray) -> np.ndarray:
    """The share of a wave's power that the splines keep along one axis, at k radians a cell."""
    return np.sinc(k / (2 * np.pi)) ** 8


def mesh_kick(
    columns: Columns,
    threads: Threads,
    *,
    source: Callable[[np.ndarray], np.ndarray],
    kept: float = 1.0,
) -> None:
    """Scale each momentum by `kept`, and add −∇∇⁻² of the particles per cell. Collective.

    The splines' blur is undone by the influence function of Ballenegger, Cerdà & Holm (2012),
    without aliases in its numerator.

    Parameters
    ----------
    columns
        With lengths in cells.
    source
        The transform of the mass that each particle acts as, at wavenumbers in radians a cell. It
        should be small at the mesh's Nyquist frequency.
    """
    n = round(columns.period)
    k = 2 * np.pi / n * np.arange(n // 2 + 1)
    aliased = spline_power(k + ALIASES)
    total = aliased.sum(axis=0)
    laplacian = ((k + ALIASES) ** 2 * aliased).sum(axis=0) / total
    axes = np.array([k**2, laplacian, spline_power(k) / total**2], np.float32)
    per_radian = SAMPLES_PER_WAVE * n / (2 * np.pi)
    radial = source(np.arange(SAMPLES_PER_WAVE * n) / per_radian).astype(np.float32)

    def solve(modes: Modes) -> None:
        _apply_green(modes.values.view(np.float32), modes.y.start, axes, radial, per_radian)

    mesh = Mesh.of_columns(columns, threads)
    mesh.filter(solve, highest=np.flatnonzero(radial).max(initial=0) / SAMPLES_PER_WAVE + 0.1)
    mesh.fill_margins()
    field = mesh.padded, mesh.slabs.own.start - MARGIN
    threads.loop(add_slopes, len(columns.own), columns.own, *field, np.float32(kept))


@kernel(fastmath=True, error_model="numpy")
def _apply_green(
    modes: np.ndarray, first_y: int, axes: np.ndarray, radial: np.ndarray, per_radian: float
) -> None:
    n, depth = len(modes), modes.shape[2] // 2
    tiny, scale = np.float32(1e-12), np.float32(per_radian)
    square, laplacian, window = axes[0], axes[1], axes[2]
    green, sample = np.empty(depth, np.float32), np.empty(depth, np.uint32)
    for y in range(modes.shape[1]):
        j = min(first_y + y, n - first_y - y)
        for i in range(n // 2 + 1):
            a, b = square[i] + square[j], laplacian[i] + laplacian[j] + tiny
            c = window[i] * window[j]
            for z in range(depth):
                green[z] = c * window[z] / (b + laplacian[z])
                sample[z] = np.int32(np.sqrt(a + square[z]) * scale + np.float32(0.5))
            for z in range(depth):
                green[z] *= radial[sample[z]]
            if i == j == 0:
                green[0] = 0  # the mean density exerts no force
            for mirrored in range(2 if 0 < 2 * i < n else 1):
                line = modes[n - i if mirrored else i, y]
                for z in range(depth):
                    line[2 * z] *= green[z]
                    line[2 * z + 1] *= green[z]
