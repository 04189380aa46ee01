"""A user's Python function as a likelihood, with or without a `theory` function before it."""

import inspect
import sys
from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.likelihoods.protocol import (
    PRIORS,
    DataSet,
    Description,
    Fit,
    Likelihood,
    Names,
    Products,
    Theory,
    Values,
)
from cosmoloom.likelihoods.settings import Term
from cosmoloom.likelihoods.user_code import (
    dictionary_keys,
    function_digest,
    packages_digest,
    split_function,
)
from cosmoloom.regions.calls.evaluations import ONE_NUMBER
from cosmoloom.runtime.errors import InputError, one_line

MODULE_NAME = "cosmoloom_user_likelihood"


class _Source(NamedTuple):
    """A function's file as the run found it, so that an edit cannot mix two likelihoods."""

    file: Path
    text: bytes
    name: str

    @classmethod
    def of(cls, reference: str) -> "_Source":
        file, name = split_function(reference)
        return cls(file, file.read_bytes(), name)


def describe_function(term: Term, *, alone: bool) -> Description:
    """Describe a term's `function` and `theory`; `alone` if it is not one of a sum."""
    assert term.function
    load = partial(_load, _Source.of(term.function), alone=alone)
    if term.theory:
        identity = {"function": function_digest(term.theory, term.depends_on)}
        load = partial(load, theory=_Source.of(term.theory), identity=identity)
    return Description(
        label=Path(term.function).name,
        load=load,
        data=[
            DataSet(Path(term.function).name, function_digest(term.function, term.depends_on), True)
        ],
        has_theory=bool(term.theory),
        may_derive=dictionary_keys(term.theory) if term.theory else frozenset(),
        digest=packages_digest(term.python_files),
    )


def _load(
    source: _Source,
    names: Names,
    *,
    alone: bool,
    theory: _Source | None = None,
    identity: Mapping[str, Any] | None = None,
) -> Likelihood:
    run = cache(_run_module)
    name = source.name if source.name != PRIORS else f"{PRIORS}_function"
    function, takes = _by_name(run, source, names, alone=alone, takes_result=bool(theory))
    if theory is None:
        return Likelihood(lambda _, values: Fit({name: _term(function(values))}, {}), takes=takes)
    compute, moving = _by_name(run, theory, Names(*names[:2]), alone=False, takes_result=False)

    def compare(products: Products, values: Values) -> Fit:
        result = _from_products(products)
        entries = result._asdict() if hasattr(result, "_asdict") else result
        named = entries.items() if isinstance(entries, dict) else ()
        derived = {key: value for key, value in named if not np.ndim(value) and key not in values}
        return Fit({name: _term(function(values, result))}, derived)

    parameters = tuple(
        key for key in [*names.free, *names.fixed] if moving is None or key in moving
    )
    return Likelihood(
        compare,
        Theory(parameters, lambda values: _to_products(compute(values)), identity or {}),
        takes=None if takes is None or moving is None else takes | moving,
    )


