"""Likelihoods whose evidence, or whose Feldman-Cousins intervals, are known exactly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri
from scipy.stats import t

from benchmarks import toys

LOG_GAUSSIAN = np.log(2 * np.pi) / 2


class Integrable(NamedTuple):
    """A chi2 or residuals, a box, and the logarithm of the integral of exp(-chi2 / 2) over it."""

    function: Callable[[np.ndarray], np.ndarray]
    bounds: np.ndarray
    log_integral: float

    @property
    def log_evidence(self) -> float:
        return float(self.log_integral - np.log(np.ptp(self.bounds, axis=1)).sum())


def gaussian(d: int, *, seed: int = 0, form: str = "chi2") -> Integrable:
    """Return a rotated Gaussian whose axes differ a hundredfold."""
    toy = toys.gaussian(d, seed=seed)
    whitening = toy.residuals(np.eye(d)) - toy.residuals(np.zeros(d))
    log_integral = d * LOG_GAUSSIAN - np.linalg.slogdet(whitening)[1]
    return Integrable(getattr(toy, form), toy.bounds, log_integral)


def ridge(d: int, *, bend: float = 0.5, form: str = "chi2") -> Integrable:
    """Return a parabolic valley, whose shear keeps the Gaussian's volume."""
    bounds = np.tile([-20.0, 20.0], (d, 1))
    bounds[1, 1] += 30 * bend
    return Integrable(getattr(toys.banana(d, bend=bend), form), bounds, d * LOG_GAUSSIAN)


def cut_by_wall(d: int, beyond: float) -> Integrable:
    """Return a correlated Gaussian whose centre lies so many sigma `beyond` the first wall."""
    root = np.linalg.cholesky(0.7 + 0.3 * np.eye(d))
    bounds = np.vstack([[beyond, 15], np.tile([-15, 18], (d - 1, 1))])
    log_integral = d * LOG_GAUSSIAN + np.log(np.diag(root)).sum() + np.log(ndtr(-beyond))
    return Integrable(lambda x: np.sum(np.linalg.solve(root, x) ** 2), bounds, log_integral)


def modes(centres: list, widths: list, masses: list) -> Integrable:
    """Return a sum of round Gaussians with the given masses, in a box of +-30."""
    centre, width = np.array(centres, dtype=float), np.array(widths, dtype=float)
    d = centre.shape[1]
    peaks = np.log(masses) - d * (LOG_GAUSSIAN + np.log(width))

    def chi2(x: np.ndarray) -> np.ndarray:
        return -2 * logsumexp(peaks - np.sum((x - centre) ** 2, axis=1) / width**2 / 2)

    return Integrable(chi2, np.tile([-30.0, 30.0], (d, 1)), np.log(np.sum(masses)))


def heavy_tails(d: int, freedom: float) -> Integrable:
    """Return a Student's t in its first parameter, and Gaussians in the others."""

    def chi2(x: np.ndarray) -> np.ndarray:
        return (freedom + 1) * np.log1p(x[0] ** 2 / freedom) + np.sum(x[1:] ** 2)

    first = np.log((t.cdf(35, freedom) - t.cdf(-25, freedom)) / t.pdf(0, freedom))
    return Integrable(chi2, np.tile([-25.0, 35.0], (d, 1)), first + (d - 1) * LOG_GAUSSIAN)


def on_plateau(d: int, depth: float) -> Integrable:
    """Return a unit Gaussian plus a constant, `depth` below its peak in chi2."""
    bounds, floor = np.tile([-15.0, 25.0], (d, 1)), -depth / 2
    log_integral = np.logaddexp(d * LOG_GAUSSIAN, floor + d * np.log(40))
    return Integrable(lambda x: -2 * np.logaddexp(-x @ x / 2, floor), bounds, log_integral)


def bounded_mean_interval(x: float, probability: float, highest: float = np.inf) -> np.ndarray:
    """Return the exact interval for a unit Gaussian's mean, from 0 to `highest`, measured as x.

    A mean is accepted unless more than `probability` of its measurements rank above x in the
    likelihood ratio. Those are counted one by one, on a grid of equal probabilities.
    """
    means = np.arange(1e-6, min(highest, max(x, 0) + 3) + 1e-5, 0.004)[:, None]
    measured = means + ndtri((np.arange(4000) + 0.5) / 4000)

    def rank(value: np.ndarray | float) -> np.ndarray:
        return (value - means) ** 2 - (value - np.clip(value, 0, highest)) ** 2

    return means[np.mean(rank(measured) < rank(x), axis=1) < probability, 0][[0, -1]]
