"""Separate Gaussian modes, as on the poster: a likelihood whose regions are known exactly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Toy:
    """A likelihood with its box and its exact answers. Every toy has ``chi2_min = 0``."""

    chi2: Callable[[np.ndarray], np.ndarray]
    """Maps points ``(..., d)`` to ``(...)``."""
    bounds: np.ndarray
    modes: np.ndarray
    mode_intervals: Callable[[float], np.ndarray]
    """Maps a rise in chi2 to the extent of each mode, ``(n_modes, d, 2)``."""
    residuals: Callable[[np.ndarray], np.ndarray] | None = None
    """The same likelihood as a residual vector, where it has that form."""

    def intervals(self, delta_chi2: float) -> np.ndarray:
        """Return the overall extent, ``(d, 2)``, of ``chi2 <= delta_chi2``."""
        ends = self.mode_intervals(delta_chi2)
        return np.column_stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)])


def separate_modes(
    n_parameters: int = 5,
    *,
    n_modes: int = 4,
    half_width: float = 100.0,
    widths: tuple[float, float] = (1.0, 3.0),
    depth_spread: float = 0.0,
    seed: int = 0,
) -> Toy:
    """Return ``chi2 = -2 ln sum_m exp(-q_m / 2)`` for rotated quadratics ``q_m`` far apart.

    The first mode has its minimum at 0, the others up to `depth_spread` higher.
    """
    rng = np.random.default_rng(seed)
    axes = np.array(
        [rotation(n_parameters, rng) * rng.uniform(*widths, n_parameters) for _ in range(n_modes)]
    )
    centres = _scattered_centres(n_modes, n_parameters, 0.8 * half_width, 12 * widths[1], rng)
    floors = np.append(0, rng.uniform(0, depth_spread, n_modes - 1))
    whitening = np.linalg.inv(axes)

    def chi2(points: np.ndarray) -> np.ndarray:
        whitened = np.einsum("mij,...mj->...mi", whitening, points[..., None, :] - centres)
        return -2 * np.logaddexp.reduce(-(np.sum(whitened**2, axis=-1) + floors) / 2, axis=-1)

    def mode_intervals(delta: float) -> np.ndarray:
        inside = floors < delta
        return ellipsoid_extents(centres[inside], axes[inside], delta - floors[inside, None])

    return Toy(chi2, np.tile([-half_width, half_width], (n_parameters, 1)), centres, mode_intervals)


def rotation(n: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random orthogonal matrix, ``(n, n)``."""
    orthogonal, triangular = np.linalg.qr(rng.normal(size=(n, n)))
    return orthogonal * np.sign(np.diag(triangular))


def _scattered_centres(
    n_centres: int, n_parameters: int, reach: float, gap: float, rng: np.random.Generator
) -> np.ndarray:
    for _ in range(10_000):
        centres = rng.uniform(-reach, reach, (n_centres, n_parameters))
        distances = np.linalg.norm(centres[:, None] - centres, axis=-1)
        if np.all(distances[np.triu_indices(n_centres, 1)] > gap):
            return centres
    raise ValueError(f"{n_centres} modes {gap:g} apart do not fit in +-{reach:g}")


def ellipsoid_extents(
    centres: np.ndarray, axes: np.ndarray, delta: float | np.ndarray
) -> np.ndarray:
    """Return the intervals, ``(n_modes, d, 2)``, of Gaussians at a rise of `delta`."""
    reach = np.sqrt(delta) * np.linalg.norm(axes, axis=-1)
    return np.stack([centres - reach, centres + reach], axis=-1)
