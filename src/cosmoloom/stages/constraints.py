"""Confidence regions: fetch the data, search the likelihood, draw the result."""

import logging
from pathlib import Path

from cosmoloom.constraints.results.formats import PROFILES, SUMMARY
from cosmoloom.constraints.results.wording import headline
from cosmoloom.constraints.settings import Constraint
from cosmoloom.likelihoods.cmb.download import download
from cosmoloom.likelihoods.cmb.published import PUBLISHED_FILES
from cosmoloom.runtime.files import read_json
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.stages.jobs.versions import stage

logger = logging.getLogger(__name__)


@stage(version=1)
def download_data(file: Path, likelihood: str, mirror: str | None) -> None:
    download(PUBLISHED_FILES[likelihood][file.name], file, mirror=mirror)


@stage(version=2, libraries=["camb", "numpy", "scipy"])
def map_constraint(
    folder: Path,
    constraint: Constraint,
    definition: list[str | None],
    theory_calls: Path,
    downloads: Path,
    seed: int,
    world: World,
    provenance: Provenance,
) -> None:
    """Search a likelihood. Its `definition` is given only so that a change reruns the job."""
    from cosmoloom.constraints.running import run_constraint

    summary = run_constraint(
        constraint,
        folder,
        calls=folder / "calls",
        name=folder.name,
        theory_calls=theory_calls,
        downloads=downloads,
        seed=seed,
        provenance=provenance,
        world=world,
    )
    if summary:
        level = logging.INFO if summary["converged"] else logging.WARNING
        logger.log(
            level, "%s: %s Least χ² %.2f.", folder.name, headline(summary), summary["chi2_min"]
        )


@stage(version=1)
def plot_corner(
    summary: Path,
    profiles: Path,
    figures: list[Path],
    marginals: list[Path] | None = None,
    name: str = "",
) -> None:
    """Draw the corner plot into `figures`, and profiles over posteriors into `marginals`."""
    from cosmoloom.report.figures.corner import corner_plot
    from cosmoloom.report.figures.marginals import marginals_plot
    from cosmoloom.report.figures.style import save_figure

    results, curves = read_json(summary), read_json(profiles)
    SUMMARY.check(results, summary)
    PROFILES.check(curves, profiles)
    name = name or summary.parent.name
    save_figure(corner_plot(results, curves, name=name), *figures)
    if marginals:
        save_figure(marginals_plot(results, curves, name=name), *marginals)
