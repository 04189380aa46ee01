"""From a constraint's settings to its problem, its likelihood and the mark of its store."""

from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.settings import Constraint
from cosmoloom.constraints.wording import COBAYA_NOTE
from cosmoloom.likelihoods.cmb import data_sets
from cosmoloom.likelihoods.cmb.published import POSSIBLE_VALUES
from cosmoloom.likelihoods.settings import Term
from cosmoloom.likelihoods.sums import TermLoader, load_cmb, load_sum, prior_residuals
from cosmoloom.likelihoods.user_code import split_function
from cosmoloom.likelihoods.user_function import load_function
from cosmoloom.regions.calls.child_pool import Loader
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import sha256

if TYPE_CHECKING:
    from cosmoloom.likelihoods.cobaya_model import CobayaParameters


class Assembly(NamedTuple):
    """All that a search needs of a constraint."""

    problem: Problem
    load: Loader
    identity: dict[str, Any]
    """Two constraints share stored calls only if this is the same."""


def assemble(constraint: Constraint, *, downloads: Path, seed: int) -> Assembly:
    """Describe a constraint, without loading its likelihood.

    `downloads` holds the data of terms that name no folder; `seed` is the run's.
    """
    priors = {name: (prior.mean, prior.sigma) for name, prior in constraint.all_priors.items()}
    problem = _problem(constraint, priors, downloads)
    load = partial(
        load_sum,
        _loaders(constraint, problem.names, downloads, seed),
        names=problem.names,
        fixed=constraint.fixed,
        priors=priors,
        scalar=constraint.method != "surrogate",  # 40,000 residual vectors would fill 0.5 GB
    )
    packages = ["camb"] * constraint.calls_camb
    packages += ["camb", "cobaya"] * any(term.yaml for term in constraint.terms)
    identity = {
        "terms": [_identify(term, downloads) for term in constraint.terms],
        "parameters": problem.names,
        "priors": priors,
        "versions": {package: version(package) for package in packages},
        # Another method or seed is asked for as an independent check, so it inherits nothing.
        "seed": seed,
        **constraint.model_dump(include={"fixed", "lensed", "accuracy", "method"}),
    }
    return Assembly(problem, load, identity)


def _problem(
    constraint: Constraint, priors: Mapping[str, tuple[float, float]], downloads: Path
) -> Problem:
    terms = constraint.terms
    cmb = [term for term in terms if term.is_cmb]
    models = [_cobaya_parameters(term.yaml) for term in terms if term.yaml]
    box = _box(constraint, models)
    constants = {name: value for model in models for name, value in model.constants.items()}
    if cmb:
        constants |= {
            k: v for k, v in data_sets.camb_settings(cmb)[0].items() if k in POSSIBLE_VALUES
        }

    def prior_chi2(values: Mapping[str, float]) -> float:
        gaussian = float(np.sum(prior_residuals(priors, values) ** 2))
        return gaussian + sum(model.prior_chi2(values) for model in models)

    notes = [note for term in cmb for note in data_sets.caveats(term, downloads)]
    return Problem(
        label=" + ".join(map(_label, terms)),
        box=box,
        fixed={k: v for k, v in constants.items() if k not in box} | constraint.fixed,
        prior_chi2=prior_chi2,
        n_priors=len(priors) + sum(model.n_priors for model in models),
        n_data=sum(map(data_sets.count_data, cmb)) if cmb == terms else None,
        has_p_value=all(term.likelihood != "wmap7_tt" for term in terms),
        notes=notes + [COBAYA_NOTE] * bool(models),
        own_latex={name: text for model in models for name, text in model.latex.items()},
    )


def _cobaya_parameters(path: Path) -> "CobayaParameters":
    from cosmoloom.likelihoods.cobaya_model import read_parameters

    return read_parameters(path)


def _box(
    constraint: Constraint, models: list["CobayaParameters"]
) -> dict[str, tuple[float, float]]:
    sampled = {name: ends for model in models for name, ends in model.box.items()}
    if all(term.yaml for term in constraint.terms):
        for name in (constraint.box.keys() | constraint.fixed.keys()) - sampled.keys():
            raise InputError(f"{constraint.yaml} samples no '{name}'; it has {', '.join(sampled)}.")
    ranges = constraint.box | sampled | constraint.bounds
    box = {name: ranges[name] for name in [*sampled, *ranges] if name not in constraint.fixed}
    try:
        constraint.check_free(list(box))
    except ValueError as error:
        raise InputError(f"With Cobaya's parameters, {error}.") from error
    return box


def _loaders(
    constraint: Constraint, names: list[str], downloads: Path, seed: int
) -> list[TermLoader]:
    loaders: list[TermLoader] = []
    if cmb := [term for term in constraint.terms if term.is_cmb]:
        options = {"lensed": constraint.lensed, "fast": constraint.accuracy == "fast"}
        loaders.append(partial(load_cmb, cmb, downloads=downloads, seed=seed, **options))
    for term in constraint.terms:
        if term.function:
            file, name = split_function(term.function)
            load = partial(load_function, file, file.read_bytes(), name, alone=not constraint.plus)
            loaders.append(partial(load, free=names, fixed=list(constraint.fixed)))
        elif term.yaml:
            from cosmoloom.likelihoods.cobaya_model import load_model

            loaders.append(partial(load_model, term.yaml))
    return loaders


def _label(term: Term) -> str:
    if term.function:
        return Path(term.function).name
    return f"Cobaya model {term.yaml.name}" if term.yaml else data_sets.label(term)


def _identify(term: Term, downloads: Path) -> dict[str, Any]:
    """Files count by their content, so that a folder of results can move with its inputs."""
    settings = term.model_dump(include={"likelihood", "spectra", "low_ell", "sky_seed"})
    return settings | {
        "function": term.function and split_function(term.function)[1],
        "sha256": [sha256(file) for file in term.files(downloads)],
    }
