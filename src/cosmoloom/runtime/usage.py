"""What this process has used."""

import atexit
import gc
import os
import resource
import sys


def cpu_seconds() -> float:
    """User and system time of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def peak_megabytes() -> float:
    """The largest resident memory of this process so far."""
    unit = 1 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def collect_garbage_seldom() -> None:
    """Searching the libraries' objects for cycles, above all at exit, is a fifth of a short job."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
