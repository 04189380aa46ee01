"""The box of parameters that a search covers, and its map to the unit cube."""

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.runtime.errors import InputError

MAX_PARAMETERS = 40
"""A full quadratic in 40 parameters already has 861 terms, each costing a call."""


def checked_bounds(bounds: ArrayLike) -> np.ndarray:
    """Return `bounds` as a ``(d, 2)`` array of finite, increasing pairs, or refuse them."""
    expected = "expected one [low, high] pair of numbers for each parameter, shape (d, 2)"
    try:
        box = np.array(bounds, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"bounds are not a table of numbers; {expected}") from error
    if box.ndim != 2 or box.shape[1] != 2 or len(box) == 0:
        raise InputError(f"bounds have shape {box.shape}; {expected}")
    if len(box) > MAX_PARAMETERS:
        raise InputError(
            f"bounds name {len(box)} parameters; at most {MAX_PARAMETERS} can be searched, "
            "so fix the others"
        )
    for index, (low, high) in enumerate(box.tolist()):
        if not 0 < high - low < np.inf:
            raise InputError(
                f"bounds of parameter {index} are [{low:g}, {high:g}]; expected finite low < high "
                "(to fix a parameter, leave it out)"
            )
    return box


def to_unit_cube(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Map `points`, ``(..., d)``, from the box to the unit cube."""
    return (points - bounds[:, 0]) / (bounds[:, 1] - bounds[:, 0])


def from_unit_cube(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Map `points`, ``(..., d)``, from the unit cube to the box; walls map to walls exactly."""
    low, high = bounds.T
    return np.clip(low * (1 - points) + high * points, low, high)
