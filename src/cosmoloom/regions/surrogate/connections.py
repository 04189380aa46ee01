"""Which points a surrogate puts in one connected piece of a region."""

import numpy as np

from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.kernels import squared_distances
from cosmoloom.regions.surrogate.newton import minimise

_ALONG_PATH = np.array([0.2, 0.4, 0.6, 0.8])[:, None, None]
_ALONG_VALLEY = np.linspace(0, 1, 17)[1:, None, None]


def downhill(
    surrogate: Surrogate, points: np.ndarray, fixed: np.ndarray | None = None
) -> np.ndarray:
    """Return the surrogate's local minimum below each of `points`, ``(n, d)``."""
    return minimise(
        lambda trials, _: surrogate.taylor(trials),
        points,
        surrogate.ellipsoid.metric,
        tolerance=1e-6,
        fixed=fixed,
        cuts=surrogate.cuts,
    )[0]


def valley_floors(surrogate: Surrogate, root: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return low points on the way from `root` to each of `ends`, to link them round a bend.

    Points of the straight path slide down, with the parameter held that changes most along it.
    """
    ellipsoid, floors = surrogate.ellipsoid, []
    ends = ends[np.unique(ellipsoid.whiten(ends).round(1), axis=0, return_index=True)[1]]
    leading = np.argmax(np.abs(ends - root) / ellipsoid.extents, axis=1)
    for held in np.unique(leading):
        path = np.vstack(root + _ALONG_VALLEY * (ends[leading == held] - root))
        floors.append(downhill(surrogate, path, fixed=np.arange(len(root)) == held))
    return np.vstack(floors)


def connected(
    surrogate: Surrogate, roots: np.ndarray, points: np.ndarray, chi2: np.ndarray, level: float
) -> np.ndarray:
    """Return which of `points` can be reached from `roots` without rising above `level`.

    A point whose `chi2` is higher may be reached, but leads no further. Straight paths are tried
    first. In a thin curved valley they fail, so the points left over slide down and try again.
    """
    joined = _linked(surrogate, roots, points, chi2, level)
    if not joined.all():
        roots = np.vstack([roots, points[joined & (chi2 < level)]])
        slid = downhill(surrogate, points[~joined])
        joined[~joined] = _linked(surrogate, roots, slid, surrogate.chi2(slid), level)
    return joined


def _linked(
    surrogate: Surrogate, roots: np.ndarray, points: np.ndarray, chi2: np.ndarray, level: float
) -> np.ndarray:
    whiten = surrogate.ellipsoid.whiten
    joined = np.zeros(len(points), dtype=bool)
    while len(roots) and len(waiting := np.flatnonzero(~joined)):
        partners = roots[squared_distances(whiten(points[waiting]), whiten(roots)).argmin(axis=1)]
        paths = partners + _ALONG_PATH * (points[waiting] - partners)
        highest = surrogate.chi2(np.vstack(paths)).reshape(len(paths), -1).max(axis=0)
        reached = waiting[highest <= np.maximum(level, chi2[waiting])]
        joined[reached] = True
        roots = points[reached[chi2[reached] < level]]
    return joined
