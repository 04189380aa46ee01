"""Particles on their way from a cheap run to the exact one, in units of the particle spacing."""

import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import RECORD, Header, Snapshot

TYPICAL_OMEGA_M = 0.3  # for files that do not say; it only sets the unit of velocity
TILE = 4  # spacings; particles of one tile are kept together, so that their splines stay in cache
TILES_ACROSS = 32  # after which the tiles' numbers repeat

PARTICLE = np.dtype([*RECORD.descr, ("move", "f4", 3)])
"""The input's `position` and `velocity`, and the `move` from there that has been predicted so far.

A velocity is given as the displacement that it would stand for in linear theory, v / (a H f).
"""


def box_side(header: Header) -> float:
    """The side of the box in particle spacings."""
    return float(np.cbrt(header.n_particles))


def background(header: Header) -> Cosmology:
    """The cosmology that relates velocities to displacements."""
    known = header.cosmology.omega_m is not None
    return header.cosmology if known else Cosmology(TYPICAL_OMEGA_M)


def velocity_unit(header: Header) -> float:
    """The peculiar velocity in km/s that stands for a displacement of one spacing."""
    return header.spacing * float(background(header).velocity_per_displacement(header.scale_factor))


def require_velocities(header: Header, name: object) -> None:
    """Refuse a snapshot of positions alone."""
    if not header.has_velocities:
        raise InputError(
            f"{name} has no velocities, which transport both uses and predicts; "
            "give a file that has them, or use the method 'thesis'"
        )


def to_particles(snapshot: Snapshot, *, first_row: int = 0) -> np.ndarray:
    """Convert rows of a snapshot. Without IDs, particles take their row number from 1."""
    assert snapshot.velocities is not None
    particles = np.zeros(len(snapshot.positions), PARTICLE)
    numbers = np.arange(len(particles)) + (first_row + 1)
    particles["id"] = numbers if snapshot.ids is None else snapshot.ids
    particles["position"] = snapshot.positions / snapshot.header.spacing
    particles["velocity"] = snapshot.velocities / velocity_unit(snapshot.header)
    return particles


def to_snapshot(particles: np.ndarray, header: Header) -> Snapshot:
    """The particles after their moves, not wrapped into the box."""
    positions = (particles["position"] + particles["move"]) * header.spacing
    velocities = particles["velocity"] * velocity_unit(header)
    return Snapshot(header, positions, velocities, particles["id"].copy())


def tile_numbers(points: np.ndarray) -> np.ndarray:
    """Keys that bring neighbours together when sorted."""
    x, y, z = ((points / TILE).astype(np.int32) & (TILES_ACROSS - 1)).T
    return (x * TILES_ACROSS + y) * TILES_ACROSS + z
