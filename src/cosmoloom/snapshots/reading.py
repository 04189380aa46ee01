"""Read the dark matter of a snapshot, whole or in chunks, in comoving Mpc/h and peculiar km/s."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.threads import map_pieces
from cosmoloom.snapshots.conversion import Conversion, Stated, missing_redshift, settle
from cosmoloom.snapshots.formats.piece import Piece
from cosmoloom.snapshots.ids import IdSummary, refuse_duplicates
from cosmoloom.snapshots.pieces import find_files
from cosmoloom.snapshots.snapshot import FASTEST, Header, Snapshot, wrap
from cosmoloom.snapshots.units import parse_length_unit

CHUNK_ROWS = 2**20  # 32 MB in single precision: few calls, little memory
SPAN_ROWS = 2**19  # one thread's task, and so the most of a file that it has mapped
HUGE_PAGE = 2**21  # bytes
FURTHEST_IMAGE = 100  # boxes; a coordinate beyond is damaged, or in another unit

Columns = dict[str, np.ndarray]
StatedCosmology = Cosmology | Mapping[str, Any] | str | None


class _Span(NamedTuple):
    """Some `rows` of a file that begins at the snapshot's `first_row`."""

    piece: Piece
    first_row: int
    rows: range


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
        wanted = {"positions": True, "velocities": velocities, "ids": ids}
        rows = range(self.header.n_particles)[start:stop]
        return _snapshot(self.header, self.read_columns(filter(wanted.get, wanted), rows))

    def chunk_ranges(self, world: World = SERIAL, *, size: int = CHUNK_ROWS) -> list[range]:
        """This rank's contiguous share of the rows, cut into runs of at most `size`."""
        return _cut(world.share(self.header.n_particles), size)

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

    def read_columns(
        self, names: Iterable[str], rows: range, *, inspect: Callable[[Columns], None] | None = None
    ) -> Columns:
        """Those of "positions", "velocities" and "ids" that are named and present, for `rows`.

        `inspect` is shown each block of them while it is still in the processor's cache.
        """
        stored = self.pieces[0].table.dtypes
        columns = {
            name: _allocate(name, stored[name], len(rows)) for name in names if name in stored
        }

        def read_span(span: _Span) -> None:
            with span.piece.table.opened() as fill, np.errstate(invalid="ignore", over="ignore"):
                for run in _cut(span.rows, span.piece.table.block_rows):
                    start = span.first_row + run.start - rows.start
                    block = {name: column[start:][: len(run)] for name, column in columns.items()}
                    fill(run.start, block)
                    if "positions" in block:
                        self._convert_positions(span.piece, run.start, block["positions"])
                    if "velocities" in block:
                        self._convert_velocities(span.piece, run.start, block["velocities"])
                    if inspect:
                        inspect(block)

        map_pieces(read_span, list(self._spans(rows)))
        return columns

    def _spans(self, rows: range) -> Iterator[_Span]:
        first = 0
        for piece in self.pieces:
            own = range(max(rows.start - first, 0), min(rows.stop - first, piece.n_particles))
            n_blocks = max(1, SPAN_ROWS // piece.table.block_rows)
            for run in _cut(own, n_blocks * piece.table.block_rows):
                yield _Span(piece, first, run)
            first += piece.n_particles

    def _convert_positions(self, piece: Piece, first_row: int, positions: np.ndarray) -> None:
        if self.conversion.shift:
            positions += self.conversion.shift
        if self.conversion.length != 1:
            positions *= self.conversion.length
        # As unsigned integers, negative numbers and NaN exceed any box: one pass finds all three.
        bits = np.dtype(f"u{positions.itemsize}")
        if positions.view(bits).max() >= positions.dtype.type(self.header.box_size).view(bits):
            limit = FURTHEST_IMAGE * self.header.box_size
            _require_within(limit, "Mpc/h", positions, "coordinates", piece, first_row)
            wrap(positions, self.header.box_size)

    def _convert_velocities(self, piece: Piece, first_row: int, velocities: np.ndarray) -> None:
        if abs(self.conversion.velocity - 1) > 1e-12:
            velocities *= self.conversion.velocity
        _require_within(FASTEST, "km/s", velocities, "velocities", piece, first_row)


def _snapshot(header: Header, columns: Columns) -> Snapshot:
    return Snapshot(header, columns["positions"], columns.get("velocities"), columns.get("ids"))


def _cut(rows: range, step: int) -> list[range]:
    """Cut `rows` at the multiples of `step`."""
    edges = range(rows.start - rows.start % step, rows.stop, step) if rows else ()
    return [range(max(edge, rows.start), min(edge + step, rows.stop)) for edge in edges]


def _allocate(name: str, stored: np.dtype, n_rows: int) -> np.ndarray:
    """Fresh memory costs as much as reading does, and least if it begins at a huge page."""
    dtype = np.dtype(np.int64) if name == "ids" else np.promote_types(stored, np.float32)
    shape = (n_rows,) if name == "ids" else (n_rows, 3)
    n_bytes = math.prod(shape) * dtype.itemsize
    if n_bytes < HUGE_PAGE:
        return np.empty(shape, dtype)
    memory = np.empty(n_bytes + 2 * HUGE_PAGE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % HUGE_PAGE)


def _require_within(
    limit: float, unit: str, vectors: np.ndarray, name: str, piece: Piece, first_row: int
) -> None:
    if -limit < vectors.min() and vectors.max() < limit:
        return
    row = int(np.argmin((abs(vectors) < limit).all(axis=1)))
    size, where = abs(vectors[row]).max(), f"first at particle {first_row + row + 1}"
    if not np.isfinite(size):
        raise InputError(
            f"{piece.path} has NaN or infinite {name}, {where}; "
            "expected finite numbers, so copy or write it again"
        )
    raise InputError(
        f"{piece.path} has {name} of {size:.3g} {unit}, {where}; expected under {limit:g}, "
        "so check its units, or copy or write it again"
    )


def _reader(
    path: str | os.PathLike[str],
    length_unit: str | None,
    box_size: float | None,
    redshift: float | None,
    cosmology: StatedCosmology,
) -> SnapshotReader:
    unit = parse_length_unit(length_unit) if length_unit else None
    stated = Stated(unit, box_size, redshift, as_cosmology(cosmology))
    files = find_files(path)
    header, conversion = settle(files, stated)
    return SnapshotReader(Path(path), header, files.pieces, conversion)


def as_cosmology(stated: StatedCosmology) -> Cosmology:
    if stated is None:
        return Cosmology()
    from cosmoloom.cosmology.settings import stated_cosmology  # pydantic is slow to import

    return stated_cosmology(stated)


def open_snapshot(
    path: str | os.PathLike[str],
    *,
    length_unit: str | None = None,
    box_size: float | None = None,
    redshift: float | None = None,
    cosmology: StatedCosmology = None,
    world: World = SERIAL,
) -> SnapshotReader:
    """Prepare to read a snapshot in chunks; the keywords are those of `read_snapshot`.

    Given a `world`, the call is collective and only one rank reads the headers. Chunks are
    checked as they are read, but only `uniqueness.check_unique_ids` can find duplicate IDs.
    """
    own = _reader(path, length_unit, box_size, redshift, cosmology) if world.is_root else None
    reader = cast(SnapshotReader, world.broadcast(own))
    if math.isnan(reader.header.redshift):
        raise missing_redshift(reader.pieces[0])
    return reader


def read_snapshot(
    path: str | os.PathLike[str],
    *,
    length_unit: str | None = None,
    box_size: float | None = None,
    redshift: float | None = None,
    cosmology: StatedCosmology = None,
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
        A table that is read without it gets NaN.
    cosmology
        A `Cosmology`, a mapping of its fields, or a name such as "planck18". Like the other
        keywords it supplies what the file lacks, and is refused where the file says otherwise.

    Returns
    -------
    snapshot
        In the files' row order: positions in comoving Mpc/h, wrapped into the box, peculiar
        velocities in km/s, and 64-bit IDs.
    """
    reader = _reader(path, length_unit, box_size, redshift, cosmology)
    summaries = []

    def summarise(block: Columns) -> None:
        if "ids" in block:
            summaries.append(IdSummary.of(block["ids"]))

    rows = range(reader.header.n_particles)
    columns = reader.read_columns(["positions", "velocities", "ids"], rows, inspect=summarise)
    if summaries and not IdSummary.merged(summaries).is_a_full_range:
        refuse_duplicates(columns["ids"], reader.path)
    return _snapshot(reader.header, columns)
