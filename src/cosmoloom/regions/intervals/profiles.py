"""Profile likelihoods of a surrogate: the least chi2 with one or two parameters held."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import RectBivariateSpline

from cosmoloom.regions.intervals.boundary import Patch, cast_rays
from cosmoloom.regions.surrogate.cuts import PRECISION
from cosmoloom.regions.surrogate.kernels import squared_distances
from cosmoloom.regions.surrogate.newton import minimise

# Per side of a 2-D profile. A bicubic spline, exact for a Gaussian, fills in between.
_NODES = 23, 45
_FEWER_NODES, _MANY_PARAMETERS = (13, 25, 49), 20
# The next size is tried if a spline through every other node misses chi2 by this, as at a kink.
_COARSE_MISFIT, _CONTOURED = 0.5, 10.0  # above the second, a rise, it may miss by ever more
_RAYS = 256
# These three are in units of the ellipsoid, in which the region is about the unit ball.
_TOLERANCE, _APART, _HIGHEST_OF_INTEREST = 2e-5, 0.3, 3.0


def profile(
    patch: Patch, held: Sequence[int], grid: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the least chi2, and its point, with `held` at each node of `grid`, ``(..., n_held)``.

    Each minimisation starts from the best fit and from the nearest point of the boundary. Where
    neighbouring nodes end far apart, as on opposite walls, each then tries the other's answer.
    """
    surrogate, held = patch.surrogate, list(held)
    ellipsoid, values = surrogate.ellipsoid, grid.reshape(-1, len(held))
    covariance = ellipsoid.axes.T @ ellipsoid.axes[:, held]
    follow = np.linalg.solve(covariance[held], covariance.T)  # how the others move with the held
    fixed = np.isin(np.arange(len(ellipsoid.centre)), held)
    points, rises = np.tile(ellipsoid.centre, (len(values), 1)), np.full(len(values), np.inf)

    def carried(origins: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        moved = np.clip(origins + (values[nodes] - origins[:, held]) @ follow, 0, 1)
        moved[:, held] = values[nodes]
        return moved

    def improve(origins: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Minimise at `nodes`, which may repeat; return those whose answer has changed."""
        found, rise = minimise(
            lambda trials, _: surrogate.taylor(trials),
            carried(origins, nodes),
            ellipsoid.metric,
            tolerance=_TOLERANCE,
            fixed=fixed,
            cuts=surrogate.cuts,
        )
        better = np.flatnonzero(rise < rises[nodes] - 10 * _TOLERANCE)
        better = better[np.argsort(rise[better], kind="stable")]
        changed, first = np.unique(nodes[better], return_index=True)
        points[changed], rises[changed] = found[better[first]], rise[better[first]]
        return changed

    edge, extents = cast_rays(patch, _RAYS, rng), ellipsoid.extents[held]
    offsets = (
        (edge - ellipsoid.centre)[:, held] / extents,
        (values - ellipsoid.centre[held]) / extents,
    )
    origins = np.vstack([points, edge[squared_distances(*offsets).argmin(axis=0)]])
    changed = improve(origins, np.tile(np.arange(len(values)), 2))
    neighbours = _neighbours(grid.shape[:-1])
    while len(changed):
        sources, nodes = neighbours[:, np.isin(neighbours, changed).any(axis=0)]
        gaps = (carried(points[sources], nodes) - points[nodes]) @ ellipsoid.whitening
        apart = (np.linalg.norm(gaps, axis=1) > _APART) & (rises[sources] < _HIGHEST_OF_INTEREST)
        changed = improve(points[sources[apart]], nodes[apart])
    return surrogate.chi2_centre + ellipsoid.height * rises.reshape(grid.shape[:-1]), points


def profile_curve(
    patch: Patch, held: int, values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the profile at `values` of one parameter; infinite beyond a cut."""
    chi2, points = profile(patch, [held], values[:, None], rng)
    return np.where(patch.surrogate.cuts.excess(points) > PRECISION, np.inf, chi2)


def _neighbours(shape: tuple[int, ...]) -> np.ndarray:
    """Return the flat indices, ``(2, n)``, of every ordered pair of adjacent nodes."""
    indices = np.arange(np.prod(shape)).reshape(shape)
    lines = [np.moveaxis(indices, axis, 0) for axis in range(len(shape))]
    pairs = np.hstack([[line[:-1].ravel(), line[1:].ravel()] for line in lines])
    return np.hstack([pairs, pairs[::-1]])


def profile_surface(
    patch: Patch,
    held: tuple[int, int],
    spans: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the profile, ``(len(x), len(y))``: constant beyond `spans`, infinite beyond a cut."""
    surrogate, level = patch.surrogate, patch.surrogate.chi2_centre + patch.rise
    for n_nodes in _NODES if len(surrogate.ellipsoid.centre) <= _MANY_PARAMETERS else _FEWER_NODES:
        nodes = [np.linspace(low, high, n_nodes) for low, high in spans]
        chi2, points = profile(patch, held, _mesh(*nodes), rng)
        coarse = RectBivariateSpline(*(each[::2] for each in nodes), chi2[::2, ::2])(*nodes)
        lower = np.minimum(coarse, chi2)
        allowed = _COARSE_MISFIT * np.maximum((lower - surrogate.chi2_centre) / _CONTOURED, 1) ** 2
        if np.all((np.abs(coarse - chi2) < allowed)[lower < level]):
            surface = RectBivariateSpline(*nodes, chi2)(x, y)
            break
    else:  # a spline would ring beside a thin valley, and draw islands there
        return _exact_surface(patch, held, x, y, rng)
    if not surrogate.cuts:
        return surface
    rows, columns = (
        np.abs(a[:, None] - b).argmin(axis=1) for a, b in zip((x, y), nodes, strict=True)
    )
    points = points.reshape(n_nodes, n_nodes, -1)[np.ix_(rows, columns)]
    points[..., held] = _mesh(x, y)
    fixed = np.isin(np.arange(points.shape[-1]), held)
    points = surrogate.cuts.project(np.vstack(points), surrogate.ellipsoid.metric, fixed)
    return np.where(
        surrogate.cuts.excess(points).reshape(surface.shape) > PRECISION, np.inf, surface
    )


def _exact_surface(
    patch: Patch, held: tuple[int, int], x: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    chi2, points = profile(patch, held, _mesh(x, y), rng)
    return np.where(
        patch.surrogate.cuts.excess(points).reshape(chi2.shape) > PRECISION, np.inf, chi2
    )


def _mesh(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)
