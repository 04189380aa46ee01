"""Both emulators on a 64^3 pair tiled to large boxes: memory, time and agreement with the tile.

A box of 512^3 particles needs about 50 GB in the scratch folder.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from benchmarks.tiling import write_tiling
from benchmarks.timing import ROOT, SHARED, print_table
from cosmoloom.runtime.files import read_json
from cosmoloom.snapshots.reading import open_snapshot, read_snapshot
from cosmoloom.snapshots.snapshot import inside_cube
from cosmoloom.stages.jobs.receipts import read_receipts
from cosmoloom.statistics.spectra import Reference

RUNS = SHARED / "data/nbody"
TILE_SIDE = 64
FILES = {"approximate": "lpt.hdf5", "exact": "nbody.hdf5"}
PAIR_RULES = "check_snapshots", "bin_particles", "fit_bins"  # these treat both snapshots alike
TASKS = {  # a model of another small box must give the tiling the tile's own scores
    "predict": {"train": ["other"], "predict": ["tile", "tiling"]},
    "train": {"train": ["tiling"]},
}


class Case(NamedTuple):
    method: str
    task: str
    side: int
    ranks: int


def run(case: Case, tiling: Path, folder: Path) -> Path:
    """Run the workflow in `folder`, and return its results."""
    pairs = {"other": RUNS / "seed1", "tile": RUNS / "seed2", "tiling": tiling}
    simulations = {
        name: {role: str(pair.resolve() / file) for role, file in FILES.items()}
        for name, pair in pairs.items()
    }
    emulation = {"method": case.method, **TASKS[case.task]}
    config = folder / "config.yaml"
    config.write_text(yaml.safe_dump({"simulations": simulations, "emulation": emulation}))
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
    command += ["--configfile", config.name, "--cores", str(case.ranks)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return folder / "results"


def costs(case: Case, results: Path) -> Iterator[tuple[object, ...]]:
    """A row for each job that handles the tiling."""
    for job, receipt in read_receipts(results).items():
        rule, _, simulation = job.partition("/")
        is_ours = simulation == "tiling" or (case.task == "train" and not simulation)
        if is_ours and not rule.startswith(("plot", "report")):
            seconds, ranks = float(receipt["seconds"]), receipt["ranks"]
            n_particles = case.side**3 * (len(FILES) if rule in PAIR_RULES else 1)
            cpu, peak = sum(r["cpu_seconds"] for r in ranks), max(r["peak_mb"] for r in ranks)
            yield *case, rule, seconds, cpu, 1e6 * cpu / n_particles, peak


def first_tile(results: Path, simulation: str) -> np.ndarray:
    """The predicted positions in the corner of the box that one tile fills."""
    reader = open_snapshot(results / "emulation" / simulation / "predicted.hdf5")
    chunks = reader.chunks(velocities=False, ids=False)
    return np.concatenate([inside_cube(chunk.positions, TILE_SIDE) for chunk in chunks])


def differences(case: Case, results: Path) -> Iterator[tuple[object, ...]]:
    """A row for each score, with the largest relative difference between tiling and tile.

    Particles are scored on one tile cut from the tiling. The stacked sub-volumes behind a large
    box's own scores would line up with the tiles, and average away the predicted scatter.
    """

    def scores(simulation: str) -> dict[str, Any]:
        if case.method == "thesis":
            return read_json(results / "emulation" / simulation / "scores.json")["prediction"]
        exact = Reference(read_snapshot(RUNS / "seed2/nbody.hdf5").positions, TILE_SIDE, 1.0)
        return exact.compare(first_tile(results, simulation))._asdict()

    tile, tiling = scores("tile"), scores("tiling")
    for name in sorted(tile.keys() & {"mean_l2_error", "power_ratio", "correlation"}):
        expected, found = np.atleast_1d(tile[name]), np.atleast_1d(tiling[name])
        shown = (" ".join(f"{value:.3f}" for value in values) for values in (expected, found))
        yield case.method, case.side, case.ranks, name, *shown, abs(found / expected - 1).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[256, 512], help="multiples of 64")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--methods", nargs="+", default=["thesis", "transport"])
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=list(TASKS))
    parser.add_argument("--scratch", type=Path, help="where the temporary folders go")
    options = parser.parse_args()
    agreement: list[tuple[object, ...]] = []

    def rows() -> Iterator[tuple[object, ...]]:
        for side in options.sides:
            with tempfile.TemporaryDirectory(dir=options.scratch) as tiling:
                for file in FILES.values():
                    tile = read_snapshot(RUNS / "seed2" / file)
                    write_tiling(Path(tiling, file), tile, side // TILE_SIDE)
                choices = itertools.product(options.methods, options.tasks, [side], options.ranks)
                for case in itertools.starmap(Case, choices):
                    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
                        results = run(case, Path(tiling), Path(folder))
                        yield from costs(case, results)
                        if case.task == "predict":
                            agreement.extend(differences(case, results))

    header = ["Method", "Task", "Side", "Ranks", "Rule", "Seconds", "CPU s", "CPU µs a particle"]
    print_table("Cost", [*header, "Peak MB a rank"], rows())
    header = ["Method", "Side", "Ranks", "Score", "Tile", "Tiling", "Largest relative difference"]
    print_table("Agreement with the tile", header, agreement)


if __name__ == "__main__":
    main()
