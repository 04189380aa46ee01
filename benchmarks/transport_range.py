"""The emulator's error away from its training pair: across the WMAP7 region, and at the margins.

One box at the WMAP7 best fit is trained on. Others, of another seed, are compared with their own
reference runs. The corners lie at the margins, which enclose the joint 95% region.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import print_table
from cosmoloom import InputError, predict, train, write_snapshot
from cosmoloom.config.generation import REFERENCE_SOLVERS
from cosmoloom.cosmology.boltzmann import linear_power
from cosmoloom.emulation.initial_conditions import (
    STARTING_REDSHIFT,
    displaced_lattice,
    draw_displacements,
)
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.emulation.transport.model import Model
from cosmoloom.snapshots.snapshot import Cosmology, Snapshot
from cosmoloom.statistics.spectra import Reference

KINDS = "initial", "2LPT"


class Box(NamedTuple):
    omega_m: float = 0.284
    omega_b: float = 0.0462
    h: float = 0.69
    ns: float = 0.957
    lnA: float = 3.0
    spacing: float = 1.0
    redshift: float = 0.0


LOW = {"omega_m": 0.158, "omega_b": 0.034, "h": 0.86, "ns": 1.035}
HIGH = {"omega_m": 0.51, "omega_b": 0.065, "h": 0.555, "ns": 0.903}
CASES = {
    "Best fit": Box(),
    "Ωm 0.158, lnA 2.84": Box(**LOW, lnA=2.84),
    "Ωm 0.158, lnA 3.28": Box(**LOW, lnA=3.28),
    "Ωm 0.51, lnA 2.84": Box(**HIGH, lnA=2.84),
    "Ωm 0.51, lnA 3.28": Box(**HIGH, lnA=3.28),
    "Ωm 0.23, h 0.77": Box(omega_m=0.23, omega_b=0.037, h=0.77),
    "Ωm 0.35, h 0.62": Box(omega_m=0.35, omega_b=0.057, h=0.62),
    "Spacing 0.92": Box(spacing=0.92),
    "Spacing 1.045": Box(spacing=1.045),
    "Spacing 1.09": Box(spacing=1.09),
    "z = 0.049": Box(redshift=0.049),
}


def simulate(box: Box, side: int, seed: int) -> dict[str, Snapshot]:
    spectrum = {name: getattr(box, name) for name in ("omega_m", "omega_b", "h", "ns", "lnA")}
    power = partial(linear_power, cosmology=Cosmology(**spectrum))
    displacements = draw_displacements(power, side=side, box_size=side * box.spacing, seed=seed)
    cosmology = Cosmology(box.omega_m, 1 - box.omega_m, box.h, box.omega_b)
    initial = displaced_lattice(displacements, cosmology, STARTING_REDSHIFT)
    return {
        "initial": initial,
        "2LPT": displaced_lattice(displacements, cosmology, box.redshift),
        "exact": evolve(initial, box.redshift, **REFERENCE_SOLVERS["best"].model_dump()),
    }


def train_models(side: int) -> dict[str, Model]:
    with tempfile.TemporaryDirectory() as folder:
        for name, snapshot in simulate(Box(), side, seed=1).items():
            write_snapshot(Path(folder, name), snapshot)
        return {
            kind: train([(Path(folder, kind), Path(folder, "exact"))], rewind=False)
            for kind in KINDS
        }


def errors(side: int) -> Iterator[tuple[str, ...]]:
    models = train_models(side)
    for name, box in CASES.items():
        runs = simulate(box, side, seed=2)
        reference = Reference(runs["exact"].positions, side * box.spacing, box.spacing)
        cells = []
        for kind, model in models.items():
            if model.solver and box.redshift != model.redshift:
                cells.append("always evolved to the model's redshift")
                continue
            try:
                ratios = reference.compare(predict(model, runs[kind]).positions).power_ratio
                cells.append(" ".join(f"{ratio:.3f}" for ratio in ratios[1:]))
            except InputError:
                cells.append("refused")
        yield name, *cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=48, help="particles along the box")
    title = "Power over the reference run's at k = 0.5, 1, 2 and 3 per spacing"
    print_table(
        title,
        ["Box", "From initial conditions", "From 2LPT as it is"],
        errors(parser.parse_args().side),
    )


if __name__ == "__main__":
    main()
