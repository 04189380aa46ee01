"""The matched snapshots behind chapter 5, which are only ever read a chunk at a time."""

from typing import NamedTuple

import numpy as np

from cosmoloom.distributions.binning import cell_indices
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Header

APPROXIMATE, EXACT, TRANSPORT = "Approximate", "Exact", "Transport"


class Pair(NamedTuple):
    """The approximate and exact snapshots by name, perhaps with transport's, and their origin."""

    readers: dict[str, SnapshotReader]
    origin: str

    @property
    def header(self) -> Header:
        return self.readers[EXACT].header

    def describe(self) -> str:
        header = self.header
        return (
            f"{self.origin}; {header.n_particles:,} particles in {header.box_size:g} Mpc/h "
            f"at z = {round(header.redshift, 2) + 0:g}"
        )

    def counts(self, name: str, bins_per_side: int) -> np.ndarray:
        """Count one snapshot's particles in each bin of a uniform grid."""
        counts = np.zeros(bins_per_side**3, np.int64)
        for chunk in self.readers[name].chunks(velocities=False, ids=False):
            bins = cell_indices(chunk.positions, bins_per_side, box_size=chunk.box_size)
            counts += np.bincount(bins, minlength=len(counts))
        return counts

    def cube(self, name: str, side: float, corner: np.ndarray | float = 0.0) -> np.ndarray:
        """Return one snapshot's positions within a cube, measured from its lowest corner."""
        parts = []
        for chunk in self.readers[name].chunks(velocities=False, ids=False):
            positions = chunk.positions - np.asarray(corner, chunk.positions.dtype)
            parts.append(positions[((positions >= 0) & (positions < side)).all(axis=1)])
        return np.concatenate(parts)

    def side_holding(self, n_particles: float) -> float:
        """Return the side in Mpc/h of a cube with so many particles on average, or of the box."""
        return min(self.header.spacing * float(np.cbrt(n_particles)), self.header.box_size)
