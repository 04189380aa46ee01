"""Sliding along the edge of the ground where calls fail, when chi2 falls towards it."""

import numpy as np
from scipy.optimize import nnls

from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.surrogate.newton import Taylor, minimise

# Of the penalty beyond the edge, per squared unit of the ellipsoid: steep beside chi2's own 1.
_STIFFNESS = 1e4
# Makes the plane's offset nearly free in a problem that penalises every coefficient alike.
_OFFSET_SCALE = 10.0
_NEAREST_PER_PARAMETER = 8


def lowest_before_failures(basin: Basin) -> np.ndarray:
    """Return the surrogate's minimum on this side of the failed calls nearby, as ``(1, d)``.

    The edge is taken to be the plane of widest margin, so a call there halves the doubt about it
    whether it fails or not. If no plane divides the calls, the result is empty.
    """
    history, surrogate = basin.history, basin.surrogate
    ellipsoid, failed = surrogate.ellipsoid, np.isnan(history.chi2)
    z = ellipsoid.whiten(history.points)
    order = np.argsort(np.linalg.norm(z, axis=1), kind="stable")
    n_nearest = _NEAREST_PER_PARAMETER * history.n_parameters
    plane = _widest_plane(z[order[failed[order]][:n_nearest]], z[order[~failed[order]][:n_nearest]])
    if plane is None:
        return np.empty((0, history.n_parameters))
    normal, offset = ellipsoid.whitening @ plane[0], plane[1]

    def penalised(points: np.ndarray, _: np.ndarray) -> Taylor:
        value, gradient, hessian = surrogate.taylor(points)
        excess = (points - ellipsoid.centre) @ normal - offset
        stiffness = _STIFFNESS * (excess > 0)
        return Taylor(
            value + stiffness * excess**2 / 2,
            gradient + np.outer(stiffness * excess, normal),
            hessian + stiffness[:, None, None] * np.outer(normal, normal),
        )

    return minimise(penalised, ellipsoid.centre[None], ellipsoid.metric, tolerance=1e-6)[0]


def _widest_plane(beyond: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return the unit normal and offset of the plane that best divides two sets, if one does.

    This is least-distance programming (Lawson & Hanson 1974, chapter 23).
    """
    if not len(beyond):
        return None
    signs = np.repeat([1.0, -1.0], [len(beyond), len(before)])
    points = np.vstack([beyond, before])
    system = np.vstack([signs * points.T, -signs * _OFFSET_SCALE, np.ones(len(signs))])
    target = np.eye(len(system))[-1]
    weights, misfit = nnls(system, target)
    if misfit < 1e-6:
        return None
    *normal, offset, _ = system @ weights - target
    length = np.linalg.norm(normal)
    return np.array(normal) / length, float(offset * _OFFSET_SCALE / length)
