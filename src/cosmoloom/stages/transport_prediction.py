"""Predict a snapshot with the transport model."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.transport.model import load_model
from cosmoloom.emulation.transport.prediction import predict_to_file
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.reading import open_snapshot


def predict_particles(
    *,
    model: Path,
    approximate: SnapshotSource,
    evolved: bool,
    bin_size: int,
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
        provenance=provenance,
    )
