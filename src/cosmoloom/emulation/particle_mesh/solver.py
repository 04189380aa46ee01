"""Evolving a snapshot under gravity, by kicks and drifts that follow linear growth exactly."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from cosmoloom import parallel
from cosmoloom.emulation.growth import HUBBLE, growth_factor, velocity_per_displacement
from cosmoloom.emulation.particle_mesh.limits import MIN_MESH, check_size, checked_omega_m
from cosmoloom.emulation.particle_mesh.mesh_force import MeshForce
from cosmoloom.emulation.particle_mesh.pair_force import CUBES_PER_COLUMN, PairForce
from cosmoloom.emulation.particle_mesh.particles import SortedParticles
from cosmoloom.emulation.particle_mesh.threads import Threads
from cosmoloom.errors import InputError
from cosmoloom.progress import Progress
from cosmoloom.snapshots.snapshot import Snapshot, wrap

REACH = 2.5  # of the pair force, in cells; the mesh cannot draw a smaller cloud
# Early haloes orbit faster than the steps can follow, so their softening is wider:
SOFTENING_SLOPE = -0.7  # dln softening / dln a
MAX_WIDENING = 2.0
# Shifting the mesh at every step, by Roberts' R3 sequence, averages out its anisotropy.
MESH_SHIFT = 1.2207440846 ** -np.arange(1.0, 4.0)


class Step(NamedTuple):
    """A drift to scale factor `a`, then a kick there, as factors on momentum and force."""

    a: float
    drift: float
    kick: float


def time_steps(start: float, end: float, steps: int, omega_m: float) -> Iterator[Step]:
    """FastPM's leapfrog (Feng et al. 2016), even in a, with adjoining half kicks merged."""

    def momentum(a: float) -> float:
        return a * velocity_per_displacement(a, omega_m) / HUBBLE * growth_factor(a, omega_m)

    times = np.linspace(start, end, steps + 1)
    momenta = [momentum(a) for a in (start, *(times[1:] + times[:-1]) / 2, end)]
    growth = [growth_factor(a, omega_m) for a in (start, *times)]
    for i, a in enumerate(times):
        drift = (growth[i + 1] - growth[i]) / momenta[i]
        yield Step(a, drift, (momenta[i + 1] - momenta[i]) / growth[i + 1])


def evolve(
    snapshot: Snapshot,
    redshift: float,
    *,
    steps: int,
    mesh_factor: float,
    softening: float | None = None,
    n_threads: int | None = None,
) -> Snapshot:
    """Evolve a whole periodic box to `redshift`. The number of threads does not affect the result.

    Parameters
    ----------
    mesh_factor
        Mesh cells per mean particle spacing.
    softening
        Final softening of the short-range pair force, in particle spacings; None leaves the mesh
        alone. Values under ``0.35 / mesh_factor`` heat haloes.

    Returns
    -------
    evolved
        The same particles in the same rows.
    """
    header = snapshot.header
    omega_m = checked_omega_m(header)
    check_size(header.n_particles, mesh_factor)
    if not -1 < redshift < header.redshift:
        raise InputError(
            f"The initial conditions are at z = {header.redshift:.4g}; expected them earlier than "
            f"the target, z = {redshift:.4g}. Pass an evolved snapshot as 'approximate'."
        )
    assert snapshot.velocities is not None
    start, end = header.scale_factor, 1 / (1 + redshift)
    side = header.box_size / header.spacing
    n_mesh = fft.next_fast_len(max(round(mesh_factor * side), MIN_MESH), real=True)
    cell = header.box_size / n_mesh

    phase = np.empty((header.n_particles, 6), np.float32)
    phase[:, :3] = snapshot.positions / cell
    phase[:, 3:] = snapshot.velocities * (start / (HUBBLE * cell))
    n_columns = int(n_mesh / REACH) // 2 * 2  # even, so that slabs alternate around the box
    n_layers = n_columns * CUBES_PER_COLUMN if softening else 1
    particles = SortedParticles(phase, n_mesh=n_mesh, n_columns=n_columns, n_layers=n_layers)
    mesh = MeshForce(n_mesh, len(phase), reach=REACH if softening else None)
    pairs = PairForce(particles, reach=REACH)

    with (
        Threads(n_threads or parallel.n_threads()) as threads,
        Progress("Gravity steps", steps) as progress,
    ):
        for i, step in enumerate(time_steps(start, end, steps, omega_m)):
            particles.drift(step.drift, MESH_SHIFT, threads)
            mesh.kick(particles, step.kick, threads)
            if softening:
                widening = min((step.a / end) ** SOFTENING_SLOPE, MAX_WIDENING)
                pairs.kick(particles, step.kick, softening * widening * n_mesh / side, threads)
            progress.update(i)
    del mesh, pairs

    phase = np.empty_like(phase)
    phase[particles.origin] = particles.phase
    positions = (phase[:, :3] - np.float32((steps + 1) * MESH_SHIFT)) * np.float32(cell)
    return Snapshot(
        replace(header, redshift=redshift),
        wrap(positions, header.box_size),
        phase[:, 3:] * np.float32(HUBBLE * cell / end),
        snapshot.ids,
    )
