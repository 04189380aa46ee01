"""From what the user typed to checked settings, or to a line that names each mistake."""

from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cosmoloom.config.references import unknown_names
from cosmoloom.config.settings import Settings
from cosmoloom.config.yaml_files import read_config
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.mistakes import listed, mistakes_in

Model = TypeVar("Model", bound=BaseModel)

CONTENT_KEYS = {"simulations", "emulation", "constraints"}


def checked(section: type[Model], config: Mapping[str, Any]) -> Model:
    """Validate `config`, or raise an `InputError` that lists its mistakes."""
    # A section is left without a value when all the lines below it are commented out.
    known = section.model_fields
    filled = {key: value for key, value in config.items() if value is not None or key not in known}
    try:
        return section.model_validate(filled)
    except ValidationError as failure:
        mistakes = mistakes_in(failure, section)
    # If a section is misspelt, its names only seem unknown.
    unknown = unknown_names(config) if config.keys() <= known.keys() else ()
    raise listed([*mistakes, *unknown])


def _merged(base: Any, change: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(change, Mapping)):
        return change
    return {**base, **{key: _merged(base.get(key), value) for key, value in change.items()}}


def load_settings(given: Mapping[str, Any], *, files: list[Path], demo: Path) -> Settings:
    """Check the config in `files`, each adding to the last, and then `given` by ``--config``.

    A user's file, or either half given on the command line, replaces the demo. Only lesser keys
    such as ``seed`` and ``results`` adjust it.
    """
    if not files and not CONTENT_KEYS.intersection(given):
        files = [demo]
    config: dict[str, Any] = reduce(_merged, [*map(read_config, files), given], {})
    if {"likelihood", "params"} <= config.keys():
        raise InputError(
            "found a Cobaya input; give it to 'cosmoloom constrain', or name it in a config, as "
            "in constraints: {NAME: {likelihood: cobaya, yaml: FILE}}"
        )
    return checked(Settings, config)


def paths_within(value: Any) -> Iterator[Path]:
    """Every path among dumped settings, at any depth."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from paths_within(inner)
