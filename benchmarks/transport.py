"""Training, and the whole ``cosmoloom predict`` command, on one core beside a plain solver."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.solver import RUNS, plain_pm
from benchmarks.tiling import write_tiling
from benchmarks.timing import best_time, print_table
from cosmoloom import read_snapshot, train
from cosmoloom.runtime.usage import cpu_seconds

ONE_CORE = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def train_to(model: Path, cheap: Path) -> None:
    train([(cheap, cheap.with_name("nbody.hdf5"))]).save(model)


def predict_command(model: Path, snapshot: Path, output: Path) -> None:
    command = Path(sys.executable).with_name("cosmoloom")
    subprocess.run([command, "predict", model, snapshot, "-o", output], check=True)


def rows(folder: Path) -> Iterator[tuple[object, ...]]:
    timed = partial(best_time, repeats=1, clock=cpu_seconds)
    model, output = folder / "model.h5", folder / "output.hdf5"
    plain = plain_pm(RUNS / "seed2/ics.hdf5", output, 20, 4)
    yield "Plain solver, 20 steps, 4× mesh, without start-up and files", plain, 1.0
    for file, kind in ("ics.hdf5", "initial conditions"), ("lpt.hdf5", "2LPT"):
        seconds = timed(partial(train_to, model, RUNS / "seed1" / file))
        yield f"Training on 64³ {kind}", seconds, ""
        seconds = timed(partial(predict_command, model, RUNS / "seed2" / file, output), repeats=2)
        yield f"`cosmoloom predict` from 64³ {kind}", seconds, seconds / plain
    write_tiling(folder / "tiling.hdf5", read_snapshot(RUNS / "seed2/lpt.hdf5"), 2)
    seconds = timed(partial(predict_command, model, folder / "tiling.hdf5", output))
    yield "`cosmoloom predict` from 128³ 2LPT", seconds, ""


def main() -> None:
    os.environ.update(ONE_CORE)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        print_table("Transport", ["Task", "CPU s", "Of the plain solver's"], rows(Path(folder)))


if __name__ == "__main__":
    main()
