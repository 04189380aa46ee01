"""Choosing points that are far from each other."""

import numpy as np


def spread_order(points: np.ndarray, n: int) -> list[int]:
    """Return `n` rows of `points`, ``(m, d)``: row 0, then in turn the farthest from those before.

    So the first few of them, however many, are well spread.
    """
    chosen, gaps = [0], np.full(len(points), np.inf)
    while len(chosen) < n:
        gaps = np.minimum(gaps, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
        chosen.append(int(gaps.argmax()))
    return chosen[:n]
