"""Everything that scoring needs of one snapshot, from one pass in bounded memory."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.density import PARTICLE_WEIGHT, deposit, new_mesh
from cosmoloom.snapshots.snapshot import Header, Snapshot, inside_cube
from cosmoloom.statistics.haloes import halo_counts
from cosmoloom.statistics.modes import Modes
from cosmoloom.statistics.spectra import (
    CELLS_PER_SPACING,
    Meshes,
    has_redshift_space,
    redshift_space,
)

MARGIN = 8  # spacings around a sub-volume; a halo of 100,000 particles has a radius of 5
SLICE_DEPTH = 12  # spacings


class Window(NamedTuple):
    """The cube at the origin in which densities and haloes are found, counted in cells.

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
        mesh = deposit(new_mesh(self.n_cells), positions, self.side)
        core = slice(self.margin, self.n_cells - self.margin)
        return mesh[core, core, core] / PARTICLE_WEIGHT

    def density_slice(self, positions: np.ndarray) -> np.ndarray:
        """The same averaged through the slab, by x and then y, with two cells a spacing."""
        low, high = self.slab
        slab = positions[(low <= positions[:, 2]) & (positions[:, 2] < high)]
        mesh = deposit(new_mesh(CELLS_PER_SPACING * self.n_cells), slab, self.side)
        core = slice(CELLS_PER_SPACING * self.margin, len(mesh) - CELLS_PER_SPACING * self.margin)
        mean = PARTICLE_WEIGHT * (high - low) / self.cell_size / CELLS_PER_SPACING**2
        return mesh[core, core].sum(axis=2) / mean


class Measurement(NamedTuple):
    """One snapshot's modes in real and redshift space, and what its `Window` shows."""

    modes: list[Modes]
    redshift_modes: list[Modes] | None
    density: np.ndarray
    density_slice: np.ndarray
    halo_counts: np.ndarray


def measure(
    chunks: Iterable[Snapshot], header: Header, world: World, *, largest_mesh: int
) -> Measurement:
    """Measure the snapshot of which this rank has `chunks`. Collective."""
    window = Window.of(header, largest_mesh)
    real, distorted = (
        Meshes(header.box_size, header.spacing, largest=largest_mesh) for _ in range(2)
    )
    kept = [np.empty((0, 3), np.float32)]
    for chunk in chunks:
        real.add(chunk.positions)
        kept.append(inside_cube(chunk.positions, window.side) if window.margin else chunk.positions)
        if chunk.velocities is not None and has_redshift_space(header):
            distorted.add(redshift_space(chunk.positions, chunk.velocities, header))
    modes = real.modes(world)
    redshift_modes = distorted.modes(world) if has_redshift_space(header) else None
    positions = np.concatenate(world.allgather(np.concatenate(kept)))
    per_cell = (window.cell_size / header.spacing) ** 3  # 1 unless the count is no cube
    return Measurement(
        modes,
        redshift_modes,
        window.density(positions) / per_cell,
        window.density_slice(positions) / per_cell,
        halo_counts(positions, window.side, header.spacing, margin=window.core[0]),
    )
