"""Cubes of a matched pair that are small enough to train on in memory."""

from dataclasses import dataclass, replace

import numpy as np

from cosmoloom.emulation.transport.particles import (
    background,
    box_side,
    tile_numbers,
    to_particles,
    to_snapshot,
)
from cosmoloom.snapshots.snapshot import Header, Snapshot, nearest_image, wrap

LARGEST_PATCH = 80  # spacings
EDGE = 12  # spacings; a cube cut from a larger box is treated as periodic, which spoils this much


@dataclass(frozen=True)
class Cube:
    """Part of a box, `side` spacings wide, that starts at `corner` on every axis."""

    corner: float
    side: float
    edge: float = 0.0

    @classmethod
    def along_diagonal(cls, header: Header, most: int) -> list["Cube"]:
        """The whole box if it is small, or else up to `most` cubes that do not overlap."""
        side = box_side(header)
        if round(side) <= LARGEST_PATCH:
            return [cls(0.0, side)]
        count = min(most, int(side / LARGEST_PATCH))
        return [cls(side * i / count, LARGEST_PATCH, EDGE) for i in range(count)]

    @property
    def core(self) -> "Cube":
        """The part inside the edge, in coordinates that start at this cube's corner."""
        return Cube(self.edge, self.side - 2 * self.edge)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each point lies inside."""
        x, y, z = ((points >= self.corner) & (points <= self.corner + self.side)).T
        return x & y & z


@dataclass(frozen=True)
class Patch:
    """The same particles in a cheap and an exact run, taken as a periodic box of `side` spacings.

    Attributes
    ----------
    exact
        Has the cheap run's `position`, and the true `move` and `velocity`.
    usable
        Whether each particle may be learnt from.
    mass
        A particle's, in mean density times a spacing cubed.
    """

    particles: np.ndarray
    exact: np.ndarray
    usable: np.ndarray
    side: float
    header: Header
    mass: float = 1.0

    @classmethod
    def of(
        cls,
        cheap: Snapshot,
        exact: Snapshot,
        cube: Cube,
        usable: np.ndarray | None = None,
    ) -> "Patch":
        """The patch of two snapshots that hold, row for row, the particles that start in `cube`."""
        particles, truth = (to_particles(snapshot) for snapshot in (cheap, exact))
        separations = truth["position"] - particles["position"]
        truth["move"] = nearest_image(separations, box_side(cheap.header))
        particles["position"] -= cube.corner
        truth["position"] = particles["position"]
        inside = cube.core.holds(wrap(truth["position"] + truth["move"], cube.side))
        usable = inside if usable is None else inside & usable
        order = np.lexsort((particles["id"], tile_numbers(particles["position"])))
        return cls(particles[order], truth[order], usable[order], cube.side, cheap.header)

    @property
    def growth_rate(self) -> float:
        """The shift in redshift space per unit of velocity."""
        return background(self.header).growth(self.header.scale_factor).rate

    def exact_points(self) -> np.ndarray:
        """Where the particles end in the exact run."""
        return wrap(self.exact["position"] + self.exact["move"], self.side)

    def without(self, cube: Cube) -> "Patch":
        """The same, with nothing to be learnt from the particles that end in `cube`."""
        return replace(self, usable=self.usable & ~cube.holds(self.exact_points()))

    def magnified(self, factor: float) -> "Patch":
        """A copy with all lengths stretched. Gravity has no scale, so it shows larger clusters."""
        particles, exact = self.particles.copy(), self.exact.copy()
        for name in "position", "velocity", "move":
            particles[name] *= factor
            exact[name] *= factor
        side, mass = self.side * factor, self.mass * factor**3
        return replace(self, particles=particles, exact=exact, side=side, mass=mass)

    def excerpt(self, particles: np.ndarray, cube: Cube) -> Snapshot:
        """Those of `particles` that end in `cube` in the exact run, as a periodic box."""
        box_size = cube.side * self.header.spacing
        header = replace(self.header, box_size=box_size, n_particles=round(cube.side**3))
        snapshot = to_snapshot(particles[cube.holds(self.exact_points())], header)
        positions = snapshot.positions - cube.corner * self.header.spacing
        return replace(snapshot, positions=wrap(positions, box_size))
