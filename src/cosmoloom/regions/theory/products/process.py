"""A Gaussian process for many outputs of one smooth function, from few calls.

Its prior is a Taylor series about the best fit: free constant and linear terms, and higher ones
that fall with a scale for each parameter. Far calls are uncertain under it, so they count less.
Known functions of the parameters, the `hints`, may take up part of the curvature.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import comb

_DEGREE = 10
_SERIES = comb(_DEGREE, np.arange(2, _DEGREE + 1)) / _DEGREE ** np.arange(2.0, _DEGREE + 1)
# Means and widths of the Gaussian priors on the logarithms of the hyperparameters.
_SCALE, _HINT, _NOISE = (0.0, 1.5), (0.0, 2.5), (-11.0, 3.0)
_PRIOR_REACH = 4.0
_MOST_INDEPENDENT_OUTPUTS = 4
_JITTER = 1e-11
_ITERATIONS = 40


def triangle(matrix: np.ndarray) -> np.ndarray:
    """Return the upper triangular R for which ``R.T @ R`` is ``matrix.T @ matrix``."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class Sites(NamedTuple):
    """Offsets from the centre, ``(n, k)``, in units of the box, and the hints there, ``(n, h)``."""

    offsets: np.ndarray
    hints: np.ndarray

    def rows(self, chosen: np.ndarray) -> "Sites":
        """Return some of the sites."""
        return Sites(self.offsets[chosen], self.hints[chosen])

    @property
    def linear(self) -> np.ndarray:
        """The constant and linear terms, ``(n, 1 + k)``."""
        return np.column_stack([np.ones(len(self.offsets)), self.offsets])


class TaylorProcess:
    """Predicts any outputs elsewhere from their values at `sites`.

    `outputs`, ``(n, m)``, only set the hyperparameters, by restricted maximum likelihood.
    """

    def __init__(self, sites: Sites, outputs: np.ndarray) -> None:
        self.sites = sites
        (n, k), h = sites.offsets.shape, sites.hints.shape[1]
        self._mean, self._width = np.repeat([_SCALE, _HINT, _NOISE], [k, h, 1], axis=0).T
        self._logs = self._mean
        if n > k + 2:
            varied = (outputs - outputs.mean(axis=0)) / (outputs.std(axis=0) + 1e-300)
            compact = triangle(varied.T).T
            self._logs = minimize(
                self._misfit,
                self._mean,
                args=(compact, min(compact.shape[1], _MOST_INDEPENDENT_OUTPUTS)),
                jac=True,
                method="L-BFGS-B",
                bounds=self._mean[:, None] + np.outer(self._width, [-_PRIOR_REACH, _PRIOR_REACH]),
                options={"maxiter": _ITERATIONS, "ftol": 1e-5},
            ).x
        self._rest, self._trend, _ = self._solve(self._logs)

    def features(self, sites: Sites) -> np.ndarray:
        """Return the functions, ``(len(sites), 1 + k + n)``, of which each output is a sum."""
        return np.hstack([sites.linear, self._kernel(self._logs, sites)])

    def coefficients(self, outputs: np.ndarray) -> np.ndarray:
        """Return those of the `features` for `outputs`, ``(n, m)``."""
        return np.vstack([self._trend @ outputs, self._rest.T @ (self._rest @ outputs)])

    def left_out_errors(self, outputs: np.ndarray) -> np.ndarray:
        """Return the error at each call, ``(n, m)``, had it been predicted from the others."""
        precision = np.maximum(np.sum(self._rest**2, axis=0), 1e-300)
        return self._rest.T @ (self._rest @ outputs) / precision[:, None]

    def _split(self, logs: np.ndarray) -> list[np.ndarray]:
        return np.split(np.exp(2 * logs), [self.sites.offsets.shape[1], len(logs) - 1])

    def _kernel(self, logs: np.ndarray, sites: Sites) -> np.ndarray:
        scales, hints, _ = self._split(logs)
        overlap = sites.offsets * scales @ self.sites.offsets.T
        curved = overlap**2 * np.polynomial.polynomial.polyval(overlap, _SERIES)
        return curved + sites.hints * hints @ self.sites.hints.T

    def _solve(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Return a root of the precision less the linear part, the map to that, and ln det."""
        covariance = self._kernel(logs, self.sites)
        variance = np.diag(covariance) * (1 + _JITTER) + np.exp(2 * logs[-1])
        np.fill_diagonal(covariance, variance)
        size = np.sqrt(variance)
        root = cholesky(covariance / np.outer(size, size), lower=True, check_finite=False)
        whitening = solve_triangular(root, np.diag(1 / size), lower=True, check_finite=False)
        left, values, right = np.linalg.svd(whitening @ self.sites.linear)
        rank = np.count_nonzero(values > 1e-13 * values[0])
        rest = left[:, rank:].T @ whitening
        trend = right[:rank].T / values[:rank] @ left[:, :rank].T @ whitening
        log_determinant = 2 * (np.log(np.diag(root) * size).sum() + np.log(values[:rank]).sum())
        return rest, trend, log_determinant

    def _misfit(
        self, logs: np.ndarray, outputs: np.ndarray, count: int
    ) -> tuple[float, np.ndarray]:
        """Return minus the log posterior, with the amplitude profiled out, and its gradient."""
        offsets, hints = self.sites
        rest, _, log_determinant = self._solve(logs)
        pulled, freedom = rest.T @ (rest @ outputs), len(rest)
        squares = np.linalg.norm(rest @ outputs) ** 2 + 1e-100
        slope = count * (rest.T @ rest - freedom / squares * pulled @ pulled.T)
        variances = self._split(logs)
        overlap = offsets * variances[0] @ offsets.T
        rate = overlap * np.polynomial.polynomial.polyval(overlap, _SERIES * range(2, _DEGREE + 1))
        traces = np.r_[
            np.sum((slope * rate) @ offsets * offsets, axis=0),
            np.sum(slope @ hints * hints, axis=0),
            np.trace(slope),
        ]
        pulls = (logs - self._mean) / self._width
        misfit = count * (freedom * np.log(squares) + log_determinant) + pulls @ pulls
        return misfit / 2, traces * np.concatenate(variances) + pulls / self._width
