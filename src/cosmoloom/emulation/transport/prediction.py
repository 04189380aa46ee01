"""Predicting a snapshot that passes for N-body, from input that the model covers."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.emulation.expected_error import expected_error
from cosmoloom.emulation.fast_run import LATEST_START, accepted, are_initial_conditions
from cosmoloom.emulation.particle_mesh.particles import Particles
from cosmoloom.emulation.transport.clusters import Census, check_clusters, errors_of_clusters
from cosmoloom.emulation.transport.epochs import around, errors_in, interpolated
from cosmoloom.emulation.transport.examination import Examination
from cosmoloom.emulation.transport.inputs import (
    Chunks,
    Input,
    evolved_chunks,
    name_of,
    own_chunks,
    rewound_particles,
)
from cosmoloom.emulation.transport.model import Model
from cosmoloom.emulation.transport.particles import (
    box_side,
    require_velocities,
    to_snapshot,
)
from cosmoloom.emulation.transport.passes import Finish
from cosmoloom.emulation.transport.relocation import Bins, file_in_bins, relocate
from cosmoloom.emulation.transport.settings import BIN_SIZE
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.runtime.scratch import scratch_folder
from cosmoloom.snapshots.ids import IdSummary, refuse_duplicates
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot, require_physical, wrap
from cosmoloom.snapshots.writing import check_output, write_piecewise


def predict(
    model: Model,
    snapshot: Snapshot,
    *,
    redshift: float | None = None,
    rewind: bool | None = None,
    bin_size: int = BIN_SIZE,
) -> Snapshot:
    """Emulate the exact run of `snapshot`, which is of the kind that `model` was trained on.

    The result has the same particles in the same rows, and its `expected_error`. Initial
    conditions are evolved to `redshift`, by default the lowest that the model was trained at.
    `rewind` is as in `train`. For a snapshot too large for memory, see `predict_to_file`.
    """
    if not isinstance(snapshot, Snapshot):
        raise InputError(f"found {snapshot!r}; expected a snapshot, as from read_snapshot(path)")
    header = _accept(model, snapshot, redshift, evolved=False)
    require_physical(snapshot, name_of(snapshot))
    ids = np.arange(1, header.n_particles + 1) if snapshot.ids is None else snapshot.ids
    if not IdSummary.of(ids).is_a_full_range:
        refuse_duplicates(ids, Path("The snapshot"))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        model, chunks = _route(model, snapshot, header, scratch, SERIAL, False, rewind)
        run = _Run(model, header, name_of(snapshot), SERIAL)
        bins = run.bins(chunks, scratch, bin_size)
        parts = [(part.positions, part.velocities, part.ids) for _, part in bins]
    positions, velocities, found = map(np.concatenate, zip(*parts, strict=True))
    rows = np.empty_like(ids)
    rows[np.argsort(ids)] = np.argsort(found)
    wrapped = wrap(positions[rows], header.box_size)
    return Snapshot(header, wrapped, velocities[rows], ids, run.expected_error())


def predict_to_file(
    model: Model,
    snapshot: SnapshotReader,
    output: str | os.PathLike[str],
    world: World = SERIAL,
    *,
    bin_size: int = BIN_SIZE,
    evolved: bool = False,
    redshift: float | None = None,
    rewind: bool | None = None,
    length_unit: str = "Mpc/h",
    provenance: Provenance | None = None,
) -> dict[str, Any]:
    """Stream `snapshot` through `model` into a GADGET HDF5 file. Collective.

    `evolved` says that the model's own fast run has already been applied; `redshift` and `rewind`
    are as in `predict`. Returns the expected error, which is also in the file's provenance.
    """
    output = Path(output)
    header = _accept(model, snapshot, redshift, evolved)
    check_output(output, snapshot_files(snapshot.path))
    with scratch_folder(output.parent, world) as folder:
        model, chunks = _route(model, snapshot, header, folder, world, evolved, rewind)
        run, provenance = _Run(model, header, snapshot.path, world), dict(provenance or {})
        with write_piecewise(
            output, header, world, length_unit=length_unit, provenance=provenance
        ) as writer:
            for order, part in run.bins(chunks, folder, bin_size):
                assert part.velocities is not None
                assert part.ids is not None
                writer.append(part.positions, part.velocities, part.ids, order=order)
            provenance["expected_error"] = run.expected_error()  # the file is written after this
    return provenance["expected_error"]


def _accept(model: Model, source: Input, redshift: float | None, evolved: bool) -> Header:
    """The prediction's header, if the model covers what the input's header says."""
    header, name = source.header, name_of(source)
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


def _route(
    model: Model,
    source: Input,
    header: Header,
    folder: Path,
    world: World,
    evolved: bool,
    rewind: bool | None,
) -> tuple[Model, Chunks]:
    """The model whose passes serve this input, and the particles that they start from."""
    if model.rewound and (solver := model.rewound.solver):
        known = _with_cosmology(header, model)
        if initial := rewound_particles(source, known, solver, world, rewind):
            examination = Examination(model, known, name_of(source))
            for _ in examination.batches(own_chunks(source, world)):
                pass
            examination.conclude(world, is_lpt=True)
            return model.rewound, evolved_chunks(initial, header.redshift, solver)
    elif rewind:
        raise InputError(
            "Found `rewind`, but the model was not trained on rewound pairs; leave it out, or "
            "train on 2LPT with `rewind`."
        )
    if model.solver and not evolved:
        checked = accepted(source, [header.redshift], model.solver, world, scratch=folder)  # type: ignore[type-var]
        return model, evolved_chunks(Particles.of(checked, world), header.redshift, model.solver)
    return model, own_chunks(source, world, folder)


def _with_cosmology(header: Header, model: Model) -> Header:
    """For the unit of velocity and the solver, not for the output's header."""
    return header if header.cosmology.omega_m else replace(header, cosmology=model.cosmology)


