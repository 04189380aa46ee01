"""The built-in solver's speed beside a plain particle mesh, PySCo, and release 0.1.0.

PYSCO_PYTHON names a Python that has ``pysco-nbody`` and h5py, and COSMOLOOM_RELEASED the ``src``
folder of a checkout of 0.1.0. Without them, those tables are left out.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.solver_accuracy import REDSHIFTS, RUNS, against_gadget, per_cent
from benchmarks.tiling import write_tiling
from benchmarks.timing import ROOT, SHARED, best_cpu_time, best_time, print_table
from cosmoloom import read_snapshot, simulate
from cosmoloom.emulation.particle_mesh.settings import FAST, Solver
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.snapshots.snapshot import Snapshot

CASES = (1, 20, 2), (1, 20, 4), (2, 5, 2)  # tiles a side, steps, mesh factor
FEWER = FAST.model_copy(update={"steps": 22, "softening": 0.17, "substep_from": 0.7})
RELEASED_STEPS = 28, 48
RELEASED = """
import sys, time
from cosmoloom import read_snapshot, write_snapshot
from cosmoloom.emulation.particle_mesh.solver import evolve

initial, redshift, steps = read_snapshot(sys.argv[1]), float(sys.argv[3]), int(sys.argv[4])
evolve(initial, 48.0, steps=1, mesh_factor=2, softening=0.19)  # loads the compiled code
start = time.process_time()
evolved = evolve(initial, redshift, steps=steps, mesh_factor=2, softening=0.19)
print(time.process_time() - start)
write_snapshot(sys.argv[2], evolved)
"""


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
    one, two = seconds_on_one_and_two_threads(RUNS / "seed2/ics.hdf5", FAST)
    yield "64³, the fast run, with pairs", "", one, "", two, one / two


def beside_pysco(python: str, folder: Path) -> Iterator[tuple[object, ...]]:
    path, output = RUNS / "seed2/ics.hdf5", folder / "pysco.npy"
    initial = read_snapshot(path)

    def row(name: str, seconds: float, evolved: Snapshot) -> tuple[object, ...]:
        return name, seconds, per_cent(against_gadget(evolved, "seed2")["power_ratio"])

    for cells in 64, 128:
        command = [python, "-P", ROOT / "benchmarks/pysco_run.py", path, output, str(cells), "10"]
        seconds = float(subprocess.check_output(command).split()[-1])
        evolved = replace(initial, header=replace(initial.header, redshift=0.0))
        yield row(f"PySCo, {cells}³ cells", seconds, replace(evolved, positions=np.load(output)))
    for name, work in {
        "The mesh alone, 1×, 16 steps": partial(evolve, steps=16, mesh_factor=1),
        "The mesh alone, 2×, 20 steps": partial(evolve, steps=20, mesh_factor=2),
        "Solver alone, fast": partial(simulate, corrected=False),
        "Default, with the shipped model": simulate,
    }.items():
        yield row(name, *best_cpu_time(partial(work, initial, 0.0), repeats=2))


def beside_released(source: str, folder: Path) -> Iterator[tuple[object, ...]]:
    for run, redshift in REDSHIFTS.items():
        initial, output = RUNS / run / "ics.hdf5", folder / "released.hdf5"
        work = partial(evolve, read_snapshot(initial), redshift)
        results = [best_cpu_time(partial(work, **each.model_dump())) for each in (FEWER, FAST)]
        for steps in RELEASED_STEPS:
            command = [sys.executable, "-c", RELEASED, initial, output, str(redshift), str(steps)]
            printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": source})
            results.append((float(printed), read_snapshot(output)))
        ratios = (np.array(against_gadget(box, run)["power_ratio"]) for _, box in results)
        worst = (100 * np.abs(each - 1).max() for each in ratios)
        yield run, *(f"{s:.1f} s; {w:.1f}%" for (s, _), w in zip(results, worst, strict=True))


def main() -> None:
    header = ["Run", "Plain, s", "One thread, s", "Times faster", "Two threads, s", "Times one"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table("Solver", header, rows(folder))
        os.environ["OMP_NUM_THREADS"] = "1"
        if python := os.environ.get("PYSCO_PYTHON"):
            header = ["seed2, one core", "CPU s", "Power, %, k = 0.2 0.5 1 2 3"]
            print_table("Beside PySCo", header, beside_pysco(python, folder))
        if source := os.environ.get("COSMOLOOM_RELEASED"):
            header = [
                "Run",
                "22 steps",
                "--uncorrected",
                *(f"0.1.0, {steps} steps" for steps in RELEASED_STEPS),
            ]
            print_table("CPU time; worst error in power", header, beside_released(source, folder))


if __name__ == "__main__":
    main()
