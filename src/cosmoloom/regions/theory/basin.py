"""One basin: the walk to its best fit on a model of the theory, and that model's test there."""

from dataclasses import dataclass, replace

import numpy as np

from cosmoloom.regions.intervals.boundary import cast_rays
from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.surrogate.cut_fitting import joined
from cosmoloom.regions.surrogate.cuts import ON_CUT, Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.theory.design import least_known, posterior_draws
from cosmoloom.regions.theory.fitting import replay_noise, rms
from cosmoloom.regions.theory.history import TheoryCall, TheoryHistory
from cosmoloom.regions.theory.mapping import ReplayMap, map_replay
from cosmoloom.regions.theory.peak import Peak, climb
from cosmoloom.regions.theory.problem import SplitProblem
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.walls import Failures, free_cuts, theory_frame

TOLERANCE = 0.2
"""The rms error of chi2 allowed at fresh calls, which lie where the model is least certain."""

DERIVED_TOLERANCE = 0.05
"""The same for each derived parameter, in its standard deviations."""

FRESH_CALLS = 8

_FIRST_RADIUS, _LEAST_RADIUS = 0.12, 1e-4  # in the unit cube
_SETTLED_ERROR, _SETTLED_SHIFT = 3.0, 4.0
_ROUGH_FIT, _FINAL_FIT = 1.0, 0.04
_CANDIDATES = 60
_CUT_REACH = 2.0  # in units of the region's radius
_EDGE_PRECISION = 0.04  # in standard deviations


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
        self.noise = 0.0
        """The rms noise of the theory or roughness of the likelihood, as an error of chi2."""
        self.confirmed: TheoryCall | None = None
        """The true call at the best fit, once the model has passed all its tests."""
        self._radius, self._last_error = _FIRST_RADIUS, np.inf
        self._errors: list[np.ndarray] = []
        self._edge_tests: list[bool] = []
        self._noise_is_known = self._has_zeros = False

    @property
    def best(self) -> TheoryCall:
        """The basin's best true call."""
        return min(self.calls, key=lambda call: call.rank)

    @property
    def allowed_error(self) -> float:
        """`TOLERANCE`, or what the noise permits."""
        return float(np.hypot(TOLERANCE, 2 * self.noise))

    def advance(self) -> None:
        """Make one batch of calls."""
        before = self.peak.point
        self.refit()
        if not len(self._dear):
            self._confirm_best_fit()
            return
        shift = self._theory_frame.radii(before[self._dear])
        is_lost = not self.map and self._last_error > _SETTLED_ERROR + 3 * self.noise
        is_far = np.isinf(self.replay.total(self.peak.row)) or shift > _SETTLED_SHIFT
        if self._shared.failures.retry(self.peak.frame, self._dear, self._reach, self._rng):
            return
        if is_far or (self._radius > _LEAST_RADIUS and (is_lost or self._is_held_back())):
            self.map, self._errors = None, []
            self._approach()
        elif not ((check := self.validation) and check.passed):
            self._validate()
        elif not self._test_edges():
            self._confirm_best_fit()

    def refit(self) -> None:
        """Model the theory anew, and find the best fit within the distance that it is trusted."""
        best, replay = self.best, self.replay
        replay.refit(self._history.calls, best)
        radii = np.ones(len(best.point))
        radii[self._dear] = self._radius
        low, high = np.maximum(best.point - radii, 0), np.minimum(best.point + radii, 1)
        self.peak = replace(self.peak, cuts=self._cuts(replayed=False))
        last = self.peak.cuts.project(self.peak.point[None], self.peak.frame.metric)
        starts = replay.box.drawn_back(
            np.clip(np.vstack([best.point, last]), low, high), best.point
        )
        ranks = [replay.rank(row) for row in replay.table(starts)]
        self.peak = climb(replay, self.peak, starts[int(ranks[1] < ranks[0])], low, high)
        for _ in range(2 * self._meets_zeros()):
            self.peak = replace(self.peak, cuts=self._cuts(replayed=True))
            self.peak = climb(replay, self.peak, self.peak.point, low, high)

    def mapped(self, *, closely: bool) -> ReplayMap:
        """Fit a stand-in for the replay as it now is."""
        roughness = replay_noise(self.replay, self.peak.frame, self._rng)
        self.noise, had_zeros = max(self.noise, roughness), self._has_zeros
        self.peak = replace(self.peak, cuts=self._cuts(replayed=had_zeros))
        found = map_replay(
            self.replay,
            self.peak,
            self._rng,
            delta_chi2=self._shared.delta_chi2,
            tolerance=np.hypot(_FINAL_FIT if closely else _ROUGH_FIT, 1.5 * roughness),
            enough=self.allowed_error if closely else np.hypot(2 * _ROUGH_FIT, 2 * roughness),
            is_late=lambda: self._history.seconds_left < 0,
        )
        return self.mapped(closely=closely) if self._meets_zeros() and not had_zeros else found

    @property
    def validation(self) -> Validation | None:
        """The errors at the latest fresh calls."""
        if not self._errors or not self.map:
            return None
        errors = np.array(self._errors[-max(FRESH_CALLS, self._shared.batch_size) :])
        chi2, frame = self.replay.total(errors), self.peak.frame
        up, down = (self.map.table(np.clip(frame.centre + s * frame.axes, 0, 1)) for s in (1, -1))
        widths = np.linalg.norm(up - down, axis=0) / 2 + 1e-9 * np.abs(self.peak.row)
        limits = DERIVED_TOLERANCE * self.allowed_error / TOLERANCE * widths
        is_off = (np.sqrt(np.mean(errors**2, axis=0)) > limits)[len(self.replay.terms) :]
        passed = len(chi2) >= FRESH_CALLS and rms(chi2) <= self.allowed_error and not is_off.any()
        return Validation(chi2, passed)

    @property
    def _theory_frame(self) -> Ellipsoid:
        return theory_frame(self.peak.frame, self._dear)

    @property
    def _reach(self) -> float:
        """In standard deviations, how far away a cut still matters."""
        return _CUT_REACH * np.sqrt(max(self._shared.delta_chi2, 4.0))

    def _cuts(self, *, replayed: bool) -> Cuts:
        frame, size = self.peak.frame, np.sqrt(self._shared.delta_chi2)
        region = replace(frame, axes=size * frame.axes)
        radius = self._reach / size
        edges = self._shared.failures.cuts(region, self._dear, np.inf if not self.map else radius)
        return edges.merged(free_cuts(self.replay, region, radius, replayed=replayed))

    def _meets_zeros(self) -> bool:
        """Whether replays near the peak have been zero, though within every cut that is stated."""
        zeros = self.replay.excluded
        zeros = zeros[self.peak.frame.radii(zeros) < self._reach]
        if self.map or self._last_error < np.inf:
            self._has_zeros |= bool(self.replay.box.is_allowed(zeros[-50:]).any())
        return self._has_zeros and bool(np.isfinite(self.replay.total(self.peak.row)))

    def _is_held_back(self) -> bool:
        """Whether the best fit on the model lies at the limit of trust."""
        offsets = np.abs(self.peak.point - self.best.point)[self._dear]
        return bool(offsets.max() > 0.99 * self._radius)

    def _approach(self) -> None:
        """Call the predicted best fit and some points around it; trust the model as it deserves."""
        best, peak, dear = self.best, self.peak, self._dear
        stride = self._theory_frame.radii(best.point[dear])
        spread = max(1.0, 0.15 * stride / np.sqrt(len(dear)))
        offsets = (
            spread * self._rng.normal(size=(_CANDIDATES, len(dear))) @ peak.frame.axes[: len(dear)]
        )
        offsets *= np.minimum(1, self._radius / 2 / np.abs(offsets[:, dear]).max(axis=1))[:, None]
        n_around = max(self._shared.batch_size, 2) - 1
        around = self._choose(np.clip(peak.point + offsets, 0, 1), n_around, peak.point)
        calls, errors = self._test(np.vstack([peak.point, around]), "approaching the best fit")
        self._last_error = rms(self.replay.total(errors))
        (n_before, before), (n_found, found) = best.rank, calls[0].rank
        gain, promise = before - found, before - self.replay.rank(peak.row)[1]
        length = np.abs(peak.point - best.point)[dear].max()
        if n_found < n_before or (n_found == n_before and gain > 0.6 * promise - 2):
            self._radius = min(max(self._radius, 2 * length), 0.5)
        elif calls[0].products is not None and (n_found > n_before or gain < 0.1 * promise):
            self._radius = max(length / 2, _LEAST_RADIUS)

    def _validate(self) -> None:
        """Call points of the posterior, and keep the errors with which they were predicted."""
        candidates = self._posterior()
        n_calls, n_made = self._shared.batch_size, len(self._errors)
        edge = self._far_edge() if n_made % 4 < n_calls else candidates[:0]
        far = self._choose(edge, -(-n_calls // 4))
        points = np.vstack([far, self._choose(candidates, n_calls - len(far), *far)])
        calls, errors = self._test(points, "validating")
        # Beyond the posterior, errors may grow as the cube of the distance.
        made = np.array([call.point for call in calls if not call.evaluation.failed])
        if len(made) and len(far) and np.array_equal(made[0], calls[0].point):
            radii = self._theory_frame.radii(made[: len(far), self._dear])
            errors[: len(far)] /= np.maximum(radii**2 / self._usual_rise, 1)[:, None] ** 1.5
        self._errors += list(errors)
        if len(self._errors) >= 2 * FRESH_CALLS and not self._noise_is_known:
            recent = self.replay.total(np.array(self._errors[-2 * FRESH_CALLS :]))
            earlier, later = map(rms, np.split(recent, 2))
            if later > max(0.7 * earlier, self.allowed_error):
                self._measure_noise()

    @property
    def _usual_rise(self) -> float:
        return delta_chi2_for(0.95, len(self._dear))

    def _far_edge(self) -> np.ndarray:
        """Return points on the region's edge, if that lies well beyond the theory's posterior."""
        level, k, axes = self._shared.delta_chi2, len(self._dear), self.peak.frame.axes
        if level < 1.5 * self._usual_rise or not self.map:
            return np.empty((0, len(axes)))
        z = self._rng.normal(size=(_CANDIDATES, k))
        offsets = np.sqrt(level) * z / np.linalg.norm(z, axis=1, keepdims=True) @ axes[:k]
        lengths = np.linspace(1, 0.2, 9)[:, None, None]
        points = np.clip(self.peak.point + lengths * offsets, 0, 1)
        chi2 = self.map.mode.surrogate.chi2(np.vstack(points)).reshape(len(lengths), -1)
        return points[np.argmax(chi2 < self.map.mode.chi2 + 1.2 * level, axis=0), range(len(z))]

    def _measure_noise(self) -> None:
        """A smooth error is the same at two close points, so what differs there is noise."""
        made = [call for call in self.calls if not call.evaluation.failed][-FRESH_CALLS:]
        points = np.array([call.point for call in made])
        before = self.replay.chi2(points) - [call.evaluation.chi2 for call in made]
        beside = points + 0.03 * (self.peak.point - points)
        calls = self._history.call(beside, "measuring noise")
        changes = self.replay.chi2(beside) - [call.evaluation.chi2 for call in calls] - before
        if np.isfinite(changes).any():
            self.noise = max(self.noise, rms(changes[np.isfinite(changes)]) / np.sqrt(2))
        self._noise_is_known = True

    def _posterior(self) -> np.ndarray:
        """Return draws, from the last map of the replay unless that has grown stale."""
        if self.map:
            draws = posterior_draws(self.map.mode, _CANDIDATES, self._rng)
            misses = self.map.mode.surrogate.chi2(draws) - self.replay.chi2(draws)
            misses = misses[np.isfinite(misses)]
            if len(misses) and np.std(misses) < _ROUGH_FIT + min(self.map.error, 2):
                return draws
        self.map = self.mapped(closely=False)
        return posterior_draws(self.map.mode, _CANDIDATES, self._rng)

    def _test_edges(self) -> bool:
        """Call on both sides of where calls begin to fail, unless that is known well enough."""
        assert self.map
        cuts, size = self.peak.cuts, np.sqrt(self._shared.delta_chi2)
        needed = 4 + 2 * len(self._dear)
        if not (cuts.margins > 0).any() or self._edge_tests[-needed:] == [True] * needed:
            return False
        mode = self.map.mode
        opened = replace(mode.surrogate, cuts=cuts.tightened(np.where(cuts.margins > 0, -1e3, 0)))
        patch = mode._replace(surrogate=opened).patch(mode.chi2 + self._shared.delta_chi2)
        rim = cast_rays(patch, 500, self._rng)
        rim = mode.seeds[0] + self._rng.uniform(size=(len(rim), 1)) ** 0.3 * (rim - mode.seeds[0])
        # The failures nearest to an edge lie beyond it, but the true one may be a margin nearer.
        rim = rim[cuts.tightened(cuts.margins).excess(rim) > 0][: max(self._shared.batch_size, 4)]
        if not len(rim):
            return False
        values, normals = cuts.linearised(rim)
        nearest = np.arange(len(rim)), values.argmax(axis=1)
        pushes = normals[nearest] @ self.peak.frame.axes.T @ self.peak.frame.axes
        wanted = np.resize([1, -1], len(rim)) * _EDGE_PRECISION / size
        strides = (wanted - values[nearest]) / np.sum(pushes * normals[nearest], axis=1)
        points = np.clip(rim + strides[:, None] * pushes, 0, 1)
        points = self.replay.box.drawn_back(points, self.best.point)
        calls = self._test(points, "locating where calls fail")[0]
        for call, excess in zip(calls, cuts.excess(points), strict=True):
            self._edge_tests.append(bool((call.products is None) == (excess > 0)))
        return True

    def _confirm_best_fit(self) -> None:
        """Fit the replay closely, and call the theory at its minimum."""
        self.map = self.mapped(closely=True)
        cuts, size = self.peak.cuts, np.sqrt(self._shared.delta_chi2)
        inside = cuts.tightened(np.where(cuts.margins > 0, _EDGE_PRECISION / 2 / size, 0))
        point = inside.project(self.map.mode.seeds[:1], self.peak.frame.metric)
        point = self.replay.box.drawn_back(point, self.best.point)
        calls, errors = self._test(point, "confirming the best fit")
        if rms(self.replay.total(errors)) < np.hypot(TOLERANCE, 3 * self.noise):
            self.confirmed = calls[0]
        elif calls[0].products is not None:
            self._errors = []

    def _choose(self, candidates: np.ndarray, n: int, *due: np.ndarray) -> np.ndarray:
        """Return the `n` allowed candidates that are least known, once those `due` are."""
        candidates = candidates[self.peak.cuts.excess(candidates) < ON_CUT]
        candidates = candidates[self.replay.box.is_allowed(candidates)]
        if not len(candidates):
            return candidates
        called = np.array([*due, *(call.point for call in self._history.calls if call.comparison)])
        dear = self._dear
        return candidates[least_known(candidates[:, dear], called[:, dear], self._theory_frame, n)]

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
        return calls, np.reshape(errors, (-1, predicted.shape[1]))
