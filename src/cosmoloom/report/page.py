"""The report's parts, and their rendering as one HTML file."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Chapter(NamedTuple):
    """One result. Its verdict also heads the page; `doubtful` marks one that needs care."""

    title: str
    verdict: str = ""
    doubtful: bool = False
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Path] = ()
    in_brief: Table | None = None
    """A small table for the terminal, where it follows the verdict."""


def _embedded(picture: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(picture.read_bytes()).decode()


def render(title: str, chapters: Sequence[Chapter], *, settings: str) -> str:
    """The page, with all text escaped and all pictures inside it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cosmoloom.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    template = environment.get_template("page.html.j2")
    return template.render(title=title, chapters=chapters, settings=settings)
