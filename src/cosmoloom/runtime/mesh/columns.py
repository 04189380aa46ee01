"""Particles sorted in space and shared among the ranks, so that neighbours lie close in memory."""

from dataclasses import dataclass

import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.threads import Threads

CHUNK_ROWS = 2**18  # one thread's task


@dataclass(frozen=True)
class Columns:
    """This rank's particles, in square columns along z that are each sorted by thin layers.

    A slice of the `slabs` is one column thick. The slice before this rank's own and the one after
    are here too, as copies with their coordinates unchanged, even where there is only one rank.

    Attributes
    ----------
    rows
        Single precision, shape ``(n, m)``: x, y and z in ``[0, period)``, then anything.
    offsets
        Column ``j`` of slice ``slabs.own.start - 1 + i`` is the rows from ``offsets[i, j]`` to
        ``offsets[i, j + 1]``.
    """

    rows: np.ndarray
    offsets: np.ndarray
    slabs: Slabs
    period: float
    n_layers: int

    @property
    def own_rows(self) -> slice:
        """Those of `rows` that are not copies."""
        return slice(self.offsets[0, -1], self.offsets[-1, 0])

    @property
    def own(self) -> np.ndarray:
        return self.rows[self.own_rows]


def sort_into_columns(
    pieces: list[np.ndarray], slabs: Slabs, threads: Threads, *, period: float, n_layers: int
) -> Columns:
    """Wrap particles into the box, send each to its owner, and sort them. Collective.

    Particles that share a layer stay in the order of `pieces`, and within one in that of the
    ranks. So the order of all particles depends on neither the slabs nor the threads.

    Parameters
    ----------
    pieces
        Arrays like `Columns.rows`, equally many on each rank. The list is emptied, which frees
        them if it held the last reference.
    """
    world, n, own = slabs.world, slabs.n_slices, slabs.own
    chunks = [
        (number, piece[start : start + CHUNK_ROWS])
        for number, piece in enumerate(pieces)
        for start in range(0, len(piece), CHUNK_ROWS)
    ]
    found = threads.run(lambda chunk: _wrap_and_count(chunk[1], np.float32(period), n), chunks)
    held = np.zeros((len(pieces), n), np.int64)
    for (number, _), counts in zip(chunks, found, strict=True):
        held[number] += counts
    everywhere = np.stack(world.allgather(held), axis=1)  # by piece, rank and slice

    # One array holds a slice of copies, this rank's slices, more copies, and what is to leave.
    totals = everywhere.sum(axis=(0, 1))
    edges = _starts(totals[np.arange(own.start - 1, own.stop + 1) % n] * bool(own))
    arriving = everywhere[:, :, own.start : own.stop].transpose(2, 0, 1)
    places = edges[1] + _starts(arriving)[:-1].reshape(arriving.shape)
    leaving = held.copy()
    leaving[:, own.start : own.stop] = 0
    outbox = edges[-1] + _starts(leaving.T)
    cursors = outbox[:-1].reshape(n, -1).T.copy()
    cursors[:, own.start : own.stop] = places[:, :, world.rank].T

    rows = np.empty((outbox[-1], pieces[0].shape[1]), np.float32)
    sends = [
        (int(slabs.owner(i)), rows[cursors[number, i] :][: leaving[number, i]])
        for i, number in np.argwhere(leaving.T)
    ]
    receives = [
        (rank, rows[places[i, number, rank] :][: arriving[i, number, rank]])
        for i, number, rank in np.argwhere(arriving)
        if rank != world.rank
    ]
    tasks = []
    for index, counts in enumerate(found):
        number = chunks[index][0]
        tasks.append((chunks[index][1], cursors[number].copy()))
        cursors[number] += counts
    threads.run(lambda task: _scatter(*task, np.float32(period), rows), tasks)
    for each in pieces, chunks, tasks:
        each.clear()
    world.swap(sends, receives)

    offsets = np.zeros((len(own) + 2, n + 1), np.int64)
    threads.loop(_sort_slices, len(own), rows, edges[1:], np.float32(period), n_layers, offsets[1:])
    sends, receives = (
        [(rank, a) for rank, i in side for a in (rows[edges[i + 1] : edges[i + 2]], offsets[i + 1])]
        for side in slabs.ghosts(1, 1)
    )
    world.swap(sends, receives)
    return Columns(rows[: edges[-1]], offsets + edges[:-1, None], slabs, period, n_layers)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


