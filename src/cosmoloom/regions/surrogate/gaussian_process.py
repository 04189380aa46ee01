"""A Gaussian process for the neighbourhood of one best fit, tuned by its marginal likelihood.

Inputs are whitened, so that the neighbourhood is the unit ball, and outputs are of order one
there. All outputs share one kernel, so a whole spectrum costs one factorisation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular
from scipy.optimize import OptimizeResult, minimize

from cosmoloom.regions.surrogate.drifting_kernel import DriftingKernel, polynomial

# Added to the diagonal, in proportion. The first that lets Cholesky's method succeed is used.
_JITTERS = np.geomspace(1e-14, 1e-2, 7)
_STEPS_FROM_AFAR = 25


class _Prior(NamedTuple):
    """A log-normal prior on a standard deviation or an inverse length, with hard limits."""

    median: float
    log_width: float
    least: float
    most: float


# The floor keeps the process unsure of coefficients that the calls have not yet fixed.
_STEADY = _Prior(1.0, 2.0, 0.1, 1e6)
_DRIFTING = _Prior(0.1, 3.0, 1e-6, 1e5)
_RATE_BY_PARAMETER = _Prior(0.1, 1.5, 1e-3, 10.0)
_RATE_OVERALL = _Prior(0.02, 2.0, 1e-4, 10.0)
_NOISE = _Prior(1e-4, 2.0, 1e-5, 0.1)
_REMOTE_NOISE = _Prior(3e-3, 3.0, 1e-8, 1.0)


class Training(NamedTuple):
    """What a process learns from."""

    sites: np.ndarray
    """Whitened inputs, ``(n, d)``."""
    targets: np.ndarray
    """Outputs, ``(n, k)``."""
    remoteness: np.ndarray
    """``(n,)``: 0 for a call that must be matched; a remote one has noise in proportion to it."""
    parameter_axes: np.ndarray
    """``(d, d)``: columns that map a site to each parameter, in units of its extent."""
    degree: int
    least_noise: float = 0.0
    """The standard deviation that every target is known to have."""


@dataclass(frozen=True)
class GaussianProcess:
    """The posterior given a `Training` set (Rasmussen & Williams 2006, algorithm 2.1)."""

    kernel: DriftingKernel
    sites: np.ndarray
    weights: np.ndarray
    cholesky: np.ndarray
    log_scales: np.ndarray
    """The tuned hyperparameters, from which the next fit can start."""

    @property
    def noise(self) -> float:
        """The standard deviation of what the process has given up explaining."""
        return float(np.exp(self.log_scales[-2]))

    def mean(self, points: np.ndarray) -> np.ndarray:
        """Return the predicted outputs, ``(n, k)``."""
        return self.kernel(points, self.sites) @ self.weights

    def covariance(self, points: np.ndarray) -> np.ndarray:
        """Return the covariance, ``(n, n)``, of any one output's errors at `points`."""
        explained = solve_triangular(
            self.cholesky, self.kernel(self.sites, points), lower=True, check_finite=False
        )
        return self.kernel(points, points) - explained.T @ explained


def fit_process(
    training: Training, *, start: np.ndarray | None, n_steps: int, restart: bool = False
) -> GaussianProcess:
    """Climb the hyperparameters' posterior for `n_steps` from `start`, and condition on the data.

    A climb can settle on calling all structure noise. With `restart`, a second one from the prior's
    median competes with it.
    """
    n_terms, n_dimensions = training.degree + 1, training.sites.shape[1]
    priors = [_STEADY] * n_terms + [_DRIFTING] * n_terms + [_RATE_BY_PARAMETER] * n_dimensions
    median, width, least, most = np.array([*priors, _RATE_OVERALL, _NOISE, _REMOTE_NOISE]).T

    def cost(log_scales: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = negative_log_evidence(log_scales, training)
        pull = (log_scales - np.log(median)) / width
        # The first step of L-BFGS is the gradient itself, which would leap to the limits.
        damping = len(training.sites)
        return (value + pull @ pull / 2) / damping, (gradient + pull / width) / damping

    def climb(origin: np.ndarray, steps: int) -> OptimizeResult:
        options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5}
        limits = np.log([least, most]).T
        return minimize(cost, origin, jac=True, method="L-BFGS-B", bounds=limits, options=options)

    log_scales = np.log(median) if start is None else start
    climbs = [climb(log_scales, n_steps)] if n_steps else []
    if restart:
        climbs.append(climb(np.log(median), _STEPS_FROM_AFAR))
    if climbs:
        log_scales = min(climbs, key=lambda result: result.fun).x
    kernel, noise, remote_noise = _unpack(log_scales, training)
    cholesky = _factorise(kernel(training.sites, training.sites), noise + remote_noise)
    weights = cho_solve((cholesky, True), training.targets, check_finite=False)
    return GaussianProcess(kernel, training.sites, weights, cholesky, log_scales)


