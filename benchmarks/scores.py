"""The power spectrum beside Pylians (pip install Pylians), and scoring beside score-snapshot."""

import runpy
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.tiling import write_tiling
from benchmarks.timing import SHARED, best_time, print_table
from cosmoloom.snapshots.reading import open_snapshot, read_snapshot
from cosmoloom.snapshots.snapshot import Snapshot
from cosmoloom.statistics.power import power_spectrum
from cosmoloom.statistics.scoring import score_snapshots
from cosmoloom.statistics.spectra import CELLS_PER_SPACING

cpu_time = partial(best_time, clock=time.process_time)


def pylians_power(snapshot: Snapshot, n_cells: int) -> object:
    import MAS_library
    import Pk_library

    density = np.zeros((n_cells,) * 3, np.float32)
    MAS_library.MA(snapshot.positions, density, snapshot.box_size, "CIC")
    density *= n_cells**3 / len(snapshot.positions)
    density -= 1
    return Pk_library.Pk(density, snapshot.box_size, 2, "CIC", 1, False)


def rows(folder: Path, n_tiles: int) -> list[tuple[object, ...]]:
    paths = [folder / "lpt.hdf5", folder / "nbody.hdf5"]
    for path in paths:
        write_tiling(path, read_snapshot(SHARED / "data/nbody/seed2" / path.name), n_tiles)
    exact = read_snapshot(paths[1])
    box_size, spacing = exact.box_size, exact.header.spacing
    side = round(box_size / spacing)
    tool = runpy.run_path(str(SHARED / "tools/score-snapshot"))

    ours = cpu_time(lambda: power_spectrum(exact))
    n_cells = CELLS_PER_SPACING * side
    if find_spec("Pk_library"):
        peer, theirs = "Pylians", cpu_time(lambda: pylians_power(exact, n_cells))
    else:  # the tool transforms two snapshots
        both = exact.positions, exact.positions, box_size, n_cells
        peer, theirs = "score-snapshot", cpu_time(lambda: tool["spectra"](*both), repeats=1) / 2
    power = "Power spectrum", f"{side}³", ours, peer, theirs / ours

    ours = cpu_time(lambda: score_snapshots(*map(open_snapshot, [paths[0], *paths])), repeats=2)
    theirs = cpu_time(lambda: tool["score"](*map(tool["read"], paths)), repeats=1)
    return [power, ("All scores", f"{side}³", ours, "score-snapshot, of two files", theirs / ours)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = (row for n_tiles in (1, 2) for row in rows(Path(folder), n_tiles))
        print_table("Scores", ["Task", "Particles", "CPU s", "Peer", "Speed / peer's"], table)


if __name__ == "__main__":
    main()
