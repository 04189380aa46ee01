"""Cheap likelihoods whose confidence regions are known exactly, each drawn from a seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cosmoloom.regions.intervals.levels import delta_chi2_for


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


def gaussian(n_parameters: int = 6, *, condition: float = 1e4, seed: int = 0) -> Toy:
    """Return a rotated Gaussian, off centre in a box of +-20 standard deviations.

    `condition` is the condition number of its covariance.
    """
    rng = np.random.default_rng(seed)
    axes = _rotation(n_parameters, rng) * np.geomspace(1, condition**-0.5, n_parameters)
    sigma = np.linalg.norm(axes, axis=1)
    centre = rng.uniform(-8, 8, n_parameters) * sigma
    whitening = np.linalg.inv(axes).T

    def residuals(points: np.ndarray) -> np.ndarray:
        return (points - centre) @ whitening

    return Toy(
        chi2=lambda points: np.sum(residuals(points) ** 2, axis=-1),
        bounds=np.outer(sigma, [-20, 20]),
        modes=centre[None],
        mode_intervals=lambda delta: _ellipsoid_extents(centre[None], axes[None], delta),
        residuals=residuals,
    )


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
        [_rotation(n_parameters, rng) * rng.uniform(*widths, n_parameters) for _ in range(n_modes)]
    )
    centres = _scattered_centres(n_modes, n_parameters, 0.8 * half_width, 12 * widths[1], rng)
    floors = np.append(0, rng.uniform(0, depth_spread, n_modes - 1))
    whitening = np.linalg.inv(axes)

    def chi2(points: np.ndarray) -> np.ndarray:
        whitened = np.einsum("mij,...mj->...mi", whitening, points[..., None, :] - centres)
        return -2 * np.logaddexp.reduce(-(np.sum(whitened**2, axis=-1) + floors) / 2, axis=-1)

    def mode_intervals(delta: float) -> np.ndarray:
        inside = floors < delta
        return _ellipsoid_extents(centres[inside], axes[inside], delta - floors[inside, None])

    return Toy(chi2, np.tile([-half_width, half_width], (n_parameters, 1)), centres, mode_intervals)


def banana(n_parameters: int = 6, *, bend: float | None = None, seed: int = 0) -> Toy:
    """Return a unit Gaussian with ``x1`` replaced by ``x1 - bend x0^2``, in a box of +-20.

    `bend` is drawn from 0.3 to 0.6 unless given.
    """
    b = np.random.default_rng(seed).uniform(0.3, 0.6) if bend is None else bend

    def residuals(points: np.ndarray) -> np.ndarray:
        straightened = np.array(points, dtype=float)
        straightened[..., 1] -= b * points[..., 0] ** 2
        return straightened

    def mode_intervals(delta: float) -> np.ndarray:
        ends = np.tile([-np.sqrt(delta), np.sqrt(delta)], (n_parameters, 1))
        if 2 * b * np.sqrt(delta) > 1:  # the valley's two tips reach further than its middle
            ends[1, 1] = b * delta + 1 / (4 * b)
        return np.clip(ends, -20, 20)[None]

    return Toy(
        chi2=lambda points: np.sum(residuals(points) ** 2, axis=-1),
        bounds=np.tile([-20.0, 20.0], (n_parameters, 1)),
        modes=np.zeros((1, n_parameters)),
        mode_intervals=mode_intervals,
        residuals=residuals,
    )


def well_in_plateau(
    n_parameters: int = 5, *, width: float = 0.01, depth: float = 50.0, seed: int = 0
) -> Toy:
    """Return a round well of standard deviation `width` in a unit cube that is otherwise flat."""
    centre = np.random.default_rng(seed).uniform(0.2, 0.8, (1, n_parameters))
    axes = width * np.eye(n_parameters)[None]
    return Toy(
        chi2=lambda points: np.minimum(np.sum(((points - centre[0]) / width) ** 2, axis=-1), depth),
        bounds=np.tile([0.0, 1.0], (n_parameters, 1)),
        modes=centre,
        mode_intervals=lambda delta: _ellipsoid_extents(centre, axes, delta),
    )


def with_failing_third(toy: Toy, *, seed: int = 0) -> Toy:
    """Return `toy` giving NaN in a third of its box, beyond a tilted plane clear of the region."""
    rng = np.random.default_rng(seed)
    low, high = toy.bounds.T
    sample = rng.uniform(low, high, (4096, len(low)))
    extents = toy.mode_intervals(delta_chi2_for(0.95, len(low)))
    for _ in range(10_000):
        normal = rng.normal(size=len(low)) / (high - low)
        offset = np.quantile(sample @ normal, 2 / 3)
        if np.max(extents * normal[:, None], axis=-1).sum(axis=-1).max() < offset:
            break
    else:
        raise ValueError("no plane cuts off a third of the box and stays clear of every mode")
    return replace(
        toy,
        chi2=lambda points: np.where(points @ normal > offset, np.nan, toy.chi2(points)),
        residuals=None,
    )


def _rotation(n: int, rng: np.random.Generator) -> np.ndarray:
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


def _ellipsoid_extents(
    centres: np.ndarray, axes: np.ndarray, delta: float | np.ndarray
) -> np.ndarray:
    reach = np.sqrt(delta) * np.linalg.norm(axes, axis=-1)
    return np.stack([centres - reach, centres + reach], axis=-1)
