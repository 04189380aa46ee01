"""Evolving a snapshot under gravity, by kicks and drifts that follow linear growth exactly."""

import itertools
from dataclasses import replace

import numpy as np

from cosmoloom.cosmology.background import HUBBLE, Cosmology
from cosmoloom.emulation.particle_mesh.limits import MIN_MESH, check_size, checked_omega_m
from cosmoloom.emulation.particle_mesh.mesh_force import MeshForce
from cosmoloom.emulation.particle_mesh.pair_force import PairForce, cubes_per_column
from cosmoloom.emulation.particle_mesh.particles import SortedParticles
from cosmoloom.emulation.particle_mesh.substeps import Step, drift_with_substeps
from cosmoloom.runtime import parallel
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.progress import Progress
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.snapshot import Snapshot, wrap

REACH = 2.5  # of the pair force, in cells; the mesh cannot draw a smaller cloud
# Early haloes orbit faster than the steps can follow, so their softening is wider:
SOFTENING_SLOPE = -0.7  # dln softening / dln a
MAX_WIDENING = 2.0
# Steps are even in this power of a. Substeps look after the late ones, and the mesh's errors on a
# young lattice average out only over many early ones.
TIME_POWER = 0.75
# Shifting the mesh at every step, by Roberts' R3 sequence, averages out its anisotropy.
MESH_SHIFT = 1.2207440846 ** -np.arange(1.0, 4.0)


def time_steps(
    start: float, end: float, steps: int, omega_m: float, softening: float
) -> list[Step]:
    """FastPM's leapfrog (Feng et al. 2016), to the final `softening`; 0 for the mesh alone."""
    power = TIME_POWER if softening else 1.0
    times = np.linspace(start**power, end**power, steps + 1) ** (1 / power)

    cosmology = Cosmology(omega_m)

    def momentum(a: float) -> float:
        return a * cosmology.velocity_per_displacement(a) / HUBBLE * cosmology.growth(a).factor

    def softening_at(a: float) -> float:
        return softening * min((a / end) ** SOFTENING_SLOPE, MAX_WIDENING)

    def step(a: float, b: float) -> Step:
        before, after = cosmology.growth(a).factor, cosmology.growth(b).factor
        middle = momentum((a + b) / 2)
        kicks = (middle - momentum(a)) / before, (momentum(b) - middle) / after
        return Step(kicks, (after - before) / middle, (softening_at(a), softening_at(b)))

    return [step(a, b) for a, b in itertools.pairwise(times)]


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
        Mesh cells per mean particle spacing. With a fraction, the mesh beats against an initial
        lattice and adds small-scale power.
    softening
        Final softening of the short-range pair force, in particle spacings; None leaves the mesh
        alone. With it, the cores of massive haloes take substeps.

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
    n_mesh = max(round(mesh_factor * side), MIN_MESH)
    cell = header.box_size / n_mesh

    phase = np.empty((header.n_particles, 6), np.float32)
    phase[:, :3] = snapshot.positions / cell
    phase[:, 3:] = snapshot.velocities * (start / (HUBBLE * cell))
    n_columns = int(n_mesh / REACH) // 2 * 2  # even, so that slabs alternate around the box
    n_layers = n_columns * cubes_per_column(side / n_columns, softening) if softening else 1
    particles = SortedParticles(phase, n_mesh=n_mesh, n_columns=n_columns, n_layers=n_layers)
    schedule = time_steps(start, end, steps, omega_m, (softening or 0) * n_mesh / side)
    with Threads(n_threads or parallel.n_threads()) as threads:
        _integrate(particles, schedule, threads, with_pairs=bool(softening))

    phase = np.empty_like(phase)
    phase[particles.origin] = particles.phase
    positions = (phase[:, :3] - np.float32((steps + 1) * MESH_SHIFT)) * np.float32(cell)
    return Snapshot(
        replace(header, redshift=redshift),
        wrap(positions, header.box_size),
        phase[:, 3:] * np.float32(HUBBLE * cell / end),
        snapshot.ids,
    )


def _integrate(
    particles: SortedParticles, schedule: list[Step], threads: Threads, *, with_pairs: bool
) -> None:
    mesh = MeshForce(particles.n_mesh, len(particles.phase), reach=REACH if with_pairs else None)
    pairs = PairForce(particles, reach=REACH) if with_pairs else None

    def kick(factor: float, softening: float) -> None:
        particles.sort(threads)
        mesh.kick(particles, factor, threads)
        if pairs:
            pairs.kick(particles, factor, softening, threads)

    particles.drift(0, MESH_SHIFT, threads)
    owed = 0.0  # a step's second kick is given together with the next one's first
    with Progress("Gravity steps", len(schedule)) as progress:
        for done, step in enumerate(schedule, start=1):
            kick(owed + step.kicks[0], step.softenings[0])
            if pairs:
                drift_with_substeps(particles, pairs, step, MESH_SHIFT, threads)
            else:
                particles.drift(step.drift, MESH_SHIFT, threads)
            owed = step.kicks[1]
            progress.update(done)
    kick(owed, schedule[-1].softenings[1])
