"""Where to call the theory next."""

import numpy as np

from cosmoloom.regions.box import Box
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid

_STEP_WITHOUT_GUESS, _LONGEST_STEP = 0.02, 0.1
_SERIES_RADIUS = 1.5  # in units of the candidates' spread
_REFLECTIONS = 20
_FEWEST_WALKERS, _SWEEPS = 100, 80


def starting_point(box: Box, start: np.ndarray) -> np.ndarray:
    """Return `start` in the unit cube. Where it is NaN, take the middle of the range.

    A positive range that spans decades has its middle between the linear and the logarithmic one.
    """
    low, high = box.bounds.T
    linear, logarithmic = (low + high) / 2, np.sqrt(np.abs(low * high))
    between = np.sqrt(np.abs(linear) * logarithmic)
    middle = np.select([box.log, low > 0], [logarithmic, between], linear)
    return box.to_cube(np.clip(np.where(np.isnan(start), middle, start), low, high))


def first_steps(box: Box, start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the user's guesses at the standard deviations, or ours, in the unit cube."""
    scaled = box.to_cube(box.from_cube(start) + steps) - start
    return np.clip(np.nan_to_num(scaled, nan=_STEP_WITHOUT_GUESS), 1e-9, _LONGEST_STEP)


def stepped(point: np.ndarray, steps: np.ndarray, box: Box) -> np.ndarray:
    """Return `point` moved by each row of `steps`, or backwards if a wall or cut is in the way."""
    forward = point + steps
    is_free = np.all(abs(forward - 0.5) <= 0.5, axis=1) & box.is_allowed(np.clip(forward, 0, 1))
    return box.drawn_back(np.clip(np.where(is_free[:, None], forward, point - steps), 0, 1), point)


def reflected(points: np.ndarray, frame: Ellipsoid, cuts: Cuts) -> np.ndarray:
    """Return `points`, ``(n, d)``, with those beyond a wall or a cut mirrored in it.

    The mirror stands in the whitened frame. Clipping would throw a point out of a thin valley.
    """
    points, d = np.array(points), len(frame.centre)
    covariance, rows = frame.axes.T @ frame.axes, np.arange(len(points))
    for _ in range(_REFLECTIONS + 2 * d):
        beyond, normals = cuts.linearised(points[rows])
        beyond = np.hstack([np.abs(points[rows] - 0.5) - 0.5, beyond])
        is_out = np.any(beyond > 0, axis=1)
        rows, beyond, normals = rows[is_out], beyond[is_out], normals[is_out]
        if not len(rows):
            break
        each, worst = np.arange(len(rows)), beyond.argmax(axis=1)
        normal = np.eye(d + len(cuts), d)[worst] * np.sign(points[rows] - 0.5)
        normal[worst >= d] = normals[each[worst >= d], worst[worst >= d] - d]
        push = normal @ covariance
        points[rows] -= 2 * (beyond[each, worst] / np.sum(push * normal, axis=1))[:, None] * push
    return np.clip(points, 0, 1)


def least_known(candidates: np.ndarray, called: np.ndarray, frame: Ellipsoid, n: int) -> np.ndarray:
    """Return the rows of the `n` candidates at which a smooth function would be least certain.

    Each counts as known once it is chosen.
    """
    z, known = frame.whiten(candidates), frame.whiten(called)
    every = np.vstack([known, z]) / np.sqrt(np.mean(np.sum(z**2, axis=1)) + 1e-12)
    overlap = every @ every.T / _SERIES_RADIUS**2
    covariance = (1 + overlap / 4) ** 4
    variance = np.diag(covariance) + 1e-3 * np.diag(overlap) ** 3
    covariance /= np.sqrt(np.outer(variance, variance))
    np.fill_diagonal(covariance, 1 + 1e-8)
    old, new = slice(len(known)), slice(len(known), None)
    links = covariance[old, new]
    rest = covariance[new, new] - links.T @ np.linalg.solve(covariance[old, old], links)
    worth, chosen = variance[new], []
    for _ in range(min(n, len(z))):
        chosen.append(pick := np.argmax(worth * (np.abs(np.diag(rest)) + 1e-30)))
        rest, worth[pick] = rest - np.outer(rest[pick], rest[pick]) / rest[pick, pick], -1
    return np.array(chosen, dtype=int)


def posterior_draws(
    mode: Mode, n: int, rng: np.random.Generator, *, tempered: bool = False
) -> np.ndarray:
    """Return `n` points spread much as the posterior is, at a small part of a sampler's cost.

    Gaussian draws take Metropolis steps that leave that Gaussian unchanged (Cotter et al. 2013).
    Every other step is by differential evolution, which follows bends. If `tempered`, each has a
    temperature of its own, so that some lie near the peak and others far along the valleys.
    """
    surrogate, d = mode.surrogate, mode.seeds.shape[1]
    ellipsoid, cuts, n_walkers = surrogate.ellipsoid, surrogate.cuts, max(n, _FEWEST_WALKERS)
    centre, axes = mode.seeds[0], ellipsoid.axes / np.sqrt(ellipsoid.height)

    def chi2(z: np.ndarray) -> np.ndarray:
        points = centre + z @ axes
        allowed = np.all(abs(points - 0.5) <= 0.5, axis=1) & (cuts.excess(points) <= 0)
        return np.where(allowed, surrogate.rise(points), np.inf)

    least, most = (0.5, 1 + 1.8 / np.sqrt(d)) if tempered else (1.0, 1.0)
    scales = rng.uniform(least, most, (n_walkers, 1))
    origins = mode.seeds[rng.integers(len(mode.seeds), size=n_walkers)]
    points = origins + scales * rng.normal(size=(n_walkers, d)) @ axes / (
        1 if len(mode.seeds) == 1 else 5
    )
    z = (reflected(points, ellipsoid, cuts) - centre) @ np.linalg.inv(axes)
    now = np.minimum(chi2(z), 1e300)
    for sweep in range(_SWEEPS):
        stride = 10 ** rng.uniform(-1, 0, (n_walkers, 1))
        if sweep % 2:
            trials = np.sqrt(1 - stride**2) * z + stride * scales * rng.normal(size=z.shape)
            bias = np.sum(trials**2 - z**2, axis=1)
        else:
            trials, bias = z + 1.7 * stride * (rng.permutation(z) - rng.permutation(z)) / d**0.5, 0
        then = chi2(trials)
        accepted = then < now + bias + 2 * scales[:, 0] ** 2 * rng.exponential(size=n_walkers)
        z[accepted], now[accepted] = trials[accepted], then[accepted]
    return np.clip(centre + z[:n] @ axes, 0, 1)
