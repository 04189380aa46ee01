"""The shipped model against four GADGET-4 runs, beside the solver alone at its best settings.

Draws ``docs/images/error_against_cost.png``. All times are CPU seconds on one core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.solver import FEWER, RUNS, plain_pm
from benchmarks.timing import ROOT, best_time, print_table
from benchmarks.transport import ONE_CORE
from cosmoloom import generate, read_snapshot, simulate, write_snapshot
from cosmoloom.emulation.particle_mesh.gravity import Gravity
from cosmoloom.emulation.particle_mesh.settings import CHEAP, FAST, REFERENCE, Solver
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.emulation.shipped.boxes import plans
from cosmoloom.emulation.shipped.card import COUNTABLE, worst_errors
from cosmoloom.emulation.shipped.cheap_run import CheapGravity
from cosmoloom.emulation.shipped.errors import HeldOut
from cosmoloom.emulation.shipped.model import shipped_model
from cosmoloom.emulation.shipped.training import compared, held_out_errors
from cosmoloom.report.figures.style import BLUE, VERMILION, new_figure, save_figure
from cosmoloom.runtime.usage import cpu_seconds
from cosmoloom.snapshots.snapshot import Snapshot

EXACT = {
    "seed1": "nbody_fine.hdf5",
    "seed2": "nbody_fine.hdf5",
    "z1_seed11": "nbody.hdf5",
    "z1_seed12": "nbody.hdf5",
}
MODEL = "Shipped model"
ALONE = {
    "mesh alone": Solver(steps=24, softening=None),
    "12 steps": CHEAP.model_copy(update={"steps": 12}),
    "22 steps": FEWER,
    "--uncorrected": FAST,
    "48 steps": FAST.model_copy(update={"steps": 48}),
    "reference": REFERENCE,
}
ON_TEST_BOXES = {
    "model": (shipped_model(), CHEAP),
    "22": (None, FEWER),
    "uncorrected": (None, FAST),
    "48": (None, ALONE["48 steps"]),
    "reference": (None, REFERENCE.model_copy(update={"steps": 60})),  # shows what chance does
}
GOALS = {"power": 2.0, "redshift_space": 3.0, "haloes": 5.0}  # %


class Point(NamedTuple):
    """One way to run, with its time for all four boxes and its worst errors, in %."""

    setting: str
    seconds: float
    power: float
    redshift_space: float
    correlation: float
    haloes: float


def measured(setting: str, run: Callable[[Snapshot, float], Snapshot]) -> Point:
    seconds, found = 0.0, []
    for name, file in EXACT.items():
        initial, exact = (read_snapshot(RUNS / name / each) for each in ("ics.hdf5", file))
        start = time.process_time()
        evolved = run(initial, round(exact.redshift, 6))
        seconds += time.process_time() - start
        found.append(compared(evolved, exact, name))
    if setting != "mesh alone":
        header = ["Run", "Power, %", "r at k = 3", "Redshift space, %", "Haloes of 50+ / exact"]
        print_table(f"{setting}, at k = 0.2 0.5 1 2 3 per spacing", header, map(row, found))
    return Point(
        setting,
        seconds,
        100 * np.abs([each.power for each in found]).max(),
        100 * np.abs([each.redshift_space_power[:4] for each in found]).max(),
        min(each.correlation[-1] for each in found),
        100 * max(abs(each.haloes[0] / each.haloes[1] - 1) for each in found),
    )


def row(errors: HeldOut) -> tuple[object, ...]:
    power, distorted = (
        " ".join(f"{100 * error:+.1f}" for error in each)
        for each in (errors.power, errors.redshift_space_power)
    )
    return errors.box, power, errors.correlation[-1], distorted, "{} / {}".format(*errors.haloes)


def points() -> Iterator[Point]:
    small = generate(16, 16.0, linear_power=lambda k: 60 / (k + 0.1) ** 2, cosmology="quijote")
    for corrected in True, False:  # compiles
        simulate(small, corrected=corrected)
    yield measured(MODEL, simulate)
    for setting, solver in ALONE.items():
        yield measured(setting, partial(evolve, **solver.model_dump()))


def draw(model: Point, *alone: Point) -> None:
    figure, panels = new_figure(1, 2, size=(9, 4.2), sharex=True, sharey=True)
    titles = {"power": "Real space, k ≤ 3 per spacing", "redshift_space": "Redshift space, k ≤ 2"}
    for axes, (error, title) in zip(panels, titles.items(), strict=True):
        places = {
            point.setting: (point.seconds / len(EXACT), getattr(point, error)) for point in alone
        }
        axes.loglog(*zip(*places.values(), strict=True), "s", color=VERMILION, label="Solver alone")
        own = model.seconds / len(EXACT), getattr(model, error)
        axes.loglog(*own, "o", color=BLUE, markersize=9, label=MODEL)
        axes.axhline(GOALS[error], color="grey", linestyle=":", label="Goal")
        for number, (setting, place) in enumerate(places.items()):
            offset = 0, -14 if number % 2 else 8
            axes.annotate(setting, place, offset, textcoords="offset points", size=8, ha="center")
        axes.set(
            xlabel="CPU time for 64³ particles (s)", title=title, xlim=(0.4, 10), ylim=(0.25, 80)
        )
        axes.set_yticks([0.5, 1, 2, 3, 5, 10, 30])
        axes.set_xticks([0.5, 1, 2, 5, 10])
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
    panels[0].set_ylabel("Worst error in power of four GADGET-4 runs (%)")
    panels[1].legend()
    save_figure(figure, ROOT / "docs/images/error_against_cost.png")


def beside_plain_mesh(folder: Path) -> Iterator[tuple[object, ...]]:
    initial, output = folder / "ics.hdf5", folder / "output.hdf5"
    write_snapshot(initial, generate(128, 128.0, "quijote", seed=1))
    command = [sys.executable, "-m", "cosmoloom", "simulate", initial, "-o", output]
    ours = best_time(partial(subprocess.run, command, check=True), repeats=1, clock=cpu_seconds)
    plain = plain_pm(initial, output, 20, 4)
    yield ours, plain, ours / plain


class Alone(CheapGravity):
    haste = Gravity.haste


def meets_the_goals(errors: HeldOut) -> bool:
    own, exact = errors.haloes
    return bool(
        100 * np.abs(errors.power).max() <= GOALS["power"]
        and 100 * np.abs(errors.redshift_space_power[:4]).max() <= GOALS["redshift_space"]
        and (exact < COUNTABLE or 100 * abs(own / exact - 1) <= GOALS["haloes"])
    )


def on_test_boxes(folder: Path, names: list[str]) -> Iterator[tuple[object, ...]]:
    for name in names:
        forces, solver = ON_TEST_BOXES[name]
        forces, start = forces or Alone, time.process_time()
        boxes = (folder / f"{plan.name}.h5" for plan in plans("test"))
        found = [each for box in boxes for each in held_out_errors(forces, box, solver)]
        power = 100 * np.abs([each.power for each in found]).max(axis=1)
        counts = (power <= GOALS["power"]).sum(), sum(map(meets_the_goals, found))
        yield name, time.process_time() - start, np.median(power), *counts, *worst_errors(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["errors", "time"])
    parser.add_argument("--boxes", type=Path, help="score just these: results/shipped_model/boxes")
    parser.add_argument("--runs", nargs="+", choices=ON_TEST_BOXES, default=list(ON_TEST_BOXES))
    options = parser.parse_args()
    only = options.only
    os.environ.update(ONE_CORE)
    if options.boxes:
        header = ["Run", "CPU s, with scoring", "Median, %", "Power within the goal", "All within"]
        header += ["Power, %", "r", "Redshift space, %", "Haloes"]
        print_table("Test boxes", header, on_test_boxes(options.boxes, options.runs))
        return
    if only != "time":
        found = list(points())
        header = ["Run", "CPU s", "Power, %", "Redshift space, %", "r at k = 3", "Haloes, %"]
        print_table("The worst of the four, and the time for all", header, found)
        draw(*found)
    if only != "errors":
        with tempfile.TemporaryDirectory() as folder:
            header = ["Whole `cosmoloom simulate`", "Plain mesh: 20 steps, 4×", "Ratio"]
            print_table("128³ particles in 128 Mpc/h", header, beside_plain_mesh(Path(folder)))


if __name__ == "__main__":
    main()
