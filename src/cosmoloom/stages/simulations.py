"""Generated boxes, and runs of the built-in solver."""

from pathlib import Path

from cosmoloom.config.generation import DEFAULT_SIGMA8, FlatCosmology
from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.constraints.cosmologies import read_cosmologies
from cosmoloom.cosmology.background import Cosmology
from cosmoloom.cosmology.boltzmann import matter_spectra
from cosmoloom.emulation.fast_run import run_fast
from cosmoloom.emulation.initial_conditions import (
    displaced_lattice,
    draw_displacements,
)
from cosmoloom.emulation.linear_universe import LinearUniverse
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.settings import STARTING_REDSHIFT
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.snapshots.matching import match_pair
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.writing import write_snapshot
from cosmoloom.stages.jobs.versions import stage
from cosmoloom.statistics.theory import REDSHIFTS, Theory

REFERENCE_LABEL = "reference run of the built-in solver, not of an N-body code"
FAST_LABEL = "fast run of the built-in solver, before emulation"


@stage(version=1, libraries=["camb"])
def solve_linear_theory(
    *,
    universe: Path,
    provenance: Provenance,
    cosmology: FlatCosmology | None = None,
    region_points: Path | None = None,
    member: int = 0,
) -> None:
    """Solve for a given `cosmology`, or for one `member` of those spread over a region."""
    if region_points:
        parameters = read_cosmologies(region_points, member + 1)[member].stated()
    else:
        parameters = (cosmology or FlatCosmology()).model_dump(exclude_none=True)
    if "lnA" not in parameters:
        parameters.setdefault("sigma8", DEFAULT_SIGMA8)
    resolved = Cosmology.from_parameters(parameters)
    spectra = matter_spectra(resolved, REDSHIFTS, hmcode=True)
    theory = Theory.of(resolved, spectra)
    LinearUniverse(parameters, spectra.cold[0], theory).write(universe, provenance)


@stage(version=1, libraries=["numpy", "scipy"])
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


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def run_reference(
    *, initial: Path, reference: Path, redshift: float, solver: Solver, provenance: Provenance
) -> None:
    reader = open_snapshot(initial)
    evolved = run_fast(reader, redshift, solver)
    write_snapshot(reference, evolved, provenance=provenance | {"label": REFERENCE_LABEL})


@stage(version=1, libraries=["numpy", "scipy", "numba"])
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
    if isinstance(until, SnapshotSource):
        exact = open_snapshot(until.path, **until.keywords)
        if paired:
            match_pair(reader, exact, approximate.parent, initial=True)
        until = exact.header.redshift
    evolved = run_fast(reader, until, solver)
    write_snapshot(approximate, evolved, provenance=provenance | {"label": FAST_LABEL})
