"""Points sorted into cubic cells, and counts of them about given centres."""

import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.mesh.columns import Columns, cell_of, sort_into_columns
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import SERIAL, World, n_threads
from cosmoloom.runtime.threads import Threads

MOST_CELLS_PER_SPACING = 6  # finer cells would be nearly all empty
ROUNDING = 1e-9  # cells are this much wider than asked, so that no neighbour is two cells away
MOST_ROWS = 2**32 - 1  # on one rank, which numbers them in 32 bits


def sort_into_cells(
    pieces: list[np.ndarray], box_size: float, width: float, world: World = SERIAL
) -> Columns:
    """`sort_into_columns`, with columns and layers of at least this `width`. Collective."""
    count = sum(world.allgather(sum(map(len, pieces))))
    if count > MOST_ROWS * world.size / 2:
        raise InputError(
            f"{count} particles are too many for {world.size} ranks; "
            f"use at least {int(2 * count / MOST_ROWS) + 1}"
        )
    period = float(np.float32(box_size))
    n = max(1, int(min(period / width / (1 + ROUNDING), MOST_CELLS_PER_SPACING * np.cbrt(count))))
    with Threads(n_threads()) as threads:
        return sort_into_columns(pieces, Slabs.even(n, world), threads, period=period, n_layers=n)


def send_to(ranks: np.ndarray, rows: np.ndarray, world: World) -> np.ndarray:
    """Send each row to its rank; they arrive in rank order. Collective."""
    return Slabs.even(world.size, world).send_home(rows, ranks)


def to_root(column: np.ndarray, world: World) -> np.ndarray:
    """All ranks' rows on the root, in rank order, and none elsewhere. Collective."""
    return world.exchange(column, [len(column)] + [0] * (world.size - 1))


def count_within(cells: Columns, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """How many points of the whole box lie in each of this rank's spheres. Collective."""
    slabs, world = cells.slabs, cells.slabs.world
    reach = np.multiply.outer([-1 - ROUNDING, 1 + ROUNDING], radii)
    low, high = np.floor((centres[:, 0] + reach) * slabs.n_slices / cells.period).astype(int)
    turns = high // slabs.n_slices - low // slabs.n_slices
    n_ranks = np.minimum(slabs.owner(high) - slabs.owner(low) + turns * world.size + 1, world.size)
    sphere = np.repeat(np.arange(len(radii)), n_ranks)
    step = np.arange(len(sphere)) - (np.cumsum(n_ranks) - n_ranks)[sphere]
    asking = np.full(len(sphere), world.rank)
    questions = np.column_stack([centres[sphere], radii[sphere], asking, sphere])
    questions = send_to((slabs.owner(low)[sphere] + step) % world.size, questions, world)
    counts = np.zeros((len(questions), 1), np.int64)
    with Threads(n_threads()) as threads:
        threads.loop(_count, len(counts), questions, np.ones(1), *_layout(cells), counts)
    answers = np.column_stack([questions[:, 5], counts])
    answers = send_to(questions[:, 4].astype(int), answers, world)
    return np.bincount(answers[:, 0].astype(int), answers[:, 1], len(radii)).astype(np.int64)


def count_pairs(positions: np.ndarray, box_size: float, radii: np.ndarray) -> np.ndarray:
    """How many ordered pairs of different points are within each of `radii`, which rise."""
    width = max(radii[-1] / 4, box_size / np.cbrt(max(len(positions), 1)))
    cells = sort_into_cells([np.array(positions, np.float32)], box_size, width)
    spheres = np.column_stack([cells.own, np.full(len(positions), radii[-1])])
    squares, parts = (radii / radii[-1]) ** 2, [np.zeros((1, len(radii)), np.int64)]

    def count(start: int, stop: int) -> None:
        parts.append(counts := np.zeros((1, len(radii)), np.int64))
        _count(start, stop, spheres, squares, *_layout(cells), counts)

    with Threads(n_threads()) as threads:
        threads.loop(count, len(spheres))
    return np.cumsum(np.sum(parts, axis=0)) - len(positions)


def _layout(cells: Columns) -> tuple[np.ndarray, np.ndarray, int, float]:
    return cells.rows, cells.offsets[1:-1], cells.slabs.own.start, cells.period


@kernel(inline="always")
def squared_gap(a: float, b: float, period: float) -> float:
    """Between the nearest images of two coordinates, in double precision."""
    gap = abs(np.float64(a) - np.float64(b))
    return min(gap, period - gap) ** 2


@kernel(inline="always")
def _first_from(rows: np.ndarray, low: int, high: int, layer: int, period: float, n: int) -> int:
    """The first row of a column that lies in this layer or above it."""
    while low < high:
        middle = (low + high) >> 1
        below = np.int64(cell_of(rows[np.uint64(middle), 2], period, n)) < layer
        low, high = middle + 1 if below else low, high if below else middle
    return low


@kernel(error_model="numpy")
def _count(
    first: int,
    last: int,
    spheres: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    first_slice: int,
    period: float,
    counts: np.ndarray,
) -> None:
    """Count by shell, in each sphere's row of `counts`, or all in its only one.

    `squares` are those of the shells' outer radii over the sphere's.
    """
    n = offsets.shape[1] - 1
    scale, outermost = n / period, len(squares) - 1
    for sphere in range(first, last):
        x, y, z = spheres[sphere, 0], spheres[sphere, 1], spheres[sphere, 2]
        limit, reach = spheres[sphere, 3] ** 2, spheres[sphere, 3] * scale + 1e-6
        own, inside = min(sphere, len(counts) - 1), 0
        low_x, low_y = int(np.floor(x * scale - reach)), int(np.floor(y * scale - reach))
        low_z, high_z = int(np.floor(z * scale - reach)), int(z * scale + reach) + 1
        if high_z - low_z >= n:
            low_z, high_z = 0, n
        elif low_z < 0:
            low_z, high_z = low_z + n, high_z + n
        for along_x in range(low_x, min(int(x * scale + reach) + 1, low_x + n)):
            i = along_x % n - first_slice
            if not 0 <= i < len(offsets):
                continue
            for along_y in range(low_y, min(int(y * scale + reach) + 1, low_y + n)):
                j = along_y if 0 <= along_y < n else along_y % n
                start, stop = offsets[i, j], offsets[i, j + 1]
                for turn in range(2 if high_z > n else 1):  # the second is beyond the wall
                    low = start if turn else _first_from(rows, start, stop, low_z, period, n)
                    for p in range(np.uint64(low), np.uint64(stop)):
                        if np.int64(cell_of(rows[p, 2], period, n)) >= high_z - turn * n:
                            break
                        square = squared_gap(rows[p, 0], x, period)
                        square += squared_gap(rows[p, 1], y, period)
                        square += squared_gap(rows[p, 2], z, period)
                        inside += square <= limit
                        shell = outermost
                        while shell and square <= squares[shell - 1] * limit:
                            shell -= 1
                        if shell < outermost:
                            counts[own, shell] += 1
                            inside -= 1
        counts[own, outermost] += inside
