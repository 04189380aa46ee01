"""The haloes, galaxies and statistics of a predicted box."""

from pathlib import Path
from typing import Any

from cosmoloom.catalogues import haloes as halo_finder
from cosmoloom.catalogues.galaxies import populate_haloes
from cosmoloom.catalogues.settings import Binning, GalaxySettings, HaloSettings
from cosmoloom.catalogues.storage import read_haloes, read_long_waves, write_long_waves
from cosmoloom.catalogues.suite import Suite, beside_theory
from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.linear_universe import WAVENUMBERS, LinearUniverse
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.stages.jobs.versions import stage
from cosmoloom.statistics.points import Points
from cosmoloom.statistics.tables import Statistic, write_tables
from cosmoloom.statistics.theory import Theory


@stage(version=1, libraries=["numpy", "scipy", "numba", "camb"])
def measure_matter(
    *,
    predicted: Path,
    statistics: list[str],
    binning: Binning,
    tables: list[Path],
    long_waves: Path,
    world: World,
    provenance: Provenance,
    universe: Path | None = None,
    initial: SnapshotSource | None = None,
) -> None:
    """Theory comes from a generated box's `universe`, or else its cosmology and `initial` state."""
    suite = Suite(Points.of(predicted, world), binning)
    waves, measured = suite.long_waves(), suite.measure(statistics)
    theory = None
    if universe:
        linear = LinearUniverse.read(universe)
        theory = linear.theory or Theory.grown(WAVENUMBERS, linear.power, linear.cosmology)
    reader = open_snapshot(initial.path, **initial.keywords, world=world) if initial else None
    start = Points.of(reader, world) if reader else None
    measured[0] = beside_theory(measured[0], suite, theory, start)
    if world.is_root:
        write_long_waves(long_waves, waves, provenance)
        write_tables(measured, tables, provenance)


@stage(version=1, libraries=["numpy", "numba"])
def find_haloes(
    *, predicted: Path, search: HaloSettings, haloes: Path, world: World, provenance: Provenance
) -> None:
    found = halo_finder.find_haloes(predicted, **search.model_dump(), world=world)
    if world.is_root:
        found.write(haloes, provenance)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def measure_haloes(
    *,
    haloes: Path,
    long_waves: Path,
    statistics: list[str],
    binning: Binning,
    min_mass: float | None,
    tables: list[Path],
    provenance: Provenance,
) -> None:
    catalogue = read_haloes(haloes)
    least = max(min_mass or 0, catalogue.min_members * catalogue.particle_mass)
    points = Points.of(catalogue[catalogue.masses >= least], SERIAL)
    measured = Suite(points, binning, read_long_waves(long_waves), catalogue).measure(statistics)
    for table in measured:
        table.notes["linking_length"] = catalogue.linking_length
        if "n_points" in table.notes:
            table.notes["min_halo_mass"] = least
    write_tables(measured, tables, provenance)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def place_galaxies(
    *,
    haloes: Path,
    long_waves: Path,
    model: GalaxySettings,
    seeds: list[int],
    statistics: list[str],
    binning: Binning,
    galaxies: Path,
    tables: list[Path],
    provenance: Provenance,
) -> None:
    """`seeds` are the box's, which join the model's."""
    keywords: dict[str, Any] = model.model_dump() | {"seed": [model.seed, *seeds]}
    placed = populate_haloes(read_haloes(haloes), **keywords)
    placed.write(galaxies, provenance)
    measured = Suite(Points.of(placed), binning, read_long_waves(long_waves)).measure(statistics)
    for table in measured:
        table.notes.update((key, value) for key, value in placed.model.items() if key != "seed")
    write_tables(measured, tables, provenance)


@stage(version=1)
def plot_statistics(*, tables: list[Path], name: str, figures: list[Path]) -> None:
    from cosmoloom.report.figures.statistics import draw_statistics
    from cosmoloom.report.figures.style import save_figure

    save_figure(
        draw_statistics({path.stem: Statistic.read(path) for path in tables}, name), *figures
    )
