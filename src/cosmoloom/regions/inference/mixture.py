"""A mixture of Student's t densities, fitted to samples by expectation and maximisation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

WORTHWHILE_GAIN = 0.02
"""In the mean log density of held-out points: what a more complex fit must bring."""

_MOST_COMPONENTS = 32
_FIT_STEPS = 6
_POINTS_PER_AXIS = 12  # of a component, to fix its covariance
_THINNEST = 1e-12  # variance
# One more component, as wide as all the others together and heavy-tailed, bounds the weights.
_GUARD_WEIGHT, _GUARD_FREEDOM = 0.06, 3.0


@dataclass(frozen=True)
class Mixture:
    """A sum of k multivariate Student's t densities in d dimensions."""

    weights: np.ndarray
    means: np.ndarray
    roots: np.ndarray
    """Lower Cholesky factors of the scale matrices, ``(k, d, d)``."""
    freedom: np.ndarray
    """The degrees of freedom, ``(k,)``."""

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return `n` independent points, ``(n, d)``."""
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        freedom = self.freedom[chosen, None]
        points = rng.normal(size=(n, self.means.shape[1]))
        points *= np.sqrt(freedom / rng.chisquare(freedom))
        for index, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            points[chosen == index] = mean + points[chosen == index] @ root.T
        return points

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the log density, ``(n,)``, at `points`, ``(n, d)``."""
        return self.shares(points)[1]

    def shares(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each component's share, ``(k, n)``, of the density, and the log density."""
        whitening, log_peaks = self._factors
        z = whitening @ (points.T - self.means[:, :, None])
        freedom, squared = self.freedom[:, None], np.einsum("kdn,kdn->kn", z, z)
        logs = log_peaks[:, None] - (freedom + points.shape[1]) / 2 * np.log1p(squared / freedom)
        parts = np.exp(logs - (highest := logs.max(axis=0)))
        total = parts.sum(axis=0)
        return parts / total, highest + np.log(total)

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        d, freedom = self.means.shape[1], self.freedom
        peaks = gammaln((freedom + d) / 2) - gammaln(freedom / 2) - d / 2 * np.log(np.pi * freedom)
        log_volumes = np.log(np.einsum("kii->ki", self.roots)).sum(axis=1)
        return np.linalg.inv(self.roots), np.log(self.weights) + peaks - log_volumes


def fit_mixture(points: np.ndarray, *, split: bool) -> Mixture:
    """Fit `points`, ``(n, d)``, of order one. Those far apart in the list must be independent.

    With `split`, components are halved for as long as that predicts a held-out third better.
    """
    held, fitted = np.split(points, [len(points) // 3])
    whole = best = trial = _from_shares(points, np.ones((1, len(points))))
    score, n_setbacks = _from_shares(fitted, np.ones((1, len(fitted)))).log_density(held).mean(), 0
    while split and n_setbacks < 2 and 2 * len(trial.weights) <= _MOST_COMPONENTS:
        shares = _halved(trial, fitted)
        for _ in range(_FIT_STEPS):
            trial = _from_shares(fitted, shares)
            shares = trial.shares(fitted)[0]
        if (found := trial.log_density(held).mean()) > score + WORTHWHILE_GAIN:
            best, score = trial, found
        else:
            n_setbacks += 1
    best = _from_shares(points, best.shares(points)[0])
    return Mixture(
        np.append((1 - _GUARD_WEIGHT) * best.weights, _GUARD_WEIGHT),
        np.vstack([best.means, whole.means]),
        np.vstack([best.roots, whole.roots]),
        np.append(best.freedom, _GUARD_FREEDOM),
    )


def covariances(offsets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the scatter, ``(k, d, d)``, of `offsets`, ``(k, d, n)``, weighted by `shares`.

    Each half of the points gives the variances along the other's principal axes (Lam 2016), or in
    many dimensions chance would stretch some axes and shrink others.
    """
    parts = zip(np.array_split(offsets, 2, 2), np.array_split(shares, 2, 1), strict=True)
    halves = np.array([(part * share[:, None]) @ part.mT for part, share in parts])
    axes = np.linalg.eigh(halves[::-1])[1]
    variances = np.sum(axes * (halves @ axes), axis=2, keepdims=True)
    scatter = np.sum(axes * variances @ axes.mT, axis=0) / shares.sum(axis=1)[:, None, None]
    return scatter + _THINNEST * np.eye(offsets.shape[1])


def skewed_axes(z: np.ndarray, share: np.ndarray | float = 1.0) -> np.ndarray:
    """Return axes as columns, last those with the largest third moments of whitened points `z`."""
    weighted = z.T * share
    moments = np.vstack([(weighted * column) @ z for column in z.T])
    return np.linalg.eigh(moments.T @ moments)[1]


def _from_shares(points: np.ndarray, shares: np.ndarray) -> Mixture:
    """Return components with the moments of their `shares`; those with too few points go."""
    d, counts = points.shape[1], shares.sum(axis=1)
    kept = counts >= min(_POINTS_PER_AXIS * d, counts.max())
    shares, counts = shares[kept], counts[kept]
    means = shares @ points / counts[:, None]
    roots = np.linalg.cholesky(covariances(points.T - means[:, :, None], shares))
    # A t's radius strays from a Gaussian's by sqrt(d / freedom), so the tails thin as d grows.
    return Mixture(counts / counts.sum(), means, roots, np.full(len(counts), 8.0 + 2 * d))


def _halved(mixture: Mixture, points: np.ndarray) -> np.ndarray:
    """Return the shares once each component is cut across its most skewed axis."""
    halves, shares = [], mixture.shares(points)[0]
    for share, mean, root in zip(shares, mixture.means, mixture.roots, strict=True):
        z = (points - mean) @ np.linalg.inv(root).T
        side = z @ skewed_axes(z, share)[:, -1] > 0
        halves += [share * side, share * ~side]
    return np.array(halves)
