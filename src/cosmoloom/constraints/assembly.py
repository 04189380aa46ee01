"""From a constraint's settings to its problem, without loading a likelihood or making a call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from cosmoloom.constraints.parameters import gaussian_priors, parameter_space
from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.settings import Constraint, ParameterSettings
from cosmoloom.likelihoods.kinds import describe_terms, identify_term
from cosmoloom.likelihoods.protocol import Description, Names
from cosmoloom.likelihoods.sums import load_sum
from cosmoloom.likelihoods.user_code import files_read
from cosmoloom.regions.calls.store import digest
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import sha256


def assemble(
    constraint: Constraint, *, downloads: Path, seed: int, calls: Path | None = None
) -> Problem:
    """Describe a constraint.

    `downloads` holds the data of terms that name no folder, `seed` is the run's, and `calls` is
    the folder in which earlier runs stored theirs.
    """
    fast = constraint.accuracy == "fast"
    describe = partial(
        describe_terms, constraint.terms, downloads, seed=seed, lensed=constraint.lensed, fast=fast
    )
    settings = constraint.model_copy(update={"priors": constraint.all_priors})
    problem = join_terms(describe(), settings)
    identity = {
        "terms": [identify_term(term, downloads) for term in constraint.terms],
        "parameters": problem.names,
        "priors": {name: (prior.mean, prior.sigma) for name, prior in settings.priors.items()},
        "versions": {name: version(name) for term in problem.terms for name in term.packages},
        # Another method or seed is asked for as an independent check, so it inherits nothing.
        "seed": seed if constraint.seed is None else constraint.seed,
        "method": constraint.method if constraint.is_poster else "surrogate",
        **constraint.model_dump(include={"fixed", "lensed", "accuracy"}),
    }
    if not any(digests := [term.digest for term in problem.terms]):
        return replace(problem, identity=identity)
    if calls and any(calls.glob(f"{digest(identity)}-*")):
        problem = join_terms(describe(derived=False), settings)
        return replace(problem, identity=identity, first_format=True)
    return replace(problem, identity=identity | {"digests": digests})


def definitions(
    constraints: Mapping[str, Constraint], downloads: Path
) -> dict[str, list[str | None]]:
    """Check the parameters of each constraint, and hash what defines it beyond its own files.

    Data that a user's code merely seems to read start no new store: the old one is checked.
    """
    digests = {}
    for name, constraint in constraints.items():
        try:
            terms = describe_terms(constraint.terms, downloads)
            join_terms(terms, constraint)
        except InputError as error:
            raise InputError(f"constraints.{name}: {error}") from error
        digests[name] = [term.digest for term in terms]
        digests[name] += sorted(
            sha256(file) for term in constraint.terms for file in files_read(term.python_files)
        )
    return digests


def join_terms(terms: Sequence[Description], settings: ParameterSettings) -> Problem:
    """Return the sum of `terms`, with the bounds, priors and fixed values of `settings`."""
    fixed = _fixed_values(terms, settings)
    space = parameter_space(terms, settings, fixed)
    stated = {name: "priors" for name in settings.priors if name in space.parameters}
    stated |= dict.fromkeys(settings.bounds, "bounds") | dict.fromkeys(settings.fixed, "fixed")
    loaders = []
    derived: list[str] = []
    for term in terms:
        loaders.append(partial(term.load, Names(space.names, list(fixed), list(derived))))
        derived += term.derived
    load = partial(
        load_sum,
        loaders,
        free=space.names,
        fixed=fixed,
        priors={name: (prior.mean, prior.sigma) for name, prior in settings.priors.items()},
        defaults=space.fixed,
        stated=stated,
    )
    priors = [*(prior for term in terms for prior in term.priors), *gaussian_priors(settings)]
    return Problem(terms=terms, space=space, load=load, priors=priors)


def _fixed_values(terms: Sequence[Description], settings: ParameterSettings) -> Mapping[str, float]:
    """A value that one term holds constant is constant, and the same, in all."""
    fixed = dict(settings.fixed)
    free = {*settings.bounds, *settings.priors, *(n for term in terms for n in term.parameters)}
    for term in terms:
        for name, value in term.constants.items():
            if name in free or fixed.setdefault(name, value) != value:
                raise InputError(
                    f"{term.label} fixes {name} at {value:g}, but elsewhere it has a prior, "
                    "bounds or another value; make them agree."
                )
    return fixed
