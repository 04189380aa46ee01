"""What the benchmarks share: a clock, a table and the place of the real data."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("COSMOLOOM_SHARED", ROOT.parent / "shared"))


def best_time(
    work: Callable[[], object], *, repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The seconds that the fastest of `repeats` calls took, so that compilation is left out."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def best_cpu_time(work: Callable[[], Any], *, repeats: int = 1) -> tuple[float, Any]:
    """`best_time` in CPU seconds, and what the last call returned."""
    results = []
    seconds = best_time(lambda: results.append(work()), repeats=repeats, clock=time.process_time)
    return seconds, results[-1]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        cells = (f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in row)
        print(f"| {' | '.join(cells)} |", flush=True)
