"""The default method's prediction, which the thesis's learning curves show beside their own."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.transport.prediction import predict_to_file
from cosmoloom.emulation.transport.training import Pair, train_on_pairs
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.reading import open_snapshot


def transport_pair(
    folder: Path,
    snapshots: dict[str, SnapshotSource],
    seed: int,
    world: World,
    provenance: Provenance,
) -> None:
    """Train on the pair and predict it. Without IDs and velocities, `folder` stays empty."""
    folder.mkdir(parents=True, exist_ok=True)
    pair = Pair(*(open_snapshot(s.path, **s.keywords, world=world) for s in snapshots.values()))
    if all(reader.header.has_ids and reader.header.has_velocities for reader in pair):
        model = train_on_pairs([pair], folder, world, seed=seed)
        output = folder / "predicted.hdf5"
        predict_to_file(model, pair.approximate, output, world, provenance=provenance)
