"""The curves and surfaces behind the plots."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from cosmoloom.constraints.results.cloud import calls_inside
from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.formats import PROFILES
from cosmoloom.constraints.results.posterior import Posterior, density
from cosmoloom.constraints.settings import DEFAULT_CONTOURED
from cosmoloom.regions.intervals.levels import ONE_SIGMA, delta_chi2_for
from cosmoloom.regions.intervals.poster_region import PosterRegion

# A surface's points a side are shared among the modes, down to what still draws an ellipse.
_SURFACE_POINTS, _FEWEST_PER_MODE = 81, 31
_DECIMALS = 4  # of a rise in chi2
_MOST_CALLS = 5000  # more would only overlap


def tabulate_profiles(
    findings: Findings, posterior: Posterior | None, shown: Sequence[str] | None
) -> dict[str, Any]:
    """Return every parameter's profile and posterior, and the 2-D profile of each pair `shown`.

    The poster's method has no such curves: its calls inside the region are returned instead.
    """
    region, problem = findings.region, findings.problem
    hidden = findings.nuisance if len(problem.names) > DEFAULT_CONTOURED else []
    shown = shown or [name for name in problem.names if name not in hidden][:DEFAULT_CONTOURED]
    content: dict[str, Any] = {**PROFILES.tag(), "shown": list(shown)}
    content |= {"curves": {}, "derived_curves": {}, "posteriors": {}, "surfaces": [], "calls": None}
    if isinstance(region, PosterRegion):
        inside = calls_inside(region, max(region.chi2_limit - region.chi2_min, 0))
        inside = inside[:: -(-len(inside) // _MOST_CALLS)]
        values = dict(zip(problem.names, region.points[inside].T, strict=True))
        rise = region.chi2[inside] - region.chi2_min
        return content | {"calls": {"values": values, "delta_chi2": rise}}

    for name, (grid, rise) in findings.curves.items():
        curves = content["curves" if name in problem.names else "derived_curves"]
        curves[name] = {"values": grid, "delta_chi2": np.round(rise, _DECIMALS)}
    assert posterior
    for name in problem.names + findings.derived:
        grid, height = density(posterior.columns[name], log=name in problem.space.logarithmic)
        content["posteriors"][name] = {"values": grid, "density": np.round(height, _DECIMALS)}
    content["correlations"] = np.round(region.correlations(), _DECIMALS)
    n_points = max(_SURFACE_POINTS // len(region.modes), _FEWEST_PER_MODE)
    for pair in combinations(shown, 2):
        first, second = map(problem.names.index, pair)
        x, y, rise = region.profile_2d(first, second, n_points)
        surface = {"names": pair, "x": x, "y": y, "delta_chi2": np.round(rise, _DECIMALS)}
        content["surfaces"].append(surface)
    return content | {"surface_levels": [delta_chi2_for(p, 2) for p in (ONE_SIGMA, 0.95)]}
