"""The result of a search on a model of the theory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.regions.inference.reweighting import reweighted
from cosmoloom.regions.intervals.background import Outskirts
from cosmoloom.regions.intervals.convergence import Convergence, Validation
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.intervals.posterior import LogPrior, Posterior
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.theory.basin import Basin, Shared
from cosmoloom.regions.theory.history import TheoryCall
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.mapping import LARGEST_MAP_ERROR, ReplayMap

_CONFIDENCE = 0.95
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
        """The rms error, against `predict`, of the chi2 that intervals and samples rest on."""
        return max(each.error for each in self._maps)

    def predict(self, points: ArrayLike) -> np.ndarray:
        """Return chi2, ``(n,)``, from the likelihood itself on the model of the theory."""
        cube = self._to_cube(points)
        chi2, nearest = np.empty(len(cube)), self._nearest_mode(cube)
        for index, replay in enumerate(self._replays):
            chi2[nearest == index] = replay.chi2(cube[nearest == index])
        return chi2

    def posterior(
        self, n_samples: int = 10_000, seed: int = 0, *, log_prior: LogPrior | None = None
    ) -> Posterior:
        """Sample the fast map, and reweight by replays of the likelihood if they disagree."""
        drawn, rng = (
            super().posterior(n_samples, seed, log_prior=log_prior),
            np.random.default_rng(seed),
        )
        if not (mended := reweighted(drawn.points, drawn.chi2, self.predict, rng)):
            return drawn
        return drawn._replace(
            points=drawn.points[mended.rows],
            chi2=mended.chi2,
            effective_size=drawn.effective_size * mended.effective_share,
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
        table, nearest = np.empty((len(cube), len(columns))), self._nearest_mode(cube)
        for index in np.unique(nearest):
            fast = self._maps[index]
            predict = self._replays[index] if set(fast.missed) & set(wanted.values()) else fast
            table[nearest == index] = predict.table(cube[nearest == index])
        return {name: table[:, column] for name, column in wanted.items()}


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
        _assess(kept[:n_inside], modes[:n_inside], calls, n_probes, doubt),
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
) -> Convergence:
    checks = [check for basin in basins if (check := basin.errors.validation)]
    passed = len(checks) == len(basins) and all(check.passed for check in checks)
    validation = Validation(np.concatenate([c.errors for c in checks]), passed) if checks else None
    noise, hit_budget = max(basin.errors.noise for basin in basins), " ran out " in doubt
    allowed = np.hypot(LARGEST_MAP_ERROR, 2 * noise)
    error = max(basin.map.error for basin in basins if basin.map)
    if not doubt and noise > _LARGEST_NOISE:
        doubt = "The model of the theory, or the likelihood, is too rough to give intervals."
    elif not doubt and error > allowed:
        doubt = (
            f"The theory is modelled well, but χ² is so far from Gaussian that its map errs by "
            f"{error:.2g} rms. Lower delta_chi2, or choose parameters that straighten it."
        )
    elif not doubt and _is_contradicted(modes, calls, 3 * allowed):
        doubt = "The map of χ² puts some true calls on the wrong side of the boundary."
    others = "probes found no more modes" if n_probes else "distant modes were not ruled out"
    reason = doubt or f"Fresh calls confirmed the model of the theory; {others}."
    if noise > allowed / 4:
        reason += f" χ² is noisy or stepped, by {noise:.2g} rms."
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
