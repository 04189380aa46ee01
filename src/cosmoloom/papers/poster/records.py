"""The files that pass between the steps behind the poster's figures: named arrays in HDF5."""

from pathlib import Path
from typing import Any

from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored

RECORD = Format("cosmoloom poster record", 1)

Record = dict[str, Any]


def write_record(path: Path, record: Record, provenance: Provenance) -> None:
    """Store arrays, numbers and text by name."""
    with new_hdf5(path, RECORD, provenance) as file:
        file.update(record)


def read_record(path: Path, *names: str) -> Record:
    """Return the entries with these `names`, or else all."""
    with open_stored(path, RECORD) as file:
        return {
            name: (entry.asstr() if entry.dtype.kind == "O" else entry)[()]
            for name, entry in file.items()
            if name in names or not names
        }
