"""The files that pass between the steps behind the poster's figures: named arrays in HDF5."""

import json
from pathlib import Path
from typing import Any

import h5py

from cosmoloom.files import atomic_path
from cosmoloom.stored import Format, Provenance

RECORD = Format("cosmoloom poster record", 1)

Record = dict[str, Any]


def write_record(path: Path, record: Record, provenance: Provenance) -> None:
    """Store arrays, numbers and text by name."""
    with atomic_path(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(RECORD.tag(), provenance=json.dumps(provenance))
        file.update(record)


def read_record(path: Path, *names: str) -> Record:
    """Return the entries with these `names`, or else all."""
    with h5py.File(path, locking=False) as file:
        RECORD.check(file.attrs, path)
        return {
            name: (entry.asstr() if entry.dtype.kind == "O" else entry)[()]
            for name, entry in file.items()
            if name in names or not names
        }
