"""Progress of long work: a bar on a terminal, plain lines in a log."""

import logging
import os
import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

logger = logging.getLogger(__name__)

TERMINAL_SECONDS = 0.3
SECONDS_VARIABLE = "COSMOLOOM_PROGRESS_SECONDS"
LOG_SECONDS = float(os.environ.get(SECONDS_VARIABLE, 10))
"""A live display that follows the log asks for lines more often."""


def bars() -> "rich.progress.Progress":
    """A live display on the standard error. Its tasks take a field ``note``."""
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )


class Progress:
    """Reports how much of `total` is done. Work that ends before the first report stays silent.

    Like the log, it shows only where the ``cosmoloom`` logger is set to INFO.
    """

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label, self._total = label, total
        self._on_terminal = sys.stderr.isatty()
        self._start = self._shown = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        interval = TERMINAL_SECONDS if self._on_terminal else LOG_SECONDS
        if now - self._shown < interval or not logger.isEnabledFor(logging.INFO):
            return
        self._shown = now
        if not self._on_terminal:
            count = f"{done:,}" if self._total is None else f"{done:,} of {self._total:,}"
            logger.info(
                "%s: %s, %.0f s%s", self._label, count, now - self._start, note and f", {note}"
            )
            return
        if self._bar is None:
            self._bar = bars()
            self._bar.add_task(self._label, total=self._total, completed=done, note=note)
            self._bar.tasks[0].start_time = self._start
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, note=note)
