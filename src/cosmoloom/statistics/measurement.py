"""Everything that scoring needs of one snapshot."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.mesh.cloud_in_cell import deposit
from cosmoloom.snapshots.snapshot import Header, Snapshot, inside_cube, nearest_image
from cosmoloom.statistics.groups import LINKING_LENGTH, MIN_MEMBERS, Groups, find_groups_in
from cosmoloom.statistics.linking import find_groups
from cosmoloom.statistics.modes import Field
from cosmoloom.statistics.points import Points, redshift_space
from cosmoloom.statistics.spectra import CELLS_PER_SPACING, meshes_for_scores
from cosmoloom.statistics.storage import CloseUp

HALO_SIZES = (20, 50, 150, 500)  # particles; each class runs up to the next, and the last is open
MARGIN = 8  # spacings around a sub-volume; a halo of 100,000 particles has a radius of 5
SLICE_DEPTH = 12  # spacings
CLOSE_UP = np.array([28, 28, 16])  # spacings
LARGEST_SEARCH = 512**3  # particles; a search of the whole box for haloes takes 55 bytes each


class Window(NamedTuple):
    """The cube at the origin in which densities are found and haloes counted, counted in cells.

    A cell is a particle spacing wide. The cube is the whole box if it has no margin.
    """

    n_cells: int
    margin: int
    cell_size: float

    @classmethod
    def of(cls, header: Header, largest_mesh: int) -> "Window":
        """The whole box if its full mesh fits, or else a sub-volume whose mesh would."""
        side, largest = round(header.box_size / header.spacing), largest_mesh // CELLS_PER_SPACING
        if side <= largest:
            return cls(side, 0, header.box_size / side)
        return cls(min(side, largest + 2 * MARGIN), MARGIN, header.box_size / side)

    @property
    def side(self) -> float:
        """In Mpc/h, with the margin."""
        return self.n_cells * self.cell_size

    @property
    def core(self) -> tuple[float, float]:
        """Where the part inside the margin begins and ends on each axis, in Mpc/h."""
        return self.margin * self.cell_size, (self.n_cells - self.margin) * self.cell_size

    @property
    def slab(self) -> tuple[float, float]:
        """The range of z that a slice shows, in Mpc/h."""
        low, high = self.core
        return low, low + min(SLICE_DEPTH * self.cell_size, high - low)

    def density(self, positions: np.ndarray) -> np.ndarray:
        """The density in the core, in units of the box's mean, with a cell a spacing."""
        mesh = deposit(np.zeros((self.n_cells,) * 3, "f4"), positions, self.side)
        core = slice(self.margin, self.n_cells - self.margin)
        return mesh[core, core, core].astype(float)

    def density_slice(self, positions: np.ndarray) -> np.ndarray:
        """The same averaged through the slab, by x and then y, with two cells a spacing."""
        low, high = self.slab
        slab = positions[(low <= positions[:, 2]) & (positions[:, 2] < high)]
        mesh = deposit(np.zeros((CELLS_PER_SPACING * self.n_cells,) * 3, "f4"), slab, self.side)
        core = slice(CELLS_PER_SPACING * self.margin, len(mesh) - CELLS_PER_SPACING * self.margin)
        mean = (high - low) / self.cell_size / CELLS_PER_SPACING**2
        return mesh[core, core].sum(axis=2, dtype=float) / mean

    def halo_counts(self, positions: np.ndarray, spacing: float) -> np.ndarray:
        """Count the groups in each class of `HALO_SIZES` whose centres lie in the core."""
        groups = find_groups(
            positions, LINKING_LENGTH * spacing, None if self.margin else self.side
        )
        sizes, (low, high) = np.bincount(groups), self.core
        counted = sizes >= HALO_SIZES[0]
        if self.margin:
            for coordinates in positions.T:
                centres = np.bincount(groups, coordinates) / np.maximum(sizes, 1)
                counted &= (low <= centres) & (centres < high)
        return np.histogram(sizes[counted], (*HALO_SIZES, np.inf))[0]


class Fields(NamedTuple):
    """Some points' modes in real space, and in redshift space if that is known."""

    real: Field
    distorted: Field | None

    @classmethod
    def of(cls, points: Points, chunks: Iterator[Snapshot], largest_mesh: int) -> "Fields":
        """From one pass through the points' `chunks`. Collective."""
        geometry = points.header.box_size, points.header.spacing, points.world
        real = meshes_for_scores(*geometry, largest=largest_mesh)
        distorted = points.has_redshift_space and meshes_for_scores(*geometry, largest=largest_mesh)
        for chunk in chunks:
            real.add(chunk.positions)
            if distorted:
                distorted.add(redshift_space(chunk))
        return cls(real.field(), distorted.field() if distorted else None)


class Measurement(NamedTuple):
    """One snapshot's modes, what its `Window` shows, and its haloes.

    Attributes
    ----------
    groups
        Of the whole box, largest first, on the root; None if the box is too large. They begin
        below the size of a halo, so that a run with too few can match the exact run's number.
    """

    points: Points
    matter: Fields
    density: np.ndarray
    density_slice: np.ndarray
    halo_counts: np.ndarray
    groups: Groups | None

    def haloes(self, number: int, largest_mesh: int) -> Fields:
        """The modes of the `number` largest groups. Collective."""
        assert self.groups is not None
        velocities = self.groups.velocities[:number] if self.points.has_velocities else None
        sample = Snapshot(self.points.header, self.groups.positions[:number], velocities)
        return Fields.of(self.points, iter([sample]), largest_mesh)

    def close_up(self, centre: np.ndarray) -> CloseUp:
        """The particles and haloes around `centre`. Collective; only the root has the haloes."""
        assert self.groups is not None
        header = self.points.header
        sides = np.minimum(CLOSE_UP * header.spacing, header.box_size)

        def around(rows: np.ndarray) -> np.ndarray:
            for axis in range(3):
                offsets = nearest_image(rows[:, axis] - centre[axis], header.box_size)
                rows = rows[abs(offsets) <= sides[axis] / 2]
            offsets = nearest_image(rows[:, :3] - centre, header.box_size)
            return np.column_stack([offsets, rows[:, 3:]]).astype(np.float32)

        near = self.points.world.joined(list(map(around, self.points.positions())))
        groups = around(np.column_stack([self.groups.positions, self.groups.n_members]))
        return CloseUp(sides, np.concatenate(near), groups[groups[:, 3] >= MIN_MEMBERS])


def measure(points: Points, largest_mesh: int) -> Measurement:
    """Measure a snapshot. Collective."""
    header, world, groups = points.header, points.world, None
    if header.n_particles <= LARGEST_SEARCH:
        groups = find_groups_in(points, min_members=MIN_MEMBERS // 2)[0].gathered(world)
        groups = groups.take(groups.largest_first())
    window, kept = Window.of(header, largest_mesh), []

    def chunks() -> Iterator[Snapshot]:
        for chunk in points.chunks(velocities=points.has_redshift_space):
            own = inside_cube(chunk.positions, window.side) if window.margin else chunk.positions
            kept.extend(world.allgather(own))
            yield chunk

    matter = Fields.of(points, chunks(), largest_mesh)
    positions = np.concatenate(kept)
    if groups is None or window.margin:
        counts = window.halo_counts(positions, header.spacing)
    else:
        counts = world.broadcast(np.histogram(groups.n_members, (*HALO_SIZES, np.inf))[0])
    per_cell = (window.cell_size / header.spacing) ** 3  # 1 unless the count is no cube
    images = window.density(positions) / per_cell, window.density_slice(positions) / per_cell
    return Measurement(points, matter, *images, counts, groups)
