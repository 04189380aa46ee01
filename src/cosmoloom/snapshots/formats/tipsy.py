"""Tipsy files in cosmological units: the box, the critical density and G are all 1."""

import itertools
from pathlib import Path

import numpy as np

from cosmoloom.snapshots.formats.headers import recorded_redshift
from cosmoloom.snapshots.formats.piece import (
    BYTE_ORDERS,
    DARK_MATTER,
    GAS,
    STARS,
    BinaryTable,
    ByteOrder,
    Piece,
    Species,
    Strided,
    truncated,
)

HEADER = np.dtype([("time", "f8"), ("total", "u4"), ("n_dimensions", "u4"), ("counts", "u4", 3)])
HEADER_SIZES = (32, 28)  # with and without padding
# How many single-precision numbers follow a particle's mass, position and velocity, in file order.
N_EXTRAS = {GAS: 5, DARK_MATTER: 2, STARS: 4}
PRECISIONS = (("f4", "f4"), ("f8", "f4"), ("f8", "f8"))  # of positions and velocities


def recognises(path: Path, beginning: bytes) -> bool:
    return _byte_order(beginning) is not None


def _byte_order(beginning: bytes) -> ByteOrder | None:
    for order in BYTE_ORDERS if len(beginning) >= HEADER.itemsize else ():
        header = np.frombuffer(beginning, HEADER.newbyteorder(order), 1)[0]
        if header["n_dimensions"] == 3 and header["total"] == header["counts"].sum():
            return order
    return None


def describe(path: Path) -> Piece:
    """Read everything about a tipsy file but its particles."""
    contents = np.memmap(path, mode="r")
    order = _byte_order(contents[: HEADER.itemsize].tobytes()) or ">"
    header = np.frombuffer(contents, HEADER.newbyteorder(order), 1)[0]
    counts = dict(zip(N_EXTRAS, header["counts"].tolist(), strict=True))
    for offset, precisions in itertools.product(HEADER_SIZES, PRECISIONS):
        rows = {kind: _row(kind, *precisions).newbyteorder(order) for kind in counts}
        if offset + sum(counts[kind] * rows[kind].itemsize for kind in counts) == len(contents):
            break
    else:
        raise truncated(path, f"{len(contents)} bytes do not fit {header['total']} tipsy particles")

    species, columns = {}, {}
    for kind in filter(counts.get, counts):
        particles = np.frombuffer(contents, rows[kind], counts[kind], offset)
        species[kind] = Species.with_masses(counts[kind], particles["mass"])
        if kind == DARK_MATTER:
            columns = {
                name: Strided.of(particles[name], contents) for name in ("positions", "velocities")
            }
        offset += particles.nbytes
    return Piece(
        path=path,
        table=BinaryTable(path, columns),
        species=species,
        redshift=recorded_redshift(None, float(header["time"])),
        in_box_units=True,
    )


def _row(kind: int, position: str, velocity: str) -> np.dtype:
    vectors = [("positions", position, 3), ("velocities", velocity, 3)]
    return np.dtype([("mass", "f4"), *vectors, ("extras", "f4", N_EXTRAS[kind])])
