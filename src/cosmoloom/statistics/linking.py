"""The friends-of-friends search (Davis et al. 1985): which points are linked, across ranks."""

from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.columns import Columns, cell_of
from cosmoloom.runtime.parallel import n_threads
from cosmoloom.runtime.threads import Threads
from cosmoloom.statistics.neighbours import sort_into_cells, squared_gap


class Fragments(NamedTuple):
    """The parts of groups that lie in one rank's slab.

    Attributes
    ----------
    of_row
        For each of the rank's own rows, its fragment, or ``len(groups)`` if it is in none.
    groups
        For each fragment, a number that just those of the same group have, on any rank.
    ranks
        For each fragment that may go on in another slab, a rank on which all of its group agree.
        For the others, -1.
    """

    of_row: np.ndarray
    groups: np.ndarray
    ranks: np.ndarray


def find_groups(positions: np.ndarray, length: float, period: float | None) -> np.ndarray:
    """Give each particle the number of its group; friends are at most `length` apart.

    `positions` has shape ``(n, 3)``. Without a period, they lie at or above 0.
    """
    rows = np.empty((len(positions), 4), np.float32)
    rows[:, :3], rows.view(np.uint32)[:, 3] = positions, np.arange(len(rows))
    cells = sort_into_cells([rows], period or positions.max(initial=0) + 2 * length, length)
    fragments = link(cells, length, min_members=1)
    groups = np.empty(len(rows), np.int64)
    groups[cells.own.view(np.uint32)[:, 3]] = fragments.groups[fragments.of_row]
    return groups


def link(cells: Columns, length: float, *, min_members: int) -> Fragments:
    """Find the fragments of all groups with `min_members`, and of some smaller ones. Collective."""
    world, start = cells.slabs.world, cells.own_rows.start
    offsets, n_own = cells.offsets[1:] - start, cells.own_rows.stop - start
    roots = _roots(cells.rows[start:], offsets, cells.period, length)

    # The slab ends with a copy of the box's next slice, which is some rank's first.
    first, copied = slice(offsets[0, -1]), slice(n_own, None)
    sizes = _sizes(roots)
    sizes[roots[first]] = sizes[roots[copied]] = min_members
    n_fragments = _renumber(roots, sizes, min_members)
    starts = np.cumsum([0, *world.allgather(n_fragments)])
    groups = starts[world.rank] + np.arange(n_fragments)
    before, after = ([rank for rank, _ in side] for side in cells.slabs.ghosts(0, 1))
    seams = [(rank, roots[first]) for rank in before] + [(rank, roots[copied]) for rank in after]
    while True:  # each group's least number spreads through the seams
        earlier = groups.copy()
        theirs = [(rank, np.empty(len(shared), np.int64)) for rank, shared in seams]
        world.swap([(rank, groups[shared]) for rank, shared in seams], theirs[::-1])
        for (_, shared), (_, numbers) in zip(seams, theirs, strict=True):
            np.minimum.at(groups, shared, numbers)
        if all(world.allgather(np.array_equal(groups, earlier))):
            break
    ranks = np.full(n_fragments, -1)
    for _, shared in seams:
        ranks[shared] = np.searchsorted(starts, groups[shared], "right") - 1
    return Fragments(roots[:n_own], groups, ranks)


def _roots(rows: np.ndarray, offsets: np.ndarray, period: float, length: float) -> np.ndarray:
    """For each row of a slab, the first one of its group. The slab is not periodic in x."""
    parents, ends = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    arguments, borders = (rows, offsets, period, float(length) ** 2, parents, ends), []

    def link_inside(start: int, stop: int) -> None:
        _find_runs(start, stop, *arguments)
        _link_slices(start, stop - 1, *arguments)
        borders.append(stop - 1)

    with Threads(n_threads()) as threads:
        threads.loop(link_inside, len(offsets))
    for i in set(borders) - {len(offsets) - 1}:  # these links join the work of two threads
        _link_slices(i, i + 1, *arguments)
    _flatten(parents)
    return parents


@kernel(inline="always")
def _are_friends(rows: np.ndarray, i: int, j: int, period: float, square: float) -> bool:
    gap = squared_gap(rows[i, 0], rows[j, 0], period) + squared_gap(rows[i, 1], rows[j, 1], period)
    return gap + squared_gap(rows[i, 2], rows[j, 2], period) <= square


