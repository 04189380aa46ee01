"""Friends-of-friends groups and what their members say of them."""

from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.buckets import group_by_key
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.parallel import World, n_threads
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.snapshot import wrap
from cosmoloom.statistics.linking import link
from cosmoloom.statistics.neighbours import send_to, sort_into_cells, to_root
from cosmoloom.statistics.points import Points

LINKING_LENGTH = 0.2  # in mean particle spacings
MIN_MEMBERS = 20
SHRINKING = 0.8  # of the sphere's radius in each step towards the density peak
PEAK_MEMBERS, PEAK_SHARE = 10, 0.05  # the sphere keeps at least so many, and such a share


class Groups(NamedTuple):
    """A row for each group; lengths in comoving Mpc/h, velocities in peculiar km/s.

    Attributes
    ----------
    positions, radii
        The centre of mass, and the members' rms distance from it.
    peaks
        The densest place, by shrinking spheres (Power et al. 2003).
    velocities, dispersions
        The members' mean, and their rms about it along one axis; NaN without velocities.
    member_ids
        Those of one group after those of another; empty unless asked for.
    """

    n_members: np.ndarray
    positions: np.ndarray
    radii: np.ndarray
    peaks: np.ndarray
    velocities: np.ndarray
    dispersions: np.ndarray
    member_ids: np.ndarray

    def largest_first(self) -> np.ndarray:
        """The order by size. Ties go by radius, so that no cut favours a part of the box."""
        return np.lexsort((*self.positions.T, self.radii, -self.n_members))

    def gathered(self, world: World) -> "Groups":
        """All ranks' groups on the root, and none elsewhere. Collective."""
        return Groups(*(to_root(column, world) for column in self))

    def take(self, rows: np.ndarray) -> "Groups":
        ids = ids_of(rows, self.n_members, self.member_ids)
        return Groups._make([*(column[rows] for column in self[:-1]), ids])


def ids_of(rows: np.ndarray, n_members: np.ndarray, member_ids: np.ndarray) -> np.ndarray:
    """Those of `member_ids`, if there are any, that belong to the groups in these `rows`."""
    if not len(member_ids):
        return member_ids
    sizes, ends = n_members[rows], np.cumsum(n_members)[rows]
    return member_ids[np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]


def find_groups_in(
    points: Points,
    *,
    linking_length: float = LINKING_LENGTH,
    min_members: int = MIN_MEMBERS,
    member_ids: bool = False,
) -> tuple[Groups, Columns]:
    """This rank's share of the groups, in no order, and the sorted particles. Collective."""
    world, length = points.world, linking_length * points.header.spacing
    cells = sort_into_cells(_rows(points, member_ids), points.header.box_size, length, world)
    fragments = link(cells, length, min_members=min_members)
    members = np.flatnonzero(fragments.of_row < len(fragments.groups)).astype(np.uint32)
    of_member = fragments.of_row[members]
    is_shared = (fragments.ranks >= 0)[of_member]
    shared = of_member[is_shared]
    arrived = send_to(fragments.ranks[shared], cells.own[members[is_shared]], world)
    numbers = send_to(fragments.ranks[shared], fragments.groups[shared], world)
    whole = cells.own, members[~is_shared], of_member[~is_shared]
    joined = arrived, np.arange(len(arrived), dtype=np.uint32), np.unique_inverse(numbers)[1]
    del fragments, members, of_member
    options = cells.period, min_members, member_ids
    parts = _describe(*whole, *options), _describe(*joined, *options)
    return Groups(*map(np.concatenate, zip(*parts, strict=True))), cells


def _rows(points: Points, with_ids: bool) -> list[np.ndarray]:
    """Position, velocity and perhaps the two words of an ID."""
    pieces = []
    for chunk in points.chunks(velocities=True, ids=with_ids):
        rows = np.empty((len(chunk.positions), 8 if with_ids else 6), np.float32)
        velocities = chunk.velocities
        if velocities is None:
            velocities = np.full_like(chunk.positions, np.nan)
        _interleave(chunk.positions, velocities, rows)
        if with_ids and chunk.ids is not None:
            rows.view(np.int64)[:, 3] = chunk.ids
        pieces.append(rows)
    return pieces or [np.empty((0, 8 if with_ids else 6), np.float32)]


