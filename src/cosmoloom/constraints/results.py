"""Writing all results of a search into its folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.constraints.cloud import cloud_spread
from cosmoloom.constraints.formats import REGION_POINTS
from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.profiles import tabulate_profiles
from cosmoloom.constraints.samples import write_getdist
from cosmoloom.constraints.settings import DEFAULT_CONTOURED
from cosmoloom.constraints.summary import AnyRegion
from cosmoloom.constraints.tables import latex_table, write_evaluations, write_interval_csv
from cosmoloom.constraints.wording import headline
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.runtime.files import write_json, write_text

N_REGION_POINTS = 256


def write_results(
    folder: Path,
    region: AnyRegion,
    problem: Problem,
    summary: dict[str, Any],
    *,
    seed: int,
    contours: Sequence[str] | None = None,
) -> None:
    """Write the summary, the calls, tables, profiles, points of the region and samples."""
    heading = {"headline": headline(summary), "provenance": summary["provenance"]}
    write_evaluations(folder / "evaluations.csv", region.evaluations, problem)
    write_interval_csv(folder / "intervals.csv", summary)
    write_text(folder / "intervals.tex", latex_table(summary))
    profiles = tabulate_profiles(region, problem, contours or problem.names[:DEFAULT_CONTOURED])
    write_json(folder / "profiles.json", heading | profiles)

    joint = summary["levels"]["joint_95"]
    if isinstance(region, PosterRegion):
        spread = cloud_spread(region, N_REGION_POINTS, joint)
        for stale in folder.glob("samples.*"):  # of an earlier run by the default method
            stale.unlink()
    else:
        spread = region.spread_points(N_REGION_POINTS, joint, seed=seed)
        points, chi2 = region.posterior_samples(seed=seed)
        write_getdist(folder / "samples", points, chi2, problem, headline=headline(summary))
    write_json(folder / "region_points.json", heading | _region_points(spread, problem, joint))
    write_json(folder / "summary.json", summary)


def _region_points(points: np.ndarray, problem: Problem, delta_chi2: float) -> dict[str, Any]:
    named = [dict(zip(problem.names, point, strict=True)) for point in points.tolist()]
    return REGION_POINTS.tag() | {"delta_chi2": delta_chi2, "fixed": problem.fixed, "points": named}
