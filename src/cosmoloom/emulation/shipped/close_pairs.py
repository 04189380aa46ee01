"""The learned force between close particles, which stands in for short steps and fine forces.

A mesh alone leaves small haloes loosely bound, and long steps heat large ones until they swell. So
neighbours attract, and they do so more while they part than while they approach. That is a friction
along the line between them, which takes out the heat and no angular momentum. With r their
separation and s its change in one step, both in mesh cells, a unit mass pulls with

    r (1 − r² / R²)² t [attraction + core t + (r · s) (friction + fast_friction s² t)] / 4π,

where t = 1 / (r² + softening² + blur s²) and R is the `REACH`.
"""

from typing import NamedTuple

import numpy as np

from cosmoloom.distributions.simd import clip, fill, load, multiply_add, store
from cosmoloom.emulation.particle_mesh.pair_force import COLUMNS_PER_TASK, merge_sources
from cosmoloom.emulation.particle_mesh.settings import CHEAP
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.threads import Threads

REACH = float(CHEAP.reach)  # mesh cells
CUBES_ACROSS = 2  # a column; the particles in a cube act as one source
GROUP = 8  # particles that meet each source together, in one vector
LONGEST_GROUP = 8.0  # cells along z
# Only crowded particles feel the force: those with so many of their column within a cell along z.
CROWD = 3


class PairLaw(NamedTuple):
    """The coefficients in the formula above."""

    attraction: float
    core: float
    friction: float
    fast_friction: float
    softening: float
    blur: float


def close_kick(
    columns: Columns, factor: float, drift: float, law: PairLaw, threads: Threads
) -> np.ndarray:
    """Add `factor` times the force to each momentum, which moves a particle `drift` times as far.

    Returns the meetings of a group with a source in each of this rank's slices.
    """
    rows, offsets, n_columns = columns.rows, columns.offsets, columns.slabs.n_slices
    sources = np.empty((len(rows), 7), np.float32)
    layers = np.empty((len(offsets), n_columns, columns.n_layers + 1), np.uint32)
    layout = rows, offsets, np.float32(columns.period), columns.slabs.own.start - 1, sources, layers
    threads.loop(merge_sources, len(offsets) * n_columns, *layout)

    pulls = np.array(law[:4]) * [1, 1, drift, drift**3] * factor / (4 * np.pi * REACH**4)
    terms = np.array([*pulls, law.softening**2, law.blur * drift**2], np.float32)
    meetings = np.zeros((len(offsets), n_columns), np.int64)
    end = (len(offsets) - 1) * n_columns

    def kick(start: int) -> None:
        _kick(start, min(start + COLUMNS_PER_TASK, end), *layout, terms, meetings)

    threads.run(kick, range(n_columns, end, COLUMNS_PER_TASK))
    return meetings[1:-1].sum(axis=1)


@kernel(_nrt=False, forceinline=True)
def _is_crowded(rows: np.ndarray, p: int, first: int, last: int, period: np.float32) -> np.bool:
    near = np.int64(0)
    for offset in range(-CROWD, CROWD + 1):
        q = p + offset
        q += (last - first) * ((q < first) - (q >= last))
        gap = abs(rows[np.uint64(q), 2] - rows[np.uint64(p), 2])
        near += min(gap, period - gap) < 1
    return near > CROWD  # it has counted itself


@kernel(_nrt=False, forceinline=True)
def _relative(sources: np.ndarray, s: int, column: int, x: object, y: object, z: object) -> tuple:
    return (
        fill(sources[s, column], GROUP) - x,
        fill(sources[s, column + 1], GROUP) - y,
        fill(sources[s, column + 2], GROUP) - z,
    )


