"""Finding the lattice site from which each particle started, where its number tells."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

LEAST_COHERENCE = 0.5  # of a sample's offsets from its sites: near 1 if they are its own, else 0


class Numbering(NamedTuple):
    """How particles count a lattice of `side` sites a side.

    Attributes
    ----------
    tile
        The side of the cubes that are counted one after the other, as by N-GenIC and 2LPTic.
    axes
        For x, y and z, the place of that axis from the slowest to the fastest.
    """

    side: int
    tile: int
    axes: tuple[int, ...]

    def sites(self, numbers: np.ndarray) -> list[np.ndarray]:
        """The indices along x, y and z of the particles with these numbers, from 0."""
        shape = (self.side // self.tile,) * 3 + (self.tile,) * 3
        digits = np.unravel_index(numbers, shape)
        return [digits[axis] * self.tile + digits[3 + axis] for axis in self.axes]


def find_numbering(
    numbers: np.ndarray, starts: np.ndarray, side: int
) -> tuple[Numbering, np.ndarray] | None:
    """The numbering that puts a sample nearest to its rough `starts`, and where its first site is.

    Lengths are in spacings. None if no numbering comes near.
    """

    def phasors(numbering: Numbering) -> np.ndarray:
        offsets = starts.T - numbering.sites(numbers)
        return np.exp(2j * np.pi / side * offsets).mean(axis=1)

    best = max(_numberings(side), key=lambda numbering: abs(phasors(numbering)).min())
    if abs(found := phasors(best)).min() < LEAST_COHERENCE:
        return None
    return best, np.angle(found) * side / (2 * np.pi)


def _numberings(side: int) -> Iterator[Numbering]:
    for tile in range(2, side + 1):
        if side % tile == 0:
            yield from (Numbering(side, tile, axes) for axes in permutations(range(3)))
