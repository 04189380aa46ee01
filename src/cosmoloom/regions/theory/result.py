"""The result of a search on a model of the theory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.regions.inference.reweighting import reweighted
from cosmoloom.regions.intervals.background import Outskirts
from cosmoloom.regions.intervals.boundary import Patch
from cosmoloom.regions.intervals.convergence import Convergence, Validation
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.intervals.posterior import LogPrior, Posterior
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.theory.basin import Basin, Shared
from cosmoloom.regions.theory.history import TheoryCall
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.columns import Columns
from cosmoloom.regions.theory.surrogate.training import (
    MANY_PARAMETERS,
    ReplayMap,
    largest_map_error,
)

_CONFIDENCE = 0.95
_NOTED_NOISE = 0.05
_END_SLACK = 0.025  # of a rise
_LARGEST_NOISE = 1.0  # in chi2: as much as the whole rise to a 68% interval's end


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TheoryRegion(SurrogateRegion):
    """A region whose `evaluations` are theory calls. It can replay the likelihood anywhere."""

    n_theory_calls: int
    """All the calls on which it rests, with failed ones, validation and `n_reused`."""
    n_reused: int
    """Those of them that an earlier search had paid for."""
    _replays: Sequence[Replay]
    _maps: Sequence[ReplayMap]
    _sample_rows: dict[bytes, np.ndarray] = field(default_factory=dict)
    """The replays of the last samples, by their points."""

    @property
    def theory_parameters(self) -> list[int]:
        """The indices of the parameters that move the theory."""
        return self._replays[0].dear.tolist()

    @property
    def products(self) -> list[str]:
        """The names of what was modelled."""
        return self._replays[0].model.names

    @property
    def n_replays(self) -> int:
        """How often the likelihood has been run on the models of the theory at the modes."""
        return sum(replay.n_replays for replay in self._replays)

    @property
    def surrogate_error(self) -> float:
        """The error, against `predict`, of the chi2 that intervals and samples rest on."""
        return max(each.error for each in self._maps)

    def predict(self, points: ArrayLike) -> np.ndarray:
        """Return chi2, ``(n,)``, from the likelihood itself on the model of the theory."""
        return self._replays[0].total(self._replayed(self._to_cube(points)))

    def posterior(
        self, n_samples: int = 10_000, seed: int = 0, *, log_prior: LogPrior | None = None
    ) -> Posterior:
        """Sample the fast map, and reweight by replays of the likelihood if they disagree."""
        drawn = super().posterior(n_samples, seed, log_prior=log_prior)
        self._sample_rows.clear()

        def truer(points: np.ndarray) -> np.ndarray:
            table = self._replayed(cube := self._to_cube(points))
            self._sample_rows.update(zip(map(np.ndarray.tobytes, cube), table, strict=True))
            return self._replays[0].total(table)

        # The chains of many parameters are worth little more than half their samples anyway.
        n_replayed = -(-n_samples // (2 if len(self.bounds) > MANY_PARAMETERS else 1))
        noise, rng = self.noise, np.random.default_rng(seed)
        if not (mended := reweighted(drawn.points, drawn.chi2, truer, n_replayed, noise, rng)):
            return drawn
        worth = min(drawn.effective_size, n_replayed)
        return drawn._replace(
            points=drawn.points[mended.rows],
            chi2=mended.chi2,
            effective_size=worth * mended.effective_share,
            log_evidence=drawn.log_evidence + mended.log_change,
        )

    def predict_residuals(self, points: ArrayLike) -> np.ndarray:
        """Return the residual vectors, ``(n, m)``, likewise; NaN where the likelihood raises."""
        if self.best.residuals is None:
            return super().predict_residuals(points)
        cube = self._to_cube(points)
        residuals = np.full((len(cube), len(self.best.residuals)), np.nan)
        for index, replay in enumerate(self._replays):
            rows = np.flatnonzero(self._nearest_mode(cube) == index)
            for row, comparison in zip(rows, replay.comparisons(cube[rows]), strict=True):
                residuals[row] = comparison.residuals if comparison else np.nan
        return residuals

    def extras(
        self, points: ArrayLike, names: Iterable[str] | None = None
    ) -> dict[str, np.ndarray]:
        """Return each term's chi2 and each derived parameter, ``(n,)``, in or near the region."""
        cube, columns = self._to_cube(points), self._replays[0].terms + self._replays[0].derived
        wanted = {name: columns.index(name) for name in (columns if names is None else names)}
        known = [self._sample_rows.get(point.tobytes()) for point in cube]
        if len(cube) and all(row is not None for row in known):
            table = np.array(known)
        else:
            table, nearest = np.empty((len(cube), len(columns))), self._nearest_mode(cube)
            for index in np.unique(nearest):
                fast = self._columns[index]
                is_missed = fast.missed[[*wanted.values()]].any()
                predict = self._replays[index].table if is_missed else fast
                table[nearest == index] = predict(cube[nearest == index])
        return {name: table[:, column] for name, column in wanted.items()}

    @cached_property
    def _columns(self) -> list[Columns]:
        pairs = zip(self._replays, self._maps, strict=True)
        return [Columns(replay, found, np.random.default_rng(0)) for replay, found in pairs]

    def _replayed(self, cube: np.ndarray) -> np.ndarray:
        nearest = self._nearest_mode(cube)
        table = np.empty((len(cube), self._maps[0].table.shape[1]))
        for index, replay in enumerate(self._replays):
            table[nearest == index] = replay.table(cube[nearest == index])
        return table

    def _find_extremes(self, index: int, patch: Patch) -> np.ndarray:
        """Where the map is loose, an end is the outermost point that a replay has vouched for."""
        ends, found = super()._find_extremes(index, patch), self._maps[index]
        if found.loose:
            replay, level = self._replays[index], patch.surrogate.chi2_centre + patch.rise
            tried = np.concatenate(ends[found.loose])
            chi2 = np.append(replay.total(found.table), replay.chi2(tried))
            is_inside = chi2 < level + _END_SLACK * patch.rise
            inside = np.vstack([patch.inside[:1], np.vstack([found.points, tried])[is_inside]])
            outermost = np.column_stack([inside.argmin(axis=0), inside.argmax(axis=0)])
            ends[found.loose] = inside[outermost[found.loose]]
        return ends


