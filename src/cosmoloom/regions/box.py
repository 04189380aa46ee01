"""The box of parameters that a search covers, and its map to the unit cube."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.runtime.errors import InputError

MAX_PARAMETERS = 40
"""A full quadratic in 40 parameters already has 861 terms, each costing a call."""


def checked_bounds(bounds: ArrayLike, most: int = MAX_PARAMETERS) -> np.ndarray:
    """Return `bounds` as a ``(d, 2)`` array of finite, increasing pairs, or refuse them."""
    expected = "expected one [low, high] pair of numbers for each parameter, shape (d, 2)"
    try:
        box = np.array(bounds, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"bounds are not a table of numbers; {expected}") from error
    if box.ndim != 2 or box.shape[1] != 2 or len(box) == 0:
        raise InputError(f"bounds have shape {box.shape}; {expected}")
    if len(box) > most:
        raise InputError(
            f"bounds name {len(box)} parameters; at most {most} can be searched, so fix the others"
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


@dataclass(frozen=True)
class Box:
    """Where a search may go. It works in the unit cube, over which the prior is flat."""

    bounds: np.ndarray
    log: np.ndarray
    """Which parameters, ``(d,)``, are searched in their logarithm."""
    allows: Callable[[np.ndarray], np.ndarray] | None = None
    """Maps points ``(n, d)`` to whether each lies within the cuts that the caller has stated."""

    def to_cube(self, points: np.ndarray) -> np.ndarray:
        """Map `points`, ``(..., d)``, to the unit cube."""
        return to_unit_cube(self._scaled(points), self._scaled(self.bounds.T).T)

    def from_cube(self, cube: np.ndarray) -> np.ndarray:
        """Map points of the unit cube, ``(..., d)``, to the box; walls map to walls exactly."""
        points = from_unit_cube(cube, self._scaled(self.bounds.T).T)
        if not self.log.any():
            return points
        points[..., self.log] = np.exp(points[..., self.log])
        low, high = self.bounds.T
        return np.select([cube <= 0, cube >= 1], [low, high], np.clip(points, low, high))

    def is_allowed(self, cube: np.ndarray) -> np.ndarray:
        """Return whether each point of the unit cube, ``(n, d)``, lies within the stated cuts."""
        if self.allows is None or not len(cube):
            return np.ones(len(cube), dtype=bool)
        answer = np.asarray(self.allows(self.from_cube(cube)))
        if answer.shape != (len(cube),) or answer.dtype != bool:
            raise InputError(
                f"allows returned {answer.dtype} of shape {answer.shape} for {len(cube)} points; "
                "expected True or False for each row, as from `points[:, 0] < points[:, 1]`"
            )
        return answer

    def bisect(self, pairs: np.ndarray, n_steps: np.ndarray | float) -> np.ndarray:
        """Close in on a stated cut from `pairs`, ``(n, 2, d)``: an allowed point and one not."""
        pairs, remaining = pairs.copy(), np.broadcast_to(n_steps, len(pairs))
        while len(rows := np.flatnonzero(remaining > 0)):
            middle, remaining = pairs[rows].mean(axis=1), remaining - 1
            pairs[rows, 1 - self.is_allowed(middle)] = middle
        return pairs

    def drawn_back(self, cube: np.ndarray, anchor: np.ndarray) -> np.ndarray:
        """Return `cube`, ``(n, d)``, with any point beyond a stated cut drawn towards `anchor`."""
        cube, beyond = cube.copy(), ~self.is_allowed(cube)
        pairs = np.stack(np.broadcast_arrays(anchor, cube), axis=1)[beyond]
        cube[beyond] = self.bisect(pairs, 30)[:, 0]
        return cube

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        scaled = np.array(points, dtype=float)
        scaled[..., self.log] = np.log(scaled[..., self.log])
        return scaled


def checked_box(
    bounds: ArrayLike,
    log: Sequence[int] = (),
    allows: Callable[[np.ndarray], np.ndarray] | None = None,
    *,
    most: int = MAX_PARAMETERS,
) -> Box:
    """Return the box in which the parameters numbered in `log` are logarithmic, or refuse it."""
    table, indices = checked_bounds(bounds, most), np.atleast_1d(log)
    if indices.size and (indices.dtype.kind not in "iu" or np.any(indices // len(table) != 0)):
        raise InputError(f"log is {log!r}; expected numbers of parameters, 0 to {len(table) - 1}")
    is_log = np.isin(np.arange(len(table)), indices)
    for index in np.flatnonzero(is_log & (table[:, 0] <= 0)):
        raise InputError(
            f"log names parameter {index}, whose bounds start at {table[index, 0]:g}; "
            "expected bounds above 0"
        )
    if allows is not None and not callable(allows):
        raise InputError(f"allows is a {type(allows).__name__}; expected a callable of points")
    return Box(table, is_log, allows)
