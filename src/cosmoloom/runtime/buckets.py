"""An out-of-core shuffle: ranks file records under integer keys, then any rank reads any key.

Each rank appends blocks, sorted by key, to one file of its own, and one index says where every
key lies in every block. Each record is thus written once and read once, whatever the number of
ranks, and the folder holds one file more than there were ranks.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored
from cosmoloom.runtime.parallel import SERIAL, World

FORMAT = Format("cosmoloom buckets", 1)
INDEX_NAME = "index.h5"
_WORD = np.dtype(np.uint32)


@kernel
def _scatter(keys: np.ndarray, words: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(keys)):
        target = cursors[keys[row]]
        cursors[keys[row]] = target + 1
        for column in range(words.shape[1]):
            out[target, column] = words[row, column]


def _words(records: np.ndarray) -> np.ndarray:
    return records.reshape(-1).view(_WORD).reshape(len(records), -1)


def group_by_key(
    keys: np.ndarray, records: np.ndarray, n_keys: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sort records by key in linear time, keeping the order of those that share one.

    Parameters
    ----------
    keys
        Integers in ``range(n_keys)``, shape ``(n,)``.
    records
        Shape ``(n, ...)``, plain or structured; a row is a multiple of four bytes long.

    Returns
    -------
    grouped, offsets
        Key ``i`` holds ``grouped[offsets[i]:offsets[i + 1]]``.
    """
    keys = np.ascontiguousarray(keys, dtype=np.int64)
    counts = np.bincount(keys, minlength=n_keys)
    if len(counts) > n_keys or len(keys) != len(records):
        raise ValueError(f"expected one key below {n_keys} for each of {len(records)} records")
    offsets = np.concatenate([[0], np.cumsum(counts)])
    grouped = np.empty(records.shape, records.dtype)
    if len(keys):
        _scatter(keys, _words(np.ascontiguousarray(records)), offsets[:-1].copy(), _words(grouped))
    return grouped, offsets


def _part_path(folder: Path, rank: int) -> Path:
    return folder / f"rank{rank}.records"


class BucketWriter:
    """This rank's end of a shuffle; `write_buckets` makes it."""

    def __init__(self, file: BinaryIO, n_keys: int, record: np.dtype) -> None:
        self._file = file
        self._n_keys = n_keys
        self._record = record
        self.blocks: list[tuple[int, np.ndarray]] = []

    def append(self, keys: np.ndarray | int, records: np.ndarray, *, order: int = 0) -> None:
        """File `records` under `keys`, one key for each record or one for all.

        A bucket is read back by `order`, then by rank, then as appended. So it is the same for
        any number of ranks if these take their work by `World.share`, or else if `order` numbers
        the units of work. Pass large blocks: each costs a row of `n_keys` in the index.
        """
        records = np.ascontiguousarray(records, dtype=self._record.base)
        if records.shape[1:] != self._record.shape:
            raise ValueError(f"expected rows of shape {self._record.shape}: {records.shape[1:]}")
        if isinstance(keys, np.ndarray):
            records, offsets = group_by_key(keys, records, self._n_keys)
        else:
            offsets = np.zeros(self._n_keys + 1, dtype=np.int64)
            offsets[range(self._n_keys)[keys] + 1 :] = len(records)
        self.blocks.append((order, offsets + self._file.tell() // self._record.itemsize))
        self._file.write(records.reshape(-1).view(np.uint8).data)


@contextmanager
def write_buckets(
    folder: Path, n_keys: int, record: DTypeLike, world: World = SERIAL
) -> Iterator[BucketWriter]:
    """Fill `folder` with buckets, which `Buckets` can read once the block ends. Collective.

    `record` is a structured type, or a plain one with a row's shape such as ``(np.float32, 3)``.
    """
    record = np.dtype(record)
    folder.mkdir(parents=True, exist_ok=True)
    if world.is_root:
        (folder / INDEX_NAME).unlink(missing_ok=True)
    world.barrier()
    with _part_path(folder, world.rank).open("wb") as file:
        writer = BucketWriter(file, n_keys, record)
        yield writer
    by_rank = world.allgather(writer.blocks)
    if world.is_root:
        blocks = [(order, rank, rows) for rank, own in enumerate(by_rank) for order, rows in own]
        blocks.sort(key=lambda block: block[0])
        with new_hdf5(folder / INDEX_NAME, FORMAT) as index:
            index["no_records"] = np.empty(0, record)
            index["ranks"] = np.array([block[1] for block in blocks], np.int64)
            index["offsets"] = np.array([b[2] for b in blocks], np.int64).reshape(-1, n_keys + 1)
    world.barrier()


class Buckets:
    """The buckets that `write_buckets` left in a folder, for any number of readers.

    Attributes
    ----------
    counts
        Records under each key, shape ``(n_keys,)``.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            with open_stored(folder / INDEX_NAME, FORMAT) as index:
                template = index["no_records"]
                self._record = np.dtype((template.dtype, template.shape[1:]))
                self._ranks, self._offsets = index["ranks"][:], index["offsets"][:]
        except InputError as error:
            raise self._damage(folder / INDEX_NAME) from error
        self.counts: np.ndarray = np.diff(self._offsets, axis=1).sum(axis=0)
        for rank in np.unique(self._ranks):
            part = _part_path(folder, rank)
            size = self._offsets[self._ranks == rank].max() * self._record.itemsize
            if not part.is_file() or part.stat().st_size != size:
                raise self._damage(part)

    def read(self, key: int, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The records under `key`, or only rows `start` to `stop` of them."""
        start, stop, _ = slice(start, stop).indices(self.counts[key])
        records = np.empty(stop - start, self._record)
        lengths = self._offsets[:, key + 1] - self._offsets[:, key]
        firsts = np.cumsum(lengths) - lengths
        lows, highs = np.maximum(firsts, start), np.minimum(firsts + lengths, stop)
        sources = (self._offsets[:, key] + lows - firsts) * self._record.itemsize
        wanted = lows < highs
        for rank in np.unique(self._ranks[wanted]):
            part = _part_path(self._folder, rank)
            with part.open("rb") as file:
                for block in np.flatnonzero(wanted & (self._ranks == rank)):
                    target = records[lows[block] - start : highs[block] - start]
                    file.seek(sources[block])
                    if file.readinto(target.reshape(-1).view(np.uint8).data) != target.nbytes:
                        raise self._damage(part)
        return records

    def _damage(self, path: Path) -> InputError:
        return InputError(
            f"{path} is missing or cut short; delete {self._folder} and run the workflow again"
        )