@kernel
def _interleave(positions: np.ndarray, velocities: np.ndarray, rows: np.ndarray) -> None:
    for p in range(len(rows)):
        for axis in range(3):
            rows[p, axis], rows[p, 3 + axis] = positions[p, axis], velocities[p, axis]


def _describe(
    rows: np.ndarray,
    members: np.ndarray,
    groups: np.ndarray,
    period: float,
    min_members: int,
    with_ids: bool,
) -> Groups:
    members, offsets = group_by_key(groups, members, int(groups.max(initial=0)) + 1)
    sizes = np.diff(offsets)
    kept = sizes >= min_members
    table = np.empty((kept.sum(), 11), np.float32)
    with Threads(n_threads()) as threads:
        spans = offsets[:-1][kept], offsets[1:][kept]
        threads.loop(_summarise, len(table), rows, members, *spans, period, table)
    ids = np.empty(0, np.int64)
    if with_ids:
        ids = rows.view(np.int64)[members[np.repeat(kept, sizes)], 3]
    centres, velocities, peaks = wrap(table[:, :3], period), table[:, 3:6], table[:, 6:9]
    return Groups(
        sizes[kept], centres, table[:, 9], wrap(peaks, period), velocities, table[:, 10], ids
    )


@kernel(error_model="numpy")
def _summarise(
    first: int,
    last: int,
    rows: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    period: float,
    table: np.ndarray,
) -> None:
    """Fill rows with the centre of mass, the velocity, the peak, the radius and the dispersion."""
    longest = 0
    for group in range(first, last):
        longest = max(longest, stops[group] - starts[group])
    near, sums = np.empty((longest, 3)), np.empty(6)
    for group in range(first, last):
        n, origin = stops[group] - starts[group], members[starts[group]]
        spread = speed = 0.0
        for column in range(6):
            sums[column] = 0
        for i in range(n):
            p = members[starts[group] + i]
            for axis in range(3):
                gap = np.float64(rows[p, axis]) - np.float64(rows[origin, axis])
                gap -= period * np.rint(gap * (1 / period))
                velocity = np.float64(rows[p, 3 + axis])
                near[i, axis] = gap
                sums[axis] += gap
                sums[3 + axis] += velocity
                spread += gap**2
                speed += velocity**2
        x, y, z = sums[0] / n, sums[1] / n, sums[2] / n
        square = max(spread / n - x**2 - y**2 - z**2, 0)
        variance = (speed - (sums[3] ** 2 + sums[4] ** 2 + sums[5] ** 2) / n) / (3 * n)
        peak = _shrink(near, n, (x, y, z), 2 * square)
        for axis in range(3):
            table[group, axis] = rows[origin, axis] + sums[axis] / n
            table[group, 3 + axis] = sums[3 + axis] / n
            table[group, 6 + axis] = rows[origin, axis] + peak[axis]
        table[group, 9], table[group, 10] = np.sqrt(square), np.sqrt(abs(variance))


@kernel(error_model="numpy")
def _shrink(
    near: np.ndarray, n: int, centre: tuple[float, float, float], square: float
) -> tuple[float, float, float]:
    """Follow the centre of mass of the first `n` points within a shrinking sphere."""
    fewest = max(PEAK_MEMBERS, PEAK_SHARE * n)
    while square > 1e-12:
        kept, x, y, z = np.uint64(0), 0.0, 0.0, 0.0
        for i in range(np.uint64(n)):
            a, b, c = near[i, 0], near[i, 1], near[i, 2]
            inside = (a - centre[0]) ** 2 + (b - centre[1]) ** 2 + (c - centre[2]) ** 2 < square
            near[kept, 0], near[kept, 1], near[kept, 2] = a, b, c
            kept += np.uint64(inside)
            x, y, z = x + inside * a, y + inside * b, z + inside * c
        if kept < fewest:
            break
        n, square = np.int64(kept), square * SHRINKING**2  # type: ignore[assignment]
        centre = x / n, y / n, z / n
    return centre
