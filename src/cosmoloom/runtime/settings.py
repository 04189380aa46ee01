"""What all sections of the configuration have in common."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from cosmoloom.runtime.mistakes import listed, mistakes_in

MAX_NAME_BYTES = 100


class Section(BaseModel):
    """An immutable group of settings that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """From the keywords of a Python call, whose mistakes raise an `InputError`."""
        try:
            return cls.model_validate(keywords)
        except ValidationError as error:
            raise listed(mistakes_in(error, cls)) from None


def _as_typed(value: object) -> object:
    """A number from a config file as it was typed, such as 007 or 1.10."""
    return getattr(value, "typed", value)


def _refuse_variables(text: str) -> None:
    if found := re.search(r"[{}]|<[a-z][a-z0-9_]*>", text):
        mark = "a brace" if found[0] in "{}" else found[0]
        raise ValueError(f"'{text}' holds {mark}, which Snakemake reads as a variable; rename it")


def _usable_as_path(path: Path) -> Path:
    _refuse_variables(str(path))
    return path.expanduser()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"'{path}' does not exist (relative paths start at {Path.cwd()})")
    return path


def _usable_as_folder(name: str) -> str:
    if not re.fullmatch(r"[^./\\{}\s][^/\\{}\x00-\x1f]*", name):
        raise ValueError(
            f"{name!r} cannot name a folder; use no slash or brace, and no dot or space in front"
        )
    _refuse_variables(name)
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"'{name}' is too long; use at most {MAX_NAME_BYTES} characters")
    return name


UserPath = Annotated[Path, BeforeValidator(_as_typed), AfterValidator(_usable_as_path)]
ExistingPath = Annotated[UserPath, AfterValidator(_existing)]
Name = Annotated[str, BeforeValidator(_as_typed), AfterValidator(_usable_as_folder)]
"""The name of a simulation or a constraint, which also names its folder of results."""
