"""Second-order Lagrangian snapshots of a generated box."""

from pathlib import Path

from cosmoloom.emulation.initial_conditions import (
    STARTING_REDSHIFT,
    displaced_lattice,
    draw_displacements,
)
from cosmoloom.emulation.linear_universe import LinearUniverse
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.snapshots.writing import write_snapshot


def displace_particles(
    *,
    universe: Path,
    snapshot: Path,
    particles: int,
    side: float,
    seed: int,
    provenance: Provenance,
    redshift: float = STARTING_REDSHIFT,
) -> None:
    linear = LinearUniverse.read(universe)
    displacements = draw_displacements(linear.power_at, side=particles, box_size=side, seed=seed)
    displaced = displaced_lattice(displacements, linear.cosmology, redshift)
    write_snapshot(snapshot, displaced, provenance=provenance)
