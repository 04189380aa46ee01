"""Where particles are placed, and at which scales they are smoothed, to take their features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cosmoloom.emulation.transport.features import Features, carried_channels, describe
from cosmoloom.emulation.transport.splines import SUPPORT, cells_across, fit_splines
from cosmoloom.snapshots.snapshot import wrap

BLOCK = 2000  # particles whose features fit in the cache; a power of two would collide in it


class View(NamedTuple):
    """Particles after their moves so far, run back along their velocities by `rewind`.

    In Lagrangian perturbation theory a `rewind` of one half gives the universe at about half its
    growth, before the streams that should have made haloes passed through each other.
    `scales` are the splines' cells in spacings, finest first.
    """

    rewind: float
    scales: tuple[float, ...]

    def points(self, particles: np.ndarray, side: float) -> np.ndarray:
        """Where the particles appear in a periodic box of `side` spacings."""
        points = particles["position"] + particles["move"]
        if self.rewind:
            points -= self.rewind * particles["velocity"]
        return wrap(points, side)

    def margin(self, side: float) -> float:
        """The distance in spacings beyond which particles do not affect each other's features."""
        return SUPPORT * side / cells_across(side, max(self.scales))


class Surroundings:
    """The splines of some `particles`, which give the features of those between two corners.

    The corners default to the whole periodic box. `mass` is a particle's, in mean density times
    a spacing cubed.
    """

    def __init__(
        self,
        particles: np.ndarray,
        view: View,
        side: float,
        *,
        corners: tuple[np.ndarray, np.ndarray] | None = None,
        mass: float = 1.0,
    ) -> None:
        low, high = corners or (np.zeros(3), np.full(3, side))
        self._points = view.points(particles, side)
        self._channels = carried_channels(particles["velocity"], particles["move"])
        weighted = self._channels if mass == 1 else self._channels * mass
        self._splines = [
            fit_splines(self._points, weighted, scale=scale, side=side, low=low, high=high)
            for scale in view.scales
        ]

    def features(self, rows: slice | np.ndarray) -> Features:
        """The features of some of the particles; `blocks` gives the fastest sizes."""
        return describe(self._splines, self._points[rows], self._channels[rows])

    def sample(self, rows: np.ndarray) -> Features:
        """The features of any number of the particles."""
        return Features.joined([self.features(rows[block]) for block in blocks(len(rows))])


def blocks(n: int) -> Iterator[slice]:
    """Cut ``range(n)`` into runs of `BLOCK`."""
    return (slice(start, min(start + BLOCK, n)) for start in range(0, n, BLOCK))