def negative_log_evidence(log_scales: np.ndarray, training: Training) -> tuple[float, np.ndarray]:
    """Return ``-ln p(targets)`` and its gradient (Rasmussen & Williams 2006, eqs. 5.8 and 5.9).

    A residual vector moves in about d directions however long it is, so it counts as d outputs.
    """
    sites, targets = training.sites, training.targets
    n_outputs = min(targets.shape[1], sites.shape[1])
    kernel, noise, remote_noise = _unpack(log_scales, training)
    products, closeness = sites @ sites.T, kernel.closeness(sites, sites)
    drift = closeness * polynomial(kernel.drifting, products)
    covariance = drift + polynomial(kernel.steady, products)
    cholesky = _factorise(covariance, noise + remote_noise)
    weights = cho_solve((cholesky, True), targets, check_finite=False)
    value = np.vdot(targets, weights) / 2 + n_outputs * np.log(np.diag(cholesky)).sum()

    inverse = lapack.dpotri(cholesky, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    sensitivity = n_outputs * inverse - weights @ weights.T  # twice d(value) / d(covariance)
    diagonal = np.diag(sensitivity).copy()

    drift *= sensitivity
    stretched = sites @ kernel.stretch
    by_rate = 2 * np.sum(
        stretched * (drift @ stretched - drift.sum(axis=1)[:, None] * stretched), 0
    )
    by_steady, by_drifting = [], []
    for steady, drifting in zip(kernel.steady, kernel.drifting, strict=True):
        by_steady.append(steady * sensitivity.sum())
        by_drifting.append(drifting * np.vdot(sensitivity, closeness))
        sensitivity *= products
    by_parameter, overall = np.split(by_rate / 2, 2)
    by_noise = [diagonal.sum() * noise, diagonal @ (remote_noise - training.least_noise**2)]
    return value, np.array([*by_steady, *by_drifting, *by_parameter, overall.sum(), *by_noise])


def _unpack(log_scales: np.ndarray, training: Training) -> tuple[DriftingKernel, float, np.ndarray]:
    """Return the kernel, the noise variance of every call, and what is known to add to it."""
    scales, n_terms = np.exp(log_scales), training.degree + 1
    overall, noise, remote_noise = scales[-3:]
    by_parameter = training.parameter_axes * scales[2 * n_terms : -3]
    stretch = np.hstack([by_parameter, overall * np.eye(len(by_parameter))])
    kernel = DriftingKernel(scales[:n_terms] ** 2, scales[n_terms : 2 * n_terms] ** 2, stretch)
    return kernel, noise**2, training.least_noise**2 + (remote_noise * training.remoteness) ** 2


def _factorise(covariance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the lower Cholesky factor of `covariance`, which is overwritten, plus `noise`."""
    diagonal = np.diag(covariance).copy()
    for jitter in _JITTERS:
        np.fill_diagonal(covariance, diagonal * (1 + jitter) + noise)
        cholesky, failed = lapack.dpotrf(covariance, lower=True)
        if not failed:
            return cholesky
    raise np.linalg.LinAlgError("the covariance of the calls is not positive definite")