@kernel(forceinline=True)
def _dot(a: tuple, b: tuple) -> object:
    return multiply_add(a[0], b[0], multiply_add(a[1], b[1], a[2] * b[2]))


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
    terms: np.ndarray,
    meetings: np.ndarray,
) -> None:
    n_columns, n_layers = layers.shape[1], layers.shape[2] - 1
    attraction, core = fill(terms[0], GROUP), fill(terms[1], GROUP)
    friction, fast_friction = fill(terms[2], GROUP), fill(terms[3], GROUP)
    softening2, blur = fill(terms[4], GROUP), fill(terms[5], GROUP)
    zero, one = fill(np.float32(0), GROUP), fill(np.float32(1), GROUP)
    reach2, per_layer = fill(np.float32(REACH**2), GROUP), n_layers / np.float64(period)
    group, members = np.zeros((6, GROUP), np.float32), np.zeros(GROUP, np.uint64)
    for column in range(start, stop):
        i0, j0 = column // n_columns, column % n_columns
        first, last = offsets[i0, j0], offsets[i0, j0 + 1]
        p = first if last - first > CROWD else last
        while p < last:
            size, low, high = np.int64(0), np.float32(np.inf), np.float32(0)
            while p < last and size < GROUP and rows[p, 2] - low < LONGEST_GROUP:
                if _is_crowded(rows, p, first, last, period):
                    low, high, members[size] = min(low, rows[p, 2]), max(high, rows[p, 2]), p
                    for axis in range(6):
                        group[axis, size] = rows[p, axis]
                    size += 1
                p += 1
            if not size:
                break
            lowest = np.int64(np.floor((low - REACH) * per_layer))
            beyond = np.int64((high + REACH) * per_layer) + 1
            u, v = load(group, 3 * GROUP, GROUP), load(group, 4 * GROUP, GROUP)
            w, fx, fy, fz = load(group, 5 * GROUP, GROUP), zero, zero, zero
            for image in range(-1 if lowest < 0 else 0, 2 if beyond > n_layers else 1):
                bottom = np.uint64(max(lowest - image * n_layers, 0))
                top = np.uint64(min(beyond - image * n_layers, n_layers))
                z = load(group, 2 * GROUP, GROUP) - fill(np.float32(image) * period, GROUP)
                for i in range(i0 - 1, i0 + 2):
                    x_image = (first_slice + i >= n_columns) - (first_slice + i < 0)
                    x = load(group, 0, GROUP) - fill(np.float32(x_image) * period, GROUP)
                    for unwrapped in range(j0 - 1, j0 + 2):
                        y_image = (unwrapped >= n_columns) - (unwrapped < 0)
                        a, b = np.uint64(i), np.uint64(unwrapped - y_image * n_columns)
                        if offsets[a, b] == offsets[a, b + np.uint64(1)]:
                            continue
                        y = load(group, GROUP, GROUP) - fill(np.float32(y_image) * period, GROUP)
                        since, until = np.uint64(layers[a, b, bottom]), np.uint64(layers[a, b, top])
                        meetings[i0, j0] += np.int64(until - since)
                        for s in range(since, until):
                            r = _relative(sources, s, 0, x, y, z)
                            change = _relative(sources, s, 4, u, v, w)
                            r2, s2 = _dot(r, r), _dot(change, change)
                            t = one / multiply_add(blur, s2, r2 + softening2)
                            cut = clip(reach2 - r2, zero, reach2)
                            drag = multiply_add(fast_friction * s2, t, friction)
                            pull = multiply_add(core, t, attraction)
                            pull = multiply_add(_dot(r, change), drag, pull)
                            pull = pull * (t * (cut * cut * fill(sources[s, 3], GROUP)))
                            fx, fy = multiply_add(pull, r[0], fx), multiply_add(pull, r[1], fy)
                            fz = multiply_add(pull, r[2], fz)
            store(group, 0, fx)
            store(group, GROUP, fy)
            store(group, 2 * GROUP, fz)
            for member in range(size):
                for axis in range(3):
                    rows[members[member], 3 + axis] += group[axis, member]
