"""The integral of a density from its samples, by bridge sampling (Meng & Wong 1996)."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from cosmoloom.regions.inference.proposal import Proposal

_WIDEST = 500.0  # how far the answer is sought from the median log weight


def bridge_integral(
    log_density: Callable[[np.ndarray], np.ndarray],
    reference: Proposal,
    chains: np.ndarray,
    log_densities: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Return the logarithm of the integral, and its standard error (Frühwirth-Schnatter 2004).

    `chains`, ``(n_steps, n_walkers, d)``, hold samples, to which `reference` was not fitted. With
    as many draws from it, the integral Z is where the two sets are equally often taken for each
    other, if a point is put down to the density p with odds ``p / (Z reference)``. Every term is
    bounded, so the variance is finite whatever the tails.
    """
    own = log_densities - np.array([reference.log_density(step) for step in chains])
    trials = [reference.draw(chains.shape[1], rng) for _ in chains]
    drawn = np.concatenate([log_density(each) - reference.log_density(each) for each in trials])

    def mistaken(log_integral: float) -> tuple[np.ndarray, np.ndarray]:
        return expit(log_integral - own).mean(axis=0), expit(drawn - log_integral)

    def imbalance(log_integral: float) -> float:
        by_walker, by_draw = mistaken(log_integral)
        return float(by_walker.mean() - by_draw.mean())

    middle = float(np.median(own))
    log_integral = brentq(imbalance, middle - _WIDEST, middle + _WIDEST, xtol=1e-6)
    variance = sum(part.var() / part.mean() ** 2 / len(part) for part in mistaken(log_integral))
    return log_integral, float(np.sqrt(variance))
