"""Predicting a snapshot that passes for N-body, from input that the model covers."""

import logging
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.emulation.expected_error import expected_error
from cosmoloom.emulation.fast_run import LATEST_START, are_initial_conditions, run_fast
from cosmoloom.emulation.transport.coverage import Signature, take_signature
from cosmoloom.emulation.transport.epochs import around, errors_in, interpolated
from cosmoloom.emulation.transport.model import Model
from cosmoloom.emulation.transport.particles import (
    PARTICLE,
    box_side,
    require_velocities,
    to_particles,
    to_snapshot,
)
from cosmoloom.emulation.transport.passes import Finish
from cosmoloom.emulation.transport.patches import Cube
from cosmoloom.emulation.transport.relocation import Batch, Bins, file_in_bins, relocate
from cosmoloom.emulation.transport.settings import BIN_SIZE
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.ids import IdSummary, refuse_duplicates
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import CHUNK_ROWS, SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot, require_physical, wrap
from cosmoloom.snapshots.uniqueness import check_unique_ids
from cosmoloom.snapshots.writing import check_output, write_piecewise

logger = logging.getLogger(__name__)

TRUSTED_SIDE = 48  # spacings; a smaller training box holds no massive cluster

Input = Snapshot | SnapshotReader


def predict(
    model: Model, snapshot: Snapshot, *, redshift: float | None = None, bin_size: int = BIN_SIZE
) -> Snapshot:
    """Emulate the exact run of `snapshot`, which is of the kind that `model` was trained on.

    The result has the same particles in the same rows, and its `expected_error`. Initial
    conditions are evolved to `redshift`, by default the lowest that the model was trained at. For
    a snapshot too large for memory, see `predict_to_file`.
    """
    if not isinstance(snapshot, Snapshot):
        raise InputError(f"found {snapshot!r}; expected a snapshot, as from read_snapshot(path)")
    header = _accept(model, snapshot, redshift, evolved=False)
    require_physical(snapshot, _name(snapshot))
    ids = np.arange(1, header.n_particles + 1) if snapshot.ids is None else snapshot.ids
    if not IdSummary.of(ids).is_a_full_range:
        refuse_duplicates(ids, Path("The snapshot"))
    with tempfile.TemporaryDirectory() as folder:
        bins = _predict_bins(model, snapshot, header, Path(folder), SERIAL, bin_size, evolved=False)
        parts = [(part.positions, part.velocities, part.ids) for _, part in bins]
    positions, velocities, found = map(np.concatenate, zip(*parts, strict=True))
    rows = np.empty_like(ids)
    rows[np.argsort(ids)] = np.argsort(found)
    wrapped = wrap(positions[rows], header.box_size)
    return Snapshot(header, wrapped, velocities[rows], ids, _expected_error(model, header))


def predict_to_file(
    model: Model,
    snapshot: SnapshotReader,
    output: str | os.PathLike[str],
    world: World = SERIAL,
    *,
    bin_size: int = BIN_SIZE,
    evolved: bool = False,
    redshift: float | None = None,
    length_unit: str = "Mpc/h",
    provenance: Provenance | None = None,
) -> dict[str, Any]:
    """Stream `snapshot` through `model` into a GADGET HDF5 file. Collective.

    `evolved` says that the model's own fast run has already been applied. If it has not, the root
    rank runs it, to `redshift` as in `predict`. Returns the expected error, which is also in the
    file's provenance.
    """
    output = Path(output)
    header = _accept(model, snapshot, redshift, evolved)
    error = _expected_error(model, header)
    provenance = (provenance or {}) | {"expected_error": error}
    check_output(output, snapshot_files(snapshot.path))
    with (
        scratch_folder(output.parent, world) as folder,
        write_piecewise(
            output, header, world, length_unit=length_unit, provenance=provenance
        ) as writer,
    ):
        for order, part in _predict_bins(model, snapshot, header, folder, world, bin_size, evolved):
            assert part.velocities is not None
            assert part.ids is not None
            writer.append(part.positions, part.velocities, part.ids, order=order)
    return error


def _expected_error(model: Model, header: Header) -> dict[str, Any]:
    epochs = [epoch for epoch, _ in around(model.epochs, header)] if model.epochs else []
    return expected_error(
        [epoch.errors for epoch in epochs] or [errors_in(model.held_out)],
        header.spacing,
        basis="Measured in a cube of the training pairs that the model did not learn from",
        against_reference=any(epoch.against_reference for epoch in epochs),
    )


