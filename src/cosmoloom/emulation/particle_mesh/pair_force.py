"""The short-range part of gravity, summed over nearby pairs.

A unit mass at distance r pulls with ``r (r^-3 - (5 - 3 r^2 / R^2) / (2 R^3))``: Newton's force
less that of the mesh's cloud, which vanishes at the reach R. Inside the softening the bracket is
held constant. Sources that share a small cube act from their centre of mass, which bounds the
work per particle however dense a halo is.
"""

from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.columns import Columns, cell_of
from cosmoloom.runtime.simd import clip, fill, inverse_root, lane, load, multiply_add, store
from cosmoloom.runtime.threads import Threads

GROUP = 8  # particles that meet each source together; more reach sources that few of them feel
COLUMNS_PER_TASK = 512  # few, so that a thread that meets a cluster holds up no other
_PLACE, _MASS = np.array([[1, 1, 1, 0], [0, 0, 0, 1]], np.float32)  # the columns of a source


class PairSums(NamedTuple):
    """What a kick learns on the way.

    Attributes
    ----------
    stiffness
        For each of this rank's particles, the sum of its sources' pulls per unit distance, times
        4π: an upper estimate of its orbit's squared frequency.
    meetings
        Of a group with a source, in each of this rank's slices.
    """

    stiffness: np.ndarray
    meetings: np.ndarray


def pair_kick(
    columns: Columns, factor: float, threads: Threads, *, reach: float, softening: float
) -> PairSums:
    """Add to each momentum `factor` times the force that a mesh of clouds leaves out.

    The cubes are as high as the layers, of which a whole number make a column's width. That width
    is at least the `reach`.
    """
    rows, offsets, period = columns.rows, columns.offsets, np.float32(columns.period)
    n_columns, first_slice = columns.slabs.n_slices, columns.slabs.own.start - 1
    sources = np.empty((len(rows), 4), np.float32)
    layers = np.empty((len(offsets), n_columns, columns.n_layers + 1), np.uint32)
    layout = rows, offsets, period, first_slice, sources, layers
    threads.loop(_merge_sources, len(offsets) * n_columns, *layout)

    stiffness = np.empty(len(rows), np.float32)
    meetings = np.zeros((len(offsets), n_columns), np.int64)
    force = np.array([reach, min(softening, reach), factor / (4 * np.pi)], np.float32)
    end = (len(offsets) - 1) * n_columns

    def kick(start: int) -> None:
        _kick(start, min(start + COLUMNS_PER_TASK, end), *layout, force, stiffness, meetings)

    threads.run(kick, range(n_columns, end, COLUMNS_PER_TASK))
    return PairSums(stiffness[columns.own_rows], meetings[1:-1].sum(axis=1))


@kernel(error_model="numpy")
def _merge_sources(
    start: int,
    stop: int,
    rows: np.ndarray,
    offsets: np.ndarray,
    period: np.float32,
    first_slice: int,
    sources: np.ndarray,
    layers: np.ndarray,
) -> None:
    """Write each occupied cube's centre of mass and mass, over its column's own rows."""
    n_columns, n_layers = layers.shape[1], layers.shape[2] - 1
    across = n_layers // n_columns
    row_of_cube = np.empty(across**2, np.int64)
    row_of_cube[:] = -1
    for column in range(start, stop):
        i, j = column // n_columns, column % n_columns
        first, last = offsets[i, j], offsets[i, j + 1]
        if first == last:
            continue
        i0, j0 = (first_slice + i) % n_columns * across, j * across
        starts, end, opened, current = layers[i, j], first, first, np.int64(-1)
        starts[:] = 0
        for p in range(np.uint64(first), np.uint64(last)):
            layer = np.int64(cell_of(rows[p, 2], period, n_layers))
            opened, current = opened + (end - opened) * (layer != current), layer
            a = min(max(np.int64(cell_of(rows[p, 0], period, n_layers)) - i0, 0), across - 1)
            b = min(max(np.int64(cell_of(rows[p, 1], period, n_layers)) - j0, 0), across - 1)
            cube = np.uint64(a * across + b)
            is_new = row_of_cube[cube] < opened  # no branch, which would be a coin's toss
            row_of_cube[cube] = s = max(row_of_cube[cube], end * is_new)
            end += is_new
            starts[np.uint64(layer + 1)] = end
            store(sources, 4 * p, fill(np.float32(0), 4))
            old = load(sources, 4 * s, 4)
            share = fill(np.float32(1) / (lane(old, 3) + np.float32(1)), 4) * load(_PLACE, 0, 4)
            moved = multiply_add(share, load(rows, 8 * p, 4) - old, old)
            store(sources, 4 * s, moved + load(_MASS, 0, 4))
        reached = np.uint32(first)
        for edge in range(n_layers + 1):
            starts[edge] = reached = max(reached, starts[edge])


