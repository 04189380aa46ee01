"""The region of a replayed likelihood around one peak, at no theory call."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.calls.evaluations import Evaluation, Outcome, from_outcome
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.search.strategy import search_region
from cosmoloom.regions.theory.design import posterior_draws
from cosmoloom.regions.theory.peak import Peak
from cosmoloom.regions.theory.problem import UnmodelledError
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.bent_quadratic import ReplaySurrogate
from cosmoloom.regions.theory.surrogate.fitting import (
    FEW_PARAMETERS,
    N_STAGES,
    ever_closer_fits,
    reported_ends,
    rms,
)

LARGEST_MAP_ERROR = 0.2
"""The rms error of chi2 beyond which a map of the replay does not count as converged."""

MOST_SEARCHED = 20
"""With more parameters, the search for any shape would take longer than all the rest."""

# Samples are reweighted by replays where the map misses them, so there it may then err more.
_REWEIGHTED = 5.0
_CHECKS = 200
# How far the region reaches, over a Gaussian's: a valley beyond this may have been cut short.
_MILD_BEND, _GROWTH = 3.0, 1.25
_UNCONVERGED = 1.0  # the least error of chi2 that is assumed of a search that did not converge
_END_RISE = 4.0
_STALLED = 0.7  # the ratio of the errors of two fits
_DERIVED_ERROR = 0.05  # in standard deviations


class ReplayMap(NamedTuple):
    """A fast stand-in for a replay in one basin."""

    mode: Mode
    table: Callable[[np.ndarray], np.ndarray]
    """Predicts `Replay.table`."""
    error: float
    """The rms error of its chi2, at replays that it has not seen."""
    typical_error: float
    """The median error, which a few false interval ends do not move."""
    missed: np.ndarray
    """The columns of derived parameters that `table` does not follow well enough."""

    @property
    def is_bent(self) -> bool:
        """Whether it is a bent quadratic, and not the Gaussian process that takes any shape."""
        return isinstance(self.mode.surrogate, ReplaySurrogate)


class Aim(NamedTuple):
    """What is asked of a map."""

    delta_chi2: float
    tolerance: float
    """The error at which no closer fit is tried."""
    enough: float
    """The error below which a bent quadratic will do."""
    seconds_left: Callable[[], float]


def map_replay(
    replay: Replay,
    peak: Peak,
    aim: Aim,
    rng: np.random.Generator,
    *,
    try_bent: bool,
    may_search: bool,
) -> ReplayMap:
    """Map the replay as a bent quadratic or, if that will not do, by the search for any shape."""
    d, bent = len(peak.point), None
    if try_bent:
        bent = _bent(replay, peak, aim, rng)
        is_mild = bent.mode.surrogate.reach < _MILD_BEND or d > FEW_PARAMETERS
        if (bent.error <= aim.enough and is_mild) or d > MOST_SEARCHED or aim.seconds_left() < 0:
            return bent
    if not may_search:
        raise UnmodelledError("The region bends too far for a model of the theory to pay.")
    searched = _searched(replay, peak, aim, rng)
    return bent if bent and max(aim.enough, bent.error) <= searched.error else searched


def _bent(replay: Replay, peak: Peak, aim: Aim, rng: np.random.Generator) -> ReplayMap:
    d, error, reach, fits = len(peak.point), np.inf, 1.0, []
    for stage, bent in enumerate(ever_closer_fits(replay, peak, aim.delta_chi2, rng)):
        found = _checked(replay, bent.mode, bent.table, rng, tempered=True)
        is_growing = bent.reach > _GROWTH * reach and np.isfinite(aim.enough)
        has_stalled, error, reach = _STALLED * error < found.error, found.error, bent.reach
        mode = found.mode._replace(surrogate=replace(bent, error=error))
        fits.append(
            found._replace(mode=mode, error=max(error, 2 * aim.enough) if is_growing else error)
        )
        is_close = error <= aim.tolerance or (has_stalled and error < aim.enough / 2)
        # Each stage cuts the error to a third at best.
        is_hopeless = error > aim.enough * 3.0 ** (N_STAGES - 1 - stage)
        is_hopeless |= d <= FEW_PARAMETERS and reach > _MILD_BEND
        if (is_close and not is_growing) or (is_hopeless and d <= MOST_SEARCHED):
            break
        if aim.seconds_left() < 0:
            break
    if fits[-1].error <= aim.enough:
        return fits[-1]
    # An earlier fit that looked right may only have missed what the last one met.
    best = min(fits, key=lambda each: each.typical_error)
    return best._replace(error=max(best.error, 2 * aim.enough))


def _checked(
    replay: Replay,
    mode: Mode,
    table: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
    *,
    tempered: bool,
) -> ReplayMap:
    """Replay draws, and interval ends: those show a valley that the map cuts short."""
    draws = posterior_draws(mode, _CHECKS, rng, tempered=tempered)
    ends = reported_ends(mode, replay.dear, rng)
    points = np.vstack([draws, ends])
    true = replay.table(points)
    is_finite = np.isfinite(replay.total(true))
    # An error moves the end of an interval less, as a share of its length, at a higher level.
    usual = np.repeat([points.shape[1] + 3, _END_RISE], [len(draws), len(ends)])[is_finite]
    points, true = points[is_finite], true[is_finite]
    if not len(points):
        return ReplayMap(mode, table, np.inf, np.inf, np.empty(0, dtype=int))
    with np.errstate(invalid="ignore"):
        errors = np.sqrt(np.mean((table(points) - true)[: len(draws)] ** 2, axis=0))
        is_close = errors <= _DERIVED_ERROR * true.std(axis=0) + 1e-9 * np.abs(true).max(axis=0)
    is_close[: len(replay.terms)] = True
    chi2 = mode.surrogate.chi2(points)
    misses = (chi2 - replay.total(true)) / np.maximum((chi2 - mode.chi2) / usual, 1)
    if points.shape[1] > MOST_SEARCHED:
        misses[: is_finite[: len(draws)].sum()] /= _REWEIGHTED
    missed = np.flatnonzero(~is_close & np.isfinite(true).any(axis=0))
    return ReplayMap(mode, table, rms(misses), float(np.median(np.abs(misses))), missed)


def _searched(replay: Replay, peak: Peak, aim: Aim, rng: np.random.Generator) -> ReplayMap:
    d, columns = len(peak.point), replay.terms + replay.derived

    def evaluate(points: np.ndarray) -> list[Evaluation]:
        outcomes = [
            Outcome(float(replay.total(row)), dict(zip(columns, row, strict=True)))
            for row in replay.table(points)
        ]
        return list(map(from_outcome, points, outcomes))

    def allows(points: np.ndarray) -> np.ndarray:
        return peak.cuts.excess(points) <= 0

    region = search_region(
        evaluate,
        [(0, 1)] * d,
        delta_chi2=aim.delta_chi2,
        time_limit=max(left, 1e-3) if np.isfinite(left := aim.seconds_left()) else None,
        seed=int(rng.integers(2**31)),
        n_probes=0,
        allows=allows if len(peak.cuts) else None,
        start=peak.point,
        steps=peak.frame.extents,
    )

    def table(points: np.ndarray) -> np.ndarray:
        return np.column_stack([*region.extras(points, columns).values()])

    nearest = np.argmin(peak.frame.radii(region.modes))
    mode = region._modes[nearest]
    mode = mode._replace(seeds=np.vstack([mode.lowest_predicted(), mode.seeds]))
    mode = mode._replace(chi2=float(mode.surrogate.chi2(mode.seeds[:1])[0]))
    found = _checked(replay, mode, table, rng, tempered=False)
    return found._replace(error=max(found.error, _UNCONVERGED * (not region.converged)))
