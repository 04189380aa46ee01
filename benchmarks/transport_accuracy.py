"""Each GADGET-4 run predicted by a model of its twin, as an outside yardstick scores it."""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.solver import RUNS
from benchmarks.timing import SHARED, print_table
from benchmarks.transport import predict_command, train_to

TWINS = ("seed1", "seed2"), ("z1_seed11", "z1_seed12")
INPUTS = {"Initial": "ics.hdf5", "2LPT": "lpt.hdf5"}


def yardstick(predicted: Path, run: str) -> Any:
    tool, exact = SHARED / "tools/score-snapshot", RUNS / run / "nbody.hdf5"
    return json.loads(subprocess.check_output([sys.executable, tool, predicted, exact]))


def listed(values: list[float]) -> str:
    return " ".join(f"{value:.3f}" for value in values)


def rows(folder: Path) -> Iterator[tuple[object, ...]]:
    model, output = folder / "model.h5", folder / "output.hdf5"
    for (kind, file), twins in itertools.product(INPUTS.items(), TWINS):
        for trained, tested in itertools.permutations(twins):
            train_to(model, RUNS / trained / file)
            predict_command(model, RUNS / tested / file, output)
            scores = yardstick(output, tested)
            yield (
                kind,
                f"{trained} → {tested}",
                listed(scores["power_ratio"]),
                listed(scores["correlation"][2:]),
                listed(scores["redshift_space_power_ratio"][:4]),
                f"{sum(scores['halos'][1:])} / {sum(scores['halos_exact'][1:])}",
            )


def main() -> None:
    header = ["Input", "Trained → tested", "Power, k = 0.2 0.5 1 2 3", "r, k = 1 2 3"]
    header += ["Redshift space, k = 0.2 0.5 1 2", "Haloes of 50+ / exact"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Transport against GADGET-4; k per spacing", header, rows(Path(folder)))


if __name__ == "__main__":
    main()
