"""Opening and creating HDF5 files, without the locks that network file systems may lack."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import atomic_path
from cosmoloom.runtime.format_versions import Format, Provenance, damaged

CHECKSUM_BLOCK_BYTES = 2**24


def open_hdf5(path: str | Path) -> h5py.File:
    """Open for reading. HDF5 insists on a lock if the user has the same file open with one."""
    try:
        return h5py.File(path, locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path)


def stored_format(path: str | Path) -> str:
    """The name of the format at `path`; empty if it is none of ours, or cannot be read."""
    try:
        with open_hdf5(path) as file:
            return str(file.attrs.get("format", ""))
    except OSError:
        return ""


def refuse_replacing(path: Path, kind: Format) -> None:
    """Refuse an output that exists, unless it is empty or an earlier output of this `kind`."""
    path = Path(os.path.realpath(path))
    if not path.exists():
        return
    if not path.is_file() or (path.stat().st_size and stored_format(path) != kind.name):
        raise InputError(
            f"{path} exists and is not a '{kind.name}'; remove it, or name another output"
        )


@contextmanager
def new_hdf5(
    path: str | Path, kind: Format, provenance: Provenance | None = None, *, checksum: bool = True
) -> Iterator[h5py.File]:
    """Write a file of this `kind`, which appears at `path` only once it is complete.

    The `checksum` costs a pass over the file, here and in `open_stored`. Files that are read a
    piece at a time do better with ``fletcher32=True`` on their datasets.
    """
    with atomic_path(path) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs.update(kind.tag(), provenance=json.dumps(provenance or {}))
        yield file
        if checksum:
            file.attrs["checksum"] = _checksum(file)


@contextmanager
def open_stored(path: str | Path, kind: Format) -> Iterator[h5py.File]:
    """Open what `new_hdf5` wrote, refusing another format and damage.

    Files from before 0.2.0 have no checksum.
    """
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file; expected a '{kind.name}'. Check the path.")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 file; expected a '{kind.name}'. Check the path.")
    try:
        with open_hdf5(path) as file:
            kind.check(file.attrs, path)
            if "checksum" in file.attrs and file.attrs["checksum"] != _checksum(file):
                raise damaged(path)
            yield file
    except (InputError, PermissionError):
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise damaged(path, str(error).splitlines()[0]) from error


def _checksum(file: h5py.File) -> str:
    """SHA-256 of all names, attributes and values, but for those that lie in other files."""
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        array = np.asarray(value)
        text = array.dtype.kind in "OU"
        digest.update(
            json.dumps(array.tolist(), default=repr).encode() if text else array.tobytes()
        )

    def visit(name: str, item: h5py.HLObject) -> None:
        for key in sorted(set(item.attrs) - {"checksum"}):
            add(f"{name}@{key}")
            add(item.attrs[key])
        if isinstance(item, h5py.Dataset) and not item.is_virtual:
            add(f"{name} {list(item.shape)} {item.dtype.str}")
            if item.nbytes <= CHECKSUM_BLOCK_BYTES:
                add(item[()])
                return
            n_rows = max(1, CHECKSUM_BLOCK_BYTES * len(item) // item.nbytes)
            for start in range(0, len(item), n_rows):
                add(item[start : start + n_rows])

    visit("", file)
    file.visititems(visit)
    return digest.hexdigest()
