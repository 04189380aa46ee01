"""Applying a stored model of either method to a snapshot's files."""

import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from cosmoloom import __version__
from cosmoloom.emulation.expected_error import in_words
from cosmoloom.emulation.fast_run import LATEST_START
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import describe_file
from cosmoloom.runtime.hdf5 import refuse_replacing, stored_format
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import SnapshotReader, open_snapshot
from cosmoloom.snapshots.writing import FORMAT as SNAPSHOT
from cosmoloom.snapshots.writing import check_output

logger = logging.getLogger(__name__)


def predict_file(
    model: Path,
    snapshot: Path,
    output: Path,
    world: World,
    *,
    output_length_unit: str | None = None,
    rewind: bool | None = None,
    **keywords: Any,
) -> None:
    """Write particles, or for the thesis's method coefficients. `keywords` are the reader's."""
    provenance: dict[str, Any] = {}
    if world.is_root:
        inputs = [path for path in (model, *snapshot_files(snapshot)) if path.exists()]
        check_output(output, inputs)
        provenance = {
            "version": __version__,
            "stage": "cosmoloom predict",
            "settings": keywords | {"output_length_unit": output_length_unit, "rewind": rewind},
            "inputs": {str(path): describe_file(path) for path in inputs},
        }
    provenance = world.broadcast(provenance)
    # Each method loads only its own libraries: start-up is much of this command's time.
    if "thesis" in stored_format(model):
        from cosmoloom.emulation.thesis.model import Model
        from cosmoloom.emulation.thesis.prediction import FORMAT, predict_snapshot

        if output_length_unit or rewind:
            flag = "--rewind" if rewind else "--output-length-unit"
            raise InputError(f"{model} predicts coefficients, not particles; drop {flag}")
        thesis = Model.load(model)
        refuse_replacing(output, FORMAT)
        reader = _open(snapshot, keywords, world, thesis.grid.redshift if thesis.solver else None)
        predict_snapshot(thesis, reader, output, provenance, world)
    else:
        from cosmoloom.emulation.transport.model import load_model
        from cosmoloom.emulation.transport.prediction import predict_to_file

        transport, unit = load_model(model), output_length_unit or "Mpc/h"
        refuse_replacing(output, SNAPSHOT)
        asked, (low, high) = keywords.get("redshift"), transport.coverage.ranges["redshift"]
        has_choice = transport.solver and len(transport.epochs) > 1
        target = asked if has_choice and asked is not None and low <= asked <= high else None
        evolved_to = transport.redshift if target is None else target
        reader = _open(snapshot, keywords, world, evolved_to if transport.solver else None)
        options: dict[str, Any] = {
            "redshift": target,
            "rewind": rewind,
            "length_unit": unit,
            "provenance": provenance,
        }
        error = predict_to_file(transport, reader, output, world, **options)
        if world.is_root:
            logger.info(in_words(error))


def _open(
    snapshot: Path, keywords: dict[str, Any], world: World, evolved_to: float | None
) -> SnapshotReader:
    """For a model that evolves initial conditions, a late `redshift` can only mean the output's."""
    redshift = keywords.get("redshift")
    if evolved_to is not None and redshift is not None and redshift < LATEST_START:
        if not math.isclose(redshift, evolved_to, abs_tol=5e-3):
            raise InputError(
                f"--redshift is {redshift:g}, but this model evolves initial conditions to "
                f"z = {evolved_to:.3g}; leave the flag out, or train a model at z = {redshift:g}"
            )
        with suppress(InputError):  # a file that records no redshift needs the keyword
            return open_snapshot(snapshot, **keywords | {"redshift": None}, world=world)
    return open_snapshot(snapshot, **keywords, world=world)
