"""Reference runs: the built-in solver at high resolution, standing in for an N-body code."""

from pathlib import Path

from cosmoloom.emulation.particle_mesh.limits import check_size
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.writing import write_snapshot

LABEL = "reference run of the built-in solver, not of an N-body code"


def run_reference(
    *, initial: Path, reference: Path, redshift: float, solver: Solver, provenance: Provenance
) -> None:
    reader = open_snapshot(initial)
    check_size(reader.header.n_particles, solver.mesh_factor)
    evolved = evolve(reader.read(0, reader.header.n_particles), redshift, **solver.model_dump())
    write_snapshot(reference, evolved, provenance=provenance | {"label": LABEL})
