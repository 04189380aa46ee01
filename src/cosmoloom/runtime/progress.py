"""Progress of long work: a bar on a terminal, plain lines in a log."""

import logging
import os
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

logger = logging.getLogger(__name__)

TERMINAL_SECONDS = 0.3
SECONDS_VARIABLE = "COSMOLOOM_PROGRESS_SECONDS"
LOG_SECONDS = float(os.environ.get(SECONDS_VARIABLE, 10))
"""A live display that follows the log asks for lines more often."""


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _live(label: str) -> "rich.progress.Progress":
    """A line on the standard error that vanishes at its end. Its task takes a field ``note``."""
    from rich import console, progress, table

    line = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=12),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False, table_column=table.Column()),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    line.add_task(label, total=None, note="")
    return line


def waiting(label: str) -> AbstractContextManager[object]:
    """On a terminal, shows that work goes on which cannot tell how far it is."""
    return _live(label) if sys.stderr.isatty() else nullcontext()


class Progress:
    """Reports how much of `total` is done. Work that ends before the first report stays silent.

    Like the log, it shows only where the ``cosmoloom`` logger is set to INFO.
    """

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label, self._total = label, total
        self._on_terminal = sys.stderr.isatty()
        self._start = self._shown = time.monotonic()
        self._first: tuple[float, int] | None = None
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def _count(self, done: int, now: float) -> str:
        """The pace is taken from the first update on, since that one waits for the compiler."""
        if self._total is None:
            return f"{done:,}"
        count = f"{done:,} of {self._total:,}"
        if self._first and self._first[1] < done < self._total:
            pace = (now - self._first[0]) / (done - self._first[1])
            count += f", about {duration(pace * (self._total - done))} left"
        return count

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        self._first = self._first or (now, done)
        interval = TERMINAL_SECONDS if self._on_terminal else LOG_SECONDS
        if now - self._shown < interval or not logger.isEnabledFor(logging.INFO):
            return
        self._shown = now
        state = "; ".join(filter(None, [self._count(done, now), note]))
        if not self._on_terminal:
            logger.info("%s: %s", self._label, state)
            return
        if self._bar is None:
            self._bar = _live(self._label)
            self._bar.tasks[0].start_time = self._start
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], total=self._total, completed=done, note=state)
