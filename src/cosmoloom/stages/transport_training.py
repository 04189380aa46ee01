"""Train the transport model."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.transport.training import Pair, train_on_pairs
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.statistics.storage import write_scores


def train_transport(
    *,
    pairs: list[tuple[SnapshotSource, SnapshotSource]],
    solver: Solver | None,
    labels: dict[str, str],
    seed: int,
    model: Path,
    held_out: Path,
    world: World,
    provenance: Provenance,
) -> None:
    opened = [Pair(*(open_snapshot(s.path, **s.keywords, world=world) for s in p)) for p in pairs]
    trained = train_on_pairs(opened, model.parent, world, seed=seed, solver=solver)
    if world.is_root:
        covers = {"labels": labels, "covers": trained.coverage.ranges}
        write_scores(held_out, covers | trained.held_out, provenance)
        trained.save(model, provenance)
