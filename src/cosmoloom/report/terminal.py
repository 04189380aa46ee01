"""What a run shows on the terminal: its stages as they go, and its results in a few lines."""

import os
import shutil
import textwrap
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TextIO

from cosmoloom.report.page import Chapter, Table, by_kind
from cosmoloom.runtime.progress import duration

if TYPE_CHECKING:
    from rich.console import RenderableType

WIDTH = 100
MOST_ROWS, MOST_NOTICES = 14, 12
PLAIN_SECONDS = 30.0
"""Without a terminal, a silence this long is broken, and ever more seldom as a run goes on."""
DRAWING = "plot_", "draw_", "write_"
"""Rules that begin so are shown as one stage."""


def columns_of(stream: TextIO) -> int:
    """Some terminals, such as a container's, report none."""
    return (stream.isatty() and os.get_terminal_size(stream.fileno()).columns) or WIDTH


def _width() -> int:
    return min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)


def wrapped(text: str, indent: str = "") -> list[str]:
    """The lines of a paragraph, as wide as the terminal."""
    return textwrap.wrap(text, max(_width(), 40), initial_indent=indent, subsequent_indent="  ")


def _aligned(table: Table) -> list[str]:
    columns = [list(map(str, c)) for c in zip(table.header, *table.rows[:MOST_ROWS], strict=True)]
    if sum(2 + max(map(len, column)) for column in columns) > _width():
        columns = [column for column in columns if column[0] not in table.dispensable]
    widths = [max(map(len, column)) for column in columns]
    rows = zip(*columns, strict=True)
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"  and {len(table.rows) - MOST_ROWS} more"] * (len(table.rows) > MOST_ROWS)
    return lines + wrapped(table.caption, "  ")


def in_brief(chapters: Sequence[Chapter]) -> str:
    """Each chapter's verdict and small table, or one verdict for many of a kind."""
    lines = []
    for kind in by_kind([chapter for chapter in chapters if chapter.verdict]):
        for each in [Chapter(kind.title, kind.verdict)] if kind.is_folded else kind.chapters:
            lines += wrapped(f"{each.title}. {each.verdict}")
            lines += _aligned(each.in_brief) if each.in_brief else []
    return "".join(f"{line}\n" for line in lines)


@dataclass
class _Stage:
    title: str
    total: int
    done: int = 0
    running: int = 0
    note: str = ""
    start: float | None = None
    earlier: float = 0.0
    """Seconds for which it ran before its latest `start`."""

    @property
    def elapsed(self) -> float:
        return self.earlier + (time.monotonic() - self.start if self.start else 0.0)

    @property
    def count(self) -> str:
        """How many of its jobs are done, and the time left at that pace."""
        if self.total == 1:
            return ""
        left = self.done and self.elapsed * (self.total / self.done - 1)
        return f"{self.done:,} of {self.total:,} jobs" + f", about {duration(left)} left" * (
            left > 0
        )


def _title(rule: str) -> str:
    if rule.startswith(DRAWING):
        return "Figures and report"
    return rule.partition("_with_list_")[0].replace("_", " ").capitalize()


@dataclass
class RunDisplay:
    """Live bars on a terminal, plain lines elsewhere. A stage that is done leaves one line."""

    stream: TextIO
    _stages: dict[str, _Stage] = field(default_factory=dict)
    _notices: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._live = None
        self._begun = self._spoke = time.monotonic()
        if self.stream.isatty() and os.environ.get("TERM") != "dumb":
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(file=self.stream, width=columns_of(self.stream)),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def say(self, line: str) -> None:
        self._spoke = time.monotonic()
        if self._live:
            self._live.console.print(line, markup=False, highlight=False, emoji=False)
        else:
            print(line, file=self.stream, flush=True)

    def notice(self, line: str) -> None:
        """Say something once, unless many such things have been said."""
        if line not in self._notices:
            self._notices.add(line)
            if len(self._notices) <= MOST_NOTICES:
                self.say(line)
            elif len(self._notices) == MOST_NOTICES + 1:
                self.say("Further notices are in the logs; --verbose shows all.")

    def plan(self, jobs_by_rule: Mapping[str, int]) -> None:
        self._stages = {}
        for rule, n_jobs in jobs_by_rule.items():
            self._stages.setdefault(_title(rule), _Stage(_title(rule), 0)).total += n_jobs

    def start(self, rule: str) -> None:
        stage = self._stages[_title(rule)]
        stage.running += 1
        stage.start = stage.start or time.monotonic()

    def note(self, rule: str, line: str) -> None:
        self._stages[_title(rule)].note = line

    def finish(self, rule: str, *, failed: bool = False) -> None:
        stage = self._stages[_title(rule)]
        stage.done, stage.running, stage.note = stage.done + (not failed), stage.running - 1, ""
        if not stage.running:
            stage.earlier, stage.start = stage.elapsed, None
        if stage.done == stage.total:
            jobs = f", {stage.total:,} jobs" * (stage.total > 1)
            self.say(f"{self._count()} {stage.title}{jobs}: {duration(stage.elapsed)}")

    def _totals(self) -> tuple[int, int]:
        stages = self._stages.values()
        return sum(stage.done for stage in stages), sum(stage.total for stage in stages)

    def _count(self) -> str:
        done, total = self._totals()
        return f"[{done:{len(str(total))}}/{total}]"

    def refresh(self) -> None:
        going, now = [stage for stage in self._stages.values() if stage.running], time.monotonic()
        if self._live:
            self._live.update(self._drawn(going), refresh=True)
        elif going and now - self._spoke > max(PLAIN_SECONDS, 0.3 * (now - self._begun)):
            stage = max(going, key=lambda stage: stage.elapsed)
            state = filter(None, [f"{duration(stage.elapsed)} so far", stage.count, stage.note])
            self.say(f"{self._count()} {stage.title}: {'; '.join(state)}")

    def _drawn(self, going: list[_Stage]) -> "RenderableType":
        """A bar for each stage, above the latest word of its jobs, and one for the whole run."""
        from rich import console, progress_bar, table, text

        whole = _Stage("All jobs", *self._totals()[::-1], start=self._begun)
        lines: list[RenderableType] = []
        for stage in [*going, whole] if self._stages else []:
            bar = progress_bar.ProgressBar(stage.total, stage.done, 12, pulse=not stage.done)
            count = self._count() if stage is whole else stage.count
            row = table.Table.grid(padding=(0, 1))
            row.add_row(f"{stage.title:28}", bar, duration(stage.elapsed), text.Text(count))
            lines += [row] + [text.Text(f"  {stage.note}", "dim", no_wrap=True)] * bool(stage.note)
        return console.Group(*lines)
