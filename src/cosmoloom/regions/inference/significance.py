"""How unlikely a fall of chi2 between nested models is, if the smaller model is true."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import gammaln, log_ndtr, logsumexp, ndtri, ndtri_exp
from scipy.stats import qmc

_SIMULATIONS = 4096
_NO_FALL = 0.01  # what two searches can differ by at the same point


def log_p_value(fall: float, n_extra: int, on_walls: np.ndarray) -> float:
    """Return the logarithm of the chance of so large a `fall` from `n_extra` parameters.

    Those that the smaller model holds on a wall can move one way only, so the fall follows a
    mixture of chi2 distributions (Chernoff 1954; Self & Liang 1987). `on_walls`, ``(m, m)``, is
    their correlation, with each counted positive away from its wall.
    """
    if fall < _NO_FALL:
        return 0.0
    freedoms = range(n_extra - len(on_walls), n_extra + 1)
    return float(logsumexp([_log_tail(fall, n) for n in freedoms], b=_mixture_weights(on_walls)))


def in_sigmas(log_p: float) -> float:
    """Return the number of standard deviations beyond which, either side, a Gaussian holds p."""
    return abs(float(ndtri_exp(log_p - np.log(2))))


def _log_tail(chi2: float, freedom: int) -> float:
    """The upper tail of a chi2 distribution, as a finite sum that cannot underflow."""
    powers = np.arange(freedom % 2 / 2, freedom / 2)
    terms = powers * np.log(chi2 / 2) - chi2 / 2 - gammaln(powers + 1)
    odd = np.log(2) + log_ndtr(-np.sqrt(chi2)) if freedom % 2 else -np.inf
    return float(np.logaddexp.reduce(terms, initial=odd))


def _mixture_weights(correlation: np.ndarray) -> np.ndarray:
    """Return the chances that 0, 1, ... of the parameters come off their walls."""
    m = len(correlation)
    if m < 2:
        return np.full(m + 1, 1 / (m + 1))
    variances, axes = np.linalg.eigh(correlation)
    whitening = (axes / np.sqrt(np.maximum(variances, 1e-9))).T
    noise = ndtri(qmc.Sobol(m, rng=0).random(_SIMULATIONS))
    n_free = [np.count_nonzero(nnls(whitening, each)[0]) for each in noise]
    return np.bincount(n_free, minlength=m + 1) / _SIMULATIONS
