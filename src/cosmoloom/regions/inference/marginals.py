"""One parameter's posterior in a few numbers, and how far it lies from its profile."""

from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr

_ONE_SIGMA = ndtr([-1.0, 1.0])


class Marginal(NamedTuple):
    """Moments, equal-tailed credible intervals, and one-sided limits that hold 95% each."""

    mean: float
    std: float
    median: float
    credible_68: list[float]
    credible_95: list[float]
    lower_95: float
    upper_95: float


def marginal(samples: np.ndarray) -> Marginal:
    """Summarise equally weighted `samples`, ``(n,)``."""
    median, *ends = np.quantile(samples, [0.5, *_ONE_SIGMA, 0.025, 0.975, 0.05, 0.95]).tolist()
    return Marginal(
        float(samples.mean()), float(samples.std()), median, ends[:2], ends[2:4], *ends[4:]
    )


def profile_shift(samples: np.ndarray, values: np.ndarray, rise: np.ndarray) -> float:
    """Return how far a posterior lies above its profile, in its own standard deviations.

    The profile is ``exp(-rise / 2)`` at `values`, read as a density, so a wall cuts both alike.
    Of the shifts of the median and of the ends of the 68% interval, this is the largest in size.
    """
    mass = cumulative_trapezoid(np.exp(-(rise - rise.min()) / 2), values, initial=0)
    shares = [0.5, *_ONE_SIGMA]
    shifts = np.quantile(samples, shares) - np.interp(shares, mass / mass[-1], values)
    return float(shifts[np.abs(shifts).argmax()] / samples.std())
