"""One basin: the walk to its best fit on a model of the theory, and that model's test there."""

from dataclasses import dataclass, replace

import numpy as np

from cosmoloom.regions.surrogate.cut_fitting import joined
from cosmoloom.regions.surrogate.cuts import ON_CUT, Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.theory.approach import TrustRegion
from cosmoloom.regions.theory.design import least_known, posterior_draws
from cosmoloom.regions.theory.history import TheoryCall, TheoryHistory
from cosmoloom.regions.theory.peak import Peak, climb
from cosmoloom.regions.theory.problem import SplitProblem
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.fitting import replay_noise, rms
from cosmoloom.regions.theory.surrogate.mapping import ReplayMap, map_replay
from cosmoloom.regions.theory.validation import TOLERANCE, FreshErrors, far_edge, leniency
from cosmoloom.regions.theory.walls import EDGE_PRECISION, Failures, astride_edges, free_cuts

# The approach ends at an error of chi2, and a shift of the best fit in sigma, below these.
_SETTLED_ERROR, _SETTLED_SHIFT = 3.0, 4.0
# The rms errors at which the replay is mapped, to place calls and for the result.
_ROUGH_FIT, _FINAL_FIT = 1.0, 0.04
_CANDIDATES = 60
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
        self.errors = FreshErrors(self.replay, shared.batch_size)
        self.confirmed: TheoryCall | None = None
        """The true call at the best fit, once the model has passed all its tests."""
        self._trust, self._last_error = TrustRegion(self._dear), np.inf
        self._reach = _CUT_REACH * np.sqrt(max(shared.delta_chi2, 4.0))
        self._edge_tests: list[bool] = []
        self._has_zeros = False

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
        roughness, had_zeros = replay_noise(self.replay, self.peak, self._rng), self._has_zeros
        self.errors.noise = max(self.errors.noise, roughness)
        self.peak = replace(self.peak, cuts=self._cuts(replayed=had_zeros))
        found = map_replay(
            self.replay,
            self.peak,
            self._rng,
            delta_chi2=self._shared.delta_chi2,
            tolerance=np.hypot(_FINAL_FIT if closely else _ROUGH_FIT, 1.5 * roughness),
            enough=self.errors.allowed if closely else 2 * np.hypot(_ROUGH_FIT, roughness),
            is_late=lambda: self._history.seconds_left < 0,
        )
        return self.mapped(closely=closely) if self._meets_zeros() and not had_zeros else found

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
        found, draws = self._posterior()
        n_calls, far = self._shared.batch_size, draws[:0]
        if len(self.errors.rows) % 4 < n_calls:
            edge = far_edge(found.mode, self.peak, self._dear, _CANDIDATES, self._rng)
            far = self._choose(edge, -(-n_calls // 4))
        points = np.vstack([far, self._choose(draws, n_calls - len(far), *far)])
        calls, errors = self._test(points if len(points) else self.peak.point[None], "validating")
        far = far[np.array([not call.evaluation.failed for call in calls[: len(far)]], dtype=bool)]
        errors[: len(far)] /= leniency(far, self.peak, self._dear)[:, None]
        self.errors.add(errors, found.table(draws))
        if self.errors.have_stalled:
            self.errors.measure_noise(self._history, self.calls, self.peak)

    def _posterior(self) -> tuple[ReplayMap, np.ndarray]:
        """Return the last map of the replay, unless that has grown stale, and draws from it."""
        if self.map:
            draws = posterior_draws(self.map.mode, _CANDIDATES, self._rng)
            misses = self.map.mode.surrogate.chi2(draws) - self.replay.chi2(draws)
            misses = misses[np.isfinite(misses)]
            if len(misses) and np.std(misses) < _ROUGH_FIT + min(self.map.error, 2):
                return self.map, draws
        self.map = self.mapped(closely=False)
        return self.map, posterior_draws(self.map.mode, _CANDIDATES, self._rng)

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

    def _confirm_best_fit(self) -> None:
        """Fit the replay closely, and call the theory at its minimum."""
        self.map = self.mapped(closely=True)
        cuts, size = self.peak.cuts, np.sqrt(self._shared.delta_chi2)
        inside = cuts.tightened(np.where(cuts.margins > 0, EDGE_PRECISION / 2 / size, 0))
        point = inside.project(self.map.mode.seeds[:1], self.peak.frame.metric)
        point = self.replay.box.drawn_back(point, self.best.point)
        calls, errors = self._test(point, "confirming the best fit")
        if rms(self.replay.total(errors)) < np.hypot(TOLERANCE, 3 * self.errors.noise):
            self.confirmed = calls[0]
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
