"""Bring each particle of a cheap run together with its twin in the exact run, out of core."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosmoloom.runtime.buckets import Buckets, write_buckets
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.ids import hash_ids
from cosmoloom.snapshots.matching import OTHER_IDS, Labelling, match_pair, mismatch
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import RECORD, Snapshot, wrap

PARTICLES_PER_PART = 2**20

_PARTICLE = np.dtype([("label", "i8"), *RECORD.descr])


@dataclass(frozen=True)
class JoinedPair:
    """A matched pair, cut into parts that any rank can read; `join_pair` makes it."""

    readers: tuple[SnapshotReader, SnapshotReader]
    buckets: tuple[Buckets, Buckets]

    @property
    def n_parts(self) -> int:
        """The number of parts, each an even sample of the whole box."""
        return len(self.buckets[0].counts)

    def read(self, part: int) -> tuple[Snapshot, Snapshot]:
        """The same particles, row for row, in both runs and in single precision.

        Both carry the first run's IDs or, if it has none, its row numbers from 1.
        """
        unordered = (buckets.read(part) for buckets in self.buckets)
        first, exact = (np.take(rows, np.argsort(rows["label"])) for rows in unordered)
        if not np.array_equal(first["label"], exact["label"]):
            raise mismatch(*self.readers, OTHER_IDS)
        ids = first["id"].copy()
        return _snapshot(self.readers[0], first, ids), _snapshot(self.readers[1], exact, ids)


def _snapshot(reader: SnapshotReader, particles: np.ndarray, ids: np.ndarray) -> Snapshot:
    header = reader.header
    velocities = particles["velocity"].copy() if header.has_velocities else None
    return Snapshot(header, wrap(particles["position"].copy(), header.box_size), velocities, ids)


@contextmanager
def join_pair(
    first: SnapshotReader,
    exact: SnapshotReader,
    scratch: Path,
    world: World = SERIAL,
    *,
    initial: bool = False,
    particles_per_part: int = PARTICLES_PER_PART,
) -> Iterator[JoinedPair]:
    """Check a pair with `match_pair`, then join it through a temporary folder in `scratch`.

    Collective. The parts are the same for any number of ranks, and take 80 bytes a particle.
    """
    matching = match_pair(first, exact, scratch, world, initial=initial)
    n_parts = math.ceil(first.header.n_particles / particles_per_part)
    with scratch_folder(scratch, world) as folder:
        buckets = (
            _shuffle(first, matching.first, folder / "first", n_parts, world),
            _shuffle(exact, matching.exact, folder / "exact", n_parts, world),
        )
        yield JoinedPair((first, exact), buckets)


def _shuffle(
    reader: SnapshotReader, labelling: Labelling, folder: Path, n_parts: int, world: World
) -> Buckets:
    with write_buckets(folder, n_parts, _PARTICLE, world) as writer:
        for rows in reader.chunk_ranges(world):
            chunk = reader.read(rows.start, rows.stop)
            labels = labelling.labels(chunk, rows)
            particles = np.empty(len(rows), _PARTICLE)
            particles["label"], particles["position"] = labels, chunk.positions
            particles["id"] = (
                np.arange(rows.start, rows.stop) + 1 if chunk.ids is None else chunk.ids
            )
            particles["velocity"] = 0 if chunk.velocities is None else chunk.velocities
            writer.append(hash_ids(labels, n_parts), particles)
    return Buckets(folder)
