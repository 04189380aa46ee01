"""A Cobaya model as a likelihood, with its priors kept apart from its data."""

import hashlib
import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cobaya
from cobaya import mpi
from cobaya.component import get_component_class
from cobaya.input import load_input_dict, update_info
from cobaya.log import LoggedError
from cobaya.model import Model, get_model
from cobaya.parameterization import Parameterization
from cobaya.prior import Prior
from cobaya.tools import resolve_packages_path

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.cosmology.derived import BEYOND_COSMOLOGY
from cosmoloom.likelihoods.cobaya.inputs import MODEL_KEYS, run_keys
from cosmoloom.likelihoods.cobaya.parameters import CobayaParameters
from cosmoloom.likelihoods.cobaya.replay import split_model
from cosmoloom.likelihoods.protocol import (
    PRIORS,
    DataSet,
    Description,
    Fit,
    Likelihood,
    Names,
    Products,
    Values,
)
from cosmoloom.likelihoods.user_code import packages_digest
from cosmoloom.runtime.errors import InputError, one_line
from cosmoloom.runtime.files import sha256

_NOTE = "χ² is -2 ln L as Cobaya's likelihoods define it, plus any priors that are measurements."
_CAMB_DEFAULTS = {"mnu": 0.06, "TCMB": 2.7255}
_NOT_OF_THE_DATA = {"params", "input_params", "output_params", "speed", "stop_at_error", "type"}
_PACKAGES = ("camb", "cobaya")


def describe_input(path: Path, local_files: Sequence[Path]) -> Description:
    """Describe an input file, without starting its likelihoods or theory codes."""
    with _refusing(path):
        info = update_info(given := _read(path))
        parameterization = Parameterization(info.get("params") or {}, ignore_unused_sampled=True)
        parameters = CobayaParameters(parameterization, Prior(parameterization, info.get("prior")))
        _refuse_idle_limits(given.get("params") or {}, parameters)
        digest = _digest(info, local_files, path.parent)
    unused = ", ".join(run_keys(path))
    notes = [f"These keys steer Cobaya's own runs, and play no part here: {unused}."] * bool(unused)
    return _describe(path.name, info, parameters, partial(_load, path), notes, digest)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    """Cobaya logs each error before it raises it, and its handler would echo all our messages."""
    handlers = list(logging.root.handlers)
    logging.disable(logging.ERROR)
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split()) if isinstance(error, LoggedError) else one_line(error)
        raise InputError(f"Cobaya cannot use {path}: {cause}") from error
    finally:
        logging.disable(logging.NOTSET)
        logging.root.handlers[:] = handlers


def _refuse_idle_limits(given: Mapping[str, Any], parameters: CobayaParameters) -> None:
    """Cobaya drops a sampled parameter's `min` and `max` without a word."""
    for name, each in parameters.parameters.items():
        low, high = each.limits or (each.low, each.high)
        stated = given[name] if isinstance(given.get(name), Mapping) else {}
        if any(low < stated[key] < high for key in ("min", "max") if stated.get(key) is not None):
            raise InputError(
                f"{name} has min or max beside its prior, where they bound nothing; put them in it"
            )


def describe_model(model: Model) -> Description:
    """Describe a model that Cobaya has started. No other process can load it."""
    parameters = CobayaParameters(model.parameterization, model.prior)
    likelihood = _with_priors(model)
    digest = _digest(model.info(), [], Path())
    label = f"of {', '.join(model.likelihood)}"
    return _describe(label, model.info(), parameters, lambda _: likelihood, [], digest)


def _describe(
    label: str,
    info: Mapping[str, Any],
    parameters: CobayaParameters,
    load: Callable[[Names], Likelihood],
    notes: list[str],
    digest: str,
) -> Description:
    return Description(
        label=f"Cobaya model {label}",
        load=load,
        data=[_data_set(*each) for each in info["likelihood"].items()],
        has_theory=bool(info.get("theory")),
        parameters=parameters.parameters,
        possible={
            prior.name: prior.distribution.support()
            for prior in parameters.priors
            if prior.distribution
        },
        constants=parameters.constants,
        defaults=_camb_settings(info),
        derived=parameters.derived,
        implied=parameters.implied,
        priors=parameters.priors,
        latex=parameters.latex,
        notes=[_NOTE, *notes],
        packages=_PACKAGES,
        digest=digest,
    )


def _data_set(name: str, options: Mapping[str, Any]) -> DataSet:
    defining = {key: value for key, value in options.items() if key not in _NOT_OF_THE_DATA}
    is_own = bool(options.get("external"))
    return DataSet(name, [None if is_own else name, _plain(defining, [Path()])], is_own)


