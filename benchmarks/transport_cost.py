"""Error against cost for the emulator and for a plain solver, at several settings of each.

Draws ``docs/images/error_against_cost.png``. The emulator's cost is that of the whole command, and
the plain solver's leaves out start-up and files.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.solver import RUNS, plain_pm
from benchmarks.timing import ROOT, best_time, print_table
from benchmarks.transport import ONE_CORE, predict_command
from benchmarks.transport_accuracy import yardstick
from cosmoloom import train
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.report.figures.style import BLUE, VERMILION, new_figure, save_figure
from cosmoloom.runtime.usage import cpu_seconds

PLAIN, OURS = "Plain particle mesh", "Cosmoloom, whole command"
PLAIN_SETTINGS = (10, 1), (10, 2), (20, 2), (20, 4), (60, 4)  # steps, mesh factor
OUR_SETTINGS = {
    "from 2LPT": ("lpt.hdf5", None),
    "12 steps": ("ics.hdf5", Solver(steps=12)),
    "default": ("ics.hdf5", Solver()),
    "80 steps": ("ics.hdf5", Solver(steps=80, softening=0.14)),
}


class Point(NamedTuple):
    code: str
    setting: str
    seconds: float
    power_error: float
    decorrelation: float


def points(folder: Path) -> Iterator[Point]:
    model, output = folder / "model.h5", folder / "output.hdf5"

    def scored(code: str, setting: str, seconds: float) -> Point:
        scores = yardstick(output, "seed2")
        worst = max(abs(ratio - 1) for ratio in scores["power_ratio"])
        return Point(code, setting, seconds, 100 * worst, 100 * (1 - scores["correlation"][-1]))

    for steps, mesh_factor in PLAIN_SETTINGS:
        seconds = plain_pm(RUNS / "seed2/ics.hdf5", output, steps, mesh_factor)
        yield scored(PLAIN, f"{steps} steps, {mesh_factor}×", seconds)
    for setting, (file, solver) in OUR_SETTINGS.items():
        train([(RUNS / "seed1" / file, RUNS / "seed1/nbody.hdf5")], solver=solver).save(model)
        command = partial(predict_command, model, RUNS / "seed2" / file, output)
        yield scored(OURS, setting, best_time(command, repeats=2, clock=cpu_seconds))


def draw(measured: list[Point]) -> None:
    figure, panels = new_figure(1, 2, size=(9, 4.2), sharex=True)
    labels = {
        "power_error": "Largest error in power, k = 0.2 to 3 h/Mpc (%)",
        "decorrelation": "1 - correlation at k = 3 h/Mpc (%)",
    }
    for axes, (error, label) in zip(panels, labels.items(), strict=True):
        for code, colour, marker in (PLAIN, VERMILION, "s"), (OURS, BLUE, "o"):
            own = {p.setting: (p.seconds, getattr(p, error)) for p in measured if p.code == code}
            axes.loglog(*zip(*own.values(), strict=True), marker, color=colour, label=code)
            offset, side = ((6, 0), "left") if code == PLAIN else ((-6, -3), "right")
            for setting, place in own.items():
                axes.annotate(setting, place, offset, textcoords="offset points", ha=side, size=7)
        axes.set(xlabel="CPU time on one core (s)", ylabel=label, xlim=(0.4, 200))
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:g}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle("64³ particles in 64 Mpc/h at z = 0, against GADGET-4; trained on another seed")
    save_figure(figure, ROOT / "docs/images/error_against_cost.png")


def main() -> None:
    os.environ.update(ONE_CORE)
    with tempfile.TemporaryDirectory() as folder:
        measured = list(points(Path(folder)))
    header = ["Code", "Setting", "CPU s", "Largest error in power, %", "1 - r at k = 3, %"]
    print_table("Error against cost", header, measured)
    draw(measured)


if __name__ == "__main__":
    main()