def _name(source: Input) -> object:
    return source.path if isinstance(source, SnapshotReader) else "The snapshot"


def _accept(model: Model, source: Input, redshift: float | None, evolved: bool) -> Header:
    """The prediction's header, if the model covers what the input's header says."""
    header, name = source.header, _name(source)
    require_velocities(header, name)
    target = model.redshift if redshift is None else redshift
    initial = are_initial_conditions(header, target)
    if model.solver and not evolved:
        if not initial:
            raise InputError(
                f"{name} is an evolved snapshot, at redshift {header.redshift:.3g}; the model was "
                f"trained on another kind of input, initial conditions (z >= {LATEST_START:g}). "
                "Give those, or train a model on approximations like this one."
            )
        header = replace(header, redshift=target)
    elif initial:
        raise InputError(
            f"{name} holds initial conditions, at redshift {header.redshift:.3g}; the model was "
            f"trained on approximations at redshift {model.redshift:.3g}. Give one of those, or "
            "train a model on 'initial'."
        )
    elif redshift is not None and abs(redshift - header.redshift) > 5e-3:
        raise InputError(
            f"Found redshift={redshift:g}, but {name} is an approximation at redshift "
            f"{header.redshift:.3g}, which the model does not evolve; leave the keyword out."
        )
    model.coverage.check_header(header, name)
    if header.cosmology.omega_m or header.omega_in_particles:
        return header
    return replace(header, omega_in_particles=model.cosmology.omega_m)


def _predict_bins(
    model: Model,
    source: Input,
    header: Header,
    folder: Path,
    world: World,
    bin_size: int,
    evolved: bool,
) -> Iterator[tuple[int, Snapshot]]:
    """The number and the finished particles of each of this rank's bins."""
    name = _name(source)
    if header.cosmology.omega_m is None:  # for the unit of velocity, not for the output's header
        header = replace(header, cosmology=model.cosmology)
    if model.solver and not evolved:
        chunks = _chunks(run_fast(source, header.redshift, model.solver)) if world.is_root else []
    elif isinstance(source, SnapshotReader):
        check_unique_ids(source, folder, world)
        chunks = ((r.start, source.read(r.start, r.stop)) for r in source.chunk_ranges(world))
    else:
        chunks = _chunks(source)

    (cube,), in_cube = Cube.along_diagonal(header, 1), [np.empty(0, PARTICLE)]

    def batches() -> Iterator[Batch]:
        for first_row, chunk in chunks:
            require_physical(chunk, name)
            particles = to_particles(replace(chunk, header=header), first_row=first_row)
            in_cube.append(particles.compress(cube.holds(particles["position"])))
            yield Batch(first_row, particles)

    bins = Bins.no_wider_than(bin_size, box_side(header))
    file_in_bins(batches(), model.passes[0].view, bins, folder / "0", world)
    signature = take_signature(np.concatenate(world.allgather(np.concatenate(in_cube))), cube)
    passes, between = list(model.passes), []
    if model.epochs and isinstance(passes[-1], Finish):
        at_epoch = partial(interpolated, around(model.epochs, header))
        between = [Signature(*at_epoch("signature"), side=signature.side)]  # type: ignore[misc]
        fields = "position_amplitudes", "velocity_amplitudes"
        passes[-1] = passes[-1]._replace(**{field: at_epoch(field) for field in fields})  # type: ignore[arg-type]
    model.coverage.check_signature(signature, name, same_solver=bool(model.solver), also=between)
    in_cube.clear()
    trained_side = max(known.side for known in model.coverage.signatures)
    unchecked = len(passes) > 1 and model.coverage.densest is None
    if unchecked and trained_side < min(signature.side, TRUSTED_SIDE) and world.is_root:
        logger.warning(
            "Warning: the model learnt to form haloes in a box of %.0f spacings, and has never "
            "seen the clusters of a larger one; their power may be 25%% low. Train on %d or more.",
            trained_side,
            TRUSTED_SIDE,
        )
    check = partial(model.coverage.check_densest, name=name)
    for number, particles in relocate(passes, bins, folder, world, check):
        predicted = to_snapshot(particles, header)
        require_physical(predicted, "The model", "it is damaged; restore it, or train it again")
        yield number, predicted


def _chunks(snapshot: Snapshot) -> Iterator[tuple[int, Snapshot]]:
    for start in range(0, len(snapshot.positions), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        velocities, ids = (c if c is None else c[rows] for c in (snapshot.velocities, snapshot.ids))
        yield start, Snapshot(snapshot.header, snapshot.positions[rows], velocities, ids)
