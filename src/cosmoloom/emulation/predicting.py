"""Applying a stored model of either method to a snapshot's files."""

from pathlib import Path
from typing import Any

from cosmoloom import __version__
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import describe_file
from cosmoloom.runtime.hdf5 import open_hdf5
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import open_snapshot


def _is_thesis_model(path: Path) -> bool:
    try:
        with open_hdf5(path) as file:
            return "thesis" in file.attrs.get("format", "")
    except OSError:  # the default method's loader says what is wrong with it
        return False


def predict_file(model: Path, snapshot: Path, output: Path, world: World, **keywords: Any) -> None:
    """Write particles, or for the thesis's method coefficients. `keywords` are the reader's."""
    inputs = [path for path in (model, *snapshot_files(snapshot)) if path.exists()]
    if output.exists() and any(map(output.samefile, inputs)):
        raise InputError(f"{output} is one of the inputs; name a new file as the output")
    reader = open_snapshot(snapshot, **keywords, world=world)
    described = {str(path): describe_file(path) for path in inputs if world.is_root}
    provenance = {"version": __version__, "stage": "cosmoloom predict", "settings": keywords}
    provenance["inputs"] = world.broadcast(described)
    # Each method loads only its own libraries: start-up is much of this command's time.
    if _is_thesis_model(model):
        from cosmoloom.emulation.thesis.model import Model
        from cosmoloom.emulation.thesis.prediction import predict_snapshot

        predict_snapshot(Model.load(model), reader, output, provenance, world)
    else:
        from cosmoloom.emulation.transport.model import load_model
        from cosmoloom.emulation.transport.prediction import predict_to_file

        predict_to_file(load_model(model), reader, output, world, provenance=provenance)
