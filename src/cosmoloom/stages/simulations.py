"""Generated boxes, and runs of the built-in solver."""

from pathlib import Path
from typing import Any

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.cosmology.background import Cosmology
from cosmoloom.emulation.linear_universe import LinearUniverse
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.settings import Box, Method
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.stages.jobs.versions import stage

REFERENCE_LABEL = Method(accuracy="reference").label
FAST_LABEL = "fast run of the built-in solver, before emulation"


@stage(version=1, libraries=["camb"])
def solve_linear_theory(
    *,
    universe: Path,
    provenance: Provenance,
    cosmology: dict[str, Any] | None = None,
    table: Path | None = None,
    region_points: Path | None = None,
    member: int = 0,
) -> None:
    """For a given `cosmology`, maybe with its own `table`, or one `member` of a region's."""
    if region_points:
        from cosmoloom.constraints.cosmologies import read_cosmologies

        whole = read_cosmologies(region_points, member + 1)[member]
    else:
        whole = Cosmology(**cosmology or {})
    linear = LinearUniverse.of_table(table, whole) if table else LinearUniverse.solved(whole)
    linear.write(universe, provenance)


@stage(version=1, libraries=["numpy", "scipy", "numba", "ducc0"])
def displace_particles(
    *,
    universe: Path,
    snapshot: Path,
    box: Box,
    length_unit: str,
    world: World,
    provenance: Provenance,
) -> None:
    from cosmoloom.emulation.initial_conditions import generated_box
    from cosmoloom.emulation.simulation import Output

    linear = LinearUniverse.read(universe)
    share = generated_box(box, linear.power_at, linear.cosmology, world)
    Output(provenance, length_unit).write(snapshot, share, world)


@stage(version=3, libraries=["numpy", "scipy", "numba", "ducc0"])
def evolve_box(
    *,
    initial: SnapshotSource,
    until: SnapshotSource | list[float],
    snapshots: list[Path],
    length_unit: str,
    world: World,
    provenance: Provenance,
    paired: bool = False,
    method: Method | None = None,
    reference: Solver | None = None,
    approximation: Solver | None = None,
) -> None:
    """Run a `method`, or the solver alone for a `reference` or an `approximation`.

    `until` is the redshifts, or a snapshot at the one: the exact run of this very box if `paired`.
    """
    from cosmoloom.emulation.fast_run import run_fast
    from cosmoloom.emulation.simulation import Output, evolve_to_files
    from cosmoloom.snapshots.matching import match_pair
    from cosmoloom.snapshots.reading import open_snapshot
    from cosmoloom.snapshots.writing import write_snapshot

    label = method.label if method else REFERENCE_LABEL if reference else FAST_LABEL
    output = Output(provenance | {"label": label}, length_unit)
    reader = open_snapshot(initial.path, **initial.keywords, world=world)
    if isinstance(until, SnapshotSource):
        exact = open_snapshot(until.path, **until.keywords, world=world)
        until = [exact.header.redshift]
        if paired:
            match_pair(reader, exact, snapshots[0].parent, world, initial=True)
        if paired and approximation and reader.header.has_ids and not exact.header.has_ids:
            if world.is_root:  # only their rows pair the two, and one process alone keeps those
                evolved = run_fast(reader, until[0], approximation)
                write_snapshot(snapshots[0], evolved, **output._asdict())
            return
    run = method or reference or approximation
    assert run is not None
    evolve_to_files(reader, dict(zip(until, snapshots, strict=True)), run, output, world)
