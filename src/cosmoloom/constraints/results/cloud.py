"""Extents from the poster's cloud of calls, with nothing extrapolated."""

from collections.abc import Callable

import numpy as np

from cosmoloom.regions.box import to_unit_cube
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.intervals.result import Extent
from cosmoloom.regions.surrogate.kernels import spread_order, squared_distances

# Random candidates never fall on a wall. This share of an interval's width counts as touching one.
WALL_MARGIN = 0.05


def calls_inside(region: PosterRegion, delta_chi2: float) -> np.ndarray:
    """Return the numbers of the calls with ``chi2 <= chi2_min + delta_chi2``, best first."""
    order = np.argsort(region.chi2, kind="stable")
    return order[region.chi2[order] <= region.chi2_min + delta_chi2]


def calls_at(region: PosterRegion, points: np.ndarray) -> list[int]:
    """Return the numbers of the calls that were made at `points`."""
    numbers = {point.tobytes(): number for number, point in enumerate(region.points)}
    return [numbers[point.tobytes()] for point in points]


def cloud_extent(region: PosterRegion, delta_chi2: float) -> Extent:
    """Return the extent of each parameter over those calls; arrays are ``(d, 2)``."""
    inside = calls_inside(region, delta_chi2)
    points = region.points[inside]
    extremes = inside[np.column_stack([points.argmin(axis=0), points.argmax(axis=0)])]
    ends = region.intervals(delta_chi2)
    at_wall = np.abs(ends - region.bounds) <= WALL_MARGIN * np.diff(ends)
    return Extent(ends, at_wall, _beside_failure(region, extremes))


def cloud_derived_extent(
    region: PosterRegion, function: Callable[[np.ndarray], np.ndarray], delta_chi2: float
) -> Extent:
    """Return the extent of a function of points over those calls; arrays are ``(2,)``."""
    inside = calls_inside(region, delta_chi2)
    values = function(region.points[inside])
    extremes = inside[[values.argmin(), values.argmax()]]
    gaps = np.abs(region.points[extremes, :, None] - region.bounds)
    at_wall = np.any(gaps <= WALL_MARGIN * np.diff(region.intervals(delta_chi2)), axis=(1, 2))
    return Extent(function(region.points[extremes]), at_wall, _beside_failure(region, extremes))


def cloud_spread(region: PosterRegion, n: int, delta_chi2: float) -> np.ndarray:
    """Return up to `n` of those calls' points: the best, then each far from those before it."""
    inside = calls_inside(region, delta_chi2)
    unit = to_unit_cube(region.points[inside], region.bounds)
    return region.points[inside[spread_order(unit, min(n, len(inside)))]]


def _beside_failure(region: PosterRegion, calls: np.ndarray) -> np.ndarray:
    """Return whether a failed call is among the 2 d nearest to each of `calls`."""
    unit = to_unit_cube(region.points, region.bounds)
    distances = squared_distances(unit[calls.ravel()], unit)
    nearest = np.argsort(distances, axis=1)[:, : 1 + 2 * len(region.bounds)]
    return np.isnan(region.chi2[nearest]).any(axis=1).reshape(calls.shape)
