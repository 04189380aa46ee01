"""Confidence regions: fetch the data, search the likelihood, draw the result."""

import logging
from functools import partial
from pathlib import Path

from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.formats import PROFILES, SUMMARY
from cosmoloom.constraints.results import write_results
from cosmoloom.constraints.settings import Constraint
from cosmoloom.constraints.strategies import run_strategy
from cosmoloom.constraints.summary import summarise
from cosmoloom.constraints.wording import headline
from cosmoloom.likelihoods.cmb.download import download
from cosmoloom.likelihoods.cmb.published import PUBLISHED_FILES
from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.regions.calls.resuming import resumable_search
from cosmoloom.runtime.files import read_json
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.progress import Progress
from cosmoloom.stages.jobs.versions import stage


@stage(version=1)
def download_data(file: Path, likelihood: str, mirror: str | None) -> None:
    download(PUBLISHED_FILES[likelihood][file.name], file, mirror=mirror)


logger = logging.getLogger(__name__)


@stage(version=1, libraries=["camb", "numpy", "scipy"])
def map_constraint(
    folder: Path,
    constraint: Constraint,
    downloads: Path,
    seed: int,
    world: World,
    provenance: Provenance,
) -> None:
    problem, load, identity = assemble(constraint, downloads=downloads, seed=seed)
    if world.size > constraint.batch_size:
        logger.info("Raise batch_size from %d to keep every rank busy.", constraint.batch_size)
    with (
        ChildPool(load, timeout=constraint.timeout) as pool,
        Progress(f"{folder.name}, calls of {problem.label}") as progress,
    ):
        search = partial(
            run_strategy,
            constraint=constraint,
            bounds=problem.bounds,
            seed=seed,
            report=progress.update,
        )
        region = resumable_search(
            search, pool, folder=folder / "calls", identity=identity, world=world
        )
    if region is None:
        return
    summary = summarise(region, problem, method=constraint.method, chi2_limit=constraint.chi2_limit)
    summary["provenance"] = provenance | {"packages": identity["versions"]}
    write_results(folder, region, problem, summary, seed=seed, contours=constraint.contours)
    level = logging.INFO if summary["converged"] else logging.WARNING
    logger.log(level, "%s: %s Least χ² %.2f.", folder.name, headline(summary), region.chi2_min)


@stage(version=1)
def plot_corner(summary: Path, profiles: Path, figures: list[Path]) -> None:
    from cosmoloom.report.figures.corner import corner_plot
    from cosmoloom.report.figures.style import save_figure

    results, curves = read_json(summary), read_json(profiles)
    SUMMARY.check(results, summary)
    PROFILES.check(curves, profiles)
    save_figure(corner_plot(results, curves, name=summary.parent.name), *figures)
