"""Print the API page from the docstrings:  python docs/api_reference.py > docs/api.md"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

import cosmoloom

INTRODUCTION = """# Python interface

Generated from the docstrings by `python docs/api_reference.py > docs/api.md`.

Import each of these from `cosmoloom`. Lengths are comoving Mpc/h, velocities peculiar km/s and
wavenumbers h/Mpc."""


def signature(name: str, function: Any) -> str:
    """A call as a user types it: no annotations, and no `self`."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        word = str(parameter.replace(annotation=parameter.empty))
        words += [re.sub(r"=<.*>", "=...", word)] * (word != "self")
    return f"`{name}({', '.join(words)})`"


def markdown(docstring: str) -> str:
    """A NumPy-style docstring, with each section's entries as a list."""
    text, *sections = re.split(r"\n+(\w[\w ]*)\n-{4,}\n", docstring.replace("``", "`"))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        listed = re.sub(r"^(\S.*)\n +", r"- `\1`: ", body, flags=re.MULTILINE)
        text += f"\n\n{title}:\n\n" + re.sub(r"\n {4,}", " ", listed)
    return text


def members(kind: type) -> Iterator[str]:
    """Table rows for a class's described fields, properties and methods."""
    for field in fields(kind) if is_dataclass(kind) else ():
        if meaning := field.metadata.get("meaning"):
            yield f"| `{field.name}` | {meaning}. |"
    own = (base for base in kind.__mro__[::-1] if base.__module__.startswith("cosmoloom"))
    for name, member in {k: v for base in own for k, v in vars(base).items()}.items():
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        shown = is_method or isinstance(member, property | cached_property)
        if shown and not name.startswith("_") and member.__doc__ and "request" not in name:
            call = signature(name, getattr(kind, name)) if is_method else f"`{name}`"
            meaning = " ".join(inspect.cleandoc(member.__doc__).split("\n\n")[0].split())
            yield f"| {call} | {meaning.replace('``', '`').replace('|', '∣')} |"


def contents() -> str:
    return "\n" + ", ".join(f"[{name}](#{name.lower()})" for name in cosmoloom.__all__)


def entry(name: str) -> Iterator[str]:
    item = getattr(cosmoloom, name)
    yield f"\n## {name}\n"
    if not inspect.isclass(item) or not (is_dataclass(item) or issubclass(item, tuple | Exception)):
        yield signature(name, item) + "\n"
    yield markdown(inspect.cleandoc(item.__doc__))
    if inspect.isclass(item) and (rows := list(members(item))):
        yield "\n| Member | Meaning |\n| --- | --- |"
        yield from rows


if __name__ == "__main__":
    entries = (line for name in cosmoloom.__all__ for line in entry(name))
    print(INTRODUCTION, contents(), *entries, sep="\n")
