"""Friends-of-friends haloes (Davis et al. 1985)."""

import numba
import numpy as np

from cosmoloom.runtime.buckets import group_by_key
from cosmoloom.snapshots.snapshot import wrap

LINKING_LENGTH = 0.2  # in mean particle spacings
HALO_SIZES = (20, 50, 150, 500)  # particles; each class runs up to the next, and the last is open


def halo_counts(
    positions: np.ndarray, box_size: float, spacing: float, *, margin: float = 0.0
) -> np.ndarray:
    """Count the groups in each class of `HALO_SIZES`.

    With a `margin`, in Mpc/h, the cube is part of a larger volume instead of periodic, and groups
    whose centre lies that close to a face are left out.
    """
    positions = wrap(np.array(positions, dtype=float), box_size)
    groups = find_groups(positions, LINKING_LENGTH * spacing, None if margin else box_size)
    sizes = np.bincount(groups)
    counted = sizes >= HALO_SIZES[0]
    if margin:
        for coordinates in positions.T:
            centres = np.bincount(groups, coordinates) / np.maximum(sizes, 1)
            counted &= (margin <= centres) & (centres < box_size - margin)
    return np.histogram(sizes[counted], (*HALO_SIZES, np.inf))[0]


def find_groups(positions: np.ndarray, length: float, period: float | None) -> np.ndarray:
    """Label each particle with one member of its group; friends are at most `length` apart.

    `positions` has shape ``(n, 3)`` and lies in ``[0, period)``; without a period, at or above 0.
    """
    n_particles = len(positions)
    owners = np.arange(n_particles)
    for axis in range(3 if period else 0):
        near_face = positions[:, axis] <= length
        images = positions[near_face] + period * np.eye(3)[axis]
        positions = np.concatenate([positions, images])
        owners = np.concatenate([owners, owners[near_face]])
    # Columns one length wide, each sorted along z, with an empty one all round.
    cells = (positions[:, :2] / length).astype(np.int64) + 1
    n_side = int(cells.max(initial=0)) + 2
    by_height = np.argsort(positions[:, 2])
    columns = (cells[:, 0] * n_side + cells[:, 1])[by_height]
    order, offsets = group_by_key(columns, by_height, n_side**2)
    parents = np.arange(len(order))
    places = np.empty_like(order)
    places[order] = parents
    parents[places[n_particles:]] = places[
        owners[n_particles:]
    ]  # an image starts joined to its own
    neighbours = np.array([0, 1, n_side - 1, n_side, n_side + 1])
    _link(np.take(positions, order, axis=0), offsets, neighbours, length, parents)
    return owners[order[parents[places[:n_particles]]]]


@numba.njit(cache=True, nogil=True)
def _root(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@numba.njit(cache=True, nogil=True)
def _link(
    points: np.ndarray,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    length: float,
    parents: np.ndarray,
) -> None:
    for column in range(len(offsets) - 1 - neighbours[-1]):
        for step in neighbours:
            low, end = offsets[column + step], offsets[column + step + 1]
            for i in range(offsets[column], offsets[column + 1]):
                x, y, z = points[i, 0], points[i, 1], points[i, 2]
                while low < end and (points[low, 2] < z - length or (step == 0 and low <= i)):
                    low += 1
                own = _root(parents, i)
                for j in range(low, end):
                    if points[j, 2] > z + length:
                        break
                    if parents[j] == own:
                        continue
                    square = (
                        (points[j, 0] - x) ** 2 + (points[j, 1] - y) ** 2 + (points[j, 2] - z) ** 2
                    )
                    if square <= length**2:
                        other = _root(parents, j)
                        parents[max(own, other)] = min(own, other)
                        own = min(own, other)
    for i in range(len(parents)):
        parents[i] = _root(parents, i)
