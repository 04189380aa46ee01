"""`cosmoloom haloes` on a large snapshot, such as `solver_scale` keeps, in that one's units.

OMP_NUM_THREADS=1 mpiexec -n 2 python -m benchmarks.halo_scale SNAPSHOT HALOES.hdf5
"""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from cosmoloom import open_snapshot
from cosmoloom.catalogues.finding import find_in_file
from cosmoloom.runtime.launch import run_on_ranks
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.usage import cpu_seconds, peak_megabytes


def main(world: World) -> None:
    (snapshot, output), start = map(Path, sys.argv[1:]), time.perf_counter()
    summary = find_in_file(snapshot, output, world, {}, {})
    used = np.sum(world.allgather((1e6 * cpu_seconds(), 2**20 * peak_megabytes())), axis=0)
    if world.is_root:
        n = open_snapshot(snapshot).header.n_particles
        heads = ["Particles", "Ranks", "Seconds", "CPU µs a particle", "Peak bytes a particle"]
        print_table(summary, heads, [(n, world.size, time.perf_counter() - start, *used / n)])


if __name__ == "__main__":
    sys.exit(run_on_ranks(None, main))