def build_region(shared: Shared, basins: list[Basin], n_probes: int, doubt: str) -> TheoryRegion:
    """Return the basins that reach into the region. `doubt` says why the search ended early.

    Confirmed ones above it count in the posterior alone.
    """
    history, level = shared.history, shared.delta_chi2
    least = min(basin.best.rank for basin in basins)
    kept = [
        b
        for b in basins
        if b.confirmed or b.best.rank <= (least[0], least[1] + level + 4 * b.errors.noise)
    ]
    for basin in kept:
        if not basin.confirmed:
            basin.refit()
            basin.map = basin.mapped(closely=False)
    calls = history.within_box
    found = sorted(((_mode(b, calls), b) for b in kept), key=lambda pair: pair[0].chi2)
    modes, kept = [mode for mode, _ in found], [basin for _, basin in found]
    n_inside = sum(mode.chi2 <= modes[0].chi2 + level for mode in modes)
    return TheoryRegion(
        shared.problem.box,
        tuple(call.evaluation for call in calls),
        level,
        tuple(modes[:n_inside]),
        _assess(kept[:n_inside], modes[:n_inside], calls, n_probes, doubt, shared.problem.names),
        Outskirts.unsought(modes),
        n_theory_calls=len(history.calls),
        n_reused=history.n_reused,
        _replays=[basin.replay for basin in kept],
        _maps=[basin.map for basin in kept if basin.map],
    )


def _mode(basin: Basin, calls: Sequence[TheoryCall]) -> Mode:
    """A basin's best call is the one at its minimum, unless another is lower by more than noise."""
    assert basin.map
    best = basin.best
    if basin.confirmed and basin.confirmed.rank[1] < best.rank[1] + 3 * basin.errors.noise:
        best = basin.confirmed
    return basin.map.mode._replace(lowest=[call is best for call in calls].index(True))


def _assess(
    basins: Sequence[Basin],
    modes: Sequence[Mode],
    calls: Sequence[TheoryCall],
    n_probes: int,
    doubt: str,
    names: Sequence[str],
) -> Convergence:
    checks = [check for basin in basins if (check := basin.errors.validation)]
    passed = len(checks) == len(basins) and all(check.passed for check in checks)
    validation = Validation(np.concatenate([c.errors for c in checks]), passed) if checks else None
    noise, hit_budget = max(basin.errors.noise for basin in basins), " ran out " in doubt
    allowed = largest_map_error(noise)
    error = max(basin.map.error for basin in basins if basin.map)
    if not doubt and noise > _LARGEST_NOISE:
        doubt = "The model of the theory, or the likelihood, is too rough to give intervals."
    elif not doubt and error > allowed:
        doubt = (
            f"The theory is modelled well, but χ² is so far from Gaussian that its map errs by "
            f"{error:.2g}. Lower delta_chi2, or choose parameters that straighten it."
        )
    elif not doubt and _is_contradicted(modes, calls, 2 * allowed + 0.2):
        doubt = "The map of χ² puts some true calls on the wrong side of the boundary."
    others = "probes found no more modes" if n_probes else "distant modes were not ruled out"
    reason = doubt or f"Fresh calls confirmed the model of the theory; {others}."
    if noise > _NOTED_NOISE:
        reason += f" χ² is noisy or stepped, by {noise:.2g} rms."
    if loose := sorted({index for basin in basins if basin.map for index in basin.map.loose}):
        listed = ", ".join(names[index] for index in loose)
        reason += f" Far beyond their 95% ends, {listed} may reach further than is reported."
    missed = 1 - (1 - _CONFIDENCE) ** (1 / n_probes) if n_probes else 1.0
    return Convergence(not doubt, hit_budget, reason, validation, missed, noise)


def _is_contradicted(modes: Sequence[Mode], calls: Sequence[TheoryCall], error: float) -> bool:
    """Whether a true call lies clearly below the minimum, or inside where the map says outside."""
    points = np.array([call.point for call in calls])
    chi2 = np.array([call.evaluation.chi2 for call in calls])
    predicted = np.min([mode.surrogate.chi2(points) for mode in modes], axis=0)
    height = modes[0].surrogate.ellipsoid.height
    level, margin = modes[0].chi2 + height, error + 0.1 * height
    low, high = np.sort([predicted, chi2], axis=0)
    is_misplaced = (low < level - margin) & (high > level + margin)
    return bool(np.any(is_misplaced | (chi2 < modes[0].chi2 - error)))
