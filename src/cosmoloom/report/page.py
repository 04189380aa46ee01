"""The report's parts, and their rendering as one HTML file."""

import base64
import os
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

MOST_SPELT_OUT = 4
"""More chapters of one kind are folded into a table, and only the first carries its pictures."""


class Table(NamedTuple):
    """A row of one cell heads those that follow."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    dispensable: Sequence[str] = ()
    """The headers of columns that a narrow screen does without."""


class Number(NamedTuple):
    label: str
    value: float
    format: str = ".3g"

    def __str__(self) -> str:
        return f"{self.value:{self.format}}"


class Chapter(NamedTuple):
    """One result, titled ``Kind: name``. `doubtful` marks one that needs care.

    The page and the terminal lead with its `verdict` and the small table `in_brief`. Where there
    are many of its kind, its `key_numbers` stand for it.
    """

    title: str
    verdict: str = ""
    doubtful: bool = False
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Path] = ()
    in_brief: Table | None = None
    key_numbers: Sequence[Number] = ()

    @property
    def name(self) -> str:
        return self.title.partition(": ")[2]

    def shown(self, label: str) -> str:
        return next((str(number) for number in self.key_numbers if number.label == label), "")


class Kind(NamedTuple):
    """The chapters of one kind, the doubtful first."""

    title: str
    chapters: Sequence[Chapter]

    @property
    def is_folded(self) -> bool:
        return len(self.chapters) > MOST_SPELT_OUT

    @property
    def doubtful(self) -> bool:
        return self.chapters[0].doubtful

    @property
    def numbers(self) -> dict[str, list[Number]]:
        by_label: dict[str, list[Number]] = {}
        for number in (number for chapter in self.chapters for number in chapter.key_numbers):
            by_label.setdefault(number.label, []).append(number)
        return by_label

    @property
    def verdict(self) -> str:
        """How many need care, and the range of each key number."""
        names = [chapter.name for chapter in self.chapters if chapter.doubtful]
        listed = ", ".join(names[:MOST_SPELT_OUT]) + ", ..." * (len(names) > MOST_SPELT_OUT)
        care = f"{len(names)} in doubt ({listed})" if names else "none in doubt"
        ranges = (f" {label}: {_range(numbers)}." for label, numbers in self.numbers.items())
        return f"{len(self.chapters):,} results, {care}.{''.join(ranges)}"


def _range(numbers: Sequence[Number]) -> str:
    low, high = min(numbers), max(numbers)
    if str(low) == str(high):
        return str(low)
    return f"{low} to {high}, median {statistics.median_low(numbers)}"


def by_kind(chapters: Sequence[Chapter]) -> list[Kind]:
    grouped: dict[str, list[Chapter]] = {}
    for chapter in chapters:
        grouped.setdefault(chapter.title.partition(": ")[0], []).append(chapter)
    return [
        Kind(title, sorted(group, key=lambda chapter: not chapter.doubtful))
        for title, group in grouped.items()
    ]


def _embedded(picture: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(picture.read_bytes()).decode()


def render(
    title: str, chapters: Sequence[Chapter], *, appendix: Sequence[Chapter], folder: Path
) -> str:
    """The page for `folder`, with all text escaped. Only folded chapters link to their pictures."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cosmoloom.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    environment.filters["linked"] = lambda picture: quote(os.path.relpath(picture, folder))
    return environment.get_template("page.html.j2").render(
        title=title, kinds=by_kind(chapters), appendix=appendix, most=MOST_SPELT_OUT
    )
