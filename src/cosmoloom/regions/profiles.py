"""Profile likelihoods of a surrogate: the least chi2 with one or two parameters held."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import RectBivariateSpline

from cosmoloom.regions.boundary import Patch, cast_rays
from cosmoloom.regions.kernels import squared_distances
from cosmoloom.regions.newton import minimise

# Per side of a 2-D profile. A bicubic spline, exact for a Gaussian, fills in between.
_NODES = 23
_RAYS = 256
_TOLERANCE = 2e-5


def profile(
    patch: Patch, held: Sequence[int], values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the least chi2, ``(n,)``, with the parameters `held` at `values`, ``(n, len(held))``.

    Each minimisation starts twice: from the best fit, and from the nearest point of the boundary.
    """
    surrogate, held = patch.surrogate, list(held)
    frame = surrogate.frame
    covariance = frame.axes.T @ frame.axes[:, held]
    follow = np.linalg.solve(covariance[held], covariance.T)  # how the others move with the held
    edge, extents = cast_rays(patch, _RAYS, rng), frame.extents[held]
    offsets = (edge - frame.centre)[:, held] / extents, (values - frame.centre[held]) / extents
    nearest = edge[squared_distances(*offsets).argmin(axis=0)]
    origins = np.stack([np.broadcast_to(frame.centre, nearest.shape), nearest])
    starts = np.clip(origins + (values - origins[..., held]) @ follow, 0, 1)
    starts[..., held] = values
    _, rises = minimise(
        lambda points, _: surrogate.taylor(points),
        starts.reshape(-1, len(frame.centre)),
        frame.metric,
        tolerance=_TOLERANCE,
        fixed=np.isin(np.arange(len(frame.centre)), held),
    )
    return surrogate.chi2_centre + frame.height * rises.reshape(2, -1).min(axis=0)


def profile_surface(
    patch: Patch, held: tuple[int, int], spans: np.ndarray, rng: np.random.Generator
) -> RectBivariateSpline:
    """Return the profile over the rectangle `spans`, ``(2, 2)``; it is constant beyond."""
    x, y = (np.linspace(low, high, _NODES) for low, high in spans)
    nodes = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)
    return RectBivariateSpline(x, y, profile(patch, held, nodes, rng).reshape(_NODES, _NODES))
