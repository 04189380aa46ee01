"""One basin: the walk to its best fit on a model of the theory, and that model's test there."""

from dataclasses import dataclass, replace

import numpy as np

from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.surrogate.cut_fitting import joined
from cosmoloom.regions.surrogate.cuts import ON_CUT, Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.theory.approach import TrustRegion
from cosmoloom.regions.theory.design import least_known, posterior_draws
from cosmoloom.regions.theory.history import TheoryCall, TheoryHistory
from cosmoloom.regions.theory.peak import Peak, climb, roughness
from cosmoloom.regions.theory.problem import SplitProblem
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.ends import interval_ends
from cosmoloom.regions.theory.surrogate.mapping import map_replay
from cosmoloom.regions.theory.surrogate.training import MANY_PARAMETERS, Aim, ReplayMap
from cosmoloom.regions.theory.validation import FRESH_CALLS, TOLERANCE, FreshErrors, rms
from cosmoloom.regions.theory.walls import EDGE_PRECISION, Failures, astride_edges, free_cuts

# The approach ends at an error of chi2, and a shift of the best fit in sigma, below these.
_SETTLED_ERROR, _SETTLED_SHIFT = 3.0, 4.0
# The error aimed at, and the most rounds, in mapping the replay to place calls and for the result.
_ROUGH_FIT, _FINAL_FIT = (1.0, 3), (0.07, 16)
_CANDIDATES = 60
_EDGE_LENIENCY = 2.0
_UNTESTED = 0.15  # of an interval's width
_CUT_REACH = 2.0  # in units of the region's radius


@dataclass(frozen=True)
class Shared:
    """What all the basins of a search have in common."""

    problem: SplitProblem
    history: TheoryHistory
    failures: Failures
    delta_chi2: float
    batch_size: int
    rng: np.random.Generator


