"""The third stage: predict the exact run's series in each bin of an approximation."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmoloom.distributions.cosine import with_terms
from cosmoloom.emulation.fast_run import are_initial_conditions, run_fast
from cosmoloom.emulation.thesis.binning import bin_snapshots
from cosmoloom.emulation.thesis.fitting import FORMAT as FITTED
from cosmoloom.emulation.thesis.fitting import fit_simulation
from cosmoloom.emulation.thesis.grid import Grid
from cosmoloom.emulation.thesis.model import Model
from cosmoloom.emulation.thesis.tables import Columns, Table, open_table, write_table
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.reading import SnapshotReader, open_snapshot
from cosmoloom.snapshots.uniqueness import check_unique_ids
from cosmoloom.snapshots.writing import write_snapshot

FORMAT = Format("cosmoloom thesis coefficients", 1)

BLOCK_BINS = 256
"""Bins predicted together. Fixed blocks keep the rounding the same for any number of ranks."""

FEWEST_EXAMINED, MOST_EXAMINED = 200, 2000
CONTRAST_TOLERANCE = 1.6
"""Realisations differ by a tenth in a bin's variance; N-body runs exceed 2LPT by twice or more."""


def predict_simulation(
    model: Model, name: str, fitted: Path, path: Path, world: World, provenance: Provenance
) -> None:
    """Write the predicted series of the simulation whose table is `fitted`. Collective.

    A bin with fewer than the model's `min_count` particles keeps its own series.
    """
    with open_table(fitted, FITTED, world) as table:
        grid = Grid(**table.described("grid"))
        grid.require_like(model.grid, name)
        if world.is_root:
            _require_like_training(model, table, name)
        description = {"grid": grid, "n_terms": model.n_terms, "provenance": provenance}
        write_table(path, FORMAT, description, _predicted_blocks(model, table, world), world)


def _require_like_training(model: Model, table: Table, name: str) -> None:
    """Refuse another kind of approximation, which no header reveals, by how clumpy its bins are."""
    rows = slice(None, None, 1 + len(table["sides"]) // MOST_EXAMINED)
    full = table["approximate_coefficients"][rows][
        table["approximate_counts"][rows] >= model.min_count
    ]
    if min(len(full), len(model.inputs)) < FEWEST_EXAMINED or model.n_terms == 1:
        return
    found, expected = (
        np.median(np.vecdot(series, series)) - 1
        for series in (with_terms(full, model.n_terms, model.grid.n_dimensions), model.inputs)
    )
    if not expected / CONTRAST_TOLERANCE <= found <= expected * CONTRAST_TOLERANCE:
        raise InputError(
            f"{name}: the variance of the density within a typical bin is {found:.3g}; expected "
            f"about the training inputs' {expected:.3g}: give the same kind of approximation"
        )


def _predicted_blocks(model: Model, table: Table, world: World) -> Iterator[Columns]:
    smoother = model.smoother()
    starts = range(0, len(table["sides"]), BLOCK_BINS)
    for block in world.share(len(starts)):
        rows = slice(starts[block], starts[block] + BLOCK_BINS)
        counts, fitted = table["approximate_counts"][rows], table["approximate_coefficients"][rows]
        series = with_terms(fitted, model.n_terms, model.grid.n_dimensions)
        is_predicted = counts >= model.min_count
        series[is_predicted] = smoother.predict(series[is_predicted], model.bandwidth)
        yield {
            "coefficients": series,
            "is_predicted": is_predicted,
            "counts": counts,
            "corners": table["corners"][rows],
            "sides": table["sides"][rows],
        }


def predict_snapshot(
    model: Model, reader: SnapshotReader, path: Path, provenance: Provenance, world: World = SERIAL
) -> None:
    """Take a snapshot of the kind that the model was trained on through all stages. Collective."""
    with scratch_folder(path.parent, world) as folder:
        if model.solver and are_initial_conditions(reader.header, model.grid.redshift):
            evolved = folder / "evolved.hdf5"
            if world.is_root:
                write_snapshot(evolved, run_fast(reader, model.grid.redshift, model.solver))
            reader = replace(open_snapshot(evolved, world=world), path=reader.path)
        grid = Grid.over(reader.header, model.grid.bin_size, model.grid.velocity_scale)
        grid.require_like(model.grid, reader.path)
        check_unique_ids(reader, folder, world)
        bin_snapshots({"approximate": reader}, grid, folder, world, provenance)
        fitting = model.fitting._replace(n_terms=model.n_terms, with_risks=False)
        fit_simulation(folder, fitting, folder / "fitted.h5", world, provenance)
        predict_simulation(model, str(reader.path), folder / "fitted.h5", path, world, provenance)
