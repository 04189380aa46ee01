"""The network that gives a cheap run's haloes their last touch, in position and velocity.

Lengths are in particle spacings, and velocities as in `transport.particles`.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cosmoloom.emulation.shipped.cheap_run import Conditions
from cosmoloom.emulation.transport.features import (
    ROOT_DISPERSION,
    SCALARS_PER_SCALE,
    VECTORS_PER_SCALE,
    Features,
    Surroundings,
    View,
    blocks,
)
from cosmoloom.emulation.transport.network import Network, activations
from cosmoloom.emulation.transport.particles import PARTICLE
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.threads import Threads

VIEW = View(0.0, (0.5, 1.25))
# Of each scale's features, those that do not describe an earlier move:
_SCALES = np.arange(len(VIEW.scales))[:, None]
SCALARS: np.ndarray = (_SCALES * SCALARS_PER_SCALE + [0, 1, 2, 3, 4, 5, 6, 8, 11, 12]).ravel()
VECTORS: np.ndarray = (
    _SCALES * VECTORS_PER_SCALE + [0, 3, 1, 4]
).T.ravel()  # lengths, then velocities
CROWDED = 1.2  # particles in a cell of the finer scale; the others need no finish
WHOLE_BOX, TILE = 48, 16  # columns across; a wider box is finished in tiles, to save memory


class Inputs(NamedTuple):
    """What the network sees of some particles.

    Attributes
    ----------
    scalars
        Shape ``(n_scalars, n)``; the last are the run's `Conditions`.
    directions
        Along which a particle may be moved and kicked; shape ``(n_directions, 3, n)``.
    speed
        The neighbours' dispersion of velocity, which is the unit of the kick.
    """

    scalars: np.ndarray
    directions: np.ndarray
    speed: np.ndarray

    @classmethod
    def of(cls, features: Features, conditions: Conditions) -> "Inputs":
        scalars = np.empty((len(SCALARS) + len(conditions), features.scalars.shape[1]), np.float32)
        features.scalars.take(SCALARS, axis=0, out=scalars[: len(SCALARS)], mode="clip")
        scalars[len(SCALARS) :].T[:] = *np.log(conditions[:3]), *conditions[3:]
        speed, directions = features.scalar(ROOT_DISPERSION)[1] ** 2, features.vectors[VECTORS]
        directions[len(VECTORS) // 2 :] /= speed
        return cls(scalars, directions, speed)

    def changes(self, outputs: np.ndarray) -> np.ndarray:
        """The move and the kick, shape ``(2, 3, n)``, that the network's `outputs` stand for."""
        weights = outputs.reshape(2, len(self.directions), -1)
        changes = np.einsum("cvn,vdn->cdn", weights, self.directions)
        changes[1] *= self.speed
        return changes

    def slopes(self, by_changes: np.ndarray) -> np.ndarray:
        """The transpose of `changes`: turns a gradient by them into one by the outputs."""
        scaled = by_changes.copy()
        scaled[1] *= self.speed
        return np.einsum("cdn,vdn->cvn", scaled, self.directions).reshape(-1, len(self.speed))


class Finish(NamedTuple):
    """The `network`, and the lowest and highest of each scalar in training, which it is held to."""

    network: Network
    limits: np.ndarray

    def changes(self, inputs: Inputs) -> np.ndarray:
        """The move and the kick of each particle, shape ``(2, 3, n)``."""
        scalars = np.clip(inputs.scalars, *self.limits[:, :, None])
        return inputs.changes(activations(self.network.layers, scalars)[-1])

    def applied(
        self,
        columns: Columns,
        conditions: Conditions,
        units: tuple[float, float],
        threads: Threads,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The finished positions and momenta of this rank's particles. Collective.

        `units` are the spacing and the unit of velocity, in those of the `columns`.
        """
        finished = columns.own[:, :3].copy(), columns.own[:, 3:6].copy()

        def apply(around: Surroundings, rows: np.ndarray, places: np.ndarray, part: slice) -> None:
            changes = self.changes(Inputs.of(around.features(rows[part]), conditions))
            for vectors, change, unit in zip(finished, changes, units, strict=True):
                vectors[places[part]] += change.T * np.float32(unit)

        with threadpool_limits(1):
            for surroundings, rows, places in _tiles(columns, units):
                crowded = surroundings.cell_masses(rows) > CROWDED
                rows, places = rows[crowded], places[crowded]
                threads.run(partial(apply, surroundings, rows, places), list(blocks(len(rows))))
                del surroundings  # before the next tile's are made
        return finished


def _tiles(
    columns: Columns, units: tuple[float, float]
) -> Iterator[tuple[Surroundings, np.ndarray, np.ndarray]]:
    """Each tile with its margin, the rows in it that are the tile's, and those in `columns.own`.

    Particles always come in the order of the whole box, so no sum depends on tiles or ranks.
    """
    n, own, side = columns.slabs.n_slices, columns.slabs.own, columns.period / units[0]
    margin, width = int(np.ceil(VIEW.margin(side) * n / side)), n if n <= WHOLE_BOX else TILE
    slices = _slices_within(columns, margin)
    for x, y in product(range(own.start, own.stop, width), range(0, n, width)):
        low, high = np.array([x, y, 0]), np.array([min(x + width, own.stop), min(y + width, n), n])
        xs, ys = (np.unique(np.arange(low[a] - margin, high[a] + margin) % n) for a in (0, 1))
        runs = np.split(ys, np.flatnonzero(np.diff(ys) > 1) + 1)
        pieces, rows, places, held = [], [], [], 0
        for i, run in product(xs, runs):
            of_slice, offsets = slices[i]
            pieces.append(of_slice[offsets[run[0]] : offsets[run[-1] + 1]])
            if low[0] <= i < high[0] and run[0] <= y <= run[-1]:
                inside = np.arange(offsets[y], offsets[high[1]])
                rows.append(inside + (held - offsets[run[0]]))
                places.append(
                    inside + (columns.offsets[i - own.start + 1, 0] - columns.own_rows.start)
                )
            held += len(pieces[-1])
        particles, joined = np.zeros(held, PARTICLE), np.concatenate(pieces)
        particles["position"] = joined[:, :3] / np.float32(units[0])
        particles["velocity"] = joined[:, 3:6] / np.float32(units[1])
        corners = low * side / n, high * side / n
        own_rows, own_places = np.concatenate(rows), np.concatenate(places)
        yield Surroundings(particles, VIEW, side, corners=corners), own_rows, own_places


def _slices_within(columns: Columns, margin: int) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """The rows and the columns' offsets of each slice in or near this rank's. Collective."""
    slabs, world = columns.slabs, columns.slabs.world
    slices = {
        i: (columns.rows[offsets[0] : offsets[-1]], offsets - offsets[0])
        for i, offsets in enumerate(columns.offsets[1:-1])
    }
    sends, receives = (
        [(rank, i) for rank, i in side if rank != world.rank]
        for side in slabs.ghosts(margin, margin)
    )
    starts = {i: np.empty(slabs.n_slices + 1, np.int64) for _, i in receives}
    world.swap([(rank, slices[i][1]) for rank, i in sends], [(r, starts[i]) for r, i in receives])
    slices |= {
        i: (np.empty((offsets[-1], 8), np.float32), offsets) for i, offsets in starts.items()
    }
    world.swap(*([(rank, slices[i][0]) for rank, i in side] for side in (sends, receives)))
    return {(slabs.own.start + i) % slabs.n_slices: held for i, held in slices.items()}
