"""The sum of likelihoods and Gaussian priors, which share parameters by name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cosmoloom.cosmology.derived import derive
from cosmoloom.likelihoods.protocol import PRIORS, Fit, Likelihood, Products, Theory, Values
from cosmoloom.runtime.errors import InputError


def load_sum(
    loaders: Sequence[Callable[[], Likelihood]],
    *,
    free: Sequence[str],
    fixed: Mapping[str, float],
    priors: Mapping[str, tuple[float, float]],
    defaults: Mapping[str, float],
    stated: Mapping[str, str],
) -> Likelihood:
    """Return the sum as a likelihood of the `free` parameters.

    Parameters
    ----------
    priors
        The mean and sigma of free or derived parameters.
    defaults
        What derived parameters assume of those that are neither free nor fixed.
    stated
        The parameters that some term must take, each with the key of the config that names it.
    """
    parts = [load() for load in loaders]
    _refuse_unused(stated, parts)
    theories = {index: part.theory for index, part in enumerate(parts) if part.theory}
    prefixes = {index: f"{n}/" * (len(theories) > 1) for n, index in enumerate(theories)}
    means, sigmas = np.reshape(list(priors.values()), (-1, 2)).T

    def compute(values: Values) -> Products:
        return {
            prefixes[index] + name: array
            for index, theory in theories.items()
            for name, array in theory.compute({**fixed, **values}).items()
        }

    def own(products: Products, index: int) -> Products:
        if not (prefix := prefixes.get(index)):
            return products if index in theories else {}
        return {n.removeprefix(prefix): v for n, v in products.items() if n.startswith(prefix)}

    def compare(products: Products, values: Values) -> Fit:
        values, fits = {**fixed, **values}, []
        derived: dict[str, float] = {}
        for index, part in enumerate(parts):
            fits.append(part.compare(own(products, index), derived | values))
            derived = fits[-1].derived | derived
        terms = named_apart([fit.terms for fit in fits])
        measured = [fit.terms[PRIORS] for fit in fits if PRIORS in fit.terms]
        pulls = (_values_of(list(priors), {**defaults, **derived, **values}) - means) / sigmas
        if measured or priors:
            terms[PRIORS] = sum(measured) + pulls @ pulls if measured else pulls
        return Fit(terms, derived)

    if not theories:
        return Likelihood(compare)
    moving = {name for theory in theories.values() for name in theory.parameters}
    identity = {
        "theories": [theory.identity for theory in theories.values()],
        "fixed": {name: value for name, value in fixed.items() if name in moving},
    }
    inputs = next((theory.cosmology for theory in theories.values() if theory.cosmology), None)
    cosmology = (lambda values: inputs({**fixed, **values})) if inputs else None
    dear = tuple(name for name in free if name in moving)
    return Likelihood(compare, Theory(dear, compute, identity, cosmology))


def _refuse_unused(stated: Mapping[str, str], parts: Sequence[Likelihood]) -> None:
    if any(part.takes is None for part in parts):
        return
    taken = {name for part in parts for name in part.takes or ()}
    for name, key in stated.items():
        if name not in taken:
            raise InputError(
                f"{key} names '{name}', which no likelihood takes; they take "
                f"{', '.join(sorted(taken))}. Correct the name, or add an argument '{name}'."
            )


def named_apart(groups: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join the terms, but for the priors. A repeated name gets its place in the sum."""
    terms: dict[str, Any] = {}
    for group in groups:
        for name, term in group.items():
            if name != PRIORS:
                terms[name if name not in terms else f"{name}_{len(terms) + 1}"] = term
    return terms


def _values_of(names: Sequence[str], known: dict[str, float]) -> np.ndarray:
    if not known.keys() >= set(names):
        known = derive(known) | known
    for name in set(names) - known.keys():
        raise InputError(
            f"priors names '{name}', which is neither a parameter nor derived; there are "
            f"{', '.join(known)}. Correct the name."
        )
    return np.array([known[name] for name in names])
