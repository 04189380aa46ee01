"""Turn initial conditions into an approximation with the built-in solver."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.transport.fast_run import check_initial_conditions, run_fast
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.snapshots.matching import match_pair
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.writing import write_snapshot

LABEL = "fast run of the built-in solver, before emulation"


def evolve_initial_conditions(
    *,
    initial: SnapshotSource,
    until: SnapshotSource | float,
    paired: bool,
    solver: Solver,
    approximate: Path,
    provenance: Provenance,
) -> None:
    """`until` is a redshift, or a snapshot at it: the exact run of this very box if `paired`."""
    reader = open_snapshot(initial.path, **initial.keywords)
    check_initial_conditions(reader, solver)
    if isinstance(until, SnapshotSource):
        exact = open_snapshot(until.path, **until.keywords)
        if paired:
            match_pair(reader, exact, approximate.parent, initial=True)
        until = exact.header.redshift
    evolved = run_fast(reader, until, solver)
    write_snapshot(approximate, evolved, provenance=provenance | {"label": LABEL})
