"""From what pydantic found wrong to a line that names each mistake, and what was meant."""

import difflib
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cosmoloom.runtime.errors import InputError

MOST_LISTED, MOST_READ = 20, 1000
_UNTYPED = re.compile(r"\(\w+\)|[\w-]*\[.*\]|(constrained-)?(int|float|str|bool)")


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


def _key(error: ErrorDetails) -> str:
    # Some parts name a union's member or a mapping's key, which users never typed.
    parts = [str(part) for part in error["loc"] if not _UNTYPED.fullmatch(str(part))]
    return ".".join(parts)


@cache
def _keys_by_section(top: type[BaseModel]) -> dict[str, set[str]]:
    """The keys that may stand under each key, be it one or two levels down."""
    keys = defaultdict(set, {"": set(top.model_fields)})
    for section in sections_within(top):
        for key, field in section.model_fields.items():
            for inner in _nearest_sections(field.annotation):
                keys[key] |= set(inner.model_fields)
    return dict(keys)


def _nearest_sections(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for part in get_args(annotation) for section in _nearest_sections(part)]


def _allowed(error: ErrorDetails, top: type[BaseModel]) -> list[str]:
    """The keys of the very section in which an unknown one stands."""
    *above, typed = map(str, error["loc"])
    keys = _keys_by_section(top)
    if above[:1] and get_origin(top.model_fields[above[0]].annotation) is dict:
        del above[1:2]  # the user's name for an entry
    return sorted(next(keys[key] for key in reversed(["", *above]) if key in keys) - {typed})


def _meant(error: ErrorDetails, top: type[BaseModel]) -> str | None:
    by_case = {key.lower(): key for key in _allowed(error, top)}
    similar = difflib.get_close_matches(str(error["loc"][-1]).lower(), by_case, n=1, cutoff=0.7)
    return by_case[similar[0]] if similar else None


def _problem(error: ErrorDetails, top: type[BaseModel]) -> str:
    if error["type"] == "extra_forbidden":
        if meant := _meant(error, top):
            return f"unknown key; did you mean '{meant}'?"
        sections = _keys_by_section(top).items()
        if homes := [key or "the top" for key, its in sections if error["loc"][-1] in its]:
            return f"unknown key; it belongs under {' or '.join(homes)}"
        return f"unknown key; expected one of {', '.join(_allowed(error, top))}"
    if error["type"] == "missing":
        return "missing; add it"
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    found = reprlib.repr(error["input"]) if error["input"] is not None else "nothing"
    if error["type"] in ("model_type", "dict_type"):
        return f"found {found}; expected keys with values"
    if error["type"] == "path_type":
        return f"found {found}; expected a path"
    expected = error["msg"].replace("Input should be", "expected").partition(", unable to")[0]
    return f"found {found}; {expected}"


def listed(mistakes: list[str]) -> InputError:
    """One error for several mistakes, a line each."""
    mistakes = list(dict.fromkeys(mistakes))
    if len(mistakes) > MOST_LISTED:
        mistakes[MOST_LISTED:] = [f"and {len(mistakes) - MOST_LISTED} more"]
    return InputError("\n  ".join(mistakes))


def mistakes_in(failure: ValidationError, top: type[BaseModel]) -> list[str]:
    """A line for each mistake, without those that merely follow from another."""
    errors = failure.errors()[:MOST_READ]
    misspelt = {(*e["loc"][:-1], _meant(e, top)) for e in errors if e["type"] == "extra_forbidden"}
    by_key: dict[str, list[str]] = {}  # a union fails once for each of its members
    for error in errors:
        if error["loc"] not in misspelt or error["type"] != "missing":
            by_key.setdefault(_key(error), []).append(_problem(error, top))
    return [
        f"{key}: {line}" if key else line
        for key, problems in by_key.items()
        for line in _alternatives(problems).splitlines()
    ]


def _alternatives(problems: list[str]) -> str:
    first, *others = dict.fromkeys(problems)
    expected = (other.partition("; expected ")[2] for other in others)
    return ", or ".join([first, *filter(None, expected)])
