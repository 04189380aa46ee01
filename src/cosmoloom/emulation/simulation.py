"""From initial conditions to snapshots, at a named accuracy: `simulate` and its command."""

import logging
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmoloom import __version__
from cosmoloom.emulation.expected_error import in_words
from cosmoloom.emulation.fast_run import accepted
from cosmoloom.emulation.particle_mesh.checkpoints import Checkpointing
from cosmoloom.emulation.particle_mesh.limits import (
    check_redshifts,
    cpu_seconds_needed,
    memory_needed,
)
from cosmoloom.emulation.particle_mesh.particles import Particles
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.solver import evolve_shares, in_rows_of
from cosmoloom.emulation.settings import Method, redshift_folder
from cosmoloom.emulation.shipped.model import shipped_model
from cosmoloom.runtime.files import describe_file
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.hdf5 import refuse_replacing
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import CHUNK_ROWS, SnapshotReader, open_snapshot, read_snapshot
from cosmoloom.snapshots.snapshot import Snapshot
from cosmoloom.snapshots.writing import FORMAT as SNAPSHOT
from cosmoloom.snapshots.writing import check_output, write_piecewise, write_snapshot

logger = logging.getLogger(__name__)

COARSEST_LATTICE = 5.0
"""Spacing in Mpc/h beyond which an N-body code's own linear growth is too wrong to imitate."""


def simulate_shares(
    particles: Particles,
    redshifts: Sequence[float],
    method: Method,
    checkpointing: Checkpointing | None = None,
) -> Iterator[Snapshot]:
    """Yield this rank's share of the finished box at each redshift, earliest first. Collective.

    The workflow, the command and `simulate` all come through here.
    """
    header, fluid = particles.header, method.fluid
    if fluid is None:
        fluid = header.generated or header.spacing > COARSEST_LATTICE
    if method.uses_model:
        model = shipped_model()
        return model.evolve_shares(particles, redshifts, fluid=fluid, checkpointing=checkpointing)
    return evolve_shares(
        particles, redshifts, method.solver, fluid=fluid, checkpointing=checkpointing
    )


def simulate(
    initial: Snapshot | str | os.PathLike[str],
    redshift: float | Sequence[float] = 0.0,
    *,
    accuracy: str = "fast",
    corrected: bool = True,
    fluid: bool | None = None,
) -> Any:
    """Evolve initial conditions, in the expansion that they were made for, on all cores.

    Parameters
    ----------
    initial
        A snapshot, as from `generate` or `read_snapshot`, or its path.
    redshift
        One, or a list from one run.
    accuracy
        "fast" for a cheap run that the shipped model corrects, or "reference" for the solver at
        its best.
    corrected
        False leaves the fast run to the solver alone, which takes finer steps and has no limits
        of cosmology or spacing.
    fluid
        Whether linear waves grow as in a fluid, or as slowly as an N-body code makes them grow on
        the initial lattice. By default the first for generated boxes and spacings above 5 Mpc/h.

    Returns
    -------
    evolved
        The same particles in the same rows: a `Snapshot`, or a list in the order of `redshift`.
        A corrected one has its `expected_error` by scale.
    """
    method = Method.of(accuracy=accuracy, corrected=corrected, fluid=fluid)
    redshifts = np.atleast_1d(np.asarray(redshift, float)).tolist()
    initial = initial if isinstance(initial, Snapshot) else read_snapshot(initial)
    numbered = Particles.of(replace(accepted(initial, redshifts, method.solver), ids=None))
    shares = simulate_shares(numbered, redshifts, method)
    evolved = {share.redshift: in_rows_of(initial, share) for share in shares}
    return [evolved[z] for z in redshifts] if np.ndim(redshift) else evolved[redshifts[0]]


class Output(NamedTuple):
    """How snapshots are written."""

    provenance: Provenance
    length_unit: str = "Mpc/h"

    def write(self, path: Path, share: Snapshot, world: World) -> None:
        """Join the ranks' shares in one snapshot. Collective."""
        assert share.velocities is not None and share.ids is not None
        options, error = self._asdict(), share.expected_error
        if error:
            options["provenance"] = self.provenance | {"expected_error": error}
        if error and world.is_root:
            logger.info("z = %g: %s", share.redshift, in_words(error))
        if world.size == 1:  # no particle need wait on disk for other ranks'
            write_snapshot(path, share, **options)
            return
        with write_piecewise(path, share.header, world, **options) as writer:
            for start in range(0, len(share.ids), CHUNK_ROWS):
                rows = slice(start, start + CHUNK_ROWS)
                writer.append(share.positions[rows], share.velocities[rows], share.ids[rows])


def evolve_to_files(
    initial: SnapshotReader,
    paths: Mapping[float, Path],
    run: Method | Solver,
    output: Output,
    world: World,
    checkpoint_seconds: float | None = None,
) -> None:
    """Write the box at each redshift to its path, resuming an interrupted run. Collective."""
    solver, redshifts = run if isinstance(run, Solver) else run.solver, list(paths)
    last, n_particles = paths[min(paths)], initial.header.n_particles
    initial = accepted(initial, redshifts, solver, world, scratch=last.parent)
    logger.info(
        "Evolving %s particles, in about %.1f GB and %s core-seconds.",
        f"{n_particles:,}",
        memory_needed(n_particles, solver, world.size) / 1e9,
        f"{math.ceil(cpu_seconds_needed(n_particles, solver, len(paths))):,}",
    )
    particles, checkpointing = Particles.of(initial, world), Checkpointing(last, checkpoint_seconds)
    if isinstance(run, Solver):
        shares = evolve_shares(particles, redshifts, run, checkpointing=checkpointing)
    else:
        shares = simulate_shares(particles, redshifts, run, checkpointing)
    for share in shares:
        output.write(paths[share.redshift], share, world)
        del share  # before the run goes on
    checkpointing.discard(world)


def simulate_file(
    initial: Path,
    redshifts: Sequence[float],
    output: Path,
    method: Method,
    world: World,
    *,
    checkpoint_seconds: float | None = None,
    output_length_unit: str = "Mpc/h",
    **keywords: Any,
) -> list[Path]:
    """Write `output`, or with several redshifts a file of its name in a folder for each.

    `keywords` are the reader's. Returns the paths. Collective.
    """
    check_redshifts(redshifts)
    paths = {z: output.parent / redshift_folder(z) / output.name for z in redshifts}
    paths = paths if len(redshifts) > 1 else dict.fromkeys(redshifts, output)
    reader = open_snapshot(initial, **keywords, world=world)
    inputs = snapshot_files(initial) if world.is_root else []
    for path in paths.values() if world.is_root else ():
        check_output(path, inputs)
        refuse_replacing(path, SNAPSHOT)
    provenance = {
        "version": __version__,
        "stage": "cosmoloom simulate",
        "label": method.label,
        "settings": keywords | method.model_dump() | {"solver": method.solver.model_dump()},
        "inputs": world.broadcast({str(path): describe_file(path) for path in inputs}),
    }
    written = Output(provenance, output_length_unit)
    evolve_to_files(reader, paths, method, written, world, checkpoint_seconds)
    return list(paths.values())
