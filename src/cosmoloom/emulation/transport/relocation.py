"""Applying a model to a snapshot that no rank holds whole.

Each pass files the particles under bins with margins; the ranks then take bins one at a time.
"""

import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cosmoloom.distributions.binning import cell_indices
from cosmoloom.emulation.transport.features import Features, Surroundings, View, blocks
from cosmoloom.emulation.transport.particles import PARTICLE, TILES_ACROSS, tile_numbers
from cosmoloom.emulation.transport.passes import Pass
from cosmoloom.runtime.buckets import Buckets, group_by_key, write_buckets
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.parallel import World, n_threads
from cosmoloom.runtime.progress import Progress
from cosmoloom.runtime.threads import Threads

Watch = Callable[[Features], None]


class Bins(NamedTuple):
    """A periodic box of `side` spacings, cut `per_side` times along each axis."""

    side: float
    per_side: int

    @classmethod
    def no_wider_than(cls, size: float, side: float) -> "Bins":
        """The fewest bins of at most `size` spacings."""
        return cls(side, math.ceil(round(side) / size))

    @property
    def n_bins(self) -> int:
        return self.per_side**3

    def corners(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of a bin."""
        index = np.array(np.unravel_index(number, (self.per_side,) * 3))
        return index * self.side / self.per_side, (index + 1) * self.side / self.per_side

    def within_margin(self, points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of a point's row and a bin that holds it or lies within `margin` of it."""
        per_spacing = self.per_side / self.side
        lows = np.floor((points - margin) * per_spacing).astype(np.int32)
        spans = np.floor((points + margin) * per_spacing).astype(np.int32) - lows + 1
        np.minimum(spans, self.per_side, out=spans)
        n_pairs = int((spans[:, 0] * spans[:, 1] * spans[:, 2]).sum())
        rows, numbers = np.empty((2, n_pairs), np.int64)
        _list_pairs(lows, spans, self.per_side, rows, numbers)
        return rows, numbers

    def own_first(
        self, number: int, particles: np.ndarray, points: np.ndarray
    ) -> tuple[np.ndarray, int]:
        """Sort a bin's particles, its own ahead of those in the margin, and count its own."""
        outside = cell_indices(points, self.per_side, box_size=self.side) != number
        keys = outside * TILES_ACROSS**3 + tile_numbers(points)
        ordered, offsets = group_by_key(keys, particles, 2 * TILES_ACROSS**3)
        return ordered, int(offsets[TILES_ACROSS**3])


@kernel
def _list_pairs(
    lows: np.ndarray, spans: np.ndarray, n: int, rows: np.ndarray, numbers: np.ndarray
) -> None:
    pair = 0
    for p in range(len(lows)):
        for i in range(lows[p, 0], lows[p, 0] + spans[p, 0]):
            for j in range(lows[p, 1], lows[p, 1] + spans[p, 1]):
                for k in range(lows[p, 2], lows[p, 2] + spans[p, 2]):
                    rows[pair], numbers[pair] = p, (i % n * n + j % n) * n + k % n
                    pair += 1


class Batch(NamedTuple):
    """Some particles, and their place among all batches, which no number of ranks changes."""

    order: int
    particles: np.ndarray


def file_in_bins(
    batches: Iterable[Batch], view: View, bins: Bins, folder: Path, world: World
) -> None:
    """Write each particle to every bin whose features it affects in `view`. Collective."""
    with write_buckets(folder, bins.n_bins, PARTICLE, world) as writer:
        for order, particles in batches:
            points = view.points(particles, bins.side)
            rows, numbers = bins.within_margin(points, view.margin(bins.side))
            writer.append(numbers, np.take(particles, rows), order=order)


def relocate(
    passes: Sequence[Pass], bins: Bins, folder: Path, world: World, watch: Watch
) -> Iterator[Batch]:
    """Make all passes over the particles that are filed in ``folder / "0"``. Collective.

    Yields the finished particles of this rank's bins. `watch` is shown the features of the last
    pass, by several threads.
    """
    for number, step in enumerate(passes):
        source, label = folder / str(number), f"Pass {number + 1} of {len(passes)}, bins"
        if number + 1 < len(passes):
            batches = _apply(step, Buckets(source), bins, world, label, lambda _: None)
            file_in_bins(batches, passes[number + 1].view, bins, folder / str(number + 1), world)
        else:
            yield from _apply(step, Buckets(source), bins, world, label, watch)
        world.barrier()
        if world.is_root:
            shutil.rmtree(source)


def _apply(
    step: Pass, filed: Buckets, bins: Bins, world: World, label: str, watch: Watch
) -> Iterator[Batch]:
    share = world.share(bins.n_bins)
    with (
        Threads(n_threads()) as threads,
        threadpool_limits(1),
        Progress(label, len(share)) as progress,
    ):
        for done, number in enumerate(share, start=1):
            if filed.counts[number]:
                yield Batch(number, _apply_in_bin(step, filed, bins, number, threads, watch))
            progress.update(done)


def _apply_in_bin(
    step: Pass, filed: Buckets, bins: Bins, number: int, threads: Threads, watch: Watch
) -> np.ndarray:
    particles = filed.read(number)
    particles, n_own = bins.own_first(number, particles, step.view.points(particles, bins.side))
    surroundings = Surroundings(particles, step.view, bins.side, corners=bins.corners(number))
    runs = list(blocks(n_own))

    def apply_to_runs(start: int, stop: int) -> None:
        for rows in runs[start:stop]:
            features = surroundings.features(rows)
            watch(features)
            step.apply(particles[rows], features)

    threads.loop(apply_to_runs, len(runs))
    return particles[:n_own]
