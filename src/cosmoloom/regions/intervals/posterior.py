"""Samples of ``exp(-chi2 / 2)`` in the unit cube, drawn from a surrogate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from cosmoloom.regions.box import Box
from cosmoloom.regions.intervals.boundary import Patch, cast_rays
from cosmoloom.regions.surrogate.cuts import PRECISION

_WALKERS = 1000
# Per sweep, one independent proposal and this many by differential evolution.
_LOCAL_MOVES = 3
_BURN_IN_SWEEPS = 15
_SWEEPS_PER_SAMPLE = 3
# The independent proposal is a Student's t, whose tails outlast the posterior's.
_DEGREES_OF_FREEDOM = 8


class Draws(NamedTuple):
    """Equally weighted samples of one mode, ``(n, d)``, and its evidence up to a shared factor."""

    points: np.ndarray
    log_evidence: float


def sample_mode(
    patch: Patch,
    box: Box,
    n_samples: int,
    rng: np.random.Generator,
    log_prior: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Draws:
    """Run many Metropolis chains at once.

    Independent proposals from a fit to the walkers make a near-Gaussian mix in a few steps, and
    give the evidence by importance sampling. Differential evolution (ter Braak 2006) follows bends.
    """
    surrogate, centre = patch.surrogate, patch.inside[0]
    d, cuts = len(centre), surrogate.cuts
    cuts = cuts.tightened(PRECISION * (cuts.margins > 0))  # calls have located them no better
    walkers = centre + rng.uniform(0.3, 1, (_WALKERS, 1)) * (
        cast_rays(patch, _WALKERS, rng) - centre
    )

    def log_density(points: np.ndarray) -> np.ndarray:
        in_cube = np.all((points >= 0) & (points <= 1), axis=1)
        in_cube &= cuts.excess(points) <= 0
        result = np.full(len(points), -np.inf)
        result[in_cube] = -surrogate.rise(points[in_cube]) / 2
        if log_prior is not None and in_cube.any():
            result[in_cube] += log_prior(box.from_cube(points[in_cube]))
        return result

    def move(trials: np.ndarray, log_bias: np.ndarray | float) -> np.ndarray:
        trial_density = log_density(trials)
        accepted = trial_density > density + log_bias - rng.exponential(size=_WALKERS)
        walkers[accepted], density[accepted] = trials[accepted], trial_density[accepted]
        return trial_density

    density = log_density(walkers)
    n_burn, samples, log_weights = _BURN_IN_SWEEPS + d, [], []
    for sweep in range(1, n_burn + _SWEEPS_PER_SAMPLE * -(-n_samples // _WALKERS) + 1):
        proposal = _StudentFit(walkers, surrogate.ellipsoid.axes)
        trials = proposal.draw(rng)
        log_proposal = proposal.log_density(trials)
        log_weights.append(
            move(trials, log_proposal - proposal.log_density(walkers)) - log_proposal
        )
        for _ in range(_LOCAL_MOVES):
            stride = 2.38 / np.sqrt(2 * d) * 10 ** rng.uniform(-0.7, 0, (_WALKERS, 1))
            move(walkers + stride * (rng.permutation(walkers) - rng.permutation(walkers)), 0.0)
        if sweep > n_burn and (sweep - n_burn) % _SWEEPS_PER_SAMPLE == 0:
            samples.append(walkers.copy())
    weights = np.concatenate(log_weights[n_burn // 2 :])
    log_evidence = logsumexp(weights) - np.log(len(weights)) - surrogate.chi2_centre / 2
    points = np.vstack(samples)[:n_samples]
    # The chains kept to a model of the cuts. A stated one has the last word.
    allowed = box.is_allowed(points) & (cuts.excess(points) <= 0)
    if allowed.any() and not allowed.all():
        points[~allowed] = rng.choice(points[allowed], np.sum(~allowed))
        log_evidence += np.log(allowed.mean())
    return Draws(points, float(log_evidence))


class _StudentFit:
    """A Student's t with the mean and scatter of `points`, kept from collapsing along `axes`."""

    def __init__(self, points: np.ndarray, axes: np.ndarray) -> None:
        self._shape, self._mean = points.shape, points.mean(axis=0)
        rows = np.vstack([(points - self._mean) / np.sqrt(len(points)), 1e-4 * axes])
        self._root = np.linalg.qr(rows, mode="r")

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        spread = rng.chisquare(_DEGREES_OF_FREEDOM, (self._shape[0], 1)) / _DEGREES_OF_FREEDOM
        return self._mean + (rng.normal(size=self._shape) / np.sqrt(spread)) @ self._root

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Up to a constant that depends on the dimension alone."""
        squared = np.sum(((points - self._mean) @ np.linalg.inv(self._root)) ** 2, axis=1)
        log_volume = np.log(np.abs(np.diag(self._root))).sum()
        power = (_DEGREES_OF_FREEDOM + self._shape[1]) / 2
        return -power * np.log1p(squared / _DEGREES_OF_FREEDOM) - log_volume