@kernel(inline="always")
def cell_of(coordinate: float, period: float, n_cells: int) -> np.uint64:
    """Which of `n_cells` equal parts of the period holds a wrapped, single-precision coordinate."""
    return np.uint64(np.int64(coordinate * (n_cells / np.float64(period))))


@kernel(error_model="numpy")
def _wrap_and_count(rows: np.ndarray, period: np.float32, n_slices: int) -> np.ndarray:
    counts = np.zeros(n_slices, np.int64)
    for p in range(len(rows)):
        for axis in range(3):
            x = rows[p, axis]
            if not 0 <= x < period:
                if not np.isfinite(x):
                    raise FloatingPointError("a particle's position is not finite")
                x -= period * np.floor(x / period)
                rows[p, axis] = x if 0 <= x < period else 0  # rounding can land on the far wall
        counts[cell_of(rows[p, 0], period, n_slices)] += 1
    return counts


@kernel(_nrt=False, forceinline=True)  # counting references to the arrays would outweigh the copy
def _copy_row(source: np.ndarray, row: int, target: np.ndarray, place: int) -> None:
    width = np.uint64(source.shape[1])
    old, new = np.uint64(row), np.uint64(place)
    if width == 8:  # the solver's rows, for which the compiler unrolls the loop
        a, b, c, d = source[old, 0], source[old, 1], source[old, 2], source[old, 3]
        e, f, g, h = source[old, 4], source[old, 5], source[old, 6], source[old, 7]
        target[new, 0], target[new, 1], target[new, 2], target[new, 3] = a, b, c, d
        target[new, 4], target[new, 5], target[new, 6], target[new, 7] = e, f, g, h
    else:
        for column in range(width):
            target[new, column] = source[old, column]


@kernel(error_model="numpy")
def _scatter(chunk: np.ndarray, cursors: np.ndarray, period: np.float32, rows: np.ndarray) -> None:
    for p in range(len(chunk)):
        i = cell_of(chunk[p, 0], period, len(cursors))
        _copy_row(chunk, p, rows, cursors[i])
        cursors[i] += 1


@kernel(error_model="numpy")
def _sort_slices(
    start: int,
    stop: int,
    rows: np.ndarray,
    edges: np.ndarray,
    period: np.float32,
    n_layers: int,
    offsets: np.ndarray,
) -> None:
    """Sort each slice by layer and then by column, in the cache, and note where columns begin."""
    n_columns, longest = offsets.shape[1] - 1, 0
    for i in range(start, stop):
        longest = max(longest, edges[i + 1] - edges[i])
    spare, keys = np.empty((longest, rows.shape[1]), np.float32), np.empty(longest, np.uint32)
    cursors = np.empty(max(n_columns, n_layers), np.uint32)
    for i in range(start, stop):
        own = rows[edges[i] : edges[i + 1]]
        _sort_along(2, n_layers, period, own, spare, keys, cursors)
        _sort_along(1, n_columns, period, spare[: len(own)], own, keys, cursors)
        for j in range(n_columns):
            offsets[i, j + 1] = cursors[j]


@kernel(error_model="numpy")
def _sort_along(
    axis: int,
    n_cells: int,
    period: np.float32,
    source: np.ndarray,
    target: np.ndarray,
    keys: np.ndarray,
    cursors: np.ndarray,
) -> None:
    """A stable counting sort, after which `cursors` tell where the cells end."""
    for cell in range(n_cells):
        cursors[cell] = 0
    for p in range(len(source)):
        keys[p] = cell_of(source[p, np.uint64(axis)], period, n_cells)
        cursors[keys[p]] += 1
    total = np.uint32(0)
    for cell in range(n_cells):
        cursors[cell], total = total, np.uint32(total + cursors[cell])
    for p in range(len(source)):
        _copy_row(source, p, target, cursors[keys[p]])
        cursors[keys[p]] += 1
