"""Writing all results of a search into its folder."""

from pathlib import Path
from typing import Any

from cosmoloom.constraints.results.cloud import cloud_spread
from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.formats import REGION_POINTS
from cosmoloom.constraints.results.posterior import draw_posterior
from cosmoloom.constraints.results.profiles import tabulate_profiles
from cosmoloom.constraints.results.samples import remove_getdist, write_getdist
from cosmoloom.constraints.results.summary import summarise
from cosmoloom.constraints.results.tables import latex_table, write_evaluations, write_interval_csv
from cosmoloom.constraints.results.wording import headline
from cosmoloom.constraints.settings import SearchSettings
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.runtime.files import write_json, write_text
from cosmoloom.runtime.format_versions import Provenance

N_REGION_POINTS = 256


def write_results(
    folder: Path | None,
    findings: Findings,
    settings: SearchSettings,
    seed: int,
    provenance: Provenance,
) -> dict[str, Any]:
    """Return the summary. Given a `folder`, write it there with the calls, tables and samples."""
    posterior = draw_posterior(findings, seed)
    summary = summarise(findings, settings, posterior) | {"provenance": provenance}
    if folder is None:
        return summary
    heading = {"headline": headline(summary), "provenance": provenance}
    write_evaluations(folder / "evaluations.csv", findings)
    write_interval_csv(folder / "intervals.csv", summary)
    write_text(folder / "intervals.tex", latex_table(summary))
    profiles = tabulate_profiles(findings, posterior, settings.contours)
    write_json(folder / "profiles.json", heading | profiles)
    if posterior:
        write_getdist(folder / "samples", posterior, findings, headline=headline(summary))
    else:
        remove_getdist(folder / "samples")
    points = _region_points(findings, summary["levels"]["joint_95"], seed)
    REGION_POINTS.write_json(folder / "region_points.json", heading | points)
    write_json(folder / "summary.json", summary)
    return summary


def _region_points(findings: Findings, delta_chi2: float, seed: int) -> dict[str, Any]:
    region, problem = findings.region, findings.problem
    if isinstance(region, PosterRegion):
        points = cloud_spread(region, N_REGION_POINTS, delta_chi2)
    else:
        points = region.spread_points(N_REGION_POINTS, delta_chi2, seed=seed)
    others = problem.values(points) | findings.at(points, findings.derived)
    return {
        "delta_chi2": delta_chi2,
        "fixed": problem.space.fixed,
        "points": [problem.space.values(point) for point in points],
        "derived": {
            name: values
            for name, values in others.items()
            if name not in problem.names and name not in problem.space.fixed
        },
    }
