"""NumPy arrays of positions, or of positions and peculiar velocities in km/s."""

from pathlib import Path

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.piece import (
    DARK_MATTER,
    BinaryTable,
    Piece,
    Species,
    Strided,
    truncated,
)

WIDTHS = (3, 6)


def recognises(path: Path, beginning: bytes) -> bool:
    return beginning.startswith(np.lib.format.MAGIC_PREFIX)


def describe(path: Path) -> Piece:
    """Locate the columns of an array of shape (n, 3) or (n, 6), its transpose, or (n, n, n, 3)."""
    try:
        stored = np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise truncated(path, str(error)) from error
    array = stored
    if array.ndim == 2 and array.shape[1] not in WIDTHS:
        array = array.T
    elif array.ndim > 2 and array.flags.c_contiguous:
        array = array.reshape(-1, array.shape[-1])
    if array.ndim != 2 or array.shape[1] not in WIDTHS or array.dtype.kind not in "fiu":
        raise InputError(
            f"{path} holds {stored.dtype} of shape {stored.shape}; expected numbers of shape "
            "(n, 3) for x y z, or (n, 6) for x y z vx vy vz"
        )
    columns = {"positions": Strided.of(array[:, :3], stored, stored.offset)}
    if array.shape[1] == 6:
        columns["velocities"] = Strided.of(array[:, 3:], stored, stored.offset)
    species = {DARK_MATTER: Species(len(array))}
    return Piece(path=path, table=BinaryTable(path, columns), species=species, n_files=None)
