"""Evolve a GADGET-4 run's initial conditions with PySCo, on one core, and print its CPU seconds.

    python -P pysco_run.py ICS.hdf5 OUT.npy CELLS_A_SIDE PER_CENT_A_STEP

It needs only PySCo and h5py, so that it can run in an environment of its own.
"""

import sys
import tempfile
import time
from contextlib import suppress

import h5py
import numpy as np
import pysco.main

PARAMETERS = {
    **{"theory": "newton", "H0": 70, "Om_m": 0.27, "T_cmb": 0, "N_eff": 3.044, "w0": -1, "wa": 0},
    **{"linear_newton_solver": "fft", "mass_scheme": "TSC", "gradient_stencil_order": 5},
    **{"integrator": "leapfrog", "Courant_factor": 1.0, "n_reorder": 25, "z_start": 49},
    **{"nthreads": 1, "verbose": 0, "save_power_spectrum": "no"},
}


def main(initial: str, output: str, cells: str, per_cent: str) -> None:
    with h5py.File(initial) as file:
        box, a = (float(file["Header"].attrs[key]) for key in ("BoxSize", "Time"))
        positions, velocities = (file["PartType1"][key][:] for key in ("Coordinates", "Velocities"))
    clock = {}

    def start(*_: object) -> tuple[np.ndarray, np.ndarray]:
        clock["start"] = time.process_time()
        return positions / np.float32(box), velocities * np.float32(a**1.5 / (100 * box))

    def finish(positions: np.ndarray, *_: object) -> None:
        clock["end"] = time.process_time()
        np.save(output, positions * box)
        raise StopIteration  # rounding can leave its own loop short of the last output

    # Its own reader and writer give way to these, so that only the steps are timed.
    pysco.main.initial_conditions.generate = start
    pysco.main.iostream.write_snapshot_particles = finish
    stated = {"boxlen": box, "npart": len(positions), "ncoarse": int(cells).bit_length() - 1}
    for redshift, step in (40, 0.7), (0, float(per_cent)):  # the first compiles
        with tempfile.TemporaryDirectory() as base, suppress(StopIteration):
            run = {"base": base, "z_out": f"[{redshift}]", "max_aexp_stepping": step}
            pysco.main.run(PARAMETERS | stated | run)
    print(clock["end"] - clock["start"])


if __name__ == "__main__":
    main(*sys.argv[1:])
