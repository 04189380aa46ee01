"""The built-in solver beside a plain particle-mesh code, at equal settings and on two threads."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.tiling import write_tiling
from benchmarks.timing import SHARED, best_time, print_table
from cosmoloom import read_snapshot
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.solver import evolve

RUNS = SHARED / "data/nbody"
CASES = (1, 20, 2), (1, 20, 4), (2, 5, 2)  # tiles a side, steps, mesh factor


def plain_pm(initial: Path, output: Path, steps: int, mesh_factor: int) -> float:
    """Run the plain code to z = 0, and return the seconds of its solver alone."""
    command = [sys.executable, SHARED / "tools/plain-pm", initial, output, steps, mesh_factor]
    return float(subprocess.check_output(list(map(str, command))))


def seconds_on_one_and_two_threads(initial: Path, solver: Solver) -> list[float]:
    run = partial(evolve, read_snapshot(initial), 0.0, **solver.model_dump())
    return [best_time(partial(run, n_threads=n), repeats=2) for n in (1, 2)]


def rows(folder: Path) -> Iterator[tuple[object, ...]]:
    for n_tiles, steps, mesh_factor in CASES:
        initial = folder / "initial.hdf5"
        write_tiling(initial, read_snapshot(RUNS / "seed2/ics.hdf5"), n_tiles)
        plain = plain_pm(initial, folder / "plain.hdf5", steps, mesh_factor)
        solver = Solver(steps=steps, mesh_factor=mesh_factor, softening=None)
        one, two = seconds_on_one_and_two_threads(initial, solver)
        name = f"{64 * n_tiles}³, {steps} steps, {mesh_factor}× mesh"
        yield name, plain, one, plain / one, two, one / two
    one, two = seconds_on_one_and_two_threads(RUNS / "seed2/ics.hdf5", Solver())
    yield "64³, the emulator's fast run, with pairs", "", one, "", two, one / two


def main() -> None:
    header = ["Run", "Plain, s", "One thread, s", "Times faster", "Two threads, s", "Times one"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Solver", header, rows(Path(folder)))


if __name__ == "__main__":
    main()
