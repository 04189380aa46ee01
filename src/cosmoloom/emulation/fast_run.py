"""The built-in solver's fast run, which stands in for an approximation."""

from cosmoloom.emulation.particle_mesh.limits import check_size, checked_omega_m
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.ids import IdSummary, refuse_duplicates
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot

LATEST_START = 9.0  # redshift; FastPM and COLA start here, and later files are evolved snapshots


def are_initial_conditions(header: Header, redshift: float) -> bool:
    """Whether a snapshot is early enough to start a run that ends at `redshift`."""
    return header.redshift > max(LATEST_START - 0.01, 1.5 * redshift)


def check_initial_conditions(reader: SnapshotReader, solver: Solver) -> None:
    """Refuse, from its header, a file that is too large or has physics that the solver lacks."""
    try:
        check_size(reader.header.n_particles, solver.mesh_factor)
        checked_omega_m(reader.header)
    except InputError as error:
        raise InputError(f"{reader.path}: {error}") from None


def run_fast(initial: Snapshot | SnapshotReader, redshift: float, solver: Solver) -> Snapshot:
    """Evolve initial conditions; a file is read only once its header has been accepted."""
    if isinstance(initial, SnapshotReader):
        check_initial_conditions(initial, solver)
        path, initial = initial.path, initial.read()
        if initial.ids is not None and not IdSummary.of(initial.ids).is_a_full_range:
            refuse_duplicates(initial.ids, path)
    return evolve(initial, redshift, **solver.model_dump())