@kernel(forceinline=True)
def _pull(r2: object, slope: object, constant: object) -> object:
    inverse = inverse_root(r2)
    return multiply_add(inverse * inverse, inverse, multiply_add(slope, r2, constant))


@kernel(error_model="numpy")
def _kick(
    start: int,
    stop: int,
    rows: np.ndarray,
    offsets: np.ndarray,
    period: np.float32,
    first_slice: int,
    sources: np.ndarray,
    layers: np.ndarray,
    force: np.ndarray,
    stiffness: np.ndarray,
    meetings: np.ndarray,
) -> None:
    n_columns, n_layers = layers.shape[1], layers.shape[2] - 1
    reach, softening, factor = force[0], force[1], force[2]
    inner, outer = fill(softening * softening, GROUP), fill(reach * reach, GROUP)
    zero, slope = fill(np.float32(0), GROUP), fill(np.float32(1.5 / reach**5), GROUP)
    constant = zero - _pull(outer, slope, zero)
    on_itself = lane(_pull(inner, slope, constant), 0)
    per_layer, group = np.float32(n_layers / period), np.zeros((4, GROUP), np.float32)
    edges, neighbours, shifts = layers.ravel(), np.empty(9, np.uint64), np.empty((9, 2), np.float32)
    for column in range(start, stop):
        i0, j0 = column // n_columns, column % n_columns
        begin, end, n_neighbours, met = offsets[i0, j0], offsets[i0, j0 + 1], 0, np.uint64(0)
        if begin == end:
            continue
        for i in range(i0 - 1, i0 + 2):
            for unwrapped in range(j0 - 1, j0 + 2):
                x_image = (first_slice + i >= n_columns) - (first_slice + i < 0)
                y_image = (unwrapped >= n_columns) - (unwrapped < 0)
                j = unwrapped - y_image * n_columns
                neighbours[n_neighbours] = (i * n_columns + j) * (n_layers + 1)
                shifts[n_neighbours, 0] = x_image * period
                shifts[n_neighbours, 1] = y_image * period
                n_neighbours += offsets[i, j] < offsets[i, j + 1]
        for first in range(begin, end, GROUP):
            low = high = rows[first, 2]
            for member in range(GROUP):
                p = np.uint64(min(first + member, end - 1))
                for axis in range(3):
                    group[axis, member] = rows[p, axis]
                low, high = min(low, rows[p, 2]), max(high, rows[p, 2])
            lowest = np.int64(np.floor((low - reach) * per_layer))
            beyond = np.int64((high + reach) * per_layer) + 1
            fx = fy = fz = total = zero
            for image in range(-1 if lowest < 0 else 0, 2 if beyond > n_layers else 1):
                bottom = np.uint64(max(lowest - image * n_layers, 0))
                top = np.uint64(min(beyond - image * n_layers, n_layers))
                z = load(group, 2 * GROUP, GROUP) - fill(np.float32(image) * period, GROUP)
                for n in range(n_neighbours):
                    x = load(group, 0, GROUP) - fill(shifts[n, 0], GROUP)
                    y = load(group, GROUP, GROUP) - fill(shifts[n, 1], GROUP)
                    since = np.uint64(edges[neighbours[n] + bottom])
                    until = np.uint64(edges[neighbours[n] + top])
                    met += until - since
                    for s in range(since, until):
                        dx = fill(sources[s, 0], GROUP) - x
                        dy = fill(sources[s, 1], GROUP) - y
                        dz = fill(sources[s, 2], GROUP) - z
                        r2 = multiply_add(dx, dx, multiply_add(dy, dy, dz * dz))
                        pull = _pull(clip(r2, inner, outer), slope, constant)
                        pull = pull * fill(sources[s, 3], GROUP)
                        fx, fy = multiply_add(pull, dx, fx), multiply_add(pull, dy, fy)
                        fz, total = multiply_add(pull, dz, fz), total + pull
            store(group, 0, fx)
            store(group, GROUP, fy)
            store(group, 2 * GROUP, fz)
            store(group, 3 * GROUP, total)
            for member in range(min(GROUP, end - first)):
                p = np.uint64(first + member)
                for axis in range(3):
                    rows[p, 3 + axis] += factor * group[axis, member]
                stiffness[p] = group[3, member] - on_itself
        meetings[i0, j0] = met