def _run_module(file: Path, text: bytes) -> ModuleType:
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    module.__file__ = str(file.resolve())
    sys.path.insert(0, str(file.resolve().parent))
    try:
        exec(compile(text, module.__file__, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"running {file} raised {one_line(error)}") from error
    return module


def _by_name(
    run: Callable[[Path, bytes], ModuleType],
    source: _Source,
    names: Names,
    *,
    alone: bool,
    takes_result: bool,
) -> tuple[Callable[..., Any], frozenset[str] | None]:
    """Return a function made to take values by name, and the names that it takes; None for any.

    If it `takes_result` of a theory, that goes to its first argument that names no parameter. Of
    the rest, a first one named ``x``, or named for no parameter, gets the vector of `free`
    parameters, unless another is named for one of them. Every other gets the parameter of its name.
    """
    function = getattr(run(source.file, source.text), source.name, None)
    if not callable(function):
        raise InputError(f"'{source.name}' in {source.file} is {function!r}; expected a function")
    signature, free = inspect.signature(function), names.free
    fixed = [*names.fixed, *(key for key in names.derived if key in signature.parameters)]
    known = [*free, *fixed]
    problem = f"{source.name}{signature} in {source.file} does not fit the parameters"
    arguments = list(signature.parameters.values())
    unnamed = [each for each in arguments if each.name not in known]
    slot = unnamed[0] if takes_result and unnamed else None
    if takes_result and (slot is None or slot.kind is slot.VAR_KEYWORD):
        raise InputError(f"{problem}: give it a first argument for the result of `theory`")
    others = [each for each in arguments if each is not slot]
    first = others.pop(0) if others else None
    takes_vector = (
        first is not None
        and first.kind not in (first.KEYWORD_ONLY, first.VAR_KEYWORD)
        and not (slot and (first.name != "x" or "x" in known))
        and (first.name == "x" or first.name not in known or (alone and len(free) > 1))
        and not any(other.name in free for other in others)
    )
    takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments)
    if takes_vector:
        keywords = [other.name for other in others if other.name in fixed]
    else:
        keywords = [key for key in known if takes_any or key in signature.parameters]

    def bound(values: Mapping[str, Any], result: Any) -> tuple[list[Any], dict[str, Any]]:
        vector = [np.array([values[key] for key in free])] if takes_vector else []
        by_name = {key: values[key] for key in keywords}
        if slot is None or slot is arguments[0]:
            return [result] * takes_result + vector, by_name
        return vector, by_name | {slot.name: result}

    try:
        positional, by_name = bound(dict.fromkeys(known, 0.0), None)
        signature.bind(*positional, **by_name)
    except TypeError as error:
        raise InputError(
            f"{problem} ({', '.join(known)}): {error}; add it to bounds or fixed"
        ) from error

    def call(values: Values, result: Any = None) -> Any:
        positional, by_name = bound(values, result)
        return function(*positional, **by_name)

    taken = frozenset([*keywords, *free] if takes_vector else keywords)
    return call, None if takes_any and not takes_vector else taken


def _term(returned: Any) -> float | np.ndarray:
    expected = "expected a real chi2 or a 1-D residual vector"
    try:
        value = np.asarray(returned)
    except ValueError as error:
        raise InputError(f"returned a ragged sequence; {expected}") from error
    if value.dtype.kind not in "fiu" or value.ndim > 1 or value.size == 0:
        raise InputError(f"returned {type(returned).__name__} of shape {value.shape}; {expected}")
    if value.shape == (1,) and np.isfinite(value[0]):
        raise InputError(ONE_NUMBER)
    return value.astype(float) if value.size > 1 else float(value.item())


def _to_products(result: Any) -> Products:
    """Name a theory's arrays so that their container can be rebuilt from the names alone."""
    if hasattr(result, "_asdict"):
        entries = {f"field:{key}": value for key, value in result._asdict().items()}
    elif isinstance(result, Mapping) and all(isinstance(key, str) for key in result):
        entries = {f"key:{key}": value for key, value in result.items()}
    elif isinstance(result, tuple) or (isinstance(result, list) and np.ndim(result[0])):
        entries = {f"item:{index}": value for index, value in enumerate(result)}
    else:
        entries = {"result:": result}
    arrays = {name: np.asarray(value) for name, value in entries.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiu":
            raise InputError(
                f"theory returned a {type(entries[name]).__name__} that is not real numbers; "
                "expected an array, or a tuple of arrays, or a dict of them by name"
            )
    return {name: array.astype(float) for name, array in arrays.items()}


def _from_products(products: Products) -> Any:
    kind = next(iter(products)).partition(":")[0]
    entries = {
        name.partition(":")[2]: array.copy() if np.ndim(array) else float(array)
        for name, array in products.items()
    }
    if kind == "field":
        return _record(tuple(entries))(**entries)
    if kind == "item":
        return tuple(entries[key] for key in sorted(entries, key=int))
    return entries if kind == "key" else entries[""]


@cache
def _record(fields: tuple[str, ...]) -> Any:
    return namedtuple("Result", fields)
