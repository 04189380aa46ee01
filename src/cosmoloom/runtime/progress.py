"""Progress of long work: a bar on a terminal, plain lines in a log."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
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


class _Screen:
    """The lines that a terminal shows while work goes on. Other output passes above them."""

    def __init__(self) -> None:
        self._bars: rich.progress.Progress | None = None

    @contextmanager
    def line(self, label: str, start: float) -> Iterator[Callable[..., None]]:
        """Gives the function that sets a new line's ``total``, ``completed`` and ``note``."""
        with ExitStack() as stack:
            if (bars := self._bars) is None:
                bars = self._bars = stack.enter_context(_new_bars())
                stack.callback(setattr, self, "_bars", None)
            task = bars.add_task(label, total=None, note="")
            bars.tasks[-1].start_time = start
            yield partial(bars.update, task)
            if len(bars.tasks) > 1:
                bars.remove_task(task)


def _new_bars() -> "rich.progress.Progress":
    from rich import console, progress, table

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=12),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False, table_column=table.Column()),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    )


_SCREEN = _Screen()


class AboveTheBars(logging.StreamHandler):
    """Writes to whatever the standard error is at the time, since a live line stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def waiting(label: str) -> AbstractContextManager[object]:
    """On a terminal, shows that work goes on which cannot tell how far it is."""
    return _SCREEN.line(label, time.monotonic()) if sys.stderr.isatty() else nullcontext()


class Progress:
    """Reports how much of `total` is done. Work that ends before the first report stays silent.

    Like the log, it shows only where the ``cosmoloom`` logger is set to INFO.
    """

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label, self._total = label, total
        self._on_terminal = sys.stderr.isatty()
        self._start = self._shown = time.monotonic()
        self._first: tuple[float, int] | None = None
        self._show: Callable[..., None] | None = None
        self._ending = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._ending.close()

    def _count(self, done: int, now: float) -> str:
        """The pace is taken from the first update on, since that one waits for the compiler."""
        if self._total is None:
            return f"{done:,}"
        count = f"{done:,} of {self._total:,}"
        if self._first and self._first[1] < done < self._total:
            pace = (now - self._first[0]) / (done - self._first[1])
            count += f", about {duration(max(1, pace * (self._total - done)))} left"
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
        if self._show is None:
            self._show = self._ending.enter_context(_SCREEN.line(self._label, self._start))
        self._show(total=self._total, completed=done, note=state)
