"""Reading and writing snapshots, beside the bare library call that converts and checks nothing."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

from benchmarks import sample_files
from benchmarks.timing import best_time, print_table
from cosmoloom.runtime.parallel import n_threads
from cosmoloom.snapshots.reading import read_snapshot
from cosmoloom.snapshots.snapshot import Snapshot
from cosmoloom.snapshots.writing import write_snapshot

SIZES = (64**3, 10**6, 10**7)
TEXT_SHARE = 20  # text files hold this many times fewer particles
DATASETS = ("Coordinates", "Velocities", "ParticleIDs")

Case = tuple[str, Path, str, Callable[[Path], object]]


def compare(ours: Callable[[], object], bare: Callable[[], object], n: int) -> list[float]:
    """Nanoseconds a particle, then our time over the bare call's, elapsed and on the CPU."""
    elapsed = [best_time(work, repeats=4) for work in (ours, bare)]
    cpu = [best_time(work, repeats=2, clock=time.process_time) for work in (ours, bare)]
    return [1e9 * elapsed[0] / n, elapsed[0] / elapsed[1], cpu[0] / cpu[1]]


def bare_h5py(path: Path) -> object:
    with h5py.File(path) as file:
        return [file["PartType1"][name][:] for name in DATASETS]


def bare_bigfile(path: Path) -> object:
    import bigfile

    with bigfile.File(str(path)) as file:
        return [file[f"1/{name}"][:] for name in ("Position", "Velocity", "ID")]


def bare_write(path: Path, snapshot: Snapshot) -> None:
    path.unlink(missing_ok=True)
    with h5py.File(path, "w") as file:
        columns = snapshot.positions, snapshot.velocities, snapshot.ids
        file.update(zip(DATASETS, columns, strict=True))
    with path.open("rb") as written:
        os.fsync(written.fileno())


def cases(folder: Path, particles: sample_files.Particles) -> Iterator[Case]:
    path = folder / "snapshot"
    blosc = {"chunks": True, **hdf5plugin.Blosc()}
    fromfile = partial(np.fromfile, dtype=np.uint8)
    yield "HDF5", sample_files.save_gadget_hdf5(path, particles), "h5py", bare_h5py
    path = sample_files.save_gadget_hdf5(path, particles, per_mpc=1000, compression=blosc)
    yield "HDF5, Blosc, kpc/h", path, "h5py", bare_h5py
    yield "GADGET binary", sample_files.save_gadget_binary(path, particles), "fromfile", fromfile
    yield "tipsy", sample_files.save_tipsy(path, particles), "fromfile", fromfile
    table = np.hstack([particles.positions, particles.velocities]).astype(np.float32)
    np.save(folder / "table.npy", table)
    yield ".npy", folder / "table.npy", "fromfile", fromfile
    np.savetxt(path, table[::TEXT_SHARE], "%.6g")
    yield "text", path, "loadtxt", np.loadtxt
    if find_spec("bigfile"):
        yield (
            "bigfile",
            sample_files.save_bigfile(folder / "big", particles),
            "bigfile",
            bare_bigfile,
        )


def rows(n_particles: int) -> Iterator[tuple[object, ...]]:
    particles = sample_files.random_particles(n_particles)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, path, peer, bare in cases(folder, particles):
            read = partial(read_snapshot, path, box_size=particles.box_size)
            n_read = read().header.n_particles
            yield f"Read {label}", n_read, peer, *compare(read, partial(bare, path), n_read)
        snapshot = read_snapshot(sample_files.save_gadget_hdf5(folder / "in.hdf5", particles))
        ours = partial(write_snapshot, folder / "out.hdf5", snapshot)
        bare = partial(bare_write, folder / "bare.hdf5", snapshot)
        yield "Write HDF5", n_particles, "h5py", *compare(ours, bare, n_particles)


def main() -> None:
    header = ["Task", "Particles", "Bare call", "ns a particle", "Time / bare", "CPU / bare"]
    print_table(
        f"Snapshot files, with {n_threads()} thread(s)",
        header,
        (row for size in SIZES for row in rows(size)),
    )


if __name__ == "__main__":
    main()
