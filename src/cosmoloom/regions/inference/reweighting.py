"""Testing samples of an approximate chi2 against a dearer, truer one, and mending them by it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

_TYPICAL, _OUTERMOST = 200, 100
_FAR_OUT = 2.0  # an error of chi2
_MOST_FAR_OUT = 10
_LARGEST_ERROR = 0.1  # rms, of chi2


class Reweighted(NamedTuple):
    """The rows of samples of equal weight, which may repeat, and their truer chi2."""

    rows: np.ndarray
    chi2: np.ndarray
    effective_share: float
    log_change: float
    """Of the integral."""


def reweighted(
    points: np.ndarray,
    chi2: np.ndarray,
    truer: Callable[[np.ndarray], np.ndarray],
    n_mended: int,
    noise: float,
    rng: np.random.Generator,
) -> Reweighted | None:
    """Resample the first `n_mended` of `points`, which are in random order, to as many as before.

    Returns None if a few hundred show no need, beyond the `noise` of chi2. The outermost are among
    those tested, since a false dip far away holds few samples and yet widens every interval.
    """
    spread = np.maximum(points.std(axis=0), np.finfo(float).tiny)
    distances = np.abs((points - np.median(points, axis=0)) / spread).max(axis=1)
    outermost, typical = np.argsort(-distances)[:_OUTERMOST], slice(_TYPICAL)
    n_far_out = np.sum(~(np.abs(truer(points[outermost]) - chi2[outermost]) < _FAR_OUT))
    error = np.sqrt(np.mean((chi2[typical] - truer(points[typical])) ** 2))
    if n_far_out <= _MOST_FAR_OUT and error <= np.hypot(_LARGEST_ERROR, 1.5 * noise):
        return None
    logs, n = (chi2[:n_mended] - (exact := truer(points[:n_mended]))) / 2, len(points)
    if not (share := _effective_share(logs)):
        return None
    rows = np.searchsorted(np.cumsum(softmax(logs)), (np.arange(n) + 0.5) / n)
    rows = rng.permutation(rows)
    return Reweighted(rows, exact[rows], share, float(logsumexp(logs) - np.log(len(logs))))


def _effective_share(log_weights: np.ndarray) -> float:
    return effective_number(log_weights) / len(log_weights)


def effective_number(log_weights: np.ndarray) -> float:
    """Return how many equal weights these are worth (Kish 1965)."""
    return float(1 / np.sum(softmax(log_weights) ** 2)) if np.isfinite(log_weights).any() else 0.0
