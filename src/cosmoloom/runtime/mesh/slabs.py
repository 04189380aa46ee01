"""Which rank owns which part of a periodic box, along x."""

from typing import NamedTuple, Self

import numpy as np

from cosmoloom.runtime.buckets import group_by_key
from cosmoloom.runtime.parallel import SERIAL, World


class Slabs(NamedTuple):
    """A box cut along x into equal slices, of which rank r owns ``edges[r]`` to ``edges[r + 1]``.

    A rank may own none.
    """

    edges: np.ndarray
    world: World

    @classmethod
    def even(cls, n_slices: int, world: World = SERIAL) -> Self:
        """Equally many slices for each rank."""
        return cls(n_slices * np.arange(world.size + 1) // world.size, world)

    @classmethod
    def balanced(cls, work: np.ndarray, world: World) -> Self:
        """Equal shares of `work`, which is given for each slice and alike on all ranks."""
        middles = np.cumsum(work) - work / 2
        inner = np.searchsorted(middles, work.sum() * np.arange(1, world.size) / world.size)
        return cls(np.array([0, *inner, len(work)]), world)

    @property
    def n_slices(self) -> int:
        return int(self.edges[-1])

    @property
    def own(self) -> range:
        """This rank's slices."""
        return self.of(self.world.rank)

    def of(self, rank: int) -> range:
        return range(self.edges[rank], self.edges[rank + 1])

    def owner(self, slices: np.ndarray | int) -> np.ndarray:
        """The rank that owns each of `slices`, which wrap around the box."""
        return np.asarray(np.searchsorted(self.edges, slices % self.n_slices, side="right") - 1)

    def send_home(self, rows: np.ndarray, slices: np.ndarray) -> np.ndarray:
        """Send each row to the owner of its slice; they arrive in rank order. Collective."""
        if self.world.size == 1:
            return rows
        grouped, offsets = group_by_key(self.owner(slices), rows, self.world.size)
        return self.world.exchange(grouped, np.diff(offsets))

    def ghosts(self, below: int, above: int) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
        """The messages by which each rank gets copies of the slices next to its own.

        Returns
        -------
        sends, receives
            Pairs of a rank and a slice, counted from this rank's first. So the slices that it
            receives are negative or beyond its last.
        """
        starts, stops = self.edges[:-1, None], self.edges[1:, None]
        wanted = np.hstack([starts + np.arange(-below, 0), stops + np.arange(above)])
        owners = np.where(stops > starts, self.owner(wanted), -1)
        rank, first = self.world.rank, self.own.start
        sends = [(r, wanted[r, i] % self.n_slices - first) for r, i in np.argwhere(owners == rank)]
        receives = list(zip(owners[rank], wanted[rank] - first, strict=True)) if self.own else []
        return sends, receives
