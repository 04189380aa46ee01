"""`cosmoloom simulate` on ranks: time, memory, bytes exchanged, and a projection to 2048³.

    python -m benchmarks.solver_scale [--uncorrected] [--folder KEEP] [SIDExRANKS ...]

Each rank has one thread. Boxes have the cosmology and the spacing of `solver_emulator`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import print_table
from cosmoloom import Cosmology, power_spectrum
from cosmoloom.cosmology.boltzmann import linear_power
from cosmoloom.emulation.initial_conditions import generated_box
from cosmoloom.emulation.settings import Box, Method
from cosmoloom.emulation.simulation import Output, simulate_file
from cosmoloom.runtime.launch import run_on_ranks
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.usage import cpu_seconds, peak_megabytes

SPACING = 1.5
COSMOLOGY = Cosmology(0.319, h=0.67, omega_b=0.049, ns=0.96, lnA=np.log(21), TCMB=2.7255)
CASES = "32x1 32x2 32x3 32x8 128x2 512x2"
COSTS = ["Box", "Ranks", "Seconds", "CPU µs a particle", "Peak bytes a particle", "Bytes sent"]
PROJECTED_SIDE, NODES, CORES, BYTES_PER_SECOND, DISK_BYTES_PER_SECOND = 2048, 16, 64, 3e9, 5e9


def draw(path: Path, side: int, phases: str, world: World) -> None:
    box = Box(particles=side, box_size=SPACING * side, seed=1, amplitudes="fixed", phases=phases)
    share = generated_box(box, partial(linear_power, cosmology=COSMOLOGY), COSMOLOGY, world)
    Output({}).write(path, share, world)


def as_a_rank(task: dict[str, Any], world: World) -> None:
    start = time.perf_counter(), cpu_seconds()
    if "side" in task:
        draw(Path(task["output"]), task["side"], task["phases"], world)
    else:
        method = Method(corrected=task["corrected"])
        simulate_file(Path(task["initial"]), task["redshifts"], Path(task["output"]), method, world)
    used = cpu_seconds() - start[1], 2**20 * peak_megabytes(), world.bytes_sent
    totals = np.sum(world.allgather(used), axis=0).tolist()
    if world.is_root:
        print(json.dumps([time.perf_counter() - start[0], *totals]))


def launched(n_ranks: int, **task: Any) -> Any:
    """Wall seconds; and over all ranks CPU seconds, peak bytes and bytes sent."""
    program = sys.executable, "-m", "benchmarks.solver_scale", "--rank"
    command = ["mpiexec", "-n", str(n_ranks), *program, json.dumps(task, default=str)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))


def costs(
    folder: Path, side: int, n_ranks: int, phases: str = "drawn", **run: Any
) -> Iterator[tuple[Any, ...]]:
    """The `COSTS` to draw a box, unless it is in `folder`, and to evolve it to `box.hdf5`."""
    initial = folder / f"{phases}{side}.hdf5"
    drawing = {"side": side, "phases": phases, "output": initial}
    running = {"initial": initial, "output": folder / "box.hdf5", **run}
    for name, task in [("Drawing ", drawing), ("", running)][initial.exists() :]:
        wall, cpu, peak, sent = launched(n_ranks, **task)
        yield f"{name}{side}³", n_ranks, wall, 1e6 * cpu / side**3, peak / side**3, sent / side**3


def rows(cases: list[str], folder: Path, corrected: bool) -> Iterator[tuple[object, ...]]:
    spectra: dict[int, np.ndarray] = {}
    for side, n_ranks in (map(int, case.split("x")) for case in cases):
        *drawing, run = costs(folder, side, n_ranks, redshifts=[0.0], corrected=corrected)
        yield from ((*row, "") for row in drawing)
        change = ""
        if sum(case.startswith(f"{side}x") for case in cases) > 1:
            power = power_spectrum(folder / "box.hdf5").power
            change = f"{np.abs(power / spectra.setdefault(side, power) - 1).max():.1g}"
        yield *run, change
        if side >= 512 and n_ranks > 1:
            yield projection(run[3] / 1e6, run[5] * n_ranks / (n_ranks - 1))


def projection(cpu: float, sent: float) -> tuple[object, ...]:
    """From a particle's CPU seconds, and the bytes that it would send if no mode stayed home.

    Computing, sending and the disk take turns. The disk sees 32 bytes a particle six times: three
    readings of the input, and the output written, read and written again.
    """
    n, longer = PROJECTED_SIDE**3, np.log(2 * PROJECTED_SIDE) / np.log(1024)  # as FFTs grow
    computing = longer * cpu * n / (NODES * CORES)
    sending, disk = sent * n / NODES / BYTES_PER_SECOND, 6 * 32 * n / DISK_BYTES_PER_SECOND
    name = f"Projected {PROJECTED_SIDE}³: {computing:.0f} + {sending:.0f} + {disk:.0f} s"
    return name, f"{NODES} nodes", computing + sending + disk, 1e6 * cpu * longer, "", sent, ""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=CASES.split())
    parser.add_argument("--uncorrected", action="store_true")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--rank", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rank:
        sys.exit(run_on_ranks(None, partial(as_a_rank, options.rank)))
    with tempfile.TemporaryDirectory() as scratch:
        found = rows(options.cases, options.folder or Path(scratch), not options.uncorrected)
        print_table("cosmoloom simulate to z = 0", [*COSTS, "Change in power"], found)


if __name__ == "__main__":
    main()
