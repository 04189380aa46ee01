"""The points of a map on which its intervals rest, and those at which it may be wrong."""

from collections.abc import Iterable

import numpy as np

from cosmoloom.regions.intervals.boundary import coordinates, extremes, random_directions
from cosmoloom.regions.intervals.levels import standard_levels
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.connections import downhill

FEW_PARAMETERS = 12
"""Up to this many, precise ends are cheap."""

_DIP_STARTS = 60
_DIP_MARGIN = 8.0  # a dip farther above the region's level holds no part of the posterior


def interval_ends(
    mode: Mode, chosen: np.ndarray, levels: Iterable[float], rng: np.random.Generator
) -> np.ndarray:
    """Return points near the ends of the `chosen` parameters' intervals, at each of `levels`."""

    def goal(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = coordinates(points)
        return values[:, chosen], gradients[:, chosen]

    is_small = mode.seeds.shape[1] <= FEW_PARAMETERS
    patches = (mode.patch(mode.chi2 + level) for level in levels)
    ends = [
        extremes(patch, rng, goal=goal, n_starts=1 + is_small, precise=is_small)
        for patch in patches
    ]
    return np.reshape(ends, (-1, mode.seeds.shape[1]))


def reported_levels(mode: Mode) -> list[float]:
    """Return the rises at which intervals are given, up to the region's own."""
    levels, height = standard_levels(mode.seeds.shape[1]), mode.surrogate.ellipsoid.height
    return [*(rise for rise in sorted(set(levels.values())) if rise < height), height]


def other_dips(mode: Mode, highest: float, rng: np.random.Generator) -> np.ndarray:
    """Return the map's other minima up to the `highest` rise. Only a replay can confirm one."""
    surrogate, d = mode.surrogate, mode.seeds.shape[1]
    ellipsoid, trusted = surrogate.ellipsoid, surrogate.trusted
    ball = rng.uniform(0.5, 1.1, (_DIP_STARTS, 1)) * random_directions(_DIP_STARTS, d, rng)
    starts = ellipsoid.centre + (trusted.centre + ball @ trusted.axes) @ ellipsoid.axes
    dips = downhill(surrogate, np.clip(starts, 0, 1))
    dips = dips[np.unique(ellipsoid.whiten(dips).round(1), axis=0, return_index=True)[1]]
    is_apart = np.linalg.norm((dips - mode.seeds[0]) @ ellipsoid.whitening, axis=1) > 0.3
    level = mode.chi2 + min(ellipsoid.height, highest) + _DIP_MARGIN
    return dips[is_apart & (surrogate.chi2(dips) < level)]
