"""Choosing the batch of calls that teaches a surrogate most."""

import numpy as np

from cosmoloom.regions.search.basin import Basin


def most_informative(
    basin: Basin,
    required: np.ndarray,
    candidates: np.ndarray,
    size: int,
    *,
    tolerances: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Return `required` followed by `candidates`, `size` points in all.

    Each is the one whose predicted error is largest for its tolerance, given the calls before it.
    That needs no values, only a pivoted Cholesky factorisation of the covariance.
    """
    points = np.vstack([required, candidates])
    covariance = basin.surrogate.covariance(points)
    variance = np.diag(covariance).copy()
    worth = np.append(np.zeros(len(required)), np.ones(len(candidates)) / tolerances**2)
    factor, chosen = np.zeros((size, len(points))), []
    for rank in range(min(size, len(points))):
        pick = rank if rank < len(required) else int(np.argmax(worth * (np.abs(variance) + 1e-30)))
        chosen.append(pick)
        worth[pick] = 0
        if variance[pick] > 1e-9 * abs(covariance[pick, pick]):
            column = covariance[pick] - factor[:rank, pick] @ factor[:rank]
            factor[rank] = column / np.sqrt(variance[pick] + basin.history.noise**2)
            variance -= factor[rank] ** 2
    return points[chosen]
