"""What a run shows on the terminal: its stages as they go, and its results in a few lines."""

import os
import re
import textwrap
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TextIO

from cosmoloom.report.page import Chapter, Table, by_kind

WIDTH = 100
MOST_ROWS, MOST_NOTICES = 14, 12
PLAIN_SECONDS = 30.0
"""Without a terminal, a stage that goes on is mentioned this often, and ever more seldom."""

_PROGRESS = re.compile(r": ([\d,]+) of ([\d,]+), (\d+) s")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _aligned(table: Table) -> list[str]:
    rows = [list(map(str, row)) for row in (table.header, *table.rows[:MOST_ROWS])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"  and {len(table.rows) - MOST_ROWS} more"] * (len(table.rows) > MOST_ROWS)
    return lines + textwrap.wrap(table.caption, WIDTH, initial_indent="  ", subsequent_indent="  ")


def in_brief(chapters: Sequence[Chapter]) -> str:
    """Each chapter's verdict and small table, or one verdict for many of a kind."""
    lines = []
    for kind in by_kind([chapter for chapter in chapters if chapter.verdict]):
        for each in [Chapter(kind.title, kind.verdict)] if kind.is_folded else kind.chapters:
            lines += textwrap.wrap(f"{each.title}. {each.verdict}", WIDTH, subsequent_indent="  ")
            lines += _aligned(each.in_brief) if each.in_brief else []
    return "".join(f"{line}\n" for line in lines)


@dataclass
class _Stage:
    title: str
    total: int
    done: int = 0
    note: str = ""
    start: float | None = None
    mentioned: float = 0.0
    """Seconds after its start."""

    @property
    def elapsed(self) -> float:
        return 0.0 if self.start is None else time.monotonic() - self.start

    def outlook(self) -> str:
        """The time left at the pace so far, where that can be told, and a job's latest word."""
        left = self.elapsed * (self.total / self.done - 1) if self.done else None
        if not self.done and (found := _PROGRESS.search(self.note)):
            done, total, seconds = (int(number.replace(",", "")) for number in found.groups())
            left = seconds * (self.total * total / done - 1) if done else None
        return "; ".join(filter(None, [f"about {duration(left)} left" if left else "", self.note]))


@dataclass
class RunDisplay:
    """Live bars on a terminal, plain lines elsewhere. A stage that is done leaves one line."""

    stream: TextIO
    _stages: dict[str, _Stage] = field(default_factory=dict)
    _notices: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._live = None
        if self.stream.isatty() and os.environ.get("TERM") != "dumb":
            from rich.console import Console
            from rich.live import Live

            columns = os.get_terminal_size(self.stream.fileno()).columns or None
            self._live = Live(
                console=Console(file=self.stream, width=columns),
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

    def plan(self, jobs_by_stage: Mapping[str, int]) -> None:
        self._stages = {
            name: _Stage(name.replace("_", " ").capitalize(), total)
            for name, total in jobs_by_stage.items()
        }

    def start(self, name: str) -> None:
        if self._stages[name].start is None:
            self._stages[name].start = time.monotonic()

    def note(self, name: str, line: str) -> None:
        self._stages[name].note = line

    def finish(self, name: str) -> None:
        stage = self._stages[name]
        stage.done, stage.note = stage.done + 1, ""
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
        going = [s for s in self._stages.values() if s.start is not None and s.done < s.total]
        if self._live:
            return self._draw(going)
        for stage in going:
            if stage.elapsed > max(stage.mentioned + PLAIN_SECONDS, 1.2 * stage.mentioned):
                stage.mentioned = stage.elapsed
                so_far = f"{stage.done} of {stage.total} after {duration(stage.elapsed)}"
                state = "; ".join(filter(None, [so_far, stage.outlook()]))
                self.say(f"{self._count()} {stage.title}: {state}")
        return None

    def _draw(self, going: list[_Stage]) -> None:
        from rich import table
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        columns = [table.Column(no_wrap=True, ratio=1 if i == 4 else None) for i in range(5)]
        grid = table.Table.grid(*columns, padding=(0, 1), expand=True)
        rows = [(s.title, s.done, s.total, duration(s.elapsed), s.outlook()) for s in going]
        rows += [("All jobs", *self._totals(), "", "")] * bool(self._stages)
        for title, done, total, elapsed, outlook in rows:
            bar = ProgressBar(total, done, width=12, pulse=bool(elapsed) and not done)
            grid.add_row(Text(title), bar, f"{done}/{total}", elapsed, Text(outlook, style="dim"))
        assert self._live is not None
        self._live.update(grid, refresh=True)
