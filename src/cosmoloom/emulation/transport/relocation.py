"""Applying a model to a snapshot that no rank holds whole.

Each pass files the particles under bins with margins; the ranks then take bins one at a time.
"""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cosmoloom.emulation.transport.bins import Bins
from cosmoloom.emulation.transport.particles import PARTICLE
from cosmoloom.emulation.transport.passes import Pass
from cosmoloom.emulation.transport.views import Surroundings, View, blocks
from cosmoloom.runtime.buckets import Buckets, write_buckets
from cosmoloom.runtime.parallel import World, n_threads
from cosmoloom.runtime.progress import Progress
from cosmoloom.runtime.threads import Threads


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


def relocate(passes: Sequence[Pass], bins: Bins, folder: Path, world: World) -> Iterator[Batch]:
    """Make all passes over the particles that are filed in ``folder / "0"``. Collective.

    Yields the finished particles of this rank's bins.
    """
    for number, step in enumerate(passes):
        source, label = folder / str(number), f"Pass {number + 1} of {len(passes)}, bins"
        batches = _apply(step, Buckets(source), bins, world, label)
        if number + 1 < len(passes):
            file_in_bins(batches, passes[number + 1].view, bins, folder / str(number + 1), world)
        else:
            yield from batches
        world.barrier()
        if world.is_root:
            shutil.rmtree(source)


def _apply(step: Pass, filed: Buckets, bins: Bins, world: World, label: str) -> Iterator[Batch]:
    share = world.share(bins.n_bins)
    with (
        Threads(n_threads() if world.size == 1 else 1) as threads,
        threadpool_limits(1),
        Progress(label, len(share)) as progress,
    ):
        for done, number in enumerate(share, start=1):
            if filed.counts[number]:
                yield Batch(number, _apply_in_bin(step, filed, bins, number, threads))
            progress.update(done)


def _apply_in_bin(
    step: Pass, filed: Buckets, bins: Bins, number: int, threads: Threads
) -> np.ndarray:
    particles = filed.read(number)
    particles, n_own = bins.own_first(number, particles, step.view.points(particles, bins.side))
    surroundings = Surroundings(particles, step.view, bins.side, corners=bins.corners(number))
    runs = list(blocks(n_own))

    def apply_to_runs(start: int, stop: int) -> None:
        for rows in runs[start:stop]:
            step.apply(particles[rows], surroundings.features(rows))

    threads.loop(apply_to_runs, len(runs))
    return particles[:n_own]
