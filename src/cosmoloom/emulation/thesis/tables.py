"""HDF5 files with one row per bin, written by many ranks in order."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic_core import to_json

from cosmoloom.runtime.format_versions import Format
from cosmoloom.runtime.hdf5 import new_hdf5, open_hdf5, open_stored
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder

BLOCK_VALUES = 2**20
"""Numbers of one column that are in memory at a time."""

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
        row_types = {}
        for block in blocks:
            for name, column in block.items():
                row_types[name] = np.dtype((column.dtype, column.shape[1:]))
                with (folder / f"{name}.{world.rank:06}").open("ab") as part:
                    part.write(np.ascontiguousarray(column).data)
        row_types = next(filter(None, world.allgather(row_types)))
        if world.is_root:
            with new_hdf5(path, kind) as file:
                file.attrs.update({k: to_json(v).decode() for k, v in description.items()})
                for name, row_type in row_types.items():
                    _join(sorted(folder.glob(f"{name}.*")), file, name, row_type)


def _join(parts: list[Path], file: h5py.File, name: str, row_type: np.dtype) -> None:
    n_rows = sum(part.stat().st_size for part in parts) // row_type.itemsize
    dataset, start = file.create_dataset(name, (n_rows, *row_type.shape), row_type.base), 0
    for part in parts:
        with part.open("rb") as source:
            while len(rows := np.fromfile(source, row_type, _rows_per_block(dataset))):
                dataset[start : start + len(rows)] = rows
                start += len(rows)


def _rows_per_block(dataset: h5py.Dataset) -> int:
    return max(1, BLOCK_VALUES // math.prod(dataset.shape[1:]))


class Table:
    """An open table: index it by a column's name, then by rows."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file

    def __getitem__(self, name: str) -> h5py.Dataset:
        return self._file[name]

    def blocks(self, name: str) -> list[slice]:
        """Cut the rows into runs of which this column fits in a little memory."""
        step = _rows_per_block(self[name])
        return [slice(start, start + step) for start in range(0, len(self[name]), step)]

    def described(self, key: str) -> Any:
        """Return an entry of the description."""
        return json.loads(self._file.attrs[key])


@contextmanager
def open_table(path: Path, kind: Format, world: World = SERIAL) -> Iterator[Table]:
    """Open a file that `write_table` wrote as this `kind`; the root checks it for damage."""
    if world.is_root:
        with open_stored(path, kind):
            pass
    world.barrier()
    with open_hdf5(path) as file:
        yield Table(file)
