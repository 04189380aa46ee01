"""Many small minimisations in the unit cube at once, by damped Newton steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.surrogate.cuts import ON_CUT, Cuts

_MAX_STEPS = 60
_WALL_PASSES = 4
_FIRST_DAMPING = 1e-3
_DAMPING_AFTER_REFUSAL = 0.1


class Taylor(NamedTuple):
    """Values ``(n,)``, gradients ``(n, d)`` and Hessians ``(n, d, d)`` at n points."""

    value: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray


Objective = Callable[[np.ndarray, np.ndarray], Taylor]
"""Maps points ``(n, d)``, and the index ``(n,)`` of the problem that each belongs to."""


def minimise(
    objective: Objective,
    starts: np.ndarray,
    metric: np.ndarray,
    *,
    tolerance: float,
    fixed: np.ndarray | None = None,
    cuts: Cuts | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the local minimum in the unit cube below each of `starts`, and its value.

    `metric`, ``(d, d)``, is the Hessian to expect, and shapes the damping (Levenberg-Marquardt).
    Coordinates marked in `fixed`, ``(d,)``, stay as they start. A problem is solved when its
    next step promises less than `tolerance`. Each answer lies within the `cuts`, if it can.
    """
    points = cuts.project(starts, metric, fixed) if cuts else np.array(starts)
    rows = np.arange(len(points))
    value, gradient, hessian = objective(points, rows)
    damping = np.full(len(points), _FIRST_DAMPING)
    for _ in range(_MAX_STEPS):
        here, slope = points[rows], gradient[rows]
        held = ((here <= 0) & (slope > 0)) | ((here >= 1) & (slope < 0))
        if cuts:  # a cut can push a point off its wall
            held &= (cuts.excess(here) < -ON_CUT)[:, None]
        if fixed is not None:
            held |= fixed
        curvature = _positive(hessian[rows], held, metric) + damping[rows, None, None] * metric
        trials, promise = _step_within_walls(here, slope, curvature, held)
        if cuts and (met := cuts.excess(trials) > 0).any():
            trials[met] = cuts.step(here[met], slope[met], curvature[met], held[met])
            step = (trials - here)[met]
            bend = (curvature[met] @ step[:, :, None])[:, :, 0]
            promise[met] = np.abs(np.sum(step * (slope[met] + bend / 2), axis=1))
            trials[met] = cuts.project(trials[met], metric, fixed)
        unsolved = promise > tolerance
        rows, trials = rows[unsolved], trials[unsolved]
        if not len(rows):
            break
        trial = objective(trials, rows)
        better = trial.value < value[rows]
        if cuts:
            better &= cuts.excess(trials) < np.maximum(cuts.excess(points[rows]), 0) + ON_CUT / 10
        moved, refused = rows[better], rows[~better]
        points[moved] = trials[better]
        value[moved], gradient[moved], hessian[moved] = (part[better] for part in trial)
        damping[moved] /= 5
        damping[refused] = np.maximum(8 * damping[refused], _DAMPING_AFTER_REFUSAL)
    return points, value


def absolute(matrices: np.ndarray) -> np.ndarray:
    """Return symmetric `matrices`, ``(..., d, d)``, with every eigenvalue made positive."""
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return (vectors * np.abs(eigenvalues)[..., None, :]) @ np.swapaxes(vectors, -1, -2)


def _positive(hessian: np.ndarray, held: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Return Hessians of the free coordinates whose steps lead away from saddles."""
    units = np.sqrt(np.outer(np.diag(metric), np.diag(metric)))
    scaled = _restricted(hessian / units, held)
    try:
        np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:
        scaled = absolute(scaled)
    return scaled * units


def _restricted(matrices: np.ndarray, held: np.ndarray) -> np.ndarray:
    return np.where(held[:, :, None] | held[:, None], np.eye(held.shape[1]), matrices)


def _step_within_walls(
    points: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Newton's next points, and the fall that a step ignoring new walls would bring.

    A coordinate that would leave the cube is put on its wall, and the others are solved again.
    """
    trials, held = points.copy(), held.copy()
    rows = np.arange(len(points))
    for attempt in range(_WALL_PASSES):
        moved = (trials[rows] - points[rows])[:, :, None]
        slope = np.where(held[rows], 0, gradient[rows] + (curvature[rows] @ moved)[:, :, 0])
        step = -np.linalg.solve(_restricted(curvature[rows], held[rows]), slope[:, :, None])[
            :, :, 0
        ]
        if attempt == 0:
            promise = -np.sum(slope * step, axis=1) / 2
        target = trials[rows] + step
        outside = (target < 0) | (target > 1)
        trials[rows] = np.clip(target, 0, 1)
        held[rows] |= outside
        rows = rows[outside.any(axis=1)]
        if not len(rows):
            break
    return trials, promise
