"""A user's Python function as a likelihood."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from cosmoloom.runtime.errors import InputError

MODULE_NAME = "cosmoloom_user_likelihood"


def load_function(
    file: Path, source: bytes, name: str, *, free: Sequence[str], fixed: Sequence[str], alone: bool
) -> Callable[[Mapping[str, float]], Any]:
    """Run `source` as a module and return its function `name`, made to take values by name.

    A first argument named ``x``, or named for no parameter, gets the vector of `free` parameters,
    unless another argument is named for one of them. Every other argument gets the parameter of
    its name. A function that is `alone`, and not a term of a sum, must take every parameter.
    """
    function = getattr(_run_module(file, source), name, None)
    if not callable(function):
        raise InputError(f"'{name}' in {file} is {function!r}; expected a function")

    signature, known = inspect.signature(function), [*free, *fixed]
    arguments = list(signature.parameters.values())
    first, others = next(iter(arguments), None), arguments[1:]
    takes_vector = (
        first is not None
        and first.kind not in (first.KEYWORD_ONLY, first.VAR_KEYWORD)
        and (first.name == "x" or first.name not in known or (alone and len(free) > 1))
        and not any(other.name in free for other in others)
    )
    if takes_vector:
        keywords = [other.name for other in others if other.name in fixed]
    elif any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
        keywords = known
    else:
        keywords = [key for key in known if key in signature.parameters]

    problem = f"{name}{signature} in {file} does not fit the parameters ({', '.join(known)})"
    try:
        signature.bind(*[free] * takes_vector, **dict.fromkeys(keywords))
    except TypeError as error:
        raise InputError(f"{problem}: {error}; add it to bounds or fixed") from error
    taken = [*keywords, *free] if takes_vector else keywords
    if alone and (unused := [key for key in known if key not in taken]):
        raise InputError(f"{problem}: give it an argument '{unused[0]}'")

    def likelihood(values: Mapping[str, float]) -> Any:
        by_name = {key: values[key] for key in keywords}
        if not takes_vector:
            return function(**by_name)
        value = function(np.array([values[key] for key in free]), **by_name)
        if len(free) == 1 and np.shape(value) == (1,):
            raise InputError(
                "the function returned an array of one number, which may be chi2 or a residual; "
                "take x[0] and return chi2 as a plain number"
            )
        return value

    return likelihood


def _run_module(file: Path, source: bytes) -> ModuleType:
    """`source` is the file as the run found it, so that an edit cannot mix two likelihoods."""
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    module.__file__ = str(file.resolve())
    sys.path.insert(0, str(file.resolve().parent))
    exec(compile(source, module.__file__, "exec"), module.__dict__)
    return module
