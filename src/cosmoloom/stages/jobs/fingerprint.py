"""A hash of the code that a stage runs, so that a change reruns just the stages it touches."""

import hashlib
import re
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).parents[3]

# Parsing every module would cost each run a second; the project's imports are all absolute.
_IMPORT = re.compile(r"^\s*from (cosmoloom[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


@cache
def _source(module: str) -> str:
    """A module's text and that of its templates; empty for a package or a mere name."""
    path = SOURCES / module.replace(".", "/")
    files = path.with_suffix(".py"), path.with_suffix(".html.j2")
    return "".join(file.read_text(encoding="utf-8") for file in files if file.is_file())


@cache
def _imports(module: str) -> set[str]:
    found = set()
    for origin, bracketed, plain in _IMPORT.findall(_source(module)):
        found |= {origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", bracketed or plain))}
    return set(filter(_source, found))


def modules_used(module: str) -> set[str]:
    """`module` and all of the package's modules that it imports, directly or not."""
    used, pending = set(), {module}
    while pending:
        used |= pending
        pending = set().union(*map(_imports, pending)) - used
    return used


@cache
def code_fingerprint(module: str) -> str:
    text = "".join(map(_source, sorted(modules_used(module))))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
