"""Write GADGET HDF5 snapshots, from one process or piecewise from many."""

import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np

from cosmoloom.runtime.buckets import Buckets, BucketWriter, write_buckets
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import refuse_overwriting
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.hdf5 import open_hdf5
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.formats.hdf5 import STAMP
from cosmoloom.snapshots.formats.hdf5_output import DATASETS, FORMAT, link_parts, new_file
from cosmoloom.snapshots.locating import parts_folder
from cosmoloom.snapshots.snapshot import RECORD, Header, Snapshot, wrap
from cosmoloom.snapshots.units import Length

PARTICLES_PER_FILE = 2**24  # 256^3 particles, half a gigabyte
CHUNK_ROWS = 2**15  # under one checksum

Rows = Callable[[int, int], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Gives the positions, velocities and IDs of a run of rows."""


def write_snapshot(
    path: str | os.PathLike[str],
    snapshot: Snapshot,
    *,
    length_unit: str = "Mpc/h",
    provenance: Provenance | None = None,
    particles_per_file: int = PARTICLES_PER_FILE,
) -> None:
    """Write `snapshot` in single precision. Particles without IDs are numbered from 1.

    `length_unit` is "Mpc/h", or "kpc/h" as Rockstar and Pylians assume; the file records it.
    Beyond `particles_per_file`, the particles go to a split snapshot in the folder NAME.parts, and
    `path` presents them as one. It appears only once everything is written.
    """
    positions, velocities, ids = snapshot.positions, snapshot.velocities, snapshot.ids
    if velocities is None:
        raise InputError(f"cannot write {path}: GADGET files need velocities, and there are none")
    for column in positions, velocities, *([] if ids is None else [ids]):
        _check_count(snapshot.header, len(column))
    unit = _checked_unit(Path(path), snapshot.header, length_unit)

    def rows(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own_ids = np.arange(start + 1, stop + 1) if ids is None else ids[start:stop]
        return positions[start:stop], velocities[start:stop], own_ids

    _write(Path(path), snapshot.header, unit, rows, provenance, particles_per_file, SERIAL)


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
        particles = np.empty(len(ids), RECORD)
        particles["position"], particles["velocity"], particles["id"] = positions, velocities, ids
        self._buckets.append(0, particles, order=order)


@contextmanager
def write_piecewise(
    path: Path,
    header: Header,
    world: World = SERIAL,
    *,
    length_unit: str = "Mpc/h",
    provenance: Provenance | None = None,
    particles_per_file: int = PARTICLES_PER_FILE,
) -> Iterator[SnapshotWriter]:
    """Collect particles from all ranks and write them as `write_snapshot` would. Collective.

    They wait on disk beside `path`, so that no two ranks ever write to one file.
    """
    unit = _checked_unit(path, header, length_unit)
    with scratch_folder(path.parent, world) as folder:
        with write_buckets(folder, 1, RECORD, world) as writer:
            yield SnapshotWriter(writer)
        buckets = Buckets(folder)
        _check_count(header, int(buckets.counts[0]))

        def rows(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            particles = buckets.read(0, start, stop)
            return particles["position"], particles["velocity"], particles["id"]

        _write(path, header, unit, rows, provenance, particles_per_file, world)


def check_output(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before the work, a `path` at which a snapshot would replace one of the `inputs`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file as the output")
    refuse_overwriting([path, *_own_parts(path)], inputs)


def _checked_unit(path: Path, header: Header, length_unit: str) -> float:
    """The size of `length_unit` in Mpc/h, once nothing is seen to stand in the way of writing."""
    check_output(path)
    if math.isnan(header.redshift):
        raise InputError(f"cannot write {path} without a redshift; give one when reading")
    unit = Length.named(length_unit)
    if unit is None or unit not in (Length(1.0), Length(1e-3)):
        raise InputError(f"the output's length_unit is {length_unit!r}; expected Mpc/h or kpc/h")
    return unit.size


def _check_count(header: Header, n_particles: int) -> None:
    if n_particles != header.n_particles:
        raise ValueError(f"got {n_particles} particles for a header of {header.n_particles}")


def _write(
    path: Path,
    header: Header,
    unit: float,
    rows: Rows,
    provenance: Provenance | None,
    particles_per_file: int,
    world: World,
) -> None:
    """Everything is written in scratch, so a failure leaves an earlier snapshot as it was."""
    n_files = math.ceil(header.n_particles / particles_per_file)
    edges = [header.n_particles * number // n_files for number in range(n_files + 1)]
    folder = parts_folder(path)
    parts = [folder / f"part.{number}.hdf5" for number in range(n_files if n_files > 1 else 0)]
    if world.is_root:
        _refuse_taken_names(path, parts)
    with scratch_folder(path.parent, world) as scratch:
        whole, stamps = scratch / "whole.hdf5", []
        for number in world.share(n_files):
            target, own = (
                scratch / parts[number].name if parts else whole,
                range(*edges[number:][:2]),
            )
            with new_file(target, header, unit, provenance, len(own), n_files) as group:
                stamps.append(_store_rows(path, group, header, unit, rows, own))
                group.file.attrs[STAMP] = stamps[-1:]
        stamps = world.joined(stamps)
        if world.is_root and parts:
            with new_file(whole, header, unit, provenance, header.n_particles, 1) as group:
                link_parts(group, [part.relative_to(path.parent) for part in parts], edges)
                group.file.attrs[STAMP] = stamps
        if world.is_root:
            _replace_parts(path, {part: scratch / part.name for part in parts})
            whole.replace(path)


def _store_rows(
    path: Path, group: h5py.Group, header: Header, unit: float, rows: Rows, own: range
) -> np.uint32:
    """Returns a checksum of the first rows."""
    size = min(len(own), CHUNK_ROWS)
    datasets = [
        group.create_dataset(
            name, (len(own), *shape), dtype, chunks=(size, *shape), fletcher32=True
        )
        for name, (dtype, shape) in DATASETS.items()
    ]
    stamp = 0
    for start in own[:: 8 * size]:
        positions, velocities, ids = rows(start, min(start + 8 * size, own.stop))
        with np.errstate(over="ignore"):
            positions = np.multiply(positions, 1 / unit, dtype=np.float32)
            velocities = np.multiply(velocities, header.scale_factor**-0.5, dtype=np.float32)
        for name, vectors in ("position", positions), ("velocity", velocities):
            if not (finite := np.isfinite(vectors)).all():
                culprit = ids[np.argmin(finite.all(axis=1))]
                raise InputError(f"cannot write {path}: particle {culprit} has no finite {name}")
        columns = wrap(positions, header.box_size / unit), velocities, ids.astype(np.uint64)
        for dataset, column in zip(datasets, columns, strict=True):
            dataset[start - own.start : start - own.start + len(ids)] = column
            stamp = zlib.crc32(column.tobytes(), stamp) if start == own.start else stamp
    return np.uint32(stamp)


def _own_parts(path: Path) -> list[Path]:
    """The files that an earlier snapshot at `path` left, and that no other snapshot presents."""
    folder = parts_folder(path)
    parts = [part for part in folder.glob("part.*.hdf5") if _is_our_part(part)]
    others = (file for file in path.parent.iterdir() if file.name != path.name) if parts else ()
    return [] if any(_presents(file, folder) for file in others) else parts


def _is_our_part(file: Path) -> bool:
    try:
        with open_hdf5(file) as opened:
            n_files = opened["Header"].attrs["NumFilesPerSnapshot"]
            return bool(opened.attrs["format"] == FORMAT.name and n_files > 1)
    except KeyError:
        return False
    except OSError:  # a part that was cut short still begins with the format's name
        return file.is_file() and FORMAT.name.encode() in np.fromfile(file, "u1", 2**16).tobytes()


def _presents(file: Path, folder: Path) -> bool:
    """Whether `file` is a snapshot, since renamed or copied, whose parts are in `folder`."""
    if file.is_symlink() or not file.is_file():
        return False
    with suppress(OSError, KeyError, RuntimeError), open_hdf5(file) as opened:
        source = opened["PartType1/Coordinates"].virtual_sources()[0].file_name
        return Path(source.replace("%%", "%")).parent.name == folder.name
    return False


def _refuse_taken_names(path: Path, parts: list[Path]) -> None:
    taken = [part for part in parts if os.path.lexists(part)]
    if parts and parts[0].parent.is_file():
        taken = [parts[0].parent]
    if taken and (foreign := sorted(set(taken) - set(_own_parts(path)))):
        raise InputError(
            f"{path} would replace {foreign[0]}, which is not one of its parts; "
            "move that, or give the output another name"
        )


def _replace_parts(path: Path, written: dict[Path, Path]) -> None:
    if old := _own_parts(path):
        path.unlink(missing_ok=True)  # first, or it would present a mixture of old and new parts
        for part in old:
            part.unlink()
        with suppress(OSError):  # it holds other files too
            parts_folder(path).rmdir()
    for part, file in written.items():
        part.parent.mkdir(exist_ok=True)
        file.replace(part)
