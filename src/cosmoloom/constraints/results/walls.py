"""Which walls are physical limits, and the Feldman-Cousins intervals that heed them."""

from typing import Any

import numpy as np

from cosmoloom.constraints.results.findings import Findings
from cosmoloom.constraints.results.wording import UNIFIED_LEVELS
from cosmoloom.constraints.settings import SearchSettings
from cosmoloom.regions.intervals.poster_region import PosterRegion


def physical_walls(findings: Findings, settings: SearchSettings) -> dict[str, list[bool]]:
    """Unless the user says otherwise, a wall at zero is physical, and the least neutrino mass."""
    walls = {
        name: [low == 0 or name == "mnu", high == 0]
        for name, (low, high) in zip(
            findings.problem.names, findings.region.bounds.tolist(), strict=True
        )
    }
    return walls | {
        name: [which in ("low", "both"), which in ("high", "both")]
        for name, which in settings.physical_walls.items()
    }


def unified_intervals(findings: Findings, settings: SearchSettings) -> dict[str, dict[str, Any]]:
    """Return ``intervals`` and ``ends`` by level and parameter, and each one's ``methods``."""
    region, walls = findings.region, physical_walls(findings, settings)
    intervals: dict[str, Any] = {level: {} for level in UNIFIED_LEVELS}
    ends: dict[str, Any] = {level: {} for level in UNIFIED_LEVELS}
    methods = {}
    for index, (name, physical) in enumerate(walls.items()):
        if isinstance(region, PosterRegion):
            break
        if name in settings.feldman_cousins or (
            any(physical) and np.any(region.meets_wall(index) & physical)
        ):
            for level, probability in UNIFIED_LEVELS.items():
                found = region.unified_interval(index, probability, physical)
                marks = [found.at_wall & physical, found.at_wall, found.at_failure]
                kinds = np.select(marks, ["physical", "wall", "failure"], "measured")
                intervals[level][name], ends[level][name] = found.ends.tolist(), kinds.tolist()
                methods[name] = found.method
    return {"intervals": intervals, "ends": ends, "methods": methods}
