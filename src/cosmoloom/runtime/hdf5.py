"""Opening and creating HDF5 files, without the locks that network file systems may lack."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from cosmoloom.runtime.files import atomic_path
from cosmoloom.runtime.format_versions import Format, Provenance


def open_hdf5(path: str | Path) -> h5py.File:
    """Open for reading. HDF5 insists on a lock if the user has the same file open with one."""
    try:
        return h5py.File(path, locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path)


@contextmanager
def new_hdf5(
    path: str | Path, kind: Format, provenance: Provenance | None = None
) -> Iterator[h5py.File]:
    """Write a file of this `kind`, which appears at `path` only once it is complete."""
    with atomic_path(path) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs.update(kind.tag(), provenance=json.dumps(provenance or {}))
        yield file
