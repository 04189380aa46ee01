"""GADGET's binary formats 1 and 2, in either byte order and precision.

A file is a series of Fortran records: header, positions, velocities, IDs, then masses for the types
that have none in the header. Format 2 puts a record with a label before each (Springel 2005).
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosmoloom.snapshots.formats.headers import (
    Attributes,
    positive,
    recorded_cosmology,
    recorded_redshift,
)
from cosmoloom.snapshots.formats.piece import (
    BYTE_ORDERS,
    DARK_MATTER,
    BinaryTable,
    ByteOrder,
    Piece,
    Species,
    Strided,
    truncated,
)

MARKER_BYTES, LABEL_BYTES, CLASSIC_HEADER_BYTES = 4, 8, 256
FORMAT_1_ORDER = ("HEAD", "POS", "VEL", "ID", "MASS")
# The rest of this header is never read: the high words of the totals are often junk.
CLASSIC_HEADER = np.dtype(
    [
        ("counts", "u4", 6),
        ("masses", "f8", 6),
        ("time", "f8"),
        ("redshift", "f8"),
        ("flags", "i4", 2),
        ("totals", "u4", 6),
        ("cooling", "i4"),
        ("n_files", "i4"),
        ("box_size", "f8"),
        ("Omega0", "f8"),
        ("OmegaLambda", "f8"),
        ("HubbleParam", "f8"),
    ]
)


def _gadget4_header(n_types: int) -> np.dtype:
    by_type = [("counts", "i8", n_types), ("totals", "i8", n_types), ("masses", "f8", n_types)]
    scalars = [("time", "f8"), ("redshift", "f8"), ("box_size", "f8"), ("n_files", "i4")]
    return np.dtype([*by_type, *scalars, ("trees", "i8", 2)], align=True)


HEADERS = {header.itemsize: header for header in map(_gadget4_header, range(2, 17))}
HEADERS[CLASSIC_HEADER_BYTES] = CLASSIC_HEADER


class _Record(NamedTuple):
    offset: int
    n_bytes: int


def recognises(path: Path, beginning: bytes) -> bool:
    return _byte_order(beginning) is not None


def _byte_order(beginning: bytes) -> ByteOrder | None:
    for order in BYTE_ORDERS if len(beginning) >= MARKER_BYTES else ():
        if np.frombuffer(beginning, f"{order}u4", 1)[0] in (LABEL_BYTES, *HEADERS):
            return order
    return None


def describe(path: Path) -> Piece:
    """Read everything about a GADGET binary file but its particles."""
    contents = np.memmap(path, mode="r")
    order = _byte_order(contents[:MARKER_BYTES].tobytes()) or "<"
    blocks = _blocks(path, contents, order)
    if "HEAD" not in blocks or blocks["HEAD"].n_bytes not in HEADERS:
        raise truncated(path, "it does not begin with a GADGET header")
    layout = HEADERS[blocks["HEAD"].n_bytes].newbyteorder(order)
    header = np.frombuffer(contents, layout, 1, blocks["HEAD"].offset)[0]
    counts: list[int] = header["counts"].tolist()

    def column(label: str, kind: str, row: tuple[int, ...], present: list[int], of: int) -> Strided:
        """The rows of type `of` in a block that lists `present` particles of each type."""
        if label not in blocks:
            raise truncated(path, f"it has no {label} block")
        n_values = int(np.prod(row))
        size, remainder = divmod(blocks[label].n_bytes, sum(present) * n_values)
        if remainder or size not in (4, 8):
            raise truncated(path, f"its {label} block does not fit {sum(present)} particles")
        offset = blocks[label].offset + sum(present[:of]) * n_values * size
        return Strided((present[of], *row), np.dtype(f"{order}{kind}{size}"), offset)

    listed = [
        count * (mass == 0) for count, mass in zip(counts, header["masses"].tolist(), strict=True)
    ]
    species = {}
    for kind in np.flatnonzero(counts).tolist():
        species[kind] = Species(counts[kind], positive(header["masses"][kind]) or np.nan)
        if listed[kind] and "MASS" in blocks:
            masses = column("MASS", "f", (), listed, kind).within(contents)
            species[kind] = Species.with_masses(counts[kind], masses)
    columns, integer_bits = {}, 0
    if counts[DARK_MATTER]:
        label = "IPOS" if "IPOS" in blocks else "POS"
        columns["positions"] = column(label, "f", (3,), counts, DARK_MATTER)
        if label == "IPOS" or _are_integers(columns["positions"].within(contents)):
            columns["positions"] = column(label, "u", (3,), counts, DARK_MATTER)
            integer_bits = 8 * columns["positions"].dtype.itemsize
        columns["velocities"] = column("VEL", "f", (3,), counts, DARK_MATTER)
        columns["ids"] = column("ID", "u", (), counts, DARK_MATTER)
    return Piece(
        path=path,
        table=BinaryTable(path, columns),
        species=species,
        n_files=max(1, int(header["n_files"])),
        n_total=int(header["totals"][DARK_MATTER]),
        box_size=positive(header["box_size"]),
        redshift=recorded_redshift(float(header["redshift"]), float(header["time"])),
        cosmology=recorded_cosmology(
            Attributes({name: header[name] for name in layout.names or ()})
        ),
        velocity_a_power=0.5,
        integer_bits=integer_bits,
    )


def _are_integers(positions: np.ndarray) -> bool:
    """Whether these are GADGET-4's integer coordinates, which format 1 does not label.

    Read as floats, their exponents are all over the place.
    """
    with np.errstate(invalid="ignore"):
        sizes = abs(np.array(positions[:: len(positions) // 64 | 1]))
        credible = (sizes == 0) | ((sizes > 1e-9) & (sizes < 1e9))
    return bool(credible.mean() < 0.7 and np.isfinite(sizes).mean() > 0.7)


def _blocks(path: Path, contents: np.ndarray, order: str) -> dict[str, _Record]:
    """The file's records by label. Walking to the very end finds any truncation."""

    def marker(offset: int) -> int:
        if offset + MARKER_BYTES > len(contents):
            raise truncated(path, f"it ends after {len(contents)} bytes, inside a block")
        return int(np.frombuffer(contents, f"{order}u4", 1, offset)[0])

    records, offset = [], 0
    while offset < len(contents):
        n_bytes = opening = marker(offset)
        while marker(offset + MARKER_BYTES + n_bytes) != opening:
            n_bytes += 2**32  # the marker of a larger block has overflowed
        records.append(_Record(offset + MARKER_BYTES, n_bytes))
        offset += n_bytes + 2 * MARKER_BYTES
    if records[0].n_bytes != LABEL_BYTES:
        return dict(zip(FORMAT_1_ORDER, records, strict=False))
    if len(records) % 2:
        raise truncated(path, "it ends after a block's label")
    labels = (contents[label.offset :][:4].tobytes().decode("latin-1") for label in records[::2])
    return {label.strip(" \0"): record for label, record in zip(labels, records[1::2], strict=True)}
