"""Emulation by the thesis's method: check, bin, fit, train, predict, score."""

from pathlib import Path

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.config.thesis import Terms
from cosmoloom.distributions.binning import default_bins_per_side
from cosmoloom.distributions.smoother import Smoothing
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.thesis.binning import bin_snapshots
from cosmoloom.emulation.thesis.fitting import Fitting, fit_simulation
from cosmoloom.emulation.thesis.grid import Grid
from cosmoloom.emulation.thesis.model import Model, train_model
from cosmoloom.emulation.thesis.prediction import predict_simulation
from cosmoloom.emulation.thesis.scoring import FORMAT as SCORES
from cosmoloom.emulation.thesis.scoring import score_prediction
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.matching import check_realisation
from cosmoloom.snapshots.reading import SnapshotReader, open_snapshot
from cosmoloom.snapshots.uniqueness import check_unique_ids
from cosmoloom.stages.jobs.versions import stage

FORMAT = Format("cosmoloom checked snapshots", 1)


@stage(version=1)
def check_snapshots(
    checked: Path,
    snapshots: dict[str, SnapshotSource],
    velocities: bool,
    world: World,
    provenance: Provenance,
) -> None:
    readers = {
        role: open_snapshot(source.path, **source.keywords, world=world)
        for role, source in snapshots.items()
    }
    if "exact" in readers:
        pair = readers["approximate"], readers["exact"]
        check_realisation(*pair, checked.parent, world, velocities=velocities)
    else:
        check_unique_ids(readers["approximate"], checked.parent, world)
    if world.is_root:
        FORMAT.write_json(checked, {"provenance": provenance})


@stage(version=1, libraries=["numpy"])
def bin_simulation(
    bins: Path,
    snapshots: dict[str, SnapshotSource],
    training: SnapshotSource,
    bins_per_side: int | None,
    velocity_scale: float | None,
    world: World,
    provenance: Provenance,
) -> None:
    """Bin a simulation's `snapshots`, by role, at the bin size of the first `training` one."""

    def opened(source: SnapshotSource) -> SnapshotReader:
        return open_snapshot(source.path, **source.keywords, world=world)

    readers = {role: opened(source) for role, source in snapshots.items()}
    approximate, standard = readers["approximate"], opened(training).header
    bin_size = standard.box_size / (bins_per_side or default_bins_per_side(standard.n_particles))
    grid = Grid.over(approximate.header, bin_size, velocity_scale)
    grid.require_like(Grid.over(standard, bin_size, velocity_scale), approximate.path)
    bin_snapshots(readers, grid, bins, world, provenance)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def fit_bins(
    bins: Path, fitted: Path, fitting: Fitting, world: World, provenance: Provenance
) -> None:
    fit_simulation(bins, fitting, fitted, world, provenance)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def train(
    fitted: list[Path],
    model: Path,
    names: list[str],
    n_terms: Terms,
    min_count: int,
    smoothing: Smoothing,
    bandwidth: float | None,
    seed: int,
    solver: Solver | None,
    provenance: Provenance,
) -> None:
    train_model(
        dict(zip(names, fitted, strict=True)),
        n_terms=n_terms,
        min_count=min_count,
        smoothing=smoothing,
        bandwidth=bandwidth,
        seed=seed,
    )._replace(solver=solver).save(model, provenance)


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def predict(
    model: Path, fitted: Path, coefficients: Path, name: str, world: World, provenance: Provenance
) -> None:
    predict_simulation(Model.load(model), name, fitted, coefficients, world, provenance)


@stage(version=1, libraries=["numpy"])
def score(
    model: Path,
    fitted: Path,
    coefficients: Path,
    scores: Path,
    labels: dict[str, str],
    provenance: Provenance,
) -> None:
    scored = score_prediction(Model.load(model), labels["simulation"], fitted, coefficients)
    SCORES.write_json(scores, scored | {"labels": labels, "provenance": provenance})


@stage(version=1)
def plot_scores(scores: Path, figure: Path) -> None:
    from cosmoloom.report.figures.bin_errors import plot_bin_errors
    from cosmoloom.report.figures.style import save_figure

    save_figure(plot_bin_errors(SCORES.read_json(scores)), figure)
