"""Evolving a box under gravity, on any number of ranks and threads, with the same result."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cosmoloom.emulation.particle_mesh.checkpoints import Checkpointing, Checkpoints, State
from cosmoloom.emulation.particle_mesh.gravity import Gravity
from cosmoloom.emulation.particle_mesh.limits import check_run
from cosmoloom.emulation.particle_mesh.particles import Particles, to_mesh_units
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.substeps import drift_with_substeps
from cosmoloom.emulation.particle_mesh.time_steps import MESH_SHIFT, Moment
from cosmoloom.runtime import parallel
from cosmoloom.runtime.mesh.columns import Columns
from cosmoloom.runtime.progress import Progress
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.snapshot import Snapshot

logger = logging.getLogger(__name__)


def evolve(
    snapshot: Snapshot,
    redshift: float,
    *,
    steps: int,
    mesh_factor: float,
    softening: float | None = None,
    n_threads: int | None = None,
    **settings: Any,
) -> Snapshot:
    """Evolve a whole periodic box to `redshift`, in the expansion that its header states.

    Parameters
    ----------
    mesh_factor
        Mesh cells per mean particle spacing. With a fraction, the mesh beats against an initial
        lattice and adds small-scale power.
    softening
        Final softening of the short-range pair force, in particle spacings; None leaves the mesh
        alone. With it, the cores of massive haloes take substeps.
    settings
        The other fields of `Solver`.

    Returns
    -------
    evolved
        The same particles in the same rows.
    """
    solver = Solver.of(
        steps=steps, mesh_factor=mesh_factor, softening=softening or None, **settings
    )
    check_run(snapshot.header, [redshift], solver)
    numbered = Particles.of(replace(snapshot, ids=None))
    (evolved,) = evolve_shares(numbered, [redshift], solver, n_threads=n_threads)
    return in_rows_of(snapshot, evolved)


def in_rows_of(initial: Snapshot, evolved: Snapshot) -> Snapshot:
    """Give a box that was evolved without its IDs their order and their IDs back."""
    assert evolved.ids is not None and evolved.velocities is not None
    rows = np.empty_like(evolved.ids)
    rows[evolved.ids - 1] = np.arange(len(rows))
    header = replace(evolved.header, has_ids=initial.header.has_ids)
    positions, velocities = (v.take(rows, axis=0) for v in (evolved.positions, evolved.velocities))
    return Snapshot(header, positions, velocities, initial.ids, evolved.expected_error)


def evolve_shares(
    particles: Particles,
    redshifts: Sequence[float],
    solver: Solver,
    *,
    fluid: bool | None = None,
    checkpointing: Checkpointing | None = None,
    n_threads: int | None = None,
    forces: Callable[..., Gravity] = Gravity,
) -> Iterator[Snapshot]:
    """Yield this rank's share of the box at each redshift, earliest first. Collective.

    A share is a slab along x. Joined in rank order, the shares are the same to the last bit on
    any ranks and threads, and after resuming. Each takes 32 bytes a particle until it is dropped.

    Parameters
    ----------
    particles
        Of a run that `limits.check_run` has accepted.
    fluid
        Whether linear waves grow as in a fluid, or as an N-body code makes them grow on the
        initial lattice. By default, the first for generated boxes.
    checkpointing
        Where to keep the run's state, and to look for one to resume. The caller discards it.
    forces
        Takes the arguments of `Gravity`. Its repr tells one run's checkpoints from another's.
    """
    header, pieces, world = particles.header, particles.pieces, particles.world
    outputs = {1 / (1 + z): z for z in sorted(redshifts, reverse=True)}
    fluid = header.generated if fluid is None else fluid
    store = checkpointing and Checkpoints(
        checkpointing, pieces[0], (header, outputs, solver, fluid, forces), world
    )

    with Threads(n_threads or parallel.n_threads()) as threads:
        gravity = forces(header, solver, world, threads, fluid=fluid)
        to_mesh_units(pieces[0], header, gravity.n_mesh, MESH_SHIFT)
        _forget_order(_sorted(pieces, gravity))
        timetable = gravity.plan(_sorted(pieces, gravity), list(outputs))

        last = max(outputs)

        def share(held: list[np.ndarray], moment: Moment, owed: float = 0.0) -> Snapshot:
            columns = _sorted(held, gravity)
            if owed:
                gravity.kick(columns, owed, moment)
            if owed and store and moment.a < last:
                store.save(State(columns.own, moment.time))
            return gravity.snapshot(columns, replace(header, redshift=outputs[moment.a]), moment)

        moment, owed = timetable.moment(header.scale_factor, 0), 0.0
        if store and (state := store.latest()):
            pieces[:], moment, owed = [state.rows], timetable.moment(*state.time), state.owed
            logger.info("Resuming from a checkpoint after step %d.", moment.n_steps)
            del state
            for state in store.outputs():  # the interrupted run's files may be gone
                held, then = [state.rows], timetable.moment(*state.time)
                del state
                yield share([held.pop()], then)
        with Progress("Expansion, per cent", 100) as progress:
            while moment.a < last:
                moment, owed = _take_step(pieces, moment, owed, gravity, store)
                if moment.a in outputs:
                    yield share(pieces if moment.a < last else _emptied(pieces), moment, owed)
                    owed = 0.0
                progress.update(int(100 * moment.a / last))


def _emptied(pieces: list[np.ndarray]) -> list[np.ndarray]:
    """Hand the particles over, so that they are freed with the new list."""
    held = pieces.copy()
    pieces.clear()
    return held


def _sorted(pieces: list[np.ndarray], gravity: Gravity) -> Columns:
    """Sort the particles, and leave `pieces` holding them."""
    columns = gravity.all_particles.sort(pieces)
    pieces.append(columns.own)
    return columns


def _forget_order(columns: Columns) -> None:
    """Order each slice by position, since ranks that share a column read its particles in turns."""
    for start, stop in columns.offsets[1:-1, [0, -1]]:
        rows = columns.rows[start:stop]
        rows[:] = rows.take(rows.view(np.uint64)[:, 0].argsort(), axis=0)


def _take_step(
    pieces: list[np.ndarray],
    start: Moment,
    owed: float,
    gravity: Gravity,
    store: Checkpoints | None,
) -> tuple[Moment, float]:
    """Returns the step's end, and its second kick, which goes with the next one's first."""
    columns = _sorted(pieces, gravity)
    if store and owed and store.is_due():
        store.save(State(columns.own, start.time, owed))
    step = gravity.step_from(start, columns)
    stiffness = gravity.kick(columns, step.kept * owed + step.kicks[0], step.start, step.kept)
    del columns  # so that the substeps can free the particles that they have copied
    return step.taken(drift_with_substeps(pieces, stiffness, step, gravity)), step.kicks[1]
