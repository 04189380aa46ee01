"""What the constraints stage costs besides the likelihood: storing, resuming, results and plots."""

import json
import operator
import sqlite3
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import toys
from benchmarks.timing import best_time, print_table
from cosmoloom.constraints.assembly import join_terms
from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.writing import write_results
from cosmoloom.constraints.settings import ParameterSettings, SearchSettings
from cosmoloom.likelihoods.protocol import Description
from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.regions.calls.evaluations import in_process
from cosmoloom.regions.calls.resuming import resumable_search
from cosmoloom.regions.search.strategy import search_region
from cosmoloom.stages.constraints import plot_corner

BATCH = 4
FREE_LIKELIHOOD = partial(operator.mul, 2.0)


def batches(n_calls):
    return np.random.default_rng(0).random((n_calls // BATCH, BATCH, 6))


def durable_calls(n_calls, folder):
    def search(evaluate, known):
        return [evaluate(points) for points in batches(n_calls)]

    with ChildPool(partial(partial, FREE_LIKELIHOOD)) as pool:
        resumable_search(search, pool, folder=folder, identity={})


def standard_library_calls(n_calls, folder):
    """The same promise from a process pool and SQLite, which commits each call."""
    with ProcessPoolExecutor(1) as pool, closing(sqlite3.connect(folder / "calls.db")) as database:
        database.execute("pragma journal_mode = wal")  # its fastest, though unsafe over a network
        database.execute("pragma synchronous = full")
        database.execute("create table calls (point, residuals)")
        for points in batches(n_calls):
            for point, value in zip(points, pool.map(FREE_LIKELIHOOD, points), strict=True):
                with database:
                    database.execute("insert into calls values (?, ?)", (point.data, value.data))


def store_rows(scratch):
    peer = best_time(partial(standard_library_calls, 2000, scratch), repeats=1) / 2000
    for n_calls in (2000, 20_000):
        run = partial(durable_calls, n_calls, scratch / str(n_calls))
        start = time.process_time()
        fresh = best_time(run, repeats=1) / n_calls
        cpu = (time.process_time() - start) / n_calls
        resumed = best_time(run, repeats=1) / n_calls
        yield n_calls, 1e3 * fresh, 1e3 * cpu, 1e3 * resumed, 1e3 * peer, peer / fresh


def result_rows(scratch):
    for n_parameters in (2, 6, 20):
        toy = toys.gaussian(n_parameters)
        region = search_region(in_process(toy.residuals), toy.bounds)
        box = {f"p{n}": tuple(ends) for n, ends in enumerate(toy.bounds.tolist())}
        problem = join_terms([Description(label="toy", load=print)], ParameterSettings(bounds=box))
        marks = [time.process_time()]
        write_results(scratch, Findings(problem, region), SearchSettings(), 0, {})
        marks.append(time.process_time())
        figures = [scratch / "corner.png", scratch / "corner.pdf"]
        plot_corner(scratch / "summary.json", scratch / "profiles.json", figures)
        marks.append(time.process_time())
        n_panels = len(json.loads((scratch / "profiles.json").read_bytes())["surfaces"])
        yield n_parameters, n_panels, *np.diff(marks).tolist()


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "A call in a child process, synced to disk (ms a call)",
            [
                "Calls",
                "First run",
                "Its parent's CPU",
                "Resumed",
                "Process pool and SQLite",
                "Ratio",
            ],
            store_rows(Path(folder)),
        )
        print_table(
            "Results from the surrogate (CPU s)",
            ["Parameters", "Contour panels", "All results", "Corner plot"],
            result_rows(Path(folder)),
        )


if __name__ == "__main__":
    main()
