"""HDF5 files with one row per bin, written by many ranks in order."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic_core import to_json

from cosmoloom.buckets import scratch_folder
from cosmoloom.errors import InputError
from cosmoloom.files import atomic_path
from cosmoloom.parallel import SERIAL, World
from cosmoloom.stored import Format

Columns = dict[str, np.ndarray]
"""Arrays with the same number of rows, by name."""


def write_table(
    path: Path,
    kind: Format,
    description: dict[str, Any],
    blocks: Iterable[Columns],
    world: World = SERIAL,
) -> None:
    """Write each rank's `blocks` of rows, rank after rank, holding one at a time. Collective.

    Each entry of `description` becomes an attribute that holds JSON.
    """
    with scratch_folder(path.parent, world) as folder:
        own = []
        for number, block in enumerate(blocks):
            part = folder / f"{world.rank}_{number}.npz"
            np.savez(part, allow_pickle=False, **block)
            own.append((part, len(next(iter(block.values())))))
        parts = [part for of_rank in world.allgather(own) for part in of_rank]
        if world.is_root:
            with atomic_path(path) as partial, h5py.File(partial, "w", locking=False) as file:
                file.attrs.update({k: to_json(v).decode() for k, v in description.items()})
                file.attrs.update(kind.tag())
                _join(parts, file)


def _join(parts: list[tuple[Path, int]], file: h5py.File) -> None:
    n_rows, start = sum(length for _, length in parts), 0
    for part, length in parts:
        with np.load(part) as block:
            for name, column in block.items():
                dataset = file.require_dataset(name, (n_rows, *column.shape[1:]), column.dtype)
                dataset[start : start + length] = column
        start += length


class Table:
    """An open table: index it by a column's name, then by rows."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file

    def __getitem__(self, name: str) -> h5py.Dataset:
        return self._file[name]

    def __contains__(self, name: str) -> bool:
        return name in self._file

    def described(self, key: str) -> Any:
        """Return an entry of the description."""
        return json.loads(self._file.attrs[key])


@contextmanager
def open_table(path: Path, kind: Format) -> Iterator[Table]:
    """Open a file that `write_table` wrote as this `kind`."""
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is no HDF5 file; expected a '{kind.name}'. Check the path.")
    with h5py.File(path, locking=False) as file:
        kind.check(file.attrs, path)
        yield Table(file)
