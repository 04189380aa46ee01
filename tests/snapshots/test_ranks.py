"""Pairing, writing and scoring give the same bytes for any number of ranks."""

import subprocess
import sys

import numpy as np

from benchmarks.sample_files import Particles, save_gadget_hdf5
from cosmoloom.snapshots.reading import read_snapshot

PROGRAM = """
import sys
from pathlib import Path

from cosmoloom.statistics.scoring import score_snapshots
from cosmoloom.runtime.files import write_json
from cosmoloom.runtime.parallel import MpiWorld
from cosmoloom.snapshots.pairing import join_pair
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.writing import write_piecewise

world, out = MpiWorld(int(sys.argv[1])), Path(sys.argv[1])
cheap, exact = (open_snapshot(name, world=world) for name in ("cheap", "exact"))
with (
    join_pair(cheap, exact, out, world, particles_per_part=3000) as pair,
    write_piecewise(out / "twins.hdf5", exact.header, world, particles_per_file=7000) as writer,
):
    for part in range(world.rank, pair.n_parts, world.size):
        _, twins = pair.read(part)
        writer.append(twins.positions, twins.velocities, twins.ids, order=part)
twins = open_snapshot(out / "twins.hdf5", world=world)
scores = score_snapshots(twins, cheap, exact, world, largest_mesh=32)
if world.is_root:
    write_json(out / "scores.json", scores.numbers)
"""


def test_one_rank_and_three_agree(tmp_path):
    rng = np.random.default_rng(0)
    n = 32**3
    positions = rng.uniform(0, 32, (512, 3)).repeat(64, axis=0) + rng.normal(0, 0.2, (n, 3))
    exact = Particles(positions, rng.normal(0, 300, (n, 3)), 3 * rng.permutation(n), 32.0)
    save_gadget_hdf5(tmp_path / "exact", exact)
    moved = positions + rng.normal(0, 0.3, (n, 3))
    save_gadget_hdf5(tmp_path / "cheap", exact._replace(positions=moved), rows=rng.permutation(n))
    contents = []
    for ranks in "1", "3":
        command = ["mpiexec", "-n", ranks, sys.executable, "-m", "mpi4py", "-c", PROGRAM, ranks]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=240)
        files = sorted(file for file in (tmp_path / ranks).rglob("*") if file.is_file())
        contents.append({file.name: file.read_bytes() for file in files})
    assert len(contents[0]) == 7
    assert contents[0] == contents[1]
    assert sorted(read_snapshot(tmp_path / "3/twins.hdf5").ids) == sorted(exact.ids)
