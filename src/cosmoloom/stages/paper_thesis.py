"""The thesis's figures: the numbers behind each, and its drawing."""

from pathlib import Path

import numpy as np

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.transport.prediction import predict_to_file
from cosmoloom.emulation.transport.training import Pair as TrainingPair
from cosmoloom.emulation.transport.training import train_on_pairs
from cosmoloom.papers.thesis.experiments import EXPERIMENTS
from cosmoloom.papers.thesis.pair import APPROXIMATE, EXACT, TRANSPORT, Pair
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.matching import check_realisation
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.stages.jobs.versions import stage


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def run_toy(table: Path, number: str, seed: int) -> None:
    EXPERIMENTS[number](np.random.default_rng(seed)).write(table)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def run_timing(table: Path, number: str, seed: int, world: World) -> None:
    result = EXPERIMENTS[number](np.random.default_rng(seed), world)
    if world.is_root:
        result.write(table)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def inspect_pair(
    table: Path, number: str, snapshots: dict[str, SnapshotSource], origin: str
) -> None:
    EXPERIMENTS[number](_open_pair(snapshots, origin, table.parent)).write(table)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def learn_from_pair(
    table: Path,
    number: str,
    snapshots: dict[str, SnapshotSource],
    origin: str,
    most_particles: int,
    seed: int,
    transported: Path | None = None,
) -> None:
    pair, rng = _open_pair(snapshots, origin, table.parent), np.random.default_rng(seed)
    if transported and (predicted := transported / "predicted.hdf5").exists():
        pair.readers[TRANSPORT] = open_snapshot(predicted)
    EXPERIMENTS[number](pair, rng, most_particles).write(table)


def _open_pair(snapshots: dict[str, SnapshotSource], origin: str, scratch: Path) -> Pair:
    readers = {name: open_snapshot(s.path, **s.keywords) for name, s in snapshots.items()}
    check_realisation(readers[APPROXIMATE], readers[EXACT], scratch, velocities=False)
    return Pair(readers, origin)


@stage(version=1, libraries=["numpy", "scipy", "numba", "scikit-learn"])
def transport_pair(
    folder: Path,
    snapshots: dict[str, SnapshotSource],
    seed: int,
    world: World,
    provenance: Provenance,
) -> None:
    """Train on the pair and predict it. Without IDs and velocities, `folder` stays empty."""
    folder.mkdir(parents=True, exist_ok=True)
    pair = TrainingPair(
        *(open_snapshot(s.path, **s.keywords, world=world) for s in snapshots.values())
    )
    if all(reader.header.has_ids and reader.header.has_velocities for reader in pair):
        model = train_on_pairs([pair], folder, world, seed=seed, rewind=False)
        output = folder / "predicted.hdf5"
        predict_to_file(model, pair.approximate, output, world, provenance=provenance)


@stage(version=1)
def draw(table: Path, pdf: Path, png: Path, number: str) -> None:
    import pandas as pd

    from cosmoloom.papers.thesis.figures import plot_thesis_figure
    from cosmoloom.report.figures.style import save_figure

    save_figure(plot_thesis_figure(number, pd.read_csv(table)), pdf, png)
