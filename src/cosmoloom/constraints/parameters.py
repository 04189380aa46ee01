"""The free parameters of a sum: what its terms sample, as the config adjusts it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cosmoloom.constraints.settings import GaussianPrior, ParameterSettings
from cosmoloom.constraints.widening import with_room_for
from cosmoloom.cosmology.derived import derivable
from cosmoloom.likelihoods.priors import REACH
from cosmoloom.likelihoods.protocol import Description, Parameter, ParameterSpace, Prior, Values
from cosmoloom.regions.box import MAX_PARAMETERS
from cosmoloom.runtime.errors import InputError

MAX_WITH_THEORY = 150
"""The most free parameters where most are nuisance parameters, which cost no theory call."""


def parameter_space(
    terms: Sequence[Description], settings: ParameterSettings, fixed: Mapping[str, float]
) -> ParameterSpace:
    """Return the free parameters with their cuts, and with the priors that are no measurements."""
    parameters = _free_parameters(terms, settings)
    _check(parameters, terms, settings)
    for name, each in parameters.items():
        each = with_room_for(len(parameters), each)
        start, step = settings.start.get(name, each.start), settings.steps.get(name, each.step)
        start = start and float(np.clip(start, each.low, each.high))
        parameters[name] = replace(
            each, start=start, step=step, log=each.log or name in settings.log_scale
        )

    priors = [prior for term in terms for prior in term.priors]
    cuts = [prior.cut for prior in priors if prior.cut]
    weights = [prior.weight for prior in priors if prior.weight]
    has_prior = {*settings.priors, *(prior.name for prior in priors)}
    stretched = [name for name, each in parameters.items() if each.log and name in has_prior]

    def allows(values: Values) -> bool:
        return all(cut({**fixed, **values}) for cut in cuts)

    def log_prior(values: Mapping[str, Any]) -> Any:
        jacobian = sum(np.log(values[name]) for name in stretched)
        return jacobian - sum(weight({**fixed, **values}) for weight in weights) / 2

    defaults = {name: value for term in terms[::-1] for name, value in term.defaults.items()}
    return ParameterSpace(
        parameters,
        {name: value for name, value in defaults.items() if name not in parameters} | dict(fixed),
        allows if cuts else None,
        log_prior if weights or stretched else None,
    )


def gaussian_priors(settings: ParameterSettings) -> list[Prior]:
    """Return the priors of the config."""

    def chi2(name: str, prior: GaussianPrior, values: Values) -> float:
        return ((values[name] - prior.mean) / prior.sigma) ** 2

    return [Prior(n, (n,), partial(chi2, n, prior)) for n, prior in settings.priors.items()]


def _free_parameters(
    terms: Sequence[Description], settings: ParameterSettings
) -> dict[str, Parameter]:
    parameters: dict[str, Parameter] = {}
    for term in sorted(terms, key=lambda term: not term.priors):  # stated ranges before defaults
        for name, each in term.parameters.items():
            if (other := parameters.setdefault(name, each)) is not each and term.priors:
                parameters[name] = _within(other, name, each.limits or (each.low, each.high))
    for name, (low, high) in settings.bounds.items():
        each = parameters.get(name, Parameter(low, high))
        log = each.log and low > 0
        parameters[name] = replace(each, low=low, high=high, log=log, limits=None, periodic=False)

    derived = {name for term in terms for name in [*term.derived, *term.may_derive]}
    derived |= derivable({*parameters, *settings.fixed, *settings.priors})
    for name, prior in settings.priors.items():
        if name not in parameters and name not in derived:
            reach = REACH * prior.sigma
            limits = (-np.inf, np.inf)
            parameters[name] = Parameter(prior.mean - reach, prior.mean + reach, limits=limits)
    for term in terms:
        for name in parameters.keys() & term.possible.keys():
            parameters[name] = _within(parameters[name], name, term.possible[name])
    return {name: each for name, each in parameters.items() if name not in settings.fixed}


def _within(each: Parameter, name: str, limits: tuple[float, float]) -> Parameter:
    low, high = max(each.low, limits[0]), min(each.high, limits[1])
    if not low < high:
        raise InputError(
            f"{name} is to be searched from {each.low:g} to {each.high:g}, but can only lie from "
            f"{limits[0]:g} to {limits[1]:g}; change its bounds or its prior."
        )
    wider = each.limits and (max(each.limits[0], limits[0]), min(each.limits[1], limits[1]))
    return replace(each, low=float(low), high=float(high), limits=wider)


def _check(
    parameters: Mapping[str, Parameter], terms: Sequence[Description], settings: ParameterSettings
) -> None:
    most = MAX_WITH_THEORY if any(term.has_theory for term in terms) else MAX_PARAMETERS
    if not 1 <= len(parameters) <= most:
        raise InputError(f"{len(parameters)} parameters are free; give bounds for 1 to {most}.")
    free = f"the free parameters are {', '.join(parameters)}"
    for key in "start", "steps", "log_scale", "contours", "feldman_cousins", "physical_walls":
        for name in set(getattr(settings, key, None) or ()) - parameters.keys():
            raise InputError(f"{key} names '{name}'; {free}.")
    for name, value in settings.start.items():
        if not parameters[name].low <= value <= parameters[name].high:
            raise InputError(f"start has {name} = {value:g}, outside its bounds; move it inside.")
    for name in settings.log_scale:
        if parameters[name].low <= 0:
            raise InputError(f"log_scale names '{name}', which reaches 0; give it bounds above 0.")

    if {"lnA", "logA"} <= parameters.keys():
        raise InputError("lnA and logA are both free, and would differ; give both terms one name.")
    named = {*settings.bounds, *settings.fixed}
    if all(term.priors for term in terms):  # they sample all that they take
        sampled = [name for term in terms for name in term.parameters]
        for name in (named | parameters.keys()) - set(sampled):
            raise InputError(f"{terms[0].label} samples no '{name}'; it has {', '.join(sampled)}.")
    for term in terms:
        for name in (named | parameters.keys()) & term.derived.keys() - term.parameters.keys():
            raise InputError(
                f"{term.label} derives {name}, which is also free or fixed, so the two would "
                "differ; let every term use the same parameters."
            )
