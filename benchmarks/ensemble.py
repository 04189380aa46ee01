"""200 boxes from one command: their variance, and the workflow's overhead in CPU time.

``python -m benchmarks.ensemble [FOLDER]`` keeps the results there.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from benchmarks.timing import print_table
from cosmoloom import Statistic, find_haloes, generate, populate_haloes, simulate
from cosmoloom.catalogues.settings import CatalogueSettings
from cosmoloom.catalogues.suite import Suite
from cosmoloom.statistics.covariance import gaussian_variance
from cosmoloom.statistics.points import Points

N_SEEDS, N_IN_MEMORY = 200, 6
BOX = {"particles": 64, "box_size": 256, "cosmology": "quijote"}
GALAXIES = {"number_density": 2.5e-5, "log_m1": 15}
CATALOGUES = {"haloes": True, "galaxies": GALAXIES, "keep_particles": False}


def compute(seed: int) -> float:
    """The CPU seconds of one box's work in a running process, with no file and no check."""
    start, settings = time.process_time(), CatalogueSettings.model_validate(CATALOGUES)
    box = simulate(generate(**BOX, seed=seed))
    haloes, waves = find_haloes(box), None
    galaxies = populate_haloes(haloes, **GALAXIES)
    for tracer, points in zip(settings.tracers, (box, haloes, galaxies), strict=True):
        suite = Suite(Points.of(points), settings.statistics.binning, waves, haloes)
        suite.measure(list(settings.statistics.files(tracer)))
        waves = suite.long_waves() if waves is None else waves
    return time.process_time() - start


def main(folder: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # as on each of the workflow's ranks
    generated = {"generate": BOX | {"seeds": N_SEEDS}}
    config = {"simulations": {"many": generated}, "catalogues": CATALOGUES}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    alone = [compute(seed) for seed in range(N_IN_MEMORY + 1)][1:]  # the first loads and calls CAMB
    command = [sys.executable, "-m", "cosmoloom", "run", "--configfile", "config.yaml"]
    subprocess.run(command, cwd=folder, check=True)
    whole = os.times().children_user + os.times().children_system
    work = N_SEEDS * float(np.mean(alone + [compute(seed) for seed in range(N_IN_MEMORY)]))
    heads = ["Boxes", "CPU s of the command", "In memory", "Overhead"]
    print_table("Cost", heads, [(N_SEEDS, whole, work, f"{whole / work - 1:.0%}")])

    power = Statistic.read(folder / "results/ensembles/many/matter_power.csv")
    columns = power.k, power.power / power.hmcode, power.power_std**2 / gaussian_variance(power)
    title = f"Matter power; chance scatters a variance by {np.sqrt(2 / (N_SEEDS - 1)):.0%}"
    heads = ["k [h/Mpc]", "Mean over HMcode", "Variance over Gaussian"]
    print_table(title, heads, np.column_stack(columns)[:12].tolist())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
