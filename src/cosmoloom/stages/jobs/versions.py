"""What of the software decides that a job is run again: its stage's version, and its libraries'."""

import ast
from collections.abc import Callable, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

STAGES = Path(__file__).parents[1]

Function = TypeVar("Function", bound=Callable[..., Any])


def stage(*, version: int, libraries: Sequence[str] = ()) -> Callable[[Function], Function]:
    """Mark a function that rules run. Both arguments must be literals.

    Raise `version` whenever the same settings and inputs come to give other results. `libraries`
    are the distributions that shape its numbers; another release of one reruns its jobs. It may
    return the paths of results that it writes beside its declared outputs.
    """
    return lambda function: function


@cache
def stages_in(module: str) -> dict[str, dict[str, Any]]:
    """The arguments of each `stage` mark, from the source: importing would cost a run seconds."""
    return {
        function.name: {
            word.arg: ast.literal_eval(word.value) for word in mark.keywords if word.arg
        }
        for function in ast.parse((STAGES / f"{module}.py").read_bytes()).body
        if isinstance(function, ast.FunctionDef)
        for mark in function.decorator_list
        if isinstance(mark, ast.Call) and ast.unparse(mark.func) == "stage"
    }


@cache
def _release(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed"


def versions_of(name: str) -> dict[str, Any]:
    """The version of the stage ``module.function``, and the installed ones of its libraries."""
    module, _, function = name.partition(".")
    mark = stages_in(module)[function]
    libraries = {library: _release(library) for library in mark.get("libraries", ())}
    return {"stage_version": mark["version"], "libraries": libraries}
