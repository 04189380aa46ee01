"""The thesis's figures: the numbers behind each, and its drawing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.transport.prediction import predict_to_file
from cosmoloom.emulation.transport.training import Pair as TrainingPair
from cosmoloom.emulation.transport.training import train_on_pairs
from cosmoloom.papers.curves import Result
from cosmoloom.papers.thesis import simulation_experiments as simulation
from cosmoloom.papers.thesis import timing_experiments as timing
from cosmoloom.papers.thesis import toy_experiments as toy
from cosmoloom.papers.thesis.learning_experiments import learning_curve
from cosmoloom.papers.thesis.pair import APPROXIMATE, EXACT, TRANSPORT, Pair
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.matching import check_realisation
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.stages.jobs.versions import stage

EXPERIMENTS: dict[str, Callable[..., Result]] = {
    "2_2": toy.basis_functions,
    "3_1": toy.example_pair,
    "3_2": toy.sample_and_estimate,
    "3_3": toy.estimates_by_terms,
    "3_4": toy.risk_by_terms,
    "3_5": toy.error_by_neighbours,
    "4_1": timing.fitting_by_terms,
    "4_2": simulation.risk_by_terms,
    "4_3": timing.fitting_by_ranks,
    "4_4": timing.fitting_by_size,
    "4_5": partial(timing.regression_by_terms, n_dimensions=1, most_terms=20, k=5),
    "4_6": partial(timing.regression_by_terms, n_dimensions=2, most_terms=10, k=10),
    "5_1": simulation.coarse_histogram,
    "5_2": simulation.coarse_counts,
    "5_3": simulation.slice_images,
    "5_4": simulation.slice_particles,
    "5_5": simulation.fine_histogram,
    "5_6": partial(learning_curve, source=EXACT, mean_count=70, min_count=5),
    "5_7": partial(learning_curve, source=EXACT, mean_count=1500, min_count=50),
    "5_8": partial(learning_curve, source=EXACT, mean_count=5000, min_count=50),
    "5_9": partial(learning_curve, source=APPROXIMATE, mean_count=70, min_count=5),
    "5_10": partial(learning_curve, source=APPROXIMATE, mean_count=1500, min_count=50),
    "5_11": partial(learning_curve, source=APPROXIMATE, mean_count=5000, min_count=50),
}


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
    check_realisation(readers[APPROXIMATE], readers[EXACT], scratch)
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
        model = train_on_pairs([pair], folder, world, seed=seed)
        output = folder / "predicted.hdf5"
        predict_to_file(model, pair.approximate, output, world, provenance=provenance)


@stage(version=1)
def draw(table: Path, pdf: Path, png: Path, number: str) -> None:
    import pandas as pd

    from cosmoloom.papers.thesis.figures import plot_thesis_figure
    from cosmoloom.report.figures.style import save_figure

    save_figure(plot_thesis_figure(number, pd.read_csv(table)), pdf, png)
