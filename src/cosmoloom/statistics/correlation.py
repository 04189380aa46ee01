"""The two-point correlation function in a periodic box."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.statistics.modes import Shells
from cosmoloom.statistics.neighbours import count_pairs, to_root
from cosmoloom.statistics.points import Points, Source
from cosmoloom.statistics.power import LARGEST_MESH, checked_edges, transform
from cosmoloom.statistics.tables import Statistic

MOST_PAIRS = 1e8  # that unclustered points may have within the counted distance: about a second
RESOLVED_CELLS = 8  # beyond so many cells, a mesh gives the correlation as well as pairs do
SHELLS_PER_WAVE = 8  # narrow enough for exp(i k r) to be constant in each, out to half the box
CORRELATION_RANGE = 0.5, 150.0  # Mpc/h, by default
BINS_PER_DECADE, WIDEST_BIN = 8, 10.0


def correlation_function(
    points: Source,
    box_size: float | None = None,
    *,
    r_edges: Sequence[float] | np.ndarray | None = None,
    axis: int | None = None,
    world: World = SERIAL,
) -> Statistic:
    """The ``correlation`` ξ = DD / RR − 1 in bins of distance ``r``, with RR known exactly.

    Pairs are counted as far out as about 10⁸ of them reach, and Fourier modes give the rest.
    Millions of points are thinned at random for the counting; the notes say how far.

    Parameters
    ----------
    points, box_size
        As for `power_spectrum`.
    r_edges
        In Mpc/h, up to half the box. By default from 0.5 to 150, or to a third of the box.
    axis
        Gives the monopole in redshift space, with the line of sight along this axis.
    """
    sample = Points.of(points, world, box_size=box_size)
    if sample.count < 2:
        raise InputError(f"A correlation function needs two points or more; got {sample.count}")
    return correlation_table(sample, r_edges, axis)


def correlation_table(
    points: Points, r_edges: Sequence[float] | np.ndarray | None, axis: int | None = None
) -> Statistic:
    box_size, n = points.header.box_size, max(points.count, 2)
    edges = _default_edges(box_size) if r_edges is None else checked_edges("r_edges", r_edges)
    if edges[-1] > box_size / 2:
        raise InputError(
            f"r_edges reach {edges[-1]:g} Mpc/h; expected at most half the box, {box_size / 2:g}"
        )
    affordable = box_size * np.cbrt(MOST_PAIRS / n**2 / _volume(1.0))
    needed = RESOLVED_CELLS * box_size / affordable
    n_cells = int(min(max(64, 2 ** np.ceil(np.log2(needed))), LARGEST_MESH))
    if n_cells > 2 * np.cbrt(n):  # a finer mesh would cost more than the points that it saves
        n_cells = max(64, n_cells // 2)
    split = min(max(affordable, RESOLVED_CELLS * box_size / n_cells), edges[-1])
    share = min(1.0, (affordable / split) ** 1.5)

    # The integral of ξ over the sphere of each edge.
    near = np.append(edges[edges < split], split)
    counted = _excess_by_pairs(points, near, share, axis)
    excess = np.append(counted[:-1], np.full(len(edges) - len(near) + 1, counted[-1]))
    if split < edges[-1]:
        far = _excess_by_modes(points, np.append(split, edges[edges >= split]), n_cells, axis)
        excess[edges >= split] += (far[1:] - far[0]) * n / (n - 1)
    low, high = edges[:-1], edges[1:]
    columns = {
        "r": (0.75 * (high**4 - low**4) / (high**3 - low**3), "Mpc/h"),
        "correlation": (np.diff(excess) / np.diff(_volume(edges)), ""),
        "r_low": (low, "Mpc/h"),
        "r_high": (high, "Mpc/h"),
    }
    return Statistic.of(
        columns,
        ("correlation",),
        statistic="Correlation function",
        line_of_sight=None if axis is None else "xyz"[axis],
        shot_noise_convention="no point is paired with itself",
        pairs_counted_to=float(split),
        share_of_points_counted=float(share),
        n_points=points.count,
        box_size=box_size,
    )


def _default_edges(box_size: float) -> np.ndarray:
    last = min(CORRELATION_RANGE[1], box_size / 3)
    edges = [min(CORRELATION_RANGE[0], last / 10)]
    while (edge := min(edges[-1] * 10 ** (1 / BINS_PER_DECADE), edges[-1] + WIDEST_BIN)) <= last:
        edges.append(edge)
    return np.array(edges)


def _volume(radius: np.ndarray | float) -> np.ndarray:
    return 4 / 3 * np.pi * np.asarray(radius) ** 3


def _excess_by_pairs(
    points: Points, radii: np.ndarray, share: float, axis: int | None
) -> np.ndarray:
    kept = [np.empty((0, 3), np.float32)]
    for positions in points.positions(axis):
        rows = positions.astype(np.float32)
        kept.append(rows[_random_fractions(rows) < share] if share < 1 else rows)
    sample, box_size = to_root(np.concatenate(kept), points.world), points.header.box_size
    excess = np.full(len(radii), np.nan)
    if (n := len(sample)) > 1:
        excess = count_pairs(sample, box_size, radii) * box_size**3 / (n * (n - 1.0))
    return points.world.broadcast(excess - _volume(radii))


def _random_fractions(positions: np.ndarray) -> np.ndarray:
    """Evenly spread in [0, 1), and decided by a position's bits, whatever its rank and row."""
    state = np.zeros(len(positions), np.uint64)
    for words in positions.view(np.uint32).T:
        state = (state ^ (state >> 29) ^ words) * np.uint64(0x9E3779B97F4A7C15)
    return state / 2.0**64


def _excess_by_modes(
    points: Points, radii: np.ndarray, n_cells: int, axis: int | None
) -> np.ndarray:
    """Up to a constant. Modes fade out towards the Nyquist wavenumber, or the sum would ring."""
    field, box_size = transform(points, n_cells, n_cells, axis), points.header.box_size
    nyquist = np.pi * n_cells / box_size
    edges = np.linspace(0, nyquist, SHELLS_PER_WAVE * n_cells // 2 + 1)
    sums = field.cross(field, Shells.between(edges))
    k = sums.mean("wavenumber")[filled := sums.n_modes > 0]
    shares = (sums.monopole / box_size**3 - sums.n_modes / points.count)[filled]
    shares *= np.sin(np.pi * np.maximum(k / nyquist, 0.5)) ** 2
    phases = np.outer(radii, k)
    return _volume(radii) * (3 * special.spherical_jn(1, phases) / phases * shares).sum(axis=1)
