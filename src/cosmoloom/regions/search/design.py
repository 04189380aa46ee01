"""Choosing the batch of calls that teaches a surrogate most."""

import numpy as np

from cosmoloom.regions.intervals.boundary import random_directions
from cosmoloom.regions.search.basin import Basin
from cosmoloom.regions.surrogate.chi2_model import Surrogate
from cosmoloom.regions.surrogate.newton import absolute

# The change of chi2 in heights, and the longest step in whitened units, to points around an end.
_AROUND, _FARTHEST_AROUND = 0.06, 0.4


def most_informative(
    basin: Basin,
    required: np.ndarray,
    candidates: np.ndarray,
    size: int,
    *,
    tolerances: np.ndarray | float = 1.0,
    enough: float = 0.0,
) -> np.ndarray:
    """Return `required` followed by `candidates`, `size` points in all.

    Each is the one whose predicted error is largest for its tolerance, given the calls before it.
    That needs no values, only a pivoted Cholesky factorisation of the covariance. The batch ends
    early once every error is under `enough` tolerances.
    """
    points = np.vstack([required, candidates])
    covariance = basin.surrogate.covariance(points)
    variance = np.diag(covariance).copy()
    worth = np.append(np.zeros(len(required)), np.ones(len(candidates)) / tolerances**2)
    factor, chosen = np.zeros((size, len(points))), []
    for rank in range(min(size, len(points))):
        pick = rank if rank < len(required) else int(np.argmax(worth * (np.abs(variance) + 1e-30)))
        may_end = rank >= max(len(required), 4) and rank == basin.history.whole_batches(rank)
        if may_end and worth[pick] * abs(variance[pick]) < enough**2:
            break
        chosen.append(pick)
        worth[pick] = 0
        if variance[pick] > 1e-9 * abs(covariance[pick, pick]):
            column = covariance[pick] - factor[:rank, pick] @ factor[:rank]
            factor[rank] = column / np.sqrt(variance[pick] + basin.history.noise**2)
            variance -= factor[rank] ** 2
    return points[chosen]


def around(surrogate: Surrogate, ends: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a few points about each of `ends`, ``(n, d)``, at which chi2 differs by about one.

    A call at the tip of a thin valley can agree with a surrogate whose valley has strayed up the
    side of the true one, and so ends too soon. Only calls across the tip can tell.
    """
    ellipsoid, (n, d) = surrogate.ellipsoid, ends.shape
    if not n:
        return ends
    _, slopes, hessians = surrogate.taylor(ends, floored=False)
    slopes, hessians = slopes @ ellipsoid.axes.T, ellipsoid.axes @ hessians @ ellipsoid.axes.T
    metrics = absolute(hessians) / _AROUND / 2 + slopes[:, :, None] * slopes[:, None] / _AROUND**2
    eigenvalues, vectors = np.linalg.eigh(metrics + np.eye(d) / _FARTHEST_AROUND**2)
    directions = random_directions(n * min(d, 4), d, rng).reshape(n, -1, d)
    steps = directions / np.sqrt(eigenvalues)[:, None] @ vectors.swapaxes(1, 2) @ ellipsoid.axes
    points = np.clip(ends[:, None] + np.hstack([steps, -steps]), 0, 1).reshape(-1, d)
    return points[surrogate.cuts.excess(points) < 0]
