"""Write GADGET HDF5 snapshots in comoving Mpc/h, from one process or piecewise from many."""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from cosmoloom.runtime.buckets import Buckets, BucketWriter, write_buckets
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.hdf5 import new_hdf5
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.locating import parts_folder
from cosmoloom.snapshots.snapshot import Header, Snapshot, wrap
from cosmoloom.snapshots.units import CRITICAL_DENSITY, KM_IN_CM, MASS_UNIT_IN_G, MPC_IN_CM

FORMAT = Format("cosmoloom snapshot", 1)
PARTICLES_PER_FILE = 2**24  # 256^3 particles, half a gigabyte
CHUNK_ROWS = 2**18

_PARTICLE = np.dtype([("position", "f4", 3), ("velocity", "f4", 3), ("id", "i8")])
_UNITS = {
    "UnitLength_in_cm": MPC_IN_CM,
    "UnitMass_in_g": MASS_UNIT_IN_G,
    "UnitVelocity_in_cm_per_s": KM_IN_CM,
}
_SCALINGS = (
    "a_scaling",
    "h_scaling",
    "length_scaling",
    "mass_scaling",
    "velocity_scaling",
    "to_cgs",
)
_DATASETS = {  # type, shape of a row, and the values of _SCALINGS
    "Coordinates": (np.float32, (3,), (1.0, -1.0, 1.0, 0.0, 0.0, MPC_IN_CM)),
    "Velocities": (np.float32, (3,), (0.5, 0.0, 0.0, 0.0, 1.0, KM_IN_CM)),
    "ParticleIDs": (np.uint64, (), (0.0,) * 6),
}

