"""Sampling a density to a stated effective sample size, with emcee (Foreman-Mackey et al. 2013).

Hundreds of walkers move at once. Proposals from a mixture fitted to them renew a walker in a few
steps, and differential evolution (ter Braak 2006) serves where the mixture fits badly.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import emcee
import numpy as np

from cosmoloom.regions.inference.bridge import bridge_integral
from cosmoloom.regions.inference.proposal import Proposal, fit_proposal

N_WALKERS = 500

EFFECTIVE_SHARE = 0.5
"""The chains run until their samples are worth this share of as many independent ones."""

_FEWEST_SNAPSHOTS = 6
_FIRST_STRIDE = 2
_MOST_SHORT_RUNS, _MOST_STEPS = 4, 1500
_MOST_SNAPSHOTS_FITTED = 20
_GOOD_ACCEPTANCE = 0.5
_CONSTANT = 1e-12  # the variance of a quantity that does not vary
_DRIFT = 4.5  # standard errors, in the worst of all moments

LogDensity = Callable[[np.ndarray], np.ndarray]
"""Maps points ``(n, d)`` to ``(n,)``, up to a constant; minus infinity where they are excluded."""


class Draws(NamedTuple):
    """Equally weighted samples, ``(n, d)``, and the integral of their density."""

    points: np.ndarray
    effective_size: float
    """The least over the parameters."""
    log_integral: float
    log_integral_error: float
    """Its standard error, from sampling alone."""


def sample(
    log_density: LogDensity, walkers: np.ndarray, n_samples: int, rng: np.random.Generator
) -> Draws:
    """Return at least `n_samples`, in random order, from a density whose width is about one.

    `walkers`, ``(N_WALKERS, d)``, are spread over it. Each run that falls short is the burn-in of
    a longer one with a better proposal, so no sample comes from a chain that was still adapting.
    """
    seed = np.random.RandomState(rng.integers(2**32)).get_state()
    state = emcee.State(walkers, log_prob=log_density(walkers), random_state=seed)
    n_snapshots = max(-(-n_samples // len(walkers)), _FEWEST_SNAPSHOTS)
    proposal = fit_proposal(walkers[None], split=False)
    stride, length, n_steps = _FIRST_STRIDE, _FEWEST_SNAPSHOTS, 0
    run = _run(log_density, state, proposal, 0.7, length, stride, rng)
    for number in count(1):
        split = number > 1 and (run.acceptance < _GOOD_ACCEPTANCE or stride > _FIRST_STRIDE)
        proposal = fit_proposal(run.chains[-_MOST_SNAPSHOTS_FITTED:], split=split)
        share = float(np.clip(1.3 * run.acceptance, 0.5, 0.9))
        run = _run(log_density, run.state, proposal, share, length, stride, rng)
        n_steps += length * stride
        watched = np.dstack([run.chains, run.log_densities])
        efficiency = effective_sizes(watched).min() / run.log_densities.size
        is_enough = efficiency >= EFFECTIVE_SHARE and not _drifts(watched)
        if length == n_snapshots and (is_enough or n_steps > _MOST_STEPS):
            break
        if length == n_snapshots:  # a walker is renewed at a steady rate, so this about suffices
            stride = int(np.ceil(stride * np.clip(1.3 * EFFECTIVE_SHARE / efficiency, 1.3, 3)))
        elif is_enough or number >= _MOST_SHORT_RUNS:
            length = n_snapshots
        else:
            stride += stride // 2
    integral = bridge_integral(log_density, proposal, run.chains, run.log_densities, rng)
    points = rng.permutation(run.chains.reshape(-1, walkers.shape[1]))
    return Draws(points, efficiency * len(points), *integral)


def effective_sizes(chains: np.ndarray) -> np.ndarray:
    """Return the independent samples, ``(m,)``, that `chains`, ``(n_steps, n_walkers, m)``, equal.

    The scatter of the walkers' means is the error of one chain's, however short the chains are.
    """
    n_steps, n_walkers, _ = chains.shape
    worth = (chains.var(axis=(0, 1)) + _CONSTANT) / (
        chains.mean(axis=0).var(axis=0, ddof=1) + _CONSTANT / n_steps
    )
    return n_walkers * np.clip(worth, 1, n_steps)


class _Run(NamedTuple):
    chains: np.ndarray
    log_densities: np.ndarray
    state: emcee.State
    acceptance: float
    """Of the proposals from the mixture."""


class _IndependentMove(emcee.moves.MHMove):
    """Proposes points of a mixture, wherever the walkers are, and counts those accepted."""

    def __init__(self, proposal: Proposal, rng: np.random.Generator) -> None:
        def propose(walkers: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
            trials = proposal.draw(len(walkers), rng)
            return trials, proposal.log_density(walkers) - proposal.log_density(trials)

        super().__init__(propose)
        self.acceptances: list[float] = []

    def tune(self, state: emcee.State, accepted: np.ndarray) -> None:
        self.acceptances.append(accepted.mean())


def _run(
    log_density: LogDensity,
    state: emcee.State,
    proposal: Proposal,
    independent_share: float,
    n_snapshots: int,
    stride: int,
    rng: np.random.Generator,
) -> _Run:
    n_walkers, d = state.coords.shape
    independent, local_share = _IndependentMove(proposal, rng), (1 - independent_share) / 2
    moves = [
        (independent, independent_share),
        (emcee.moves.DEMove(sigma=0.3), local_share),
        (emcee.moves.DEMove(sigma=0.5, gamma0=0.5 / np.sqrt(d)), local_share),
    ]
    sampler = emcee.EnsembleSampler(n_walkers, d, log_density, moves=moves, vectorize=True)
    state = sampler.run_mcmc(
        state, n_snapshots, thin_by=stride, tune=True, skip_initial_state_check=True
    )
    acceptance = float(np.mean(independent.acceptances or [0]))
    return _Run(sampler.get_chain(), sampler.get_log_prob(), state, acceptance)


def _drifts(chains: np.ndarray) -> bool:
    """Whether any quantity's mean differs between the first and the last third of the chains."""
    third = len(chains) // 3
    changes = chains[-third:].mean(axis=0) - chains[:third].mean(axis=0)
    errors = changes.std(axis=0) / np.sqrt(len(changes))
    return bool(np.any(np.abs(changes.mean(axis=0)) > _DRIFT * errors + np.sqrt(_CONSTANT)))
