"""Points on the boundary of a surrogate's region: along rays, and at the ends of intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.box import MAX_PARAMETERS
from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.connections import connected, downhill, valley_floors
from cosmoloom.regions.surrogate.cuts import ON_CUT
from cosmoloom.regions.surrogate.newton import Taylor, minimise

_RAY_STEPS = 10
_RAY_TOLERANCE = 5e-3
_ISLAND_STARTS = 48
_MULTIPLIER_UPDATES = 20
_END_TOLERANCE, _ROUGH_TOLERANCE = 5e-4, 0.2
# Of the penalty outside the region: stiffer converges in fewer updates, each of more steps.
_STIFFNESS, _STIFFEST = 4.0, 1e3

Goal = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps points ``(n, d)`` to the values ``(n, g)`` and gradients ``(n, g, d)`` of g quantities."""


class Patch(NamedTuple):
    """Where `surrogate` rises by less than `rise`, around the points `inside`, ``(n, d)``."""

    surrogate: Surrogate
    inside: np.ndarray
    rise: float


def coordinates(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the parameters themselves as a `Goal`."""
    n_points, n_parameters = points.shape
    return points, np.broadcast_to(np.eye(n_parameters), (n_points, n_parameters, n_parameters))


def random_directions(n_directions: int, n_dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Return unit vectors, ``(n_directions, n_dimensions)``, uniform on the sphere."""
    directions = rng.normal(size=(n_directions, n_dimensions))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def cast_rays(patch: Patch, n_rays: int, rng: np.random.Generator) -> np.ndarray:
    """Return `n_rays` random points of the boundary, which a wall or a cut may form.

    Half of the rays leave from the first point inside, the best fit. The others leave from any,
    and so see around the bends of a valley. A ray that meets either slides along it.
    """
    surrogate, inside, rise = patch
    ellipsoid, cuts = surrogate.ellipsoid, surrogate.cuts
    chosen = rng.integers(len(inside), size=n_rays) * (np.arange(n_rays) % 2)
    origins, depth = inside[chosen], (surrogate.rise(inside) / rise - 1)[chosen]
    headings = random_directions(n_rays, len(ellipsoid.centre), rng) @ ellipsoid.axes
    # Regula falsi in the squared length, in which a Gaussian rises linearly.
    near, far = np.zeros((2, n_rays)), np.full((2, n_rays), np.inf)  # squared length, misfit
    near[1] = np.minimum(depth, -_RAY_TOLERANCE)
    squared = np.full(n_rays, rise / ellipsoid.height)
    points, rows = origins.copy(), np.arange(n_rays)
    for _ in range(_RAY_STEPS):
        trials = np.clip(origins[rows] + np.sqrt(squared[rows, None]) * headings[rows], 0, 1)
        trials = cuts.project(trials, ellipsoid.metric)
        misfit = np.where(cuts.excess(trials) > ON_CUT, 1, surrogate.rise(trials) / rise - 1)
        outside = misfit > 0
        points[rows[misfit < _RAY_TOLERANCE]] = trials[misfit < _RAY_TOLERANCE]
        far[:, rows[outside]] = squared[rows[outside]], misfit[outside]
        near[:, rows[~outside]] = squared[rows[~outside]], misfit[~outside]
        rows = rows[np.abs(misfit) > _RAY_TOLERANCE]
        if not len(rows):
            break
        squared[rows] = _next_guess(near[:, rows], far[:, rows], depth[rows])
    return points


def _next_guess(near: np.ndarray, far: np.ndarray, depth: np.ndarray) -> np.ndarray:
    growth = np.clip(depth / np.minimum(depth - near[1], -1e-9), 1.1, 4)
    fraction = np.clip(near[1] / (near[1] - far[1]), 0.1, 0.9)
    return np.where(np.isinf(far[0]), growth * near[0], near[0] + fraction * (far[0] - near[0]))


def islands(patch: Patch, rng: np.random.Generator) -> np.ndarray:
    """Return dips of the surrogate below the level that are cut off from the patch, ``(n, d)``.

    Each is another mode close by, or an artefact of extrapolation: only a call can tell.
    """
    surrogate, inside, rise = patch
    ellipsoid, level = surrogate.ellipsoid, surrogate.chi2_centre + rise
    directions = random_directions(_ISLAND_STARTS, len(ellipsoid.centre), rng)
    starts = rng.uniform(0.5, 1, (_ISLAND_STARTS, 1)) * directions
    z = surrogate.trusted.centre + starts @ surrogate.trusted.axes
    dips = downhill(surrogate, np.clip(ellipsoid.centre + z @ ellipsoid.axes, 0, 1))
    dips = dips[np.unique(ellipsoid.whiten(dips).round(1), axis=0, return_index=True)[1]]
    dips = dips[(surrogate.chi2(dips) < level) & (surrogate.cuts.excess(dips) < ON_CUT)]
    return dips[~connected(surrogate, inside, dips, surrogate.chi2(dips), level)]


def extremes(
    patch: Patch,
    rng: np.random.Generator,
    *,
    goal: Goal = coordinates,
    n_starts: int = 4,
    precise: bool = True,
) -> np.ndarray:
    """Return the points of the region where each quantity is least and greatest, ``(g, 2, d)``.

    Each is climbed to from `n_starts` places.
    Unless `precise`, the points are only near the extremes, and may lie a little outside.
    """
    surrogate, inside, rise = patch
    cloud = np.vstack([inside, cast_rays(patch, 32 * n_starts, rng)])
    if cloud.shape[1] > MAX_PARAMETERS:  # no random ray comes near an end
        cloud = np.vstack([cloud, _towards_ends(patch, goal)])
    values = goal(cloud)[0]
    signs = np.array([-1.0, 1.0])
    scores = (values[:, :, None] * signs).reshape(len(cloud), -1)
    groups = np.array_split(rng.permutation(len(cloud)), n_starts)
    starts = cloud[np.concatenate([group[scores[group].argmax(axis=0)] for group in groups])]
    quantity = np.arange(len(starts)) // 2 % values.shape[1]
    half_widths = np.maximum(np.ptp(values, axis=0) / 2, np.finfo(float).tiny ** 0.25)
    gain = np.resize(signs, len(starts)) / half_widths[quantity]

    def score(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = (part[np.arange(len(rows)), quantity[rows]] for part in goal(points))
        return gain[rows] * value, gain[rows, None] * gradient

    points = _climb(patch, starts, score, precise=precise)
    if precise:
        level = surrogate.chi2_centre + rise * (1 + _RAY_TOLERANCE)
        cut_off = ~connected(surrogate, inside, points, surrogate.chi2(points), level)
        if cut_off.any():  # it may lie round a bend; if not, the best point that is joined serves
            floors = valley_floors(surrogate, inside[0], points[cut_off])
            others = np.vstack([points[cut_off], floors, cloud[len(inside) :]])
            chi2 = surrogate.chi2(others)
            joined = connected(surrogate, inside, others, chi2, level) & (chi2 <= level)
            others = np.vstack([inside, others[joined & (surrogate.cuts.excess(others) < ON_CUT)]])
            scores = (goal(others)[0][:, :, None] * signs).reshape(len(others), -1)
            points[cut_off] = others[np.tile(scores.argmax(axis=0), n_starts)[cut_off]]
    best = score(points, np.arange(len(points)))[0].reshape(n_starts, -1).argmax(axis=0)
    ends = points.reshape(n_starts, len(best), -1)[best, np.arange(len(best))]
    return ends.reshape(values.shape[1], 2, -1)


def _towards_ends(patch: Patch, goal: Goal) -> np.ndarray:
    """Return points of the region on the way to where a Gaussian's extremes would lie."""
    surrogate, best, ellipsoid = patch.surrogate, patch.inside[:1], patch.surrogate.ellipsoid
    z = goal(best)[1][0] @ ellipsoid.axes.T
    z *= np.sqrt(patch.rise / ellipsoid.height) / (np.linalg.norm(z, axis=1)[:, None] + 1e-300)
    shares = np.outer([0.99, 0.9, 0.6], [-1, 1]).reshape(-1, 1, 1)
    points = np.clip(best + np.vstack(shares * (z @ ellipsoid.axes)), 0, 1)
    return points[(surrogate.rise(points) <= patch.rise) & (surrogate.cuts.excess(points) <= 0)]


def _climb(
    patch: Patch,
    starts: np.ndarray,
    score: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    *,
    precise: bool,
) -> np.ndarray:
    """Return the point of the region with the greatest `score` above each of `starts`.

    This is the exponential method of multipliers (Tseng & Bertsekas 1993): minimise
    ``weight * exp(k * misfit) / k - score``, and change the weight until the point lies on the
    boundary, or a wall or cut stops it.
    """
    surrogate, _, rise = patch
    height = surrogate.ellipsoid.height / rise
    weight = np.full(len(starts), 0.5)  # exact for a Gaussian
    stiffness, last_misfit = np.full(len(starts), _STIFFNESS), np.full(len(starts), np.inf)
    points, within, active = starts.copy(), starts.copy(), np.arange(len(starts))

    def penalised(trials: np.ndarray, among_active: np.ndarray) -> Taylor:
        rows = active[among_active]
        value, gradient = score(trials, rows)
        (heights, slope, curvature), k = surrogate.taylor(trials), stiffness[rows]
        force = weight[rows] * np.exp(np.minimum(k * (height * heights - 1), 50))
        outer = (k * height)[:, None, None] * slope[:, :, None] * slope[:, None]
        return Taylor(
            force / k - value,
            height * force[:, None] * slope - gradient,
            height * force[:, None, None] * (curvature + outer),
        )

    metric, tolerance = height * surrogate.ellipsoid.metric, 1e-7 if precise else 1e-3
    for _ in range(_MULTIPLIER_UPDATES if precise else 2):
        before = points[active]
        points[active] = minimise(
            penalised, before, metric, tolerance=tolerance, cuts=surrogate.cuts
        )[0]
        misfit = surrogate.rise(points[active]) / rise - 1
        kept = active[misfit < (_RAY_TOLERANCE if precise else _ROUGH_TOLERANCE)]
        within[kept] = points[kept]
        change = np.clip(stiffness[active] * misfit, -_STIFFNESS, _STIFFNESS)
        moves = (points[active] - before) @ surrogate.ellipsoid.whitening
        stopped = (change < -0.4) & (np.linalg.norm(moves, axis=1) < ON_CUT * height**-0.5)
        # A point that lingers on a shelf, or in a dip outside, goes back under a stiffer penalty.
        lingers = misfit / last_misfit[active] > 0.5
        weight[active] *= np.exp(change)
        last_misfit[active] = np.where(lingers | (misfit == 0), np.inf, misfit)
        again = active[lingers & ~stopped]
        points[again], stiffness[again] = within[again], np.minimum(4 * stiffness[again], _STIFFEST)
        active = active[(np.abs(misfit) > _END_TOLERANCE) & ~stopped]
        if not len(active):
            break
    return within