Rows = Callable[[int, int], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Gives the positions, velocities and IDs of a run of rows."""


def write_snapshot(
    path: str | os.PathLike[str],
    snapshot: Snapshot,
    *,
    provenance: Provenance | None = None,
    particles_per_file: int = PARTICLES_PER_FILE,
) -> None:
    """Write `snapshot` in single precision. Particles without IDs are numbered from 1.

    Beyond `particles_per_file`, the particles go to a split snapshot in the folder NAME.parts, and
    `path` presents them as one. It appears only once everything is written.
    """
    positions, velocities, ids = snapshot.positions, snapshot.velocities, snapshot.ids
    if velocities is None:
        raise InputError(f"cannot write {path}: GADGET files need velocities, and there are none")
    _check_count(snapshot.header, len(positions))

    def rows(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own_ids = np.arange(start + 1, stop + 1) if ids is None else ids[start:stop]
        return positions[start:stop], velocities[start:stop], own_ids

    _write(Path(path), snapshot.header, rows, provenance, particles_per_file, SERIAL)


class SnapshotWriter:
    """This rank's end of a snapshot that is being written; `write_piecewise` makes it."""

    def __init__(self, buckets: BucketWriter) -> None:
        self._buckets = buckets

    def append(
        self, positions: np.ndarray, velocities: np.ndarray, ids: np.ndarray, *, order: int = 0
    ) -> None:
        """Add particles, in Mpc/h (wrapped on writing) and peculiar km/s.

        Rows end up sorted by `order`, then by rank, then as appended.
        """
        particles = np.empty(len(ids), _PARTICLE)
        particles["position"], particles["velocity"], particles["id"] = positions, velocities, ids
        self._buckets.append(0, particles, order=order)


@contextmanager
def write_piecewise(
    path: Path,
    header: Header,
    world: World = SERIAL,
    *,
    provenance: Provenance | None = None,
    particles_per_file: int = PARTICLES_PER_FILE,
) -> Iterator[SnapshotWriter]:
    """Collect particles from all ranks and write them as `write_snapshot` would. Collective.

    They wait on disk beside `path`, so that no two ranks ever write to one file.
    """
    with scratch_folder(path.parent, world) as folder:
        with write_buckets(folder, 1, _PARTICLE, world) as writer:
            yield SnapshotWriter(writer)
        buckets = Buckets(folder)
        _check_count(header, int(buckets.counts[0]))

        def rows(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            particles = buckets.read(0, start, stop)
            return particles["position"], particles["velocity"], particles["id"]

        _write(path, header, rows, provenance, particles_per_file, world)


def _check_count(header: Header, n_particles: int) -> None:
    if n_particles != header.n_particles:
        raise ValueError(f"got {n_particles} particles for a header of {header.n_particles}")


def _write(
    path: Path,
    header: Header,
    rows: Rows,
    provenance: Provenance | None,
    particles_per_file: int,
    world: World,
) -> None:
    if math.isnan(header.redshift):
        raise InputError(f"cannot write {path} without a redshift; give one when reading")
    n_files = math.ceil(header.n_particles / particles_per_file)
    edges = [header.n_particles * number // n_files for number in range(n_files + 1)]
    folder = parts_folder(path)
    parts = [folder / f"part.{number}.hdf5" for number in range(n_files)]
    if world.is_root and any(folder.glob("part.*.hdf5")):
        path.unlink(missing_ok=True)  # first, or it would present a mixture of old and new parts
        shutil.rmtree(folder)
    world.barrier()
    for number in world.share(n_files):
        target = path if n_files == 1 else parts[number]
        own = range(edges[number], edges[number + 1])
        with _new_file(target, header, len(own), n_files, provenance) as group:
            _store_rows(group, header, rows, own)
    world.barrier()
    if n_files > 1 and world.is_root:
        with _new_file(path, header, header.n_particles, 1, provenance) as group:
            _link_parts(group, [part.relative_to(path.parent) for part in parts], edges)
    world.barrier()


@contextmanager
def _new_file(
    path: Path, header: Header, n_rows: int, n_files: int, provenance: Provenance | None
) -> Iterator[h5py.Group]:
    """Write all that surrounds the particles, and give the group that is to hold them."""
    with new_hdf5(path, FORMAT, provenance) as file:
        parameters = _parameters(header)
        file.create_group("Parameters").attrs.update(parameters)
        file.create_group("Header").attrs.update(parameters | _counts(header, n_rows, n_files))
        # yt takes every GADGET file to be in kpc/h unless this marks it as AREPO's dialect.
        file.create_group("Config").attrs["VORONOI"] = np.bytes_("")
        group = file.create_group("PartType1")
        yield group
        for name, (_, _, scalings) in _DATASETS.items():
            group[name].attrs.update(zip(_SCALINGS, scalings, strict=True))


def _parameters(header: Header) -> dict[str, object]:
    cosmology = header.cosmology
    known = {
        "Omega0": cosmology.omega_m,
        "OmegaLambda": cosmology.omega_lambda,
        "OmegaBaryon": cosmology.omega_b,
        "HubbleParam": cosmology.h,
        "w0": cosmology.w0,
        "wa": cosmology.wa,
    }
    return {
        "BoxSize": float(header.box_size),
        "ComovingIntegrationOn": 1,
        **_UNITS,
        **{name: float(value) for name, value in known.items() if value is not None},
    }


def _counts(header: Header, n_rows: int, n_files: int) -> dict[str, object]:
    dark_matter = np.array([0, 1, 0, 0, 0, 0], dtype=np.uint64)
    high_word, low_word = divmod(int(header.n_particles), 2**32)
    mass = (header.cosmology.omega_m or 0) * CRITICAL_DENSITY * header.spacing**3
    return {
        "Time": float(header.scale_factor),
        "Redshift": float(header.redshift),
        "NumFilesPerSnapshot": n_files,
        "NumPart_ThisFile": dark_matter * int(n_rows),
        "NumPart_Total": dark_matter * low_word,
        "NumPart_Total_HighWord": dark_matter * high_word,
        "MassTable": dark_matter * mass,
    }


def _store_rows(group: h5py.Group, header: Header, rows: Rows, own: range) -> None:
    for name, (dtype, shape, _) in _DATASETS.items():
        group.create_dataset(name, (len(own), *shape), dtype)
    to_gadget = np.float32(header.scale_factor**-0.5)
    for start in own[::CHUNK_ROWS]:
        positions, velocities, ids = rows(start, min(start + CHUNK_ROWS, own.stop))
        target = slice(start - own.start, start - own.start + len(ids))
        group["Coordinates"][target] = wrap(positions.astype(np.float32), header.box_size)
        group["Velocities"][target] = np.multiply(velocities, to_gadget, dtype=np.float32)
        group["ParticleIDs"][target] = ids.astype(np.uint64)


def _link_parts(group: h5py.Group, parts: list[Path], edges: list[int]) -> None:
    for name, (dtype, shape, _) in _DATASETS.items():
        layout = h5py.VirtualLayout((edges[-1], *shape), dtype)
        layout.dcpl.set_obj_track_times(False)  # so that a rerun gives the same bytes
        for part, start, stop in zip(parts, edges[:-1], edges[1:], strict=True):
            source = part.as_posix().replace("%", "%%")  # HDF5 reads % as a pattern
            layout[start:stop] = h5py.VirtualSource(
                source, f"{group.name}/{name}", (stop - start, *shape)
            )
        group.create_virtual_dataset(name, layout, fillvalue=np.nan if shape else 0)
