"""Find duplicate IDs in a snapshot that no rank holds whole."""

import math
from itertools import chain
from pathlib import Path

import numpy as np

from cosmoloom.runtime.buckets import Buckets, write_buckets
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.ids import IdSummary, hash_ids, refuse_duplicates
from cosmoloom.snapshots.reading import SnapshotReader

IDS_PER_BUCKET = 2**22


def check_unique_ids(reader: SnapshotReader, scratch: Path, world: World = SERIAL) -> IdSummary:
    """Raise if an ID occurs twice, and summarise the IDs. Collective.

    Consecutive IDs, the usual case, take one pass over the IDs alone. Others are shuffled through
    a temporary folder in `scratch`, so that equal ones meet.
    """
    n_particles = reader.header.n_particles
    if not reader.header.has_ids:
        return IdSummary()
    chunks = reader.chunk_ranges(world)

    def read_ids(rows: range) -> np.ndarray:
        return reader.read_columns(["ids"], rows)["ids"]

    own = [IdSummary.of(ids) for ids in map(read_ids, chunks)]
    summary = IdSummary.merged(chain.from_iterable(world.allgather(own)))
    if summary.is_a_full_range:
        return summary
    n_keys = math.ceil(n_particles / IDS_PER_BUCKET)
    with scratch_folder(scratch, world) as folder:
        with write_buckets(folder, n_keys, np.int64, world) as writer:
            for ids in map(read_ids, chunks):
                writer.append(hash_ids(ids, n_keys), ids)
        buckets = Buckets(folder)
        for key in world.share(n_keys):
            refuse_duplicates(buckets.read(key), reader.path)
    return summary
