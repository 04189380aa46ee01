"""The replays on which a map is tested and then trained."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.surrogate.newton import absolute
from cosmoloom.regions.theory.design import posterior_draws, reflected
from cosmoloom.regions.theory.peak import Peak
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.ends import interval_ends, other_dips, reported_levels
from cosmoloom.regions.theory.surrogate.replay_surrogate import ReplaySurrogate
from cosmoloom.regions.theory.surrogate.squares import Replays, Squares
from cosmoloom.regions.theory.validation import rms

MANY_PARAMETERS = 15
"""With more, the region's level lies far beyond any end that is quoted, and samples far out too."""

_LARGEST_ERROR, _NOISES = 0.2, 4.0
_TESTED_DRAWS, _FEWEST_FRESH = 150, 200
_REPLAYS_PER_UNKNOWN = 1.2
_MOST_UNKNOWNS, _MOST_TERMS = 16_000, 260
_CHOICES, _SHORT_FIT, _LONG_FIT = 3, 40, 200  # of terms in a round; steps between them; at its end
_END_RISE, _FAR_RISE = 4.0, 16.0
_END_COUNT, _STALE_COUNT = 2.0, 0.5  # of a replay in the fit
_FLATTEST = 5.0  # the most by which an error counts more on a shelf
_GROWTH = 0.03  # of an interval's width, in one round

_LENIENCY = 5.0  # towards the draws and the far ends, among `MANY_PARAMETERS`


class ReplayMap(NamedTuple):
    """A fast stand-in for a replay in one basin, and the replays on which it rests."""

    mode: Mode
    squares: Squares
    """The polynomials of the mode's surrogate, or the last that were tried in its place."""
    error: float
    """Of chi2 at fresh replays: at the worst end of an interval, or the rms at posterior draws.

    Beyond a 95% end it counts as a share of the rise. With `MANY_PARAMETERS` the draws count less,
    since replays reweight the samples. So do the far ends: of nuisance parameters, not at all.
    """
    loose: list[int]
    """The parameters at whose far ends it errs by more than it may."""
    points: np.ndarray
    table: np.ndarray


class Aim(NamedTuple):
    """What is asked of a map."""

    delta_chi2: float
    tolerance: float
    """The error at which no closer fit is tried."""
    noise: float
    most_rounds: int
    seconds_left: Callable[[], float]


def largest_map_error(noise: float) -> float:
    """Return the `ReplayMap.error` that will do, if closer fits gain nothing."""
    return float(np.hypot(_LARGEST_ERROR, _NOISES * noise))


