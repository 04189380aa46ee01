"""A model of 2LPT, trained on one GADGET-4 run, against reference runs of ten fresh boxes.

The last box has the highest peak of a hundred seeds, and so a large cluster.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.shipped_model import row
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
    for seed in *range(301, 310), highest_peak_seed(power, SIDE, range(400, 500)):
        field = draw_displacements(power, side=SIDE, box_size=SIDE, seed=seed)
        initial, late = (  # on a lattice, as GADGET-4's are
            replace(box, header=replace(box.header, generated=False))
            for box in (displaced_lattice(field, COSMOLOGY, z) for z in (49, 0))
        )
        exact = simulate(initial, accuracy="reference")
        for route, rewind in ("Rewound", None), ("As it is", False):
            try:
                errors = compared(predict(model, late, rewind=rewind), exact, str(seed), 0)
            except InputError as error:
                yield route, "", seed, error, "", "", ""
                continue
            yield route, errors.largest_halo, *row(errors)


if __name__ == "__main__":
    header = ["Route", "Largest halo", "Seed", "Power, %, k = 0.2 0.5 1 2 3", "r at k = 3"]
    print_table("From 2LPT", [*header, "Redshift space, %", "Haloes of 50+ / exact"], rows())
