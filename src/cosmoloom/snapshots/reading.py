"""Read the dark matter of a snapshot, whole or in chunks, in comoving Mpc/h and peculiar km/s."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosmoloom.errors import InputError
from cosmoloom.parallel import SERIAL, World
from cosmoloom.snapshots.conversion import Conversion, missing_redshift, settle
from cosmoloom.snapshots.formats.piece import Piece
from cosmoloom.snapshots.ids import IdSummary, refuse_duplicates
from cosmoloom.snapshots.snapshot import Header, Snapshot, wrap
from cosmoloom.snapshots.survey import find_pieces

CHUNK_ROWS = 2**20  # 32 MB in single precision: few calls, little memory


@dataclass(frozen=True)
class SnapshotReader:
    """Reads any rows of a snapshot, numbered through its files; `open_snapshot` makes it."""

    path: Path
    header: Header
    pieces: list[Piece]
    conversion: Conversion

    def read(
        self, start: int = 0, stop: int | None = None, *, velocities: bool = True, ids: bool = True
    ) -> Snapshot:
        """Rows `start` to `stop`, with or without their velocities and IDs."""
        names = ["positions"]
        names += ["velocities"] * (velocities and self.header.has_velocities)
        names += ["ids"] * (ids and self.header.has_ids)
        return Snapshot(self.header, **self.read_columns(names, start, stop))

    def chunk_ranges(self, world: World = SERIAL, *, size: int = CHUNK_ROWS) -> list[range]:
        """This rank's contiguous share of the rows, cut into runs of at most `size`."""
        share = world.share(self.header.n_particles)
        return [range(start, min(start + size, share.stop)) for start in share[::size]]

    def chunks(
        self,
        world: World = SERIAL,
        *,
        velocities: bool = True,
        ids: bool = True,
        size: int = CHUNK_ROWS,
    ) -> Iterator[Snapshot]:
        """This rank's share of the particles, in order, at most `size` at a time."""
        for rows in self.chunk_ranges(world, size=size):
            yield self.read(rows.start, rows.stop, velocities=velocities, ids=ids)

    def read_columns(self, names: list[str], start: int, stop: int | None) -> dict[str, np.ndarray]:
        """Rows `start` to `stop` of any of "positions", "velocities" and "ids"."""
        start, stop, _ = slice(start, stop).indices(self.header.n_particles)
        columns = {name: self._allocate(name, max(0, stop - start)) for name in names}
        first = 0
        for piece in self.pieces:
            low, high = max(start - first, 0), min(stop - first, piece.n_particles)
            if low < high:
                rows = slice(first + low - start, first + high - start)
                self._read_piece(piece, low, high, {n: c[rows] for n, c in columns.items()})
            first += piece.n_particles
        return columns

    def _allocate(self, name: str, n_rows: int) -> np.ndarray:
        if name == "ids":
            return np.empty(n_rows, np.int64)
        stored = next(piece for piece in self.pieces if piece.n_particles).table.dtypes[name]
        return np.empty((n_rows, 3), np.promote_types(stored, np.float32))

    def _read_piece(self, piece: Piece, start: int, stop: int, out: dict[str, np.ndarray]) -> None:
        step = piece.table.block_rows
        with piece.table.opened() as fill, np.errstate(invalid="ignore", over="ignore"):
            for edge in range(start - start % step, stop, step):
                low = max(edge, start)
                block = {n: column[low - start : edge + step - start] for n, column in out.items()}
                fill(low, block)
                if "positions" in block:
                    self._convert_positions(piece, low, block["positions"])
                if "velocities" in block:
                    self._convert_velocities(piece, low, block["velocities"])

    def _convert_positions(self, piece: Piece, first_row: int, positions: np.ndarray) -> None:
        if self.conversion.shift:
            positions += self.conversion.shift
        if self.conversion.length != 1:
            positions *= self.conversion.length
        # As unsigned integers, negative numbers and NaN exceed any box: one pass finds all three.
        bits = np.dtype(f"u{positions.itemsize}")
        if positions.view(bits).max() >= positions.dtype.type(self.header.box_size).view(bits):
            _require_finite(piece, first_row, positions, "coordinates")
            wrap(positions, self.header.box_size)

    def _convert_velocities(self, piece: Piece, first_row: int, velocities: np.ndarray) -> None:
        if abs(self.conversion.velocity - 1) > 1e-12:
            velocities *= self.conversion.velocity
        _require_finite(piece, first_row, velocities, "velocities")


def _require_finite(piece: Piece, first_row: int, vectors: np.ndarray, name: str) -> None:
    if not (finite := np.isfinite(vectors)).all():
        number = first_row + int(np.argmin(finite.all(axis=1))) + 1
        raise InputError(
            f"{piece.path} has NaN or infinite {name}, first at particle {number}; "
            "expected finite numbers, so copy or write it again"
        )


def _reader(
    path: str | os.PathLike[str],
    length_unit: str | None,
    box_size: float | None,
    redshift: float | None,
) -> SnapshotReader:
    pieces = find_pieces(path)
    header, conversion = settle(
        pieces, length_unit=length_unit, box_size=box_size, redshift=redshift
    )
    return SnapshotReader(Path(path), header, pieces, conversion)


def open_snapshot(
    path: str | os.PathLike[str],
    *,
    length_unit: str | None = None,
    box_size: float | None = None,
    redshift: float | None = None,
    world: World = SERIAL,
) -> SnapshotReader:
    """Prepare to read a snapshot in chunks; the keywords are those of `read_snapshot`.

    Given a `world`, the call is collective and only one rank reads the headers. Chunks are
    checked as they are read, but only `uniqueness.check_unique_ids` can find duplicate IDs.
    """
    own = _reader(path, length_unit, box_size, redshift) if world.is_root else None
    reader: SnapshotReader = world.broadcast(own)
    if math.isnan(reader.header.redshift):
        raise missing_redshift(reader.pieces[0])
    return reader


def read_snapshot(
    path: str | os.PathLike[str],
    *,
    length_unit: str | None = None,
    box_size: float | None = None,
    redshift: float | None = None,
) -> Snapshot:
    """Read all dark-matter particles of a snapshot.

    Parameters
    ----------
    path
        A GADGET (HDF5 or binary), SWIFT or tipsy file, a text table or ``.npy`` array of
        ``x y z [vx vy vz]``, or a bigfile folder. For a split snapshot: any piece, the base name
        or the folder.
    length_unit
        The comoving unit of the stored coordinates: "Mpc/h", "kpc/h", "Mpc" or "kpc".
    box_size
        In Mpc/h.
    redshift
        Like the two before, it only supplies what the file lacks. A table read without it gets NaN.

    Returns
    -------
    snapshot
        In the files' row order: positions in comoving Mpc/h, wrapped into the box, peculiar
        velocities in km/s, and 64-bit IDs.
    """
    reader = _reader(path, length_unit, box_size, redshift)
    snapshot = reader.read()
    if snapshot.ids is not None and not IdSummary.of(snapshot.ids).is_a_full_range:
        refuse_duplicates(snapshot.ids, reader.path)
    return snapshot
