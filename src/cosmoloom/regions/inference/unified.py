"""The unified intervals of Feldman & Cousins (1998), from one parameter's profile.

A value is accepted if the rise of the profile there is no more than it would be, with the stated
probability, were that value true. Far from walls that critical rise is Wilks's; near one, less.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

# A parabola that puts the best fit more standard deviations beyond a wall is as good as a straight
# line, which says nothing of where that fit lies.
_FARTHEST_BEYOND = 12.0
_FITTED_RISE = 6.0
_ON_WALL = 0.1  # a rise that a surrogate cannot tell from none
_BISECTIONS = 40
_MOST_BELT_VALUES = 10
_SAME_VALUE = 0.02  # in standard deviations, over which the belt's correction counts as constant


class Profile(NamedTuple):
    """The rise of chi2 above its minimum, at increasing values that include the best fit."""

    values: np.ndarray
    rise: np.ndarray
    walls: np.ndarray
    """Whether the first and the last value are limits that the parameter cannot pass, ``(2,)``."""


def critical_rise(below: np.ndarray, above: np.ndarray, probability: float) -> np.ndarray:
    """Return the critical rise for a Gaussian mean with walls so many sigma `below` and `above` it.

    A measurement x beyond a wall at distance w gives the rise ``2 w x - w^2``, and else ``x^2``.
    """

    def reach(root: np.ndarray, wall: np.ndarray) -> np.ndarray:
        return root + np.maximum(root - wall, 0) ** 2 / (2 * np.maximum(wall, 1e-300))

    low = np.zeros(np.broadcast(below, above).shape)
    high = low + ndtri((1 + probability) / 2)
    for _ in range(_BISECTIONS):
        root = (low + high) / 2
        holds = ndtr(reach(root, above)) - ndtr(-reach(root, below)) >= probability
        low, high = np.where(holds, low, root), np.where(holds, root, high)
    return high**2


def unified_ends(
    profile: Profile, probability: float, belt: Callable[[float], float] | None = None
) -> np.ndarray:
    """Return the least and the greatest value accepted, ``(2,)``.

    Without a `belt`, the measurement is taken to be Gaussian in some function of the parameter. A
    `belt` gives the true critical rise at a value; being dear, it is asked only around the ends.
    """
    place = _in_sigmas(profile)
    below, above = np.where(profile.walls[:, None], [place - place[0], place[-1] - place], np.inf)
    gaussian = critical_rise(below, above, probability)
    ends, corrections = _accepted(profile, gaussian), dict[float, float]()
    while belt and len(corrections) < _MOST_BELT_VALUES:
        asked, reached = (np.interp(each, profile.values, place) for each in ([*corrections], ends))
        is_open = np.abs(reached[:, None] - asked).min(axis=1, initial=np.inf) > _SAME_VALUE
        is_open &= (ends != profile.values[[0, -1]]) | (profile.rise[[0, -1]] > 0)
        if not is_open.any():
            break
        for end in ends[is_open]:
            corrections[end] = belt(end) - np.interp(end, profile.values, gaussian)
        correction = np.interp(profile.values, *np.transpose(sorted(corrections.items())))
        ends = _accepted(profile, np.maximum(gaussian + correction, 0))
    return ends


def _accepted(profile: Profile, critical: np.ndarray) -> np.ndarray:
    excess = profile.rise - critical
    inside = np.flatnonzero(excess <= 0)
    pairs = [[inside[0], max(inside[0] - 1, 0)], [inside[-1], min(inside[-1] + 1, len(excess) - 1)]]
    return np.array([np.interp(0, excess[pair], profile.values[pair]) for pair in pairs])


def _in_sigmas(profile: Profile) -> np.ndarray:
    """Return the increasing function of the parameter in which the profile is a unit parabola."""
    roots = np.sqrt(profile.rise + _beyond_wall(profile) ** 2)
    return np.append(0, np.cumsum(np.abs(np.diff(roots))))


def _beyond_wall(profile: Profile) -> float:
    """Return how many sigma beyond its wall the best fit would lie, by a parabola's continuation.

    Where that cannot be told the answer is 0, which gives the widest interval. The parabola's
    height is free, since a profile may level off at the wall: light neutrinos act as m^2.
    """
    order = slice(None, None, 1 if profile.rise[0] <= profile.rise[-1] else -1)
    rise, values = profile.rise[order], profile.values[order]
    near = np.maximum.accumulate(rise) <= _FITTED_RISE
    if rise[0] > _ON_WALL or near.sum() < 3:
        return 0.0
    offsets = (values[near] - values[0]) / (values[-1] - values[0])
    _, slope, curvature = np.linalg.lstsq(offsets[:, None] ** [0, 1, 2], rise[near])[0]
    if not 0 < slope < 2 * _FARTHEST_BEYOND * np.sqrt(max(curvature, 0)):
        return 0.0
    return float(slope / (2 * np.sqrt(curvature)))
