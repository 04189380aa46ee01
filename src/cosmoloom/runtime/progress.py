"""Progress of long work: one live line on a terminal, plain lines in a log."""

import logging
import sys
import time
from typing import Self

logger = logging.getLogger(__name__)

TERMINAL_SECONDS = 0.2
LOG_SECONDS = 10.0


class Progress:
    """Reports how much of `total` is done. Work that ends before the first report stays silent.

    Like the log, it shows only where the ``cosmoloom`` logger is set to INFO.
    """

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label, self._total = label, total
        self._live = sys.stderr.isatty()
        self._start = self._shown = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live and self._shown > self._start:
            sys.stderr.write("\r\x1b[K")

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        interval = TERMINAL_SECONDS if self._live else LOG_SECONDS
        if now - self._shown < interval or not logger.isEnabledFor(logging.INFO):
            return
        self._shown = now
        count = f"{done:,}" if self._total is None else f"{done:,} of {self._total:,}"
        line = f"{self._label}: {count}, {now - self._start:.0f} s{', ' if note else ''}{note}"
        if self._live:
            sys.stderr.write(f"\r\x1b[K{line}")
            sys.stderr.flush()
        else:
            logger.info(line)
