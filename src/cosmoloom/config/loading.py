"""From what the user typed to checked settings, or to one line that names the mistake."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cosmoloom.config.settings import Settings
from cosmoloom.config.yaml_files import checked_text
from cosmoloom.runtime.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

CONTENT_KEYS = {"simulations", "emulation", "constraints"}


def sections_within(annotation: Any) -> Iterator[type[BaseModel]]:
    """Every model that a type holds, at any depth, parents first."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        inner = tuple(field.annotation for field in annotation.model_fields.values())
    else:
        inner = get_args(annotation)
    for part in inner:
        if part is not annotation:
            yield from sections_within(part)


def _explain(error: ErrorDetails) -> str:
    # Parts in brackets name a union's member or a mapping's key, which users never typed.
    parts = [str(part) for part in error["loc"] if not set(str(part)) & set("[(")]
    if error["type"] == "extra_forbidden":
        keys = {key for section in sections_within(Settings) for key in section.model_fields}
        similar = difflib.get_close_matches(parts[-1].lower(), keys - {parts[-1]}, n=1, cutoff=0.7)
        problem = "unknown key; " + (f"did you mean '{similar[0]}'?" if similar else "remove it")
    elif error["type"] == "missing":
        problem = "missing; add it"
    elif error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] in ("model_type", "dict_type"):
        problem = f"found {error['input']!r}; expected keys with values"
    else:
        problem = f"found {error['input']!r}; " + error["msg"].replace(
            "Input should be", "expected"
        )
    return f"{'.'.join(parts)}: {problem}" if parts else problem


def checked(section: type[Model], config: Mapping[str, Any]) -> Model:
    """Validate `config`, or raise an `InputError` for its first mistake."""
    # A section is left without a value when all the lines below it are commented out.
    filled = {key: value for key, value in config.items() if value is not None}
    try:
        return section.model_validate(filled)
    except ValidationError as failure:
        # A misspelt key is also reported as a missing one; the misspelling says more.
        first = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise InputError(_explain(first)) from None


def load_settings(config: Mapping[str, Any], *, files: list[Path], demo: Path) -> Settings:
    """Check the `config` that Snakemake gathered from `files` and from ``--config``.

    A user's file, or either half given on the command line, replaces the demo. Only lesser keys
    such as ``seed`` and ``results`` adjust it.
    """
    for path in files:
        checked_text(path)
    if not files and not CONTENT_KEYS & config.keys():
        config = yaml.safe_load(demo.read_bytes()) | dict(config)
    return checked(Settings, config)
