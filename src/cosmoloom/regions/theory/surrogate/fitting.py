"""Fitting a bent quadratic to replays, with ever more terms."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cosmoloom.regions.intervals.boundary import coordinates, extremes, random_directions
from cosmoloom.regions.intervals.levels import standard_levels
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.connections import downhill
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.newton import absolute
from cosmoloom.regions.theory.design import posterior_draws, reflected
from cosmoloom.regions.theory.peak import Peak, measure
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.axes import stray_directions
from cosmoloom.regions.theory.surrogate.bending import Bending, ridge
from cosmoloom.regions.theory.surrogate.bent_quadratic import ReplaySurrogate
from cosmoloom.regions.theory.surrogate.polynomial import Monomials

FEW_PARAMETERS = 12
"""Up to this many, precise ends and the search for any shape are cheap."""

# New replays, curved terms in each bend, and bends.
_STAGES = (300, 30, 3), (700, 110, 3), (1200, 200, 4), (2000, 240, 5), (3000, 300, 6)
N_STAGES = len(_STAGES)
_DIP_STARTS = 60
_DIP_MARGIN = 8.0  # a dip farther above the region's level holds no part of the posterior
_FIRST_REACH = 2.0
_END_WEIGHT, _MOST_ENDS = 2.0, 12


def ever_closer_fits(
    replay: Replay, peak: Peak, delta_chi2: float, rng: np.random.Generator
) -> Iterator[ReplaySurrogate]:
    """Yield fits of the replay around `peak`, each with more terms and more replays."""
    peak = measure(replay, peak, thorough=True)
    assert peak.quadratic
    frame, d = peak.frame, len(peak.point)
    # Differences across a bent valley can show a saddle, down which the first draws would run.
    curvature, total = peak.quadratic.curvature.copy(), replay.total(peak.quadratic.curvature)
    curvature[:, :, 0] += absolute(total) - total
    surrogate = ReplaySurrogate(
        Ellipsoid(peak.point, np.sqrt(delta_chi2) * frame.axes, delta_chi2),
        None,  # type: ignore[arg-type]
        float(replay.total(peak.quadratic.value)),
        _FIRST_REACH * max(1, np.sqrt(4 / delta_chi2)),
        peak.cuts,
        0.0,
        peak.quadratic._replace(curvature=curvature),
        np.eye(d),
        Bending.none(d),
        len(replay.terms),
    )
    points, table, directions, weights = stray_directions(replay, surrogate, frame, rng)
    surrogate = replace(surrogate, rotation=np.sqrt(delta_chi2) * directions)
    importance = np.ones(len(points))
    for size, n_curved, n_bends in _STAGES:
        fresh, counts = _training_points(surrogate.mode, replay.dear, size, rng)
        points, table = np.vstack([points, fresh]), np.vstack([table, replay.table(fresh)])
        importance = np.append(importance, counts)
        bending = surrogate.bending.grown(Monomials(weights, 1 + d + n_curved), min(n_bends, d))
        surrogate = _refitted(replace(surrogate, bending=bending), points, table, importance)
        yield surrogate


def interval_ends(
    mode: Mode, chosen: np.ndarray, levels: Iterable[float], rng: np.random.Generator
) -> np.ndarray:
    """Return points near the ends of the `chosen` parameters' intervals, at each of `levels`."""

    def goal(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = coordinates(points)
        return values[:, chosen], gradients[:, chosen]

    is_small = mode.seeds.shape[1] <= FEW_PARAMETERS
    patches = (mode.patch(mode.chi2 + level) for level in levels)
    ends = [
        extremes(patch, rng, goal=goal, n_starts=1 + is_small, precise=is_small)
        for patch in patches
    ]
    return np.reshape(ends, (-1, mode.seeds.shape[1]))


def reported_ends(mode: Mode, dear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `interval_ends` up to the region's level, of `dear` and some other parameters.

    Any other dip of the surrogate follows, since only a replay can tell whether it is there.
    """
    d = mode.seeds.shape[1]
    chosen = np.append(dear, rng.permutation(np.setdiff1d(range(d), dear))[:_MOST_ENDS])
    height = mode.surrogate.ellipsoid.height
    levels = [*(rise for rise in sorted(set(standard_levels(d).values())) if rise < height), height]
    ellipsoid, radius = mode.surrogate.ellipsoid, mode.surrogate.trusted_radius
    z = radius * rng.uniform(0.6, 1.2, (_DIP_STARTS, 1)) * random_directions(_DIP_STARTS, d, rng)
    starts = reflected(ellipsoid.centre + z @ ellipsoid.axes, ellipsoid, mode.surrogate.cuts)
    dips = downhill(mode.surrogate, starts)
    is_apart = np.linalg.norm((dips - mode.seeds[0]) @ ellipsoid.whitening, axis=1) > 0.3
    is_low = mode.surrogate.chi2(dips) < mode.chi2 + height + _DIP_MARGIN
    return np.vstack([interval_ends(mode, chosen, levels, rng), dips[is_apart & is_low]])


def rms(values: np.ndarray) -> float:
    """Return the root mean square; infinite if there are no values, or any is NaN."""
    return float(np.nan_to_num(np.sqrt(np.mean(values**2)), nan=np.inf)) if len(values) else np.inf


def _training_points(
    mode: Mode, dear: np.ndarray, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return tempered posterior draws and interval ends, and how much each counts."""
    best, d = mode.seeds[0], mode.seeds.shape[1]
    draws = posterior_draws(mode, n, rng, tempered=True)
    ends = rng.permutation(reported_ends(mode, dear, rng))[: n // 3]
    ends += 0.3 / np.sqrt(d) * (draws[: len(ends)] - best)
    # Some are moved outwards and some inwards, in case the fit so far keeps them from there.
    draws[::5] = best + rng.uniform(1, 1 + 1 / np.sqrt(d), (len(draws[::5]), 1)) * (
        draws[::5] - best
    )
    draws[1::5] = best + rng.uniform(0.2, 1, (len(draws[1::5]), 1)) * (draws[1::5] - best)
    points = np.vstack([draws, ends])
    counts = np.repeat([1, _END_WEIGHT], [n, len(ends)])
    return reflected(points, mode.surrogate.ellipsoid, mode.surrogate.cuts), counts


def _refitted(
    surrogate: ReplaySurrogate, points: np.ndarray, table: np.ndarray, importance: np.ndarray
) -> ReplaySurrogate:
    ellipsoid, quadratic = surrogate.ellipsoid, surrogate.quadratic_part
    terms = slice(surrogate.n_terms)
    finite = np.isfinite(table[:, terms]).all(axis=1)
    points, table, d = points[finite], table[finite], points.shape[1]
    rise = np.maximum(table[:, terms].sum(axis=1) - quadratic.value[terms].sum(), 0)
    usual = max(d + 2 * np.sqrt(2 * d), ellipsoid.height)
    errors = (1 + np.maximum(rise - usual, 0) / 8) / importance[finite]
    strays = np.where(np.isfinite(table), table - quadratic(points), 0)
    y = ellipsoid.whiten(points) @ surrogate.rotation
    bending = surrogate.bending.fitted(y, strays[:, terms].sum(axis=1), errors)
    reach = np.max(ellipsoid.radii(points) / np.sqrt(np.maximum(rise / ellipsoid.height, 1)))
    return replace(
        surrogate,
        bending=bending,
        columns=ridge(bending.features(y) / errors[:, None], strays / errors[:, None], 1e-3),
        chi2_centre=float(quadratic.value[terms].sum() + bending(np.zeros((1, d)))[0]),
        reach=max(float(reach), 1.0),
    )