class Training:
    """The replays so far, and where the last map missed."""

    def __init__(self, replay: Replay, peak: Peak, aim: Aim, rng: np.random.Generator) -> None:
        self._replay, self._peak, self._aim, self._rng = replay, peak, aim, rng
        self.points, self._table = np.empty((0, len(peak.point))), np.empty((0, len(peak.row)))
        self._counts, self._least = np.empty(0), replay.rank(peak.row)[1]
        self._spans: np.ndarray | None = None

    def adopt(self, points: np.ndarray, table: np.ndarray, change: float) -> None:
        """Start from the replays on an earlier model, whose least chi2 was lower by `change`."""
        self.points, self._counts = points, np.full(len(points), _STALE_COUNT)
        self._table = table + change * np.eye(1, table.shape[1])

    def add(self, points: np.ndarray, count: float = 1.0) -> np.ndarray:
        """Replay `points`, and return their chi2."""
        table = self._replay.table(points)
        kept = np.isfinite(chi2 := self._replay.total(table))
        self.points = np.vstack([self.points, points[kept]])
        self._table = np.vstack([self._table, table[kept]])
        self._counts = np.append(self._counts, np.full(kept.sum(), count))
        return chi2

    def test(self, squares: Squares, known: np.ndarray) -> ReplayMap:
        """Return `squares` as a map, believed around the replays and some `known` points."""
        rises = np.append(squares(known), self._replay.total(self._table)) - self._least
        surrogate = ReplaySurrogate.around(
            self._peak, self._aim.delta_chi2, squares, np.vstack([known, self.points]), rises
        )
        found = self.judged(surrogate.mode, squares)
        surrogate = replace(surrogate, error=self._draws_error)
        return found._replace(mode=found.mode._replace(surrogate=surrogate))

    def judged(self, mode: Mode, squares: Squares) -> ReplayMap:
        """Replay draws, dips and ends, which show a valley that is cut short or drawn too long."""
        rng, d, levels = self._rng, mode.seeds.shape[1], reported_levels(mode)
        enough = largest_map_error(self._aim.noise)
        is_many = d > MANY_PARAMETERS
        draws = posterior_draws(
            mode, _TESTED_DRAWS, rng, tempered=isinstance(mode.surrogate, ReplaySurrogate)
        )
        at_draws = _misses(mode, draws, self.add(draws), d + 3)
        self._draws_error = rms(at_draws[np.isfinite(at_draws)])
        ends = interval_ends(mode, np.arange(d), levels, rng)
        dips = np.vstack([mode.seeds[:1], other_dips(mode, _FAR_RISE if is_many else np.inf, rng)])
        self._ends = np.vstack([ends, dips])
        misses = _misses(mode, self._ends, self.add(self._ends, _END_COUNT), _END_RISE)
        misses[: len(ends)] *= _flatness(mode, ends)
        self._at_ends = np.where(np.isfinite(misses), misses, 0)
        at_ends = self._at_ends[: len(ends)].reshape(len(levels), d, 2).max(axis=2)
        errors, loose = [*self._at_ends[len(ends) :]], []
        if is_many and levels[-1] > _FAR_RISE:
            loose = np.flatnonzero(at_ends[-1] > enough).tolist()
            errors += [*at_ends[:-1].flat, *at_ends[-1, self._replay.dear] / _LENIENCY]
        else:
            errors += [*at_ends.flat, 1.1 * enough * self._has_grown(ends[-2 * d :])]
        error = max(*errors, self._draws_error / (_LENIENCY if is_many else 1))
        return ReplayMap(mode, squares, error, loose, self.points, self._table)

    def _has_grown(self, ends: np.ndarray) -> bool:
        """On a shelf, a small error at an end may hide how far the region goes on."""
        spans, before = np.array([ends.min(axis=0), ends.max(axis=0)]).T, self._spans
        self._spans, allowed = spans, (_GROWTH + self._aim.noise / 5) * np.diff(spans)
        return before is not None and bool(np.any((spans - before) * [-1, 1] > allowed))

    def improved(self, found: ReplayMap) -> Squares:
        """Replay more points, most of all beside the ends that were missed, and fit more terms."""
        squares, rng, d = found.squares, self._rng, self.points.shape[1]
        n_curved = len(squares.variances)
        n_new = min(8 + min(d, 30) + n_curved // 7, _MOST_TERMS - n_curved)
        n_new *= squares.n_unknowns(n_new) < _MOST_UNKNOWNS or not n_curved
        odds = np.clip(self._at_ends / self._aim.tolerance, 0.2, 5)
        chosen = rng.choice(len(odds), max(2 * len(odds), _FEWEST_FRESH), p=odds / odds.sum())
        self.add(
            _beside(found.mode, self._ends[chosen], min(0.7, 1.4 / np.sqrt(d)), rng), _END_COUNT
        )
        # Replays up the sides of a valley keep the polynomials from folding back beyond them.
        seeds = found.mode.seeds[rng.integers(len(found.mode.seeds), size=_FEWEST_FRESH)]
        self.add(_beside(found.mode, seeds, np.sqrt(1 + 30 / d), rng))
        n_fresh = int(_REPLAYS_PER_UNKNOWN * squares.n_unknowns(n_new)) - len(self.points)
        self.add(widened_draws(found.mode, max(n_fresh, _FEWEST_FRESH), rng))
        usual = max(d + 2 * np.sqrt(2 * d), self._aim.delta_chi2)
        chi2 = self._replay.total(self._table)
        replays = Replays(self.points, chi2, self._counts, self._least, usual)
        for share in np.array_split(range(n_new), _CHOICES):
            squares = squares.fitted(replays, _SHORT_FIT).grown(replays, len(share))
        return squares.fitted(replays, _SHORT_FIT).fitted(replays, _LONG_FIT)


def widened_draws(mode: Mode, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return draws, some moved outwards and some inwards, in case the map keeps them from there."""
    best, draws = mode.seeds[0], posterior_draws(mode, n, rng, tempered=True)
    factors = np.ones((n, 1))
    factors[::5] = rng.uniform(1, 1 + 1 / np.sqrt(len(best)), factors[::5].shape)
    factors[1::5] = rng.uniform(0.2, 1, factors[1::5].shape)
    return reflected(best + factors * (draws - best), mode.surrogate.ellipsoid, mode.surrogate.cuts)


def _beside(mode: Mode, points: np.ndarray, sigmas: float, rng: np.random.Generator) -> np.ndarray:
    """Return a point beside each, about so many `sigmas` off along each axis of its curvature."""
    surrogate, ellipsoid, (n, d) = mode.surrogate, mode.surrogate.ellipsoid, points.shape
    hessians = ellipsoid.axes @ surrogate.taylor(points, floored=False).hessian @ ellipsoid.axes.T
    roots = np.linalg.cholesky(absolute(hessians) / 2 + 4 * surrogate.trusted.metric)
    scatter = sigmas / np.sqrt(ellipsoid.height)
    z = np.linalg.solve(roots.mT, scatter * rng.normal(size=(n, d, 1)))[:, :, 0]
    return reflected(points + z @ ellipsoid.axes, ellipsoid, surrogate.cuts)


def _flatness(mode: Mode, ends: np.ndarray) -> np.ndarray:
    """Return how much further an error of chi2 moves each of `ends` than it would a Gaussian's."""
    rises, gradients, _ = mode.surrogate.taylor(ends)
    slopes = np.sum(gradients * (ends - mode.seeds[0]), axis=1)
    return np.clip(rises / np.maximum(np.abs(slopes), 1e-300), 1, _FLATTEST)


def _misses(mode: Mode, points: np.ndarray, true: np.ndarray, usual: float) -> np.ndarray:
    """Return the sizes of the errors of chi2; beyond a `usual` rise, in proportion to that."""
    predicted = mode.surrogate.chi2(points)
    return abs(predicted - true) / np.maximum((np.minimum(predicted, true) - mode.chi2) / usual, 1)
