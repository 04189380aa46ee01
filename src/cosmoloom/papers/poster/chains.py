"""The Metropolis chains that the poster's search is compared with."""

from collections.abc import Sequence

import emcee
import numpy as np

from cosmoloom.papers.poster.records import Record
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator

_OPTIMAL_STEP = 2.38
"""In standard deviations, over the root of the dimension (Gelman, Roberts & Gilks 1996)."""
_START_SCATTER = 2.0
"""Chains start this many times more widely scattered than the posterior."""
_START_TRIALS = 1000


def calls_record(calls: Sequence[Evaluation]) -> Record:
    """Return the `points`, ``(n, d)``, and `chi2`, ``(n,)``, of calls."""
    return {"points": np.array([c.point for c in calls]), "chi2": np.array([c.chi2 for c in calls])}


def in_box(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return which of `points`, ``(..., d)``, lie within `bounds`."""
    return np.all((bounds[:, 0] <= points) & (points <= bounds[:, 1]), axis=-1)


def metropolis(
    evaluate: Evaluator,
    bounds: np.ndarray,
    *,
    centre: np.ndarray,
    axes: np.ndarray,
    n_calls: int,
    seed: list[int],
) -> Record:
    """Run one chain under a flat prior until it has made `n_calls`.

    The posterior is expected at `centre`, with covariance ``axes.T @ axes``, which tunes the
    proposal. A step out of the box is refused at no cost. Returns the calls, accepted or not, and
    as `chain` the position after each step.
    """
    calls: list[Evaluation] = []

    def log_posterior(whitened: np.ndarray) -> float:
        point = centre + whitened @ axes
        if not in_box(point, bounds):
            return -np.inf
        calls.extend(evaluate(point[None]))
        return -np.inf if calls[-1].failed else -calls[-1].chi2 / 2

    d, rng = len(centre), np.random.default_rng(seed)
    starts = _START_SCATTER * rng.normal(size=(_START_TRIALS, d))
    start = starts[np.argmax(in_box(centre + starts @ axes, bounds))]
    state = emcee.State(
        [start], random_state=np.random.RandomState(rng.integers(2**32)).get_state()
    )
    move = emcee.moves.GaussianMove(_OPTIMAL_STEP**2 / d)
    sampler = emcee.EnsembleSampler(1, d, log_posterior, moves=move)
    steps = sampler.sample(state, iterations=None, store=False, skip_initial_state_check=True)
    chain = [start]
    while len(calls) < n_calls:
        chain.append(next(steps).coords[0].copy())
    return calls_record(calls[:n_calls]) | {"chain": centre + np.array(chain) @ axes}