class Basin:
    """A model of the theory, the best fit on it, and its errors at fresh calls."""

    def __init__(self, shared: Shared, calls: list[TheoryCall], axes: np.ndarray) -> None:
        """Start from the best of `calls`, where `axes` are guessed to be a sigma long."""
        self._shared, self._history, self._rng = shared, shared.history, shared.rng
        self.calls = list(calls)
        self.replay = Replay(shared.problem, self.best)
        self._dear, start = self.replay.dear, self.best.point
        self.peak = Peak(Ellipsoid(start, axes, 1.0), np.empty(0), joined(start, []))
        self.map: ReplayMap | None = None
        is_proven = min(len(calls), self._history.n_reused) > len(self._dear) + FRESH_CALLS + 4
        self.errors = FreshErrors(self.replay, shared.batch_size, is_proven=is_proven)
        self.confirmed: TheoryCall | None = None
        """The true call at the best fit, once the model has passed all its tests."""
        self._trust, self._last_error = TrustRegion(self._dear), 0.0 if is_proven else np.inf
        self._reach = _CUT_REACH * np.sqrt(max(shared.delta_chi2, 4.0))
        self._edge_tests: list[bool] = []
        self._inner_calls: list[TheoryCall] = []
        self._has_zeros, self._is_small = False, len(start) <= MANY_PARAMETERS

    @property
    def best(self) -> TheoryCall:
        """The basin's best true call."""
        return min(self.calls, key=lambda call: call.rank)

    def advance(self) -> None:
        """Make one batch of calls."""
        before, check = self.peak.point, self.errors.validation
        self.refit()
        if not len(self._dear):
            self._confirm_best_fit()
        elif self._shared.failures.retry(self.peak, self._dear, self._reach, self._rng):
            return
        elif self._is_unsettled(before):
            self.map = None
            self.errors.clear()
            self._approach()
        elif not (check and check.passed):
            self._validate()
        elif not self._test_edges():
            self._confirm_best_fit()

    def refit(self) -> None:
        """Model the theory anew, and find the best fit within the distance that it is trusted."""
        best, replay = self.best, self.replay
        replay.refit(self._history.calls, best)
        low, high = self._trust.limits(best)
        peak = replace(self.peak, cuts=self._cuts(replayed=False))
        last = np.clip(peak.cuts.project(peak.point[None], peak.frame.metric), low, high)
        starts = np.vstack([best.point, replay.box.drawn_back(last, best.point)])
        ranks = [replay.rank(row) for row in replay.table(starts)]
        self.peak = climb(replay, peak, starts[int(ranks[1] < ranks[0])], low, high)
        for _ in range(2 * self._meets_zeros()):
            peak = replace(self.peak, cuts=self._cuts(replayed=True))
            self.peak = climb(replay, peak, peak.point, low, high)

    def mapped(self, *, closely: bool) -> ReplayMap:
        """Fit a stand-in for the replay as it now is."""
        noise, had_zeros = roughness(self.replay, self.peak), self._has_zeros
        self.errors.noise = max(self.errors.noise, noise)
        self.peak = replace(self.peak, cuts=self._cuts(replayed=had_zeros))
        # Calls can be placed with many nuisance parameters ill known.
        tolerance, rounds = _FINAL_FIT if closely else _ROUGH_FIT if self._is_small else (np.inf, 1)
        history, level = self._history, self._shared.delta_chi2
        aim = Aim(level, tolerance, noise, rounds, lambda: history.seconds_left)
        found = map_replay(self.replay, self.peak, aim, self._rng, self.map)
        if self._meets_zeros() and not had_zeros:
            return self.mapped(closely=closely)
        return found

    def _cuts(self, *, replayed: bool) -> Cuts:
        size = np.sqrt(self._shared.delta_chi2)
        region = replace(self.peak.frame, axes=size * self.peak.frame.axes)
        radius = self._reach / size
        edges = self._shared.failures.cuts(region, self._dear, radius if self.map else np.inf)
        return edges.merged(free_cuts(self.replay, region, radius, replayed=replayed))

    def _meets_zeros(self) -> bool:
        """Whether replays near the peak have been zero, though within every cut that is stated."""
        zeros = self.replay.excluded
        zeros = zeros[self.peak.frame.radii(zeros) < self._reach]
        if self.map or self._last_error < np.inf or not len(self._dear):
            self._has_zeros |= bool(self.replay.box.is_allowed(zeros[-50:]).any())
        return self._has_zeros and bool(np.isfinite(self.replay.total(self.peak.row)))

    def _is_unsettled(self, before: np.ndarray) -> bool:
        """Whether the best fit, which lay at `before`, may still be far from its true place."""
        shift = self.peak.marginal(self._dear).radii(before[self._dear])
        if np.isinf(self.replay.total(self.peak.row)) or shift > _SETTLED_SHIFT:
            return True
        is_lost = not self.map and self._last_error > _SETTLED_ERROR + 3 * self.errors.noise
        is_held_back = self._trust.holds_back(self.peak, self.best)
        return (is_lost or is_held_back) and not self._trust.has_collapsed

    def _approach(self) -> None:
        """Call the predicted best fit and some points around it."""
        best, peak = self.best, self.peak
        around = self._trust.scatter(peak, best, _CANDIDATES, self._rng)
        around = self._choose(around, max(self._shared.batch_size, 2) - 1, peak.point)
        calls, errors = self._test(np.vstack([peak.point, around]), "approaching the best fit")
        self._last_error = rms(self.replay.total(errors))
        self._trust.update(peak, self.replay.rank(peak.row)[1], best, calls[0])

    def _validate(self) -> None:
        """Call points of the posterior, and keep the errors with which they were predicted."""
        if not self.map or self._is_small:
            self.map = self.mapped(closely=False)
        found, draws = self.map, posterior_draws(self.map.mode, _CANDIDATES, self._rng)
        n_calls, peak, far = self._shared.batch_size, self.peak, draws[:0]
        level, inner = self._shared.delta_chi2, delta_chi2_for(0.95, 1)
        if len(self.errors.rows) % 4 < n_calls:
            far = self._choose(self._ends(found, level), -(-n_calls // 4))
        called = np.array([call.point[self._dear] for call in self.calls if call.comparison])
        is_known = peak.marginal(self._dear).radii(called).min() < 1
        points = far if is_known else np.vstack([far, peak.point])[:n_calls]
        candidates = np.vstack([draws, self._ends(found, inner)])
        others = self._choose(candidates, n_calls - len(points), *points)
        points = np.vstack([points, others])
        calls, errors = self._test(points if len(points) else self.peak.point[None], "validating")
        # The region's edge may lie far beyond the posterior, and errors grow as distance cubed.
        leniency = max(_EDGE_LENIENCY, (level / delta_chi2_for(0.95, len(self._dear))) ** 1.5)
        errors[: sum(not call.evaluation.failed for call in calls[: len(far)])] /= leniency
        self.errors.add(errors, found.table[:_CANDIDATES])
        # Out there a smooth error changes enough between close points to pass for noise.
        self._inner_calls += calls[len(far) :]
        if self.errors.have_stalled:
            self.errors.measure_noise(self._history, self._inner_calls, self.peak)

    def _test_edges(self) -> bool:
        """Call on both sides of where calls begin to fail, unless that is known well enough."""
        assert self.map
        needed, n_calls = 4 + 2 * len(self._dear), max(self._shared.batch_size, 4)
        if self._edge_tests[-needed:] == [True] * needed:
            return False
        points = astride_edges(self.map.mode, self.peak, n_calls, self._rng)
        points = self.replay.box.drawn_back(points, self.best.point)
        calls = self._test(points, "locating where calls fail")[0]
        for call, excess in zip(calls, self.peak.cuts.excess(points), strict=True):
            self._edge_tests.append(bool((call.products is None) == (excess > 0)))
        return bool(calls)

    def _reaches_beyond(self, final: ReplayMap, tested: ReplayMap) -> bool:
        """Whether the theory's intervals go well beyond those in which its model was tested."""
        level = self._shared.delta_chi2
        new, old = (self._ends(each, level)[:, self._dear] for each in (final, tested))
        beyond = np.maximum(new.max(axis=0) - old.max(axis=0), old.min(axis=0) - new.min(axis=0))
        return bool(np.any(beyond > _UNTESTED * np.ptp(new, axis=0)))

    def _ends(self, found: ReplayMap, level: float) -> np.ndarray:
        return interval_ends(found.mode, self._dear, [level], self._rng)

    def _are_zeros_true(self) -> bool:
        """Call some points where replays are zero, and return whether true calls are too."""
        zeros, frame, cuts = self.replay.excluded, self.peak.frame, self.peak.cuts
        zeros = zeros[self.replay.box.is_allowed(zeros) & (frame.radii(zeros) < self._reach)]
        # An error of the model may move an edge by a little.
        depths = cuts.excess(zeros) * np.sqrt(self._shared.delta_chi2)
        zeros = zeros[(depths > 5 * EDGE_PRECISION) | (depths < 0)]
        nearest = zeros[np.argsort(frame.radii(zeros))[: max(self._shared.batch_size, 4)]]
        calls = self._test(nearest, "checking where the likelihood is zero")[0]
        return all(call.evaluation.failed for call in calls)

    def _confirm_best_fit(self) -> None:
        """Fit the replay closely, and call the theory at its minimum."""
        tested, self.map = self.map, self.mapped(closely=True)
        if tested and len(self._dear) and self._reaches_beyond(self.map, tested):
            self.errors.clear()
            return
        if self._has_zeros and not self._are_zeros_true():
            self.map, self._has_zeros = None, False
            self.errors.clear()
            return
        cuts, size = self.peak.cuts, np.sqrt(self._shared.delta_chi2)
        inside = cuts.tightened(np.where(cuts.margins > 0, EDGE_PRECISION / 2 / size, 0))
        point = inside.project(self.map.mode.seeds[:1], self.peak.frame.metric)
        point = self.replay.box.drawn_back(point, self.best.point)
        calls, errors = self._test(point, "confirming the best fit")
        if rms(self.replay.total(errors)) < np.hypot(TOLERANCE, 3 * self.errors.noise):
            self.confirmed = calls[0]
            self.peak = replace(self.peak, frame=replace(self.peak.frame, centre=point[0]))
        elif calls[0].products is not None:
            self.errors.clear()

    def _choose(self, candidates: np.ndarray, n: int, *due: np.ndarray) -> np.ndarray:
        """Return the `n` allowed candidates that are least known, once those `due` are."""
        candidates = candidates[self.peak.cuts.excess(candidates) < ON_CUT]
        candidates = candidates[self.replay.box.is_allowed(candidates)]
        if not len(candidates):
            return candidates
        called = np.array([*due, *(call.point for call in self._history.calls if call.comparison)])
        dear, frame = self._dear, self.peak.marginal(self._dear)
        return candidates[least_known(candidates[:, dear], called[:, dear], frame, n)]

    def _test(self, points: np.ndarray, note: str) -> tuple[list[TheoryCall], np.ndarray]:
        """Call `points`; return the calls, and predicted less true tables of those that succeed."""
        predicted, n_before = self.replay.table(points), len(self._history.calls)
        try:
            calls = self._history.call(points, note)
        finally:
            self.calls += self._history.calls[n_before:]
        with np.errstate(invalid="ignore"):
            errors = [
                row - self.replay.row(call.comparison)
                for row, call in zip(predicted, calls, strict=True)
                if not call.evaluation.failed
            ]
        table = np.reshape(errors, (-1, predicted.shape[1]))
        self._history.error = rms(self.replay.total(table))
        return calls, table
