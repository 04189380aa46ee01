"""Covariance functions of Gaussian processes, and the score that picks boundary points.

Each kernel takes squared distances in units of its length scale (Rasmussen & Williams 2006, 4.2).
"""

import numpy as np

STRADDLE_WIDTH = 1.96
"""The half-width, in standard deviations, of a 95% predictive interval."""


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return ``|a - b|^2``, ``(..., n, m)``, between rows of ``(..., n, d)``, ``(..., m, d)``."""
    distances = first @ (-2 * np.swapaxes(second, -1, -2))
    distances += np.sum(first**2, axis=-1)[..., :, None]
    distances += np.sum(second**2, axis=-1)[..., None, :]
    return np.maximum(distances, 0, out=distances)


def squared_exponential(squared_distance: np.ndarray) -> np.ndarray:
    """Return ``exp(-r^2 / 2)``."""
    return np.exp(-0.5 * squared_distance)


def matern_five_halves(squared_distance: np.ndarray) -> np.ndarray:
    """Return ``(1 + s + s^2 / 3) exp(-s)``, where ``s = sqrt(5) r``."""
    exponent = np.sqrt(squared_distance)
    exponent *= -np.sqrt(5)
    covariance = squared_distance * (5 / 3)
    covariance -= exponent
    covariance += 1
    covariance *= np.exp(exponent, out=exponent)
    return covariance


def straddle(
    mean: np.ndarray, std: np.ndarray, *, level: float, width: float = STRADDLE_WIDTH
) -> np.ndarray:
    """Score candidates by how unsure their side of the boundary ``chi2 = level`` is.

    The score is ``width * std - |mean - level|`` (Bryan et al. 2007), for a predicted `mean` and
    `std` of any one shape. It is positive where the predictive interval contains `level`.
    """
    return width * std - np.abs(mean - level)


def spread_order(points: np.ndarray, n: int, avoided: np.ndarray | None = None) -> list[int]:
    """Return `n` rows of `points`, ``(m, d)``: row 0, then in turn the farthest from those before.

    So the first few of them, however many, are well spread. Any `avoided` count as having come
    before, in place of row 0.
    """
    gaps = np.full(len(points), np.inf)
    if avoided is not None:
        gaps = squared_distances(points, avoided).min(axis=1, initial=np.inf)
    chosen: list[int] = []
    while len(chosen) < n:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
    return chosen