class _Run:
    """A model's passes over the input of this `name`. Its methods are collective."""

    def __init__(self, model: Model, header: Header, name: object, world: World) -> None:
        self._model, self._name, self._world = model, name, world
        self._header, self._census = _with_cosmology(header, model), Census(model.coverage.hottest)
        self._epochs = around(model.epochs, self._header) if model.epochs else []

    def bins(self, chunks: Chunks, folder: Path, bin_size: int) -> Iterator[tuple[int, Snapshot]]:
        """The number and the finished particles of each of this rank's bins."""
        passes, header, world = list(self._model.passes), self._header, self._world
        examination = Examination(self._model, header, self._name)
        bins = Bins.no_wider_than(bin_size, box_side(header))
        file_in_bins(examination.batches(chunks), passes[0].view, bins, folder / "0", world)
        examination.conclude(world)
        if self._epochs and isinstance(passes[-1], Finish):
            fields = "position_amplitudes", "velocity_amplitudes"
            passes[-1] = passes[-1]._replace(**{f: interpolated(self._epochs, f) for f in fields})  # type: ignore[arg-type]
        for number, particles in relocate(passes, bins, folder, world, self._census.add):
            predicted = to_snapshot(particles, header)
            require_physical(predicted, "The model", "it is damaged; restore it, or train it again")
            yield number, predicted

    def expected_error(self) -> dict[str, Any]:
        """Once all `bins` are done. Refuses clusters that would make it too large."""
        epochs = [epoch for epoch, _ in self._epochs]
        held_out = [epoch.errors for epoch in epochs] or [errors_in(self._model.held_out)]
        share = self._census.share(self._world)
        least = min(r for errors in held_out for r in errors["correlation"] if r is not None)
        of_clusters = errors_of_clusters(share, least)
        basis = "Measured in a cube of the training pairs that the model did not learn from, and "
        error = expected_error(
            held_out,
            self._header.spacing,
            basis=basis + "raised for chance and for clusters larger than theirs",
            against_reference=any(epoch.against_reference for epoch in epochs),
            n_particles=self._header.n_particles,
            added=of_clusters,
        )
        check_clusters(share, of_clusters.max(), max(error["power"]), self._name)
        return error
