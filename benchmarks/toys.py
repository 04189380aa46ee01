"""Cheap likelihoods whose confidence regions are known exactly, each drawn from a seed."""

from dataclasses import replace

import numpy as np

from cosmoloom.papers.poster.toy import Toy, ellipsoid_extents, rotation
from cosmoloom.papers.poster.toy import separate_modes as separate_modes
from cosmoloom.regions.intervals.levels import delta_chi2_for


def gaussian(n_parameters: int = 6, *, condition: float = 1e4, seed: int = 0) -> Toy:
    """Return a rotated Gaussian, off centre in a box of +-20 standard deviations.

    `condition` is the condition number of its covariance.
    """
    rng = np.random.default_rng(seed)
    axes = rotation(n_parameters, rng) * np.geomspace(1, condition**-0.5, n_parameters)
    sigma = np.linalg.norm(axes, axis=1)
    centre = rng.uniform(-8, 8, n_parameters) * sigma
    whitening = np.linalg.inv(axes).T

    def residuals(points: np.ndarray) -> np.ndarray:
        return (points - centre) @ whitening

    return Toy(
        chi2=lambda points: np.sum(residuals(points) ** 2, axis=-1),
        bounds=np.outer(sigma, [-20, 20]),
        modes=centre[None],
        mode_intervals=lambda delta: ellipsoid_extents(centre[None], axes[None], delta),
        residuals=residuals,
    )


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
        mode_intervals=lambda delta: ellipsoid_extents(centre, axes, delta),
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