def _camb_settings(info: Mapping[str, Any]) -> dict[str, Any]:
    """Return the cosmological values that reach CAMB by other ways than `params`."""
    for name, options in (info.get("theory") or {}).items():
        if "camb" in (options.get("class") or name).lower():
            settings = _CAMB_DEFAULTS | (options.get("extra_args") or {})
            if settings.get("num_massive_neutrinos") == 0:
                settings["mnu"] = 0.0
            names = {*Cosmology.parameter_names(), *BEYOND_COSMOLOGY} - set(info.get("params", ()))
            return {key: value for key, value in settings.items() if key in names}
    return {}


def _read(path: Path) -> dict[str, Any]:
    sys.dont_write_bytecode = True  # the user's modules are imported by a mere dry run
    mpi.set_mpi_disabled()  # the ranks are ours to direct
    _import_without_compiling()
    for folder in str(path.resolve().parent), str(Path.cwd()):
        if folder not in sys.path:
            sys.path.append(folder)
    info: dict[str, Any] = dict(load_input_dict(path.resolve()))
    return {block: info[block] for block in MODEL_KEYS if block in info}


def _import_without_compiling() -> None:
    """Where it finds numba, Cobaya spends five seconds of each process on a helper of its MCMC."""
    numba, sys.modules["numba"] = sys.modules.get("numba"), None  # type: ignore[assignment]
    try:
        import_module("cobaya.functions")
    finally:
        del sys.modules["numba"]
        sys.modules |= {"numba": numba} if numba else {}


def _load(path: Path, names: Names) -> Likelihood:
    """Start the model of an input file. Its errors are raised, so that a failure has a cause."""
    with _refusing(path):
        model = get_model(_read(path), stop_at_error=True, debug=logging.WARNING)
        for code in model.theory.values():  # a failed call keeps its cause, and is no news
            code.log.setLevel(logging.CRITICAL)
        return _with_priors(model)


def _with_priors(model: Model) -> Likelihood:
    parameters, data = CobayaParameters(model.parameterization, model.prior), split_model(model)
    measured = [prior.measured for prior in parameters.priors if prior.measured]

    def compare(products: Products, values: Values) -> Fit:
        values = parameters.sampled(values)
        terms, derived = data.compare(products, values)
        terms = {name + "_likelihood" * (name == PRIORS): chi2 for name, chi2 in terms.items()}
        priors = {PRIORS: sum(chi2(values) for chi2 in measured)} if measured else {}
        return Fit(terms | priors, {k: v for k, v in derived.items() if k in parameters.derived})

    theory = data.theory
    if theory:
        compute, inputs = theory.compute, theory.cosmology
        theory = replace(
            theory,
            compute=lambda values: compute(parameters.sampled(values)),
            cosmology=(lambda values: inputs(parameters.sampled(values))) if inputs else None,
        )
    return Likelihood(compare, theory, frozenset([*parameters.parameters, *parameters.constants]))


def _digest(info: Mapping[str, Any], local_files: Sequence[Path], folder: Path) -> str:
    """Hash the input with all its defaults, the code of its components and the files it names."""
    classes = [
        get_component_class(name, kind, options.get("python_path"), options.get("class"))
        for kind in ("likelihood", "theory")
        for name, options in (info.get(kind) or {}).items()
        if not options.get("external")
    ]
    own = Path(cobaya.__file__).parent
    modules = {inspect.getmodule(base) for each in classes for base in each.__mro__}
    files = [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    files = [file for file in files if own not in file.parents]
    code = [*sorted(map(sha256, files)), packages_digest(local_files)]
    model = {key: value for key, value in info.items() if key != "packages_path"}
    installed = Path(resolve_packages_path(info) or ".", "data")
    folders = [Path(), folder, installed, *sorted({file.parent for file in files})]
    return hashlib.sha256(json.dumps([_plain(model, folders), code]).encode()).hexdigest()


def _plain(value: Any, folders: Sequence[Path]) -> Any:
    """Return JSON values that are the same in each process and in a moved folder.

    The name of a file in one of `folders` gives way to its checksum.
    """
    if isinstance(value, Mapping):  # Cobaya lists a parameter's other names in no fixed order
        if isinstance(path := value.get("path"), str):
            folders = [*(folder / path for folder in folders), *folders]
        kept = (key for key in value if key not in ("renames", "python_path"))
        return {str(key): _plain(value[key], folders) for key in kept}
    if isinstance(value, list | tuple):
        return [_plain(each, folders) for each in value]
    if isinstance(value, str) and (
        files := [*filter(os.path.isfile, (f / value for f in folders))]
    ):
        return sha256(files[0])
    if isinstance(value, str | int | float | None):
        return value
    if inspect.isroutine(value) or inspect.isclass(value):
        return _source(value)
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__


def _source(code: Any) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):
        return str(code.__qualname__)
