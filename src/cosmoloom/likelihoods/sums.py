"""The sum of likelihoods and priors that a search calls. This runs in the child processes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cosmoloom.regions.calls.evaluations import Likelihood, from_outcome
from cosmoloom.runtime.errors import InputError

TermLoader = Callable[[], Callable[[Mapping[str, float]], Any]]
"""Builds a function from parameter values, by name, to chi2 or a residual vector."""


def prior_residuals(
    priors: Mapping[str, tuple[float, float]], values: Mapping[str, float]
) -> np.ndarray:
    """Return ``(value - mean) / sigma`` for each of `priors`, given as ``(mean, sigma)``."""
    return np.array([(values[name] - mean) / sigma for name, (mean, sigma) in priors.items()])


def load_sum(
    loaders: Sequence[TermLoader],
    *,
    names: Sequence[str],
    fixed: Mapping[str, float],
    priors: Mapping[str, tuple[float, float]],
    scalar: bool,
) -> Likelihood:
    """Return the sum as a function of the free parameters `names`.

    It gives the joined residual vectors, with the priors' last; or chi2 alone if `scalar` is set
    or any term gives no more than that.
    """
    terms = [load() for load in loaders]

    def likelihood(point: np.ndarray) -> float | np.ndarray:
        values = {**fixed, **dict(zip(names, point.tolist(), strict=True))}
        calls = [from_outcome(point, term(values)) for term in terms]
        for call in calls:
            if call.failed:
                raise InputError(call.error)
        pulls = prior_residuals(priors, values)
        vectors = [call.residuals for call in calls if call.residuals is not None]
        if scalar or len(vectors) < len(calls):
            return sum(call.chi2 for call in calls) + float(np.sum(pulls**2))
        return np.concatenate([*vectors, pulls])

    return likelihood


def load_cmb(*arguments: Any, **options: Any) -> Callable[[Mapping[str, float]], np.ndarray]:
    """Return `cmb_likelihood`, so that the children alone import CAMB."""
    from cosmoloom.likelihoods.cmb.likelihood import cmb_likelihood

    return cmb_likelihood(*arguments, **options)