@kernel(error_model="numpy")
def _find_runs(
    first: int,
    last: int,
    rows: np.ndarray,
    offsets: np.ndarray,
    period: float,
    square: float,
    parents: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Cut each cell into runs of rows that are linked; a run ends at ``ends[its first row]``.

    A dense cell is nearly one run, so a halo's core costs no more for each point than its edge.
    """
    one, n = np.uint64(1), offsets.shape[1] - 1
    run, cell = np.uint64(0), np.uint64(n * n)
    for x in range(first, last):
        cell = np.uint64(n * n)
        for i in range(np.uint64(offsets[x, 0]), np.uint64(offsets[x, n])):
            previous = cell
            cell = cell_of(rows[i, 1], period, n) * np.uint64(n) + cell_of(rows[i, 2], period, n)
            j = run if cell == previous else np.uint64(i)
            while j < i and not _are_friends(rows, i, j, period, square):
                j += one
            if j == i:
                run = np.uint64(i)
            parents[i], ends[run] = run, i + one


@kernel(error_model="numpy")
def _link_slices(
    first: int,
    last: int,
    rows: np.ndarray,
    offsets: np.ndarray,
    period: float,
    square: float,
    parents: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Link each column of these slices with itself and with the four that follow it.

    The column's rows that are within a cell of layer z are ``lows[z + 1]:highs[z + 1]``. Entries
    that earlier columns left lie below its first row, so nothing is ever cleared.
    """
    one, n = np.uint64(1), offsets.shape[1] - 1
    lows, highs = np.zeros(n + 2, np.uint32), np.zeros(n + 2, np.uint32)
    for x in range(first, last):
        for y in range(n):
            start, stop = np.uint64(offsets[x, y]), np.uint64(offsets[x, y + 1])
            if start == stop:
                continue
            for i in range(start, stop):
                z = cell_of(rows[i, 2], period, n)
                for entry in z, z + one, z + one + one:
                    lows[entry] = lows[entry] if highs[entry] > start else np.uint32(i)
                    highs[entry] = i + one
            right, left = y + 1 if y < n - 1 else 0, y - 1 if y else n - 1
            for other, (u, v) in enumerate(
                ((x, y), (x, right), (x + 1, y), (x + 1, right), (x + 1, left))
            ):
                b, end = np.uint64(offsets[u, v]), np.uint64(offsets[u, v + 1])
                while b < end:
                    z = cell_of(rows[b, 2], period, n)
                    for turn in range(2 if z == 0 or z == n - 1 else 1):  # then over the wall
                        entry = np.uint64(n + 1 if z == 0 else 0) if turn else z + one
                        high = np.uint64(highs[entry]) if other else min(np.uint64(highs[entry]), b)
                        a = np.uint64(lows[entry]) if high > start else high
                        while a < high:
                            _join(a, b, rows, period, square, parents, ends)
                            a = np.uint64(ends[a])
                    b = np.uint64(ends[b])


@kernel(inline="always")
def _root(parents: np.ndarray, member: np.uint64) -> np.uint64:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = np.uint64(parents[member])
    return member


@kernel(inline="always")
def _join(
    a: np.uint64,
    b: np.uint64,
    rows: np.ndarray,
    period: float,
    square: float,
    parents: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Unite two runs if any of their points are friends."""
    first, second = _root(parents, a), _root(parents, b)
    i, j = a, b
    while first != second and i < ends[a]:
        if _are_friends(rows, i, j, period, square):
            parents[max(first, second)] = min(first, second)
            second = first
        j += np.uint64(1)
        if j == ends[b]:
            i, j = i + np.uint64(1), b


@kernel
def _flatten(parents: np.ndarray) -> None:
    for i in range(len(parents)):  # a parent never comes after its child
        parents[i] = parents[parents[i]]


@kernel
def _sizes(roots: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(roots), np.uint32)
    for root in roots:
        sizes[root] += 1
    return sizes


@kernel
def _renumber(roots: np.ndarray, sizes: np.ndarray, least: int) -> int:
    """Turn `roots` into numbers from 0 for groups of `least` points, and one more for the rest."""
    n_kept, number = 0, 0
    for size in sizes:
        n_kept += size >= least
    for i in range(len(roots)):
        kept = sizes[i] >= least
        sizes[i] = number if kept else n_kept
        number += kept
        roots[i] = sizes[roots[i]]
    return n_kept
