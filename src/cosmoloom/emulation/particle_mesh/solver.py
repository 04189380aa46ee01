"""Evolving a box under gravity, on any number of ranks and threads, with the same result."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

import numpy as np

from cosmoloom.emulation.particle_mesh.checkpoints import Checkpointing, Checkpoints, State
from cosmoloom.emulation.particle_mesh.gravity import Gravity
from cosmoloom.emulation.particle_mesh.limits import check_run
from cosmoloom.emulation.particle_mesh.particles import Particles, to_mesh_units
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.substeps import drift_with_substeps
from cosmoloom.emulation.particle_mesh.time_steps import MESH_SHIFT, Moment, Step
from cosmoloom.runtime import parallel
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
        steps = _plan(pieces, list(outputs), gravity)

        def share(held: list[np.ndarray], moment: Moment) -> Snapshot:
            return gravity.snapshot(held, replace(header, redshift=outputs[moment.a]), moment)

        done, owed = _resume(pieces, store, steps, outputs) if store else (0, 0.0)
        for i, step in enumerate(steps[:done], start=1):
            if store and step.end.a in outputs:  # the interrupted run's files may be gone
                yield share([store.load(f"output{i}").rows], step.end)  # type: ignore[union-attr]
        with Progress("Gravity steps", len(steps)) as progress:
            for i, step in enumerate(steps[done:], start=done):
                due = store if store and i > done and store.is_due() else None
                for part in gravity.parts_of(step, pieces):
                    _take_step(pieces, part, owed, gravity, due, i)
                    owed, due = part.kicks[1], None  # its second kick goes with the next's first
                if step.end.a in outputs:
                    _finish_step(pieces, owed, step.end, gravity)
                    owed = 0.0
                    if store and step is not steps[-1]:
                        store.save(f"output{i + 1}", State(pieces[0]))
                    yield share([pieces.pop()] if step is steps[-1] else pieces, step.end)
                progress.update(i + 1)


def _plan(pieces: list[np.ndarray], outputs: list[float], gravity: Gravity) -> list[Step]:
    columns = gravity.all_particles.sort(pieces)
    pieces.append(columns.own)
    return gravity.plan(columns, outputs)


def _take_step(
    pieces: list[np.ndarray],
    step: Step,
    owed: float,
    gravity: Gravity,
    store: Checkpoints | None,
    n_done: int,
) -> None:
    columns = gravity.all_particles.sort(pieces)
    if store:
        superseded = [name for name in store.names() if name.startswith("step")]
        store.save(f"step{n_done}", State(columns.own, owed))
        for name in set(superseded) - {f"step{n_done}"}:
            store.remove(name)
    stiffness = gravity.kick(columns, owed + step.kicks[0], step.start)
    pieces.append(columns.own)
    del columns  # so that the substeps can free the particles that they have copied
    drift_with_substeps(pieces, stiffness, step, gravity)


def _finish_step(pieces: list[np.ndarray], owed: float, end: Moment, gravity: Gravity) -> None:
    columns = gravity.all_particles.sort(pieces)
    gravity.kick(columns, owed, end)
    pieces.append(columns.own)


def _resume(
    pieces: list[np.ndarray], store: Checkpoints, steps: list[Step], outputs: dict[float, float]
) -> tuple[int, float]:
    """Replace the particles by the latest sound state, if any. Returns its steps and owed kick."""
    by_step = {int(name.lstrip(ascii_lowercase)): name for name in store.names()}
    done = max(by_step, default=0)
    earlier = [f"output{i + 1}" for i, step in enumerate(steps[:done]) if step.end.a in outputs]
    if not done or any(store.load(name) is None for name in earlier):
        return 0, 0.0
    if (state := store.load(by_step[done])) is None:
        return 0, 0.0
    logger.info("Resuming from a checkpoint after step %d of %d.", done, len(steps))
    pieces[:] = [state.rows]
    return done, state.owed
