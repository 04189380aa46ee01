"""The first stage: file each particle under its bin, out of core and in one pass."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cosmoloom.distributions.binning import cell_indices, grid_coordinates
from cosmoloom.emulation.thesis.grid import Grid
from cosmoloom.runtime.buckets import Buckets, write_buckets
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.progress import Progress
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Snapshot, require_physical

FORMAT = Format("cosmoloom thesis bins", 1)
DESCRIPTION = "grid.json"

PARTICLES_PER_BUCKET = 2**18
"""A bucket holds consecutive bins. One of this size is sorted within the processor's cache."""

FEWEST_BUCKETS, MOST_BUCKETS = 32, 4096
MOST_BINS_PER_BUCKET = 1024
PIECE_ROWS = 2**19
"""The most particles of a bucket that are in memory at once."""


def bins_per_bucket(grid: Grid) -> int:
    """Return how many bins share a bucket, which does not depend on the number of ranks."""
    n_buckets = min(max(grid.n_particles // PARTICLES_PER_BUCKET, FEWEST_BUCKETS), MOST_BUCKETS)
    return min(-(-grid.n_bins // n_buckets), MOST_BINS_PER_BUCKET)


def bin_snapshots(
    readers: dict[str, SnapshotReader],
    grid: Grid,
    folder: Path,
    world: World,
    provenance: Provenance,
) -> None:
    """Fill `folder` with the binned particles of a simulation's snapshots, by role. Collective."""
    per_bucket = bins_per_bucket(grid)
    n_buckets, record = -(-grid.n_bins // per_bucket), (np.float32, grid.n_dimensions)
    for role, reader in readers.items():
        if grid.velocity_scale and not reader.header.has_velocities:
            raise InputError(
                f"{reader.path} has no velocities; give a file with them, or turn off "
                "emulation.thesis.velocities"
            )
        chunks = reader.chunks(world, velocities=bool(grid.velocity_scale), ids=False)
        with (
            write_buckets(folder / role, n_buckets, record, world) as writer,
            Progress(f"Binning {role} chunks", len(reader.chunk_ranges(world))) as progress,
        ):
            for done, chunk in enumerate(chunks, 1):
                require_physical(chunk, reader.path)
                records = _records(chunk, grid)
                writer.append(_bins_of(records, grid) // per_bucket, records)
                progress.update(done)
    if world.is_root:
        content = {"grid": grid, "roles": list(readers), "provenance": provenance}
        FORMAT.write_json(folder / DESCRIPTION, content)
    world.barrier()


def _records(chunk: Snapshot, grid: Grid) -> np.ndarray:
    """Return positions in units of a bin and, if wanted, velocities squeezed into (0, 1)."""
    positions = grid_coordinates(chunk.positions, grid.bins_per_side, box_size=grid.box_size)
    if chunk.velocities is None or grid.velocity_scale is None:
        return positions
    squeezed = 1 + np.tanh(chunk.velocities / grid.velocity_scale)
    return np.hstack([positions, grid_coordinates(squeezed, 1, box_size=2)])


def _bins_of(records: np.ndarray, grid: Grid) -> np.ndarray:
    return cell_indices(records[:, :3], grid.bins_per_side, box_size=grid.bins_per_side)


class BinnedSimulation:
    """The particles that `bin_snapshots` left in a folder."""

    def __init__(self, folder: Path) -> None:
        description = FORMAT.read_json(folder / DESCRIPTION)
        self.grid = Grid(**description["grid"])
        self.buckets = {role: Buckets(folder / role) for role in description["roles"]}

    def share(self, world: World) -> np.ndarray:
        """Return this rank's consecutive buckets, which hold its share of the particles."""
        counts = np.sum([buckets.counts for buckets in self.buckets.values()], axis=0)
        owners = (np.cumsum(counts) - counts // 2) * world.size // (counts.sum() + 1)
        return np.flatnonzero(owners == world.rank)

    def bins(self, bucket: int) -> range:
        """Return the numbers of a bucket's bins."""
        per_bucket = bins_per_bucket(self.grid)
        return range(self.grid.n_bins)[bucket * per_bucket : (bucket + 1) * per_bucket]

    def pieces(self, role: str, bucket: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield a bucket's particles: their bins, counted from its first, and points in [0, 1)."""
        for start in range(0, self.buckets[role].counts[bucket], PIECE_ROWS):
            records = self.buckets[role].read(bucket, start, start + PIECE_ROWS)
            yield (
                _bins_of(records, self.grid) - self.bins(bucket).start,
                records - np.floor(records),
            )
