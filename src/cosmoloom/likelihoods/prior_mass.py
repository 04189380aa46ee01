"""The integral of the priors, by which the evidence is normalised."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri
from scipy.stats import norm, qmc, uniform

from cosmoloom.likelihoods.protocol import Parameter, Prior, Values

_N_POINTS, _MOST_ROUNDS = 4096, 30
_ENOUGH = 0.1  # the effective share of the points at which a proposal is kept
_WIDENING = 2.0  # of a proposal's covariance, over that of the weightiest points


def log_prior_mass(
    priors: Sequence[Prior], parameters: Mapping[str, Parameter], fixed: Values
) -> tuple[float, float]:
    """Return the logarithm of the priors' mean over the box, and its standard error.

    The box is flat in each parameter, or in its logarithm if it is searched in that. A prior on a
    derived parameter counts as data, and is left out.
    """
    priors = [prior for prior in priors if {*prior.parameters} <= {*parameters, *fixed}]
    total = variance = 0.0
    for group in _independent_groups(priors):
        names = dict.fromkeys(name for prior in group for name in prior.parameters)
        free = {name: parameters[name] for name in names if name in parameters}
        log_integral, error = _integrate(group, free, fixed)
        sides = [np.log(p.high / p.low) if p.log else p.high - p.low for p in free.values()]
        total, variance = total + log_integral - np.log(sides).sum(), variance + error**2
    return float(total), float(np.sqrt(variance))


def _independent_groups(priors: Sequence[Prior]) -> Iterator[list[Prior]]:
    shared = [[not {*a.parameters}.isdisjoint(b.parameters) for a in priors] for b in priors]
    n_groups, labels = connected_components(np.reshape(shared, (len(priors),) * 2))
    for label in range(n_groups):
        yield list(compress(priors, labels == label))


def _integrate(
    priors: Sequence[Prior], free: Mapping[str, Parameter], fixed: Values
) -> tuple[float, float]:
    """By importance sampling from each parameter's own prior, narrowed if the others demand it."""
    own = {prior.name: prior.distribution for prior in priors if prior.distribution}
    is_plain = len(priors) == 1 and bool(own or not (priors[0].measured or priors[0].weight))
    d = len(free)
    quantiles = (
        np.full((1, d), 0.5) if is_plain or not d else qmc.Sobol(d, seed=0).random(_N_POINTS)
    )
    points, log_proposal = np.empty_like(quantiles), np.zeros(len(quantiles))
    for column, (name, each) in enumerate(free.items()):
        base = own.get(name) or uniform(each.low, each.high - each.low)
        low, high = base.cdf([each.low, each.high])
        points[:, column] = base.ppf(low + quantiles[:, column] * (high - low))
        log_proposal += base.logpdf(points[:, column]) - np.log(high - low)

    def log_density(point: list[float]) -> float:
        values = dict(zip(free, point, strict=True))
        if not all(each.low <= values[name] <= each.high for name, each in free.items()):
            return -np.inf
        return sum(prior.log_density({**fixed, **values}) for prior in priors)

    for _ in range(_MOST_ROUNDS):
        logs = np.array([log_density(point) for point in points.tolist()]) - log_proposal
        best = points[np.argsort(-logs)[: min(int(_ENOUGH * _N_POINTS), np.isfinite(logs).sum())]]
        if not len(best):
            return np.nan, np.nan
        weights = np.exp(logs - logs.max())
        if weights.mean() ** 2 > _ENOUGH * np.mean(weights**2) or len(best) <= d:
            break
        root, normal = (
            np.linalg.cholesky(_WIDENING * np.atleast_2d(np.cov(best.T))),
            ndtri(quantiles),
        )
        points = best.mean(axis=0) + normal @ root.T
        log_proposal = norm.logpdf(normal).sum(axis=1) - np.log(np.diag(root)).sum()
    error = weights.std() / weights.mean() / np.sqrt(len(weights))
    return float(logs.max() + np.log(weights.mean())), float(error)
