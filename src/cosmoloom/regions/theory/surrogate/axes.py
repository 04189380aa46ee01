"""The directions in which chi2 is least quadratic, on which a bending should turn."""

import numpy as np

from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.theory.design import posterior_draws
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.bent_quadratic import ReplaySurrogate

_GRADIENTS = 16, 30  # fewest and most


def stray_directions(
    replay: Replay, surrogate: ReplaySurrogate, frame: Ellipsoid, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return some replays, and whitened axes with weights for how far each is from quadratic."""
    d = len(frame.centre)
    origins = posterior_draws(surrogate.mode, int(np.clip(d, *_GRADIENTS)), rng)
    signs = np.where(frame.whiten(origins) > 0, -1.0, 1.0)
    signs *= np.where(_is_within(origins[:, None] + signs[:, :, None] * frame.axes), 1, -1)
    beside = origins[:, None] + signs[:, :, None] * frame.axes
    signs *= _is_within(beside)
    beside = np.where(signs[:, :, None] != 0, beside, origins[:, None])
    points = np.hstack([origins[:, None], beside]).reshape(-1, d)
    table = replay.table(points)
    with np.errstate(invalid="ignore"):
        strays = replay.total(table - surrogate.table(points)).reshape(len(origins), -1)
        gradients = (strays[:, 1:] - strays[:, :1]) * signs
    gradients = np.where(np.isfinite(gradients), gradients, 0)
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True) ** 0.5 + 1e-6
    scatter = gradients.T @ gradients
    variances, directions = np.linalg.eigh(0.9 * scatter + 0.1 * np.diag(np.diag(scatter) + 1e-12))
    return points, table, directions, 0.5 * np.maximum(variances / variances[-1], 1e-5) ** 0.25


def _is_within(points: np.ndarray) -> np.ndarray:
    return np.all(np.abs(points - 0.5) <= 0.5, axis=-1)
