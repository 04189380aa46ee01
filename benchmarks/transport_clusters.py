"""A model of 2LPT, trained on one GADGET-4 run, against the solver in ten fresh boxes.

The last box has the highest peak of a hundred seeds, and so the largest cluster. It has a reference
run, and the others the solver's fast setting, which is within 2% of one.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.solver import RUNS
from benchmarks.timing import print_table
from cosmoloom import Cosmology, InputError, predict, simulate, train
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.shipped.boxes import highest_peak_seed
from cosmoloom.emulation.shipped.training import compared

COSMOLOGY, SIDE = Cosmology(0.27, 0.73, 0.7), 64


def rows() -> Iterator[tuple[object, ...]]:
    log_k, log_power = np.log(np.loadtxt(RUNS / "linear_pk.txt").T[:2])

    def power(k: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(np.log(k), log_k, log_power))

    model = train([(RUNS / "seed1/lpt.hdf5", RUNS / "seed1/nbody.hdf5")])
    for seed in *range(101, 110), highest_peak_seed(power, SIDE, range(200, 300)):
        field = draw_displacements(power, side=SIDE, box_size=SIDE, seed=seed)
        initial, accuracy = (
            displaced_lattice(field, COSMOLOGY, 49),
            "fast" if seed < 200 else "reference",
        )
        exact = simulate(initial, accuracy=accuracy, corrected=False, fluid=False)
        try:
            errors = compared(predict(model, displaced_lattice(field, COSMOLOGY, 0)), exact, "", 0)
        except InputError as error:
            yield seed, "", error, ""
            continue
        listed = " ".join(f"{100 * error:+.1f}" for error in errors.power)
        yield seed, errors.largest_halo, listed, errors.correlation[-1]


if __name__ == "__main__":
    header = ["Seed", "Largest halo", "Power, %, k = 0.2 0.5 1 2 3", "r at k = 3"]
    print_table("From 2LPT", header, rows())
