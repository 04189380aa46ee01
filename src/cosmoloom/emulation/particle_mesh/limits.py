"""What the built-in solver can evolve, judged from a header before anything is allocated."""

import os

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Header

MAX_PARTICLES = 640**3
MAX_MESH = 1536  # cells a side; float32 positions then still resolve 1e-4 cells
MIN_MESH = 16  # the pair force needs room for its reach on both sides
BYTES_PER_PARTICLE = 190  # the input, two sorted copies, sort keys, sources and the output
BYTES_PER_CELL = 10  # the mesh, its spectrum and an octant of the Green's function
FLATNESS = 2e-3  # headers round their densities, and some count radiation

_ELSEWHERE = "and pass its snapshot as 'approximate'"


def memory_needed(n_particles: int, mesh_factor: float) -> int:
    """The solver's peak memory in bytes."""
    return int(n_particles * (BYTES_PER_PARTICLE + BYTES_PER_CELL * mesh_factor**3))


def check_size(n_particles: int, mesh_factor: float) -> None:
    """Refuse a run past the solver's limit or this machine's memory."""
    distributed = f"Run a distributed code such as FastPM or COLA {_ELSEWHERE}."
    n_mesh = round(mesh_factor * n_particles ** (1 / 3))
    if n_particles > MAX_PARTICLES or n_mesh > MAX_MESH:
        raise InputError(
            f"{n_particles:,} particles on a {n_mesh}^3 mesh are past the built-in solver's limit "
            f"of {MAX_PARTICLES:,} particles and a {MAX_MESH}^3 mesh on one node. {distributed}"
        )
    needed = memory_needed(n_particles, mesh_factor)
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > installed:
        raise InputError(
            f"The built-in solver runs on one node and needs {needed / 1e9:.0f} GB for "
            f"{n_particles:,} particles; this one has {installed / 1e9:.0f} GB. {distributed}"
        )


def checked_omega_m(header: Header) -> float:
    """The matter density of initial conditions whose physics the solver has; others are refused."""
    cosmology, lacking = header.cosmology, None
    if header.other_species:
        lacking = f"hold {' and '.join(header.other_species)}"
    elif cosmology.w0 not in (None, -1) or cosmology.wa not in (None, 0):
        lacking = f"have dark energy with w0 = {cosmology.w0}, wa = {cosmology.wa or 0}"
    elif cosmology.omega_m is None or not 0 < cosmology.omega_m <= 1:
        raise InputError(
            f"The initial conditions give Omega_m as {cosmology.omega_m}; the built-in solver "
            "needs a value in (0, 1]. Use a format that records it, such as GADGET HDF5."
        )
    elif cosmology.omega_lambda is not None:
        total = cosmology.omega_m + cosmology.omega_lambda
        if abs(total - 1) > FLATNESS:
            lacking = f"are not flat (Omega_m + Omega_Lambda = {total:.4g})"
    if lacking:
        raise InputError(
            f"The initial conditions {lacking}; the built-in solver has only dark matter in flat "
            f"LCDM with w = -1. Run a code with that physics {_ELSEWHERE}."
        )
    if not header.has_velocities:
        raise InputError("The initial conditions have no velocities; the solver needs them.")
    assert cosmology.omega_m is not None
    return cosmology.omega_m
