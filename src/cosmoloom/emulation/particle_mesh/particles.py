"""The solver's particles: 32 bytes each, and each on one rank."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cosmoloom.cosmology.background import HUBBLE
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.reading import CHUNK_ROWS, SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot, wrap

NEIGHBOURING = 2.0  # cells between particles whose speeds are compared


@dataclass
class Particles:
    """This rank's share of a box, ready to be evolved. A run empties it, to free the memory.

    Attributes
    ----------
    pieces
        Single-precision arrays of eight columns: the position, the velocity, and a 64-bit ID. In
        a run, positions are in mesh cells, and momenta a² dx/dt in cells times H0.
    """

    header: Header
    pieces: list[np.ndarray]
    world: World

    @classmethod
    def of(cls, initial: Snapshot | SnapshotReader, world: World = SERIAL) -> Self:
        """From this rank's share of a snapshot, or from a file. Collective.

        Particles without IDs are numbered from 1.
        """
        header = replace(initial.header, has_ids=True)
        if isinstance(initial, Snapshot):
            before = world.count_before(len(initial.positions))
            return cls(header, [_rows(initial, before)], world)
        # Chunk by chunk to their slabs, so that no rank has to hold its share twice.
        slabs, arrived = Slabs.even(world.size, world), []
        for first in range(0, header.n_particles, CHUNK_ROWS * world.size):
            start = first + CHUNK_ROWS * world.rank
            rows = _rows(initial.read(start, start + CHUNK_ROWS), start)
            homes = (rows[:, 0] * (world.size / header.box_size)).astype(np.int64)
            arrived.append(slabs.send_home(rows, homes))
        return cls(header, [np.concatenate(arrived)], world)


def _rows(snapshot: Snapshot, n_before: int) -> np.ndarray:
    rows = np.empty((len(snapshot.positions), 8), np.float32)
    rows[:, :3], rows[:, 3:6] = snapshot.positions, snapshot.velocities
    if snapshot.ids is None:
        _ids(rows)[:] = np.arange(n_before + 1, n_before + 1 + len(rows))
    else:
        _ids(rows)[:] = snapshot.ids
    return rows


def _ids(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.int64)[:, 3]


def to_mesh_units(rows: np.ndarray, header: Header, n_mesh: int, origin: np.ndarray) -> None:
    """Convert in place; the box's corner comes to lie at `origin` on the mesh."""
    cell = header.box_size / n_mesh
    scales = np.repeat([1 / cell, header.scale_factor / (HUBBLE * cell)], 3)
    _rescale(rows, scales, np.concatenate([origin, np.zeros(3)]))


def as_snapshot(
    rows: np.ndarray,
    header: Header,
    n_mesh: int,
    origin: np.ndarray,
    state: tuple[np.ndarray, np.ndarray] | None = None,
) -> Snapshot:
    """A copy in Mpc/h and km/s. A `state` is positions and momenta to convert in its place."""
    cell = header.box_size / n_mesh
    positions, velocities = state or (rows[:, :3].copy(), rows[:, 3:6].copy())
    positions -= origin.astype(np.float32)
    positions *= np.float32(cell)
    for start in range(0, len(rows), CHUNK_ROWS):
        wrap(positions[start : start + CHUNK_ROWS], header.box_size)
    velocities *= np.float32(HUBBLE * cell / header.scale_factor)
    return Snapshot(header, positions, velocities, _ids(rows).copy())


def drift(rows: np.ndarray, factor: float, shift: np.ndarray, threads: Threads) -> None:
    """Move each particle by `factor` times its momentum, plus `shift`."""
    threads.loop(_drift, len(rows), rows, np.float32(factor), shift.astype(np.float32))


def speed_in_haloes(columns: Columns) -> float:
    """The momentum of neighbours past each other, weighted to the largest haloes. Collective."""
    moments = _moments_of_speed(columns.rows, columns.offsets[1:-1])
    second, fourth = np.concatenate(columns.slabs.world.allgather(moments)).sum(axis=0)
    return float(np.sqrt(fourth / second)) if second else 0.0


@kernel
def _moments_of_speed(rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each slice, the sums of the second and fourth powers of that momentum."""
    moments = np.zeros((len(offsets), 2))
    for i in range(len(offsets)):
        for p in range(np.uint64(offsets[i, 0] + 1), np.uint64(offsets[i, -1]), np.uint64(2)):
            q, apart, square = p - np.uint64(1), np.float32(0), np.float32(0)
            for axis in range(3):
                apart += (rows[p, axis] - rows[q, axis]) ** 2
                square += (rows[p, 3 + axis] - rows[q, 3 + axis]) ** 2
            square *= np.float32(apart < NEIGHBOURING**2)
            moments[i, 0] += square
            moments[i, 1] += square * square
    return moments


@kernel
def _rescale(rows: np.ndarray, scales: np.ndarray, offsets: np.ndarray) -> None:
    for p in range(len(rows)):
        for column in range(6):
            rows[p, column] = rows[p, column] * scales[column] + offsets[column]


@kernel
def _drift(start: int, stop: int, rows: np.ndarray, factor: np.float32, shift: np.ndarray) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        for axis in range(3):
            rows[p, axis] += factor * rows[p, 3 + axis] + shift[axis]
