"""Models of users' inputs, trained on one GADGET-4 run, in fresh boxes with larger clusters.

Of the ten boxes, the last two have the highest peak of a hundred and of a thousand seeds.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.shipped_model import row
from benchmarks.solver import RUNS
from benchmarks.timing import print_table
from cosmoloom import Cosmology, InputError, predict, read_snapshot, simulate, train, write_snapshot
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.emulation.shipped.boxes import highest_peak_seed
from cosmoloom.emulation.shipped.training import compared
from cosmoloom.snapshots.snapshot import Snapshot

COSMOLOGY, SIDE = Cosmology(0.27, 0.73, 0.7), 64
MESHES = {
    f"{steps} steps, {factor}× mesh": partial(evolve, redshift=0, steps=steps, mesh_factor=factor)
    for steps, factor in [(10, 1), (10, 2), (30, 2)]
}
Rows = Iterator[tuple[object, ...]]


def boxes() -> Iterator[tuple[int, Snapshot, Snapshot]]:
    """Each seed with its initial conditions and its 2LPT, on a lattice as GADGET-4's are."""
    log_k, log_power = np.log(np.loadtxt(RUNS / "linear_pk.txt").T[:2])

    def power(k: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(np.log(k), log_k, log_power))

    peaks = (
        highest_peak_seed(power, SIDE, seeds) for seeds in (range(400, 500), range(3000, 4000))
    )
    for seed in *range(301, 309), *peaks:
        field = draw_displacements(power, side=SIDE, box_size=SIDE, seed=seed)
        initial, late = (displaced_lattice(field, COSMOLOGY, z) for z in (49, 0))
        yield (
            seed,
            *(replace(b, header=replace(b.header, generated=False)) for b in (initial, late)),
        )


def rows(folder: Path) -> Rows:
    def trained(cheap: Path) -> partial[Snapshot]:
        return partial(predict, train([(cheap, RUNS / "seed1/nbody.hdf5")]))

    routes = {"2LPT, rewound": trained(RUNS / "seed1/lpt.hdf5")}
    routes["2LPT as it is"] = partial(routes["2LPT, rewound"], rewind=False)
    routes["Initial conditions"] = trained(RUNS / "seed1/ics.hdf5")
    for name, run in MESHES.items():
        write_snapshot(folder / "cheap.hdf5", run(read_snapshot(RUNS / "seed1/ics.hdf5")))
        routes[name] = trained(folder / "cheap.hdf5")
    for seed, initial, late in boxes():
        exact = simulate(initial, accuracy="reference")
        for name, route in routes.items():
            cheap = MESHES[name](initial) if name in MESHES else late if "2LPT" in name else initial
            try:
                predicted = route(cheap)
            except InputError as error:
                yield name, "", seed, str(error).split(":")[0], "", "", "", ""
                continue
            errors, expected = compared(predicted, exact, str(seed)), predicted.expected_error
            yield name, errors.largest_halo, *row(errors), f"{100 * expected['power'][-1]:.1f}"


if __name__ == "__main__":
    header = ["Input", "Largest halo", "Seed", "Power, %, k = 0.2 0.5 1 2 3", "r at k = 3"]
    header += ["Redshift space, %", "Haloes of 50+ / exact", "Expected at k = 3, %"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Larger clusters", header, sorted(rows(Path(folder)), key=lambda row: row[0]))
