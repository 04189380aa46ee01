"""A job as it travels from a rule to the process that runs it."""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from cosmoloom.runtime.settings import Section
from cosmoloom.stages.jobs.contents import joined

WARNING = "Warning: "
"""How a line of a job's log begins that the user must see."""


class Task(Section):
    """What a job computes. A change to any of it reruns the job."""

    stage: str
    """``module.function`` within `cosmoloom.stages`."""
    stage_version: int
    libraries: dict[str, str]
    settings: dict[str, Any]


class Files(Section):
    """Where a job reads and writes."""

    results: Path
    named: dict[str, Any]
    """The rule's named inputs and outputs, which become arguments of the stage."""
    inputs: list[Path]
    outputs: list[Path]
    makers: dict[Path, Path]
    """For each input that another job makes, that job's log."""
    seed: int
    """The run's seed, for the record; a stage that uses it has it among its settings."""


def fingerprint(task: str, results: Path) -> str:
    """Identify a `Task`, given as JSON, wherever the folder of results has been moved."""
    folder = str(results).replace("\\", "\\\\").replace('"', '\\"')
    return joined([task.replace(f'"{folder}/', '"').replace(f'"{folder}"', '"."')])


_adapter = cache(TypeAdapter)


def call_by_name(name: str, arguments: dict[str, Any], **offered: Any) -> Any:
    """Call a function with `arguments` converted to its annotated types, and what else it takes."""
    function = resolve_name(name)
    types = get_type_hints(function)
    return function(
        **{key: _adapter(types[key]).validate_python(value) for key, value in arguments.items()},
        **{key: value for key, value in offered.items() if key in types},
    )
