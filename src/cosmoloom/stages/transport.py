"""The default emulator: training and prediction."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.transport.model import load_model
from cosmoloom.emulation.transport.prediction import predict_to_file
from cosmoloom.emulation.transport.training import Pair, train_on_pairs
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.stages.jobs.versions import stage
from cosmoloom.statistics.storage import write_scores


@stage(version=2, libraries=["numpy", "scipy", "numba", "ducc0", "scikit-learn"])
def train_transport(
    *,
    pairs: list[tuple[SnapshotSource, SnapshotSource]],
    solver: Solver | None,
    rewind: bool | None,
    labels: dict[str, str],
    seed: int,
    model: Path,
    held_out: Path,
    world: World,
    provenance: Provenance,
) -> None:
    opened = [Pair(*(open_snapshot(s.path, **s.keywords, world=world) for s in p)) for p in pairs]
    trained = train_on_pairs(opened, model.parent, world, seed=seed, solver=solver, rewind=rewind)
    if world.is_root:
        covers = {"labels": labels, "covers": trained.coverage.ranges}
        write_scores(held_out, covers | trained.held_out, provenance)
        trained.save(model, provenance)


@stage(version=2, libraries=["numpy", "scipy", "numba", "ducc0"])
def predict_particles(
    *,
    model: Path,
    approximate: SnapshotSource,
    evolved: bool,
    rewind: bool | None,
    bin_size: int,
    length_unit: str,
    predicted: Path,
    world: World,
    provenance: Provenance,
) -> None:
    reader = open_snapshot(approximate.path, **approximate.keywords, world=world)
    predict_to_file(
        load_model(model),
        reader,
        predicted,
        world,
        bin_size=bin_size,
        evolved=evolved,
        rewind=rewind,
        length_unit=length_unit,
        provenance=provenance,
    )
