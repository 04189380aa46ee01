"""The first calls: around the caller's start if there is one, else around the middle of the box."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.regions.box import Box
from cosmoloom.runtime.errors import InputError

# Half-widths of the first calls: in the unit cube, without and with a start; and in steps.
_WIDE, _NEAR_START, _IN_STEPS = 0.25, 0.05, 3.0
_MOST_DRAWS = 2**17


class Opening(NamedTuple):
    """The middle and the half-widths, each ``(d,)``, of the first calls in the unit cube."""

    middle: np.ndarray
    half_widths: np.ndarray

    def points(self, box: Box, n_points: int, rng: np.random.Generator) -> np.ndarray:
        """Return the middle and points around it; beyond a stated cut, others in their place."""
        low, high = np.clip(self.middle + np.outer([-1, 1], self.half_widths), 0, 1)
        points = rng.uniform(low, high, (n_points, len(low)))
        points[0] = self.middle
        points, n_drawn = points[box.is_allowed(points)], n_points
        while len(points) < n_points and n_drawn < _MOST_DRAWS:
            if n_drawn >= 64 * n_points:
                low, high = np.zeros_like(low), np.ones_like(high)
            drawn, n_drawn = rng.uniform(low, high, (n_drawn, len(low))), 2 * n_drawn
            points = np.vstack([points, drawn[box.is_allowed(drawn)]])
        if not len(points):
            raise InputError(
                f"the cuts exclude all of {n_drawn:,} random points in the box; "
                "narrow the bounds, or give a start that they allow"
            )
        return points[:n_points]


def checked_opening(box: Box, start: ArrayLike | None, steps: ArrayLike | None) -> Opening:
    """Return the opening for a `start` and `steps` in the box's units, NaN where unknown."""
    (low, high), d = box.bounds.T, len(box.bounds)
    start, steps = _vector("start", start, d), _vector("steps", steps, d)
    for index in np.flatnonzero((start < low) | (start > high)):
        raise InputError(
            f"start of parameter {index} is {start[index]:g}; "
            f"expected a value within its bounds [{low[index]:g}, {high[index]:g}]"
        )
    for index in np.flatnonzero((steps <= 0) | np.isinf(steps)):
        raise InputError(f"steps of parameter {index} is {steps[index]:g}; expected a size above 0")
    middle = np.where(np.isnan(start), 0.5, box.to_cube(start))
    in_cube = np.abs(box.to_cube(box.from_cube(middle) + steps) - middle)
    default = np.where(np.isnan(start), _WIDE, _NEAR_START)
    return Opening(
        middle, np.where(np.isnan(steps), default, np.minimum(_IN_STEPS * in_cube, _WIDE))
    )


def _vector(name: str, values: ArrayLike | None, d: int) -> np.ndarray:
    try:
        vector = np.array([None] * d if values is None else values, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.shape != (d,):
        raise InputError(f"{name} is {values!r}; expected {d} numbers, with NaN for any unknown")
    return vector
