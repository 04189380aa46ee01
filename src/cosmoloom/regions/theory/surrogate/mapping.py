"""The region of a replayed likelihood around one peak, at no theory call.

In each round a sum of squares is tested at fresh replays. If it fails, they and more like them join
its training, and it gains terms.
"""

from dataclasses import replace

import numpy as np

from cosmoloom.regions.calls.evaluations import Evaluation, from_outcome
from cosmoloom.regions.search.strategy import search_region
from cosmoloom.regions.surrogate.newton import Taylor
from cosmoloom.regions.theory.peak import Peak, measure
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.polynomial import Monomials
from cosmoloom.regions.theory.surrogate.replay_surrogate import ReplaySurrogate
from cosmoloom.regions.theory.surrogate.squares import Squares
from cosmoloom.regions.theory.surrogate.training import (
    MANY_PARAMETERS,
    Aim,
    ReplayMap,
    Training,
    largest_map_error,
)

_STALLED = 0.7  # the ratio of the errors in two rounds
_LEAST_CURVATURE = 0.02  # in units of the frame's
_SHARP_BEND = 5.0  # how far a region reaches, over a Gaussian's
_ROUNDS_BEFORE_SEARCH = 8


def map_replay(
    replay: Replay, peak: Peak, aim: Aim, rng: np.random.Generator, earlier: ReplayMap | None
) -> ReplayMap:
    """Map the replay, starting from the quadratic at `peak` or from the map of an `earlier` one.

    Where few parameters bend sharply, or defy polynomials, the default search is run on replays.
    """
    training, d = Training(replay, peak, aim, rng), len(peak.point)
    tolerance, enough = np.hypot(aim.tolerance, 2 * aim.noise), largest_map_error(aim.noise)
    may_search = d <= MANY_PARAMETERS
    if earlier and not isinstance(earlier.mode.surrogate, ReplaySurrogate):
        if (found := training.judged(earlier.mode, earlier.squares)).error <= tolerance:
            return found
        if searched := _searched(replay, peak, aim, rng, earlier.squares):
            return searched
        may_search = False
    squares, known = _first_guess(replay, peak, training, earlier)
    maps: list[ReplayMap] = []
    while True:
        maps.append(found := training.test(squares, known))
        has_stalled = len(maps) > 1 and found.error > _STALLED * maps[-2].error
        if found.error <= tolerance or (has_stalled and found.error <= enough):
            return found
        is_hard = found.mode.surrogate.reach > _SHARP_BEND or len(maps) == _ROUNDS_BEFORE_SEARCH
        if may_search and is_hard:
            if searched := _searched(replay, peak, aim, rng, squares):
                return searched
            may_search = False
        if len(maps) == aim.most_rounds or aim.seconds_left() < 0 or len(found.points) <= 2 * d:
            # An early map that looked right may only have missed what the last ones met.
            best = min(maps[-3:], key=lambda each: each.error)
            return best._replace(points=found.points, table=found.table)
        training.add(known)
        squares, known = training.improved(found), known[:0]


def _first_guess(
    replay: Replay, peak: Peak, training: Training, earlier: ReplayMap | None
) -> tuple[Squares, np.ndarray]:
    """Return polynomials, and points of the region that `training` does not hold."""
    if not (earlier and len(earlier.squares.variances)):
        return _quadratic(replay, peak), training.points
    change = replay.rank(peak.row)[1] - earlier.squares(peak.point[None])[0]
    if len(peak.point) <= MANY_PARAMETERS:
        return earlier.squares.raised(change), earlier.mode.seeds[1:]
    # They are too many to repeat, and were made on a model of the theory that had passed its test.
    training.adopt(earlier.points, earlier.table, change)
    return earlier.squares.raised(change), training.points[:0]


def _quadratic(replay: Replay, peak: Peak) -> Squares:
    peak = measure(replay, peak, thorough=True)
    assert peak.quadratic
    frame, (value, slope, curvature) = peak.frame, map(replay.total, peak.quadratic[1:])
    sizes, axes = np.linalg.eigh(curvature)
    hessian = 2 * axes * np.maximum(np.abs(sizes), _LEAST_CURVATURE) @ axes.T
    whitening = frame.whitening
    parts = whitening @ slope, whitening @ hessian @ whitening.T, np.zeros(len(slope), dtype=bool)
    (best,) = peak.cuts.step(peak.point[None], *(part[None] for part in parts))
    z, frame = frame.whiten(best), replace(frame, centre=best)
    taylor = Taylor(value + z @ (slope + hessian @ z / 2), slope + hessian @ z, hessian)
    low, high = replay.box.bounds.T
    zeros = np.where(replay.box.log, np.nan, low / (low - high))
    return Squares.quadratic(Monomials.linear(frame, zeros, peak.cuts), frame, taylor)


def _searched(
    replay: Replay, peak: Peak, aim: Aim, rng: np.random.Generator, squares: Squares
) -> ReplayMap | None:
    """Return the default search's map, if it converges and passes the same test."""

    def evaluate(points: np.ndarray) -> list[Evaluation]:
        return list(map(from_outcome, points, replay.chi2(points)))

    region = search_region(
        evaluate,
        [(0, 1)] * len(peak.point),
        delta_chi2=aim.delta_chi2,
        time_limit=max(left, 1e-3) if np.isfinite(left := aim.seconds_left()) else None,
        seed=int(rng.integers(2**31)),
        n_probes=0,
        allows=(lambda points: peak.cuts.excess(points) <= 0) if len(peak.cuts) else None,
        start=peak.point,
        steps=peak.frame.extents,
    )
    if not region.converged:
        return None
    mode = region._modes[np.argmin(peak.frame.radii(region.modes))]
    best = mode.lowest_predicted()
    mode = mode._replace(seeds=np.vstack([best, mode.seeds]), chi2=mode.surrogate.chi2(best)[0])
    found = Training(replay, peak, aim, rng).judged(mode, squares)
    return found if found.error <= max(aim.tolerance, largest_map_error(aim.noise)) else None
