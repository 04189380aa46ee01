"""The covariance of a polynomial whose coefficients drift slowly from place to place.

Near a best fit, chi2 is a quadratic and a residual vector is linear. Further out they stay so
locally, with other coefficients: a curved valley is a parabola whose axis moves. Hence

    k(a, b) = sum_p (steady_p + drifting_p E(a, b)) (a . b)^p,   E = exp(-|(a - b) stretch|^2 / 2)

with p up to 2 or 1. Few directions usually carry the drift, and `stretch` learns which.
"""

from typing import NamedTuple

import numpy as np

from cosmoloom.regions.surrogate.kernels import squared_distances, squared_exponential


class DriftingKernel(NamedTuple):
    """Variances by power of ``a . b``, each ``(degree + 1,)``, and the drift's ``(d, q)`` map."""

    steady: np.ndarray
    drifting: np.ndarray
    stretch: np.ndarray

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the covariance, ``(n, m)``, between points ``(n, d)`` and ``(m, d)``."""
        products = first @ second.T
        covariance = self.closeness(first, second)
        covariance *= polynomial(self.drifting, products)
        covariance += polynomial(self.steady, products)
        return covariance

    def closeness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the factor ``E``, ``(n, m)``."""
        return squared_exponential(squared_distances(first @ self.stretch, second @ self.stretch))

    def expand(self, points: np.ndarray, sites: np.ndarray) -> "Expansion":
        """Return the kernel and its first two derivatives in `points`, against fixed `sites`."""
        return Expansion(self, points, sites)


class Expansion:
    """Derivatives of ``k(x, site)`` in ``x``, for n points and m sites, contracted on demand.

    With ``M = stretch stretch^T``, the gradient is ``along * site - inward * M (x - site)``.
    """

    def __init__(self, kernel: DriftingKernel, points: np.ndarray, sites: np.ndarray) -> None:
        products, closeness = points @ sites.T, kernel.closeness(points, sites)
        steady_slope, drifting_slope = _derivative(kernel.steady), _derivative(kernel.drifting)
        self._points, self._sites = points, sites
        self._metric = kernel.stretch @ kernel.stretch.T
        self._inward = closeness * polynomial(kernel.drifting, products)
        self._mixed = closeness * polynomial(drifting_slope, products)
        self._along = self._mixed + polynomial(steady_slope, products)
        self._twice_along = closeness * _derivative(drifting_slope)[0]
        self._twice_along += _derivative(steady_slope)[0]
        self.values = self._inward + polynomial(kernel.steady, products)

    def jacobian(self, weights: np.ndarray) -> np.ndarray:
        """Return the gradients, ``(n, d, k)``, of k sums over sites with `weights`, ``(m, k)``."""
        n_sites, n_dimensions = self._sites.shape
        weighted_sites = (self._sites[:, :, None] * weights[:, None]).reshape(n_sites, -1)
        shape = (len(self._points), n_dimensions, weights.shape[1])
        pull = (self._inward @ weighted_sites).reshape(shape)
        pull -= self._points[:, :, None] * (self._inward @ weights)[:, None]
        return (self._along @ weighted_sites).reshape(shape) + self._metric @ pull

    def hessian(self, weights: np.ndarray) -> np.ndarray:
        """Return the Hessian, ``(n, d, d)``, of one sum with `weights`, ``(n, m)`` or ``(m,)``."""
        points, sites, metric = self._points, self._sites, self._metric
        outer = (sites[:, :, None] * sites[:, None]).reshape(len(sites), -1)
        shape = (len(points), *metric.shape)
        inward, mixed = self._inward * weights, self._mixed * weights
        total = inward.sum(axis=1)[:, None]
        # Each term is built as a half whose sum with its transpose is the whole.
        spread = (inward @ outer).reshape(shape) / 2
        spread += (total * points / 2 - inward @ sites)[:, :, None] * points[:, None]
        cross = (mixed @ outer).reshape(shape) - (mixed @ sites)[:, :, None] * points[:, None]
        half = (metric @ spread + cross) @ metric - total[:, :, None] * metric / 2
        half += ((self._twice_along * weights) @ outer).reshape(shape) / 2
        return half + half.transpose(0, 2, 1)


def polynomial(coefficients: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return ``sum_p coefficients[p] * values**p``, with one temporary."""
    result = np.full_like(values, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result *= values
        result += coefficient
    return result


def _derivative(coefficients: np.ndarray) -> np.ndarray:
    if len(coefficients) == 1:
        return np.zeros(1)
    return coefficients[1:] * np.arange(1, len(coefficients))
