"""The thesis's method: binning."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.distributions.binning import default_bins_per_side
from cosmoloom.emulation.thesis.binning import bin_snapshots
from cosmoloom.emulation.thesis.grid import Grid
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.reading import SnapshotReader, open_snapshot


def bin_simulation(
    bins: Path,
    snapshots: dict[str, SnapshotSource],
    training: SnapshotSource,
    bins_per_side: int | None,
    velocity_scale: float | None,
    world: World,
    provenance: Provenance,
) -> None:
    """Bin a simulation's `snapshots`, by role, at the bin size of the first `training` one."""

    def opened(source: SnapshotSource) -> SnapshotReader:
        return open_snapshot(source.path, **source.keywords, world=world)

    readers = {role: opened(source) for role, source in snapshots.items()}
    approximate, standard = readers["approximate"], opened(training).header
    bin_size = standard.box_size / (bins_per_side or default_bins_per_side(standard.n_particles))
    grid = Grid.over(approximate.header, bin_size, velocity_scale)
    grid.require_like(Grid.over(standard, bin_size, velocity_scale), approximate.path)
    bin_snapshots(readers, grid, bins, world, provenance)
