"""The result of the default search, and all that its surrogates give at no further call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from cosmoloom.regions.box import from_unit_cube, to_unit_cube
from cosmoloom.regions.calls.evaluations import Evaluation
from cosmoloom.regions.intervals.boundary import (
    Goal,
    Patch,
    cast_rays,
    coordinates,
    extremes,
    spread_order,
)
from cosmoloom.regions.intervals.convergence import Convergence, Validation
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.mode import Mode, predict_everywhere
from cosmoloom.regions.intervals.posterior import sample_mode
from cosmoloom.regions.intervals.profiles import profile, profile_surface
from cosmoloom.regions.surrogate.chi2_model import VectorSurrogate
from cosmoloom.runtime.errors import InputError

_STARTS_PER_END = 8
# Profiles are drawn this far beyond the region, as a share of its width.
_PLOT_MARGIN = 0.06


class Extent(NamedTuple):
    """Intervals, ``(..., 2)``, and which of their ends are no measurement."""

    ends: np.ndarray
    at_wall: np.ndarray
    """The end is a limit of the box."""
    at_failure: np.ndarray
    """The end is an extrapolation onto ground where calls fail."""


class Samples(NamedTuple):
    """Equally weighted posterior samples, ``(n, d)``, with the surrogate's chi2, ``(n,)``."""

    points: np.ndarray
    chi2: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateRegion:
    """The region ``chi2 <= chi2_min + delta_chi2``, as one surrogate for each of its modes.

    Anything asked for above `delta_chi2` is an extrapolation that no call has validated.
    """

    bounds: np.ndarray
    evaluations: tuple[Evaluation, ...]
    delta_chi2: float
    _modes: tuple[Mode, ...]
    _convergence: Convergence
    _extremes: dict[tuple[int, float], np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"SurrogateRegion(chi2_min={self.chi2_min:.6g}, n_modes={len(self._modes)}, "
            f"n_evaluations={self.n_evaluations}, converged={self.converged}: {self.stop_reason})"
        )

    @property
    def best(self) -> Evaluation:
        """The true call with the least chi2."""
        return self.evaluations[self._modes[0].lowest]

    @property
    def chi2_min(self) -> float:
        """The chi2 of that call."""
        return self.best.chi2

    @property
    def best_fit(self) -> np.ndarray:
        """The point of that call, ``(d,)``."""
        return self.best.point.copy()

    @property
    def modes(self) -> np.ndarray:
        """The best fit of each separate piece of the region, best first, ``(n_modes, d)``."""
        return np.array([self.evaluations[mode.lowest].point for mode in self._modes])

    @property
    def mode_chi2(self) -> np.ndarray:
        """The true chi2 at each of `modes`."""
        return np.array([self.evaluations[mode.lowest].chi2 for mode in self._modes])

    @property
    def n_evaluations(self) -> int:
        """The number of calls, failed ones included."""
        return len(self.evaluations)

    @property
    def n_failed(self) -> int:
        """The number of calls that gave no value."""
        return sum(evaluation.failed for evaluation in self.evaluations)

    @property
    def converged(self) -> bool:
        """Whether fresh calls confirmed every mode, and the search for others ran to its end."""
        return self._convergence.converged

    @property
    def hit_budget(self) -> bool:
        """Whether `max_evaluations` cut the search short."""
        return self._convergence.hit_budget

    @property
    def stop_reason(self) -> str:
        """Why the search ended, in one sentence."""
        return self._convergence.stop_reason

    @property
    def validation(self) -> Validation | None:
        """The errors at each mode's last set of fresh calls; None if there was none."""
        return self._convergence.validation

    @property
    def missed_basin(self) -> float:
        """The share of the box's volume that an unfound basin could fill, at 95% confidence."""
        return self._convergence.missed_basin

    def predict(self, points: ArrayLike) -> np.ndarray:
        """Return chi2, ``(n,)``, at `points`, ``(n, d)``; only roughly, far outside the region."""
        return predict_everywhere(self._modes, self._to_cube(points), *self._calls)

    def predict_residuals(self, points: ArrayLike) -> np.ndarray:
        """Return the residual vectors, ``(n, m)``, at `points` in or near the region."""
        cube = self._to_cube(points)
        vectors = [m.surrogate for m in self._modes if isinstance(m.surrogate, VectorSurrogate)]
        if not vectors:
            raise InputError(
                "the likelihood returned chi2 alone, so it has no residuals to predict"
            )
        nearest = np.argmin([mode.surrogate.chi2(cube) for mode in self._modes], axis=0)
        return np.array([each.residuals(cube) for each in vectors])[nearest, np.arange(len(cube))]

    def intervals(self, delta_chi2: float | None = None) -> np.ndarray:
        """Return the overall extent, ``(d, 2)``, of ``chi2 <= chi2_min + delta_chi2``."""
        return self.extent(delta_chi2).ends

    def extent(self, delta_chi2: float | None = None, mode: int | None = None) -> Extent:
        """Return `intervals` with their marks, or those of one `mode`: NaN if it lies higher."""
        patches = self._patches(delta_chi2)
        d = len(self.bounds)
        if mode is not None:
            index = range(len(self._modes))[mode]
            if index not in patches:
                return Extent(np.full((d, 2), np.nan), *np.zeros((2, d, 2), dtype=bool))
            patches = {index: patches[index]}
        points = {index: self._mode_extremes(index, patch) for index, patch in patches.items()}
        reached, _, at_failure = self._outermost(points, coordinates)
        ends = from_unit_cube(reached.T, self.bounds).T
        return Extent(ends, (reached == 0) | (reached == 1), at_failure)

    def derived_extent(
        self, function: Callable[[np.ndarray], np.ndarray], delta_chi2: float | None = None
    ) -> Extent:
        """Return the interval, ``(2,)``, of a smooth `function` of points ``(n, d)``.

        An end counts as on a wall if a parameter that the function uses is.
        """
        patches = self._patches(delta_chi2)
        steps = 1e-4 * np.diag(self._modes[0].surrogate.ellipsoid.extents)

        def goal(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            up, down = (np.clip(points[:, None] + sign * steps, 0, 1) for sign in (1, -1))
            stencil = from_unit_cube(np.hstack([points[:, None], up, down]), self.bounds)
            values = np.reshape(function(stencil.reshape(-1, len(steps))), (len(points), -1))
            above, below = np.split(values[:, 1:], 2, axis=1)
            return values[:, :1], ((above - below) / np.sum(up - down, axis=2))[:, None]

        found = {
            index: extremes(patch, _rng(), goal=goal, n_starts=_STARTS_PER_END)
            for index, patch in patches.items()
        }
        ends, points, at_failure = (part[0] for part in self._outermost(found, goal))
        at_wall = ((points == 0) | (points == 1)) & (goal(points)[1][:, 0] != 0)
        return Extent(ends, at_wall.any(axis=1), at_failure)

    def profile(self, index: int, n_points: int = 61) -> tuple[np.ndarray, np.ndarray]:
        """Return values of one parameter, and the rise of chi2 with all others fitted there."""
        grid = self._grid(index, n_points)
        if len(self._modes) > 1:
            grid = np.union1d(grid, np.linspace(grid[0], grid[-1], n_points))
        patches = self._patches(None).values()
        chi2 = np.min([profile(patch, [index], grid[:, None], _rng()) for patch in patches], axis=0)
        return self._from_cube(grid, index), np.maximum(chi2 - self.chi2_min, 0)

    def profile_2d(
        self, first: int, second: int, n_points: int = 81
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return x, y and the rise of chi2, ``(len(y), len(x))``, with all others fitted.

        Between modes, the rise is only a lower limit above the level.
        """
        x, y = self._grid(first, n_points), self._grid(second, n_points)
        chi2 = np.full((len(x), len(y)), np.inf)
        for index, patch in self._patches(None).items():
            spans = self._plot_spans(index)[[first, second]]
            surface = profile_surface(patch, (first, second), spans, _rng())
            chi2 = np.minimum(chi2, surface(x, y))
        rise = np.maximum(chi2.T - self.chi2_min, 0)
        return self._from_cube(x, first), self._from_cube(y, second), rise

    def posterior_samples(self, n_samples: int = 10_000, seed: int = 0) -> Samples:
        """Sample ``exp(-chi2 / 2)`` under a flat prior in the box, each mode by its evidence."""
        rng = np.random.default_rng(seed)
        draws = [sample_mode(patch, n_samples, rng) for patch in self._patches(None).values()]
        shares = softmax([mode.log_evidence for mode in draws])
        chosen = rng.choice(len(draws), size=n_samples, p=shares)
        cube = np.array([mode.points for mode in draws])[chosen, np.arange(n_samples)]
        chi2 = np.min([mode.surrogate.chi2(cube) for mode in self._modes], axis=0)
        return Samples(from_unit_cube(cube, self.bounds), chi2)

    def spread_points(self, n: int, delta_chi2: float | None = None, seed: int = 0) -> np.ndarray:
        """Return the best fit and then, in turn, the region's farthest point from those before."""
        rng, patches = np.random.default_rng(seed), self._patches(delta_chi2)
        pools = []
        for patch in patches.values():
            edge = cast_rays(patch, 500 + 10 * n, rng)
            pool = edge + rng.uniform(0.1, 1, (len(edge), 1)) ** 2 * (patch.inside[0] - edge)
            pools += [patch.inside[:1], pool[patch.surrogate.rise(pool) <= patch.rise]]
        pool = np.vstack(pools)
        z = self._modes[0].surrogate.ellipsoid.whiten(pool)
        return from_unit_cube(pool[spread_order(z, n)], self.bounds)

    @cached_property
    def _calls(self) -> tuple[np.ndarray, np.ndarray]:
        """Every call's point in the unit cube, and its chi2."""
        points = self._to_cube([evaluation.point for evaluation in self.evaluations])
        return points, np.array([evaluation.chi2 for evaluation in self.evaluations])

    def _to_cube(self, points: ArrayLike) -> np.ndarray:
        table, d = np.asarray(points, dtype=float), len(self.bounds)
        if table.ndim > 2 or (table.shape[-1:] != (d,) and (d > 1 or table.ndim == 2)):
            raise InputError(f"points have shape {table.shape}; expected (n, {d})")
        return to_unit_cube(table.reshape(-1, d), self.bounds)

    def _from_cube(self, values: np.ndarray, index: int) -> np.ndarray:
        return from_unit_cube(values[:, None], self.bounds[[index]])[:, 0]

    def _patches(self, delta_chi2: float | None) -> dict[int, Patch]:
        """Return the piece of each mode that reaches below a level, by the mode's index."""
        rise = self.delta_chi2 if delta_chi2 is None else delta_chi2
        if not 0 <= rise < np.inf:
            raise InputError(f"delta_chi2 is {rise!r}; expected a finite number, 0 or more")
        level = self.chi2_min + rise
        inside = np.flatnonzero(self.mode_chi2 <= level).tolist()
        return {index: self._modes[index].patch(level) for index in inside}

    def _mode_extremes(self, index: int, patch: Patch) -> np.ndarray:
        if (key := (index, patch.rise)) not in self._extremes:
            self._extremes[key] = extremes(patch, _rng(), n_starts=_STARTS_PER_END)
        return self._extremes[key]

    def _outermost(
        self, found: dict[int, np.ndarray], goal: Goal
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the values, points and failure marks of the outermost of the modes' extremes."""
        points = np.array(list(found.values()))
        values = goal(points.reshape(-1, points.shape[-1]))[0].reshape(*points.shape[:-1], -1)
        values = np.einsum("mgeg->mge", values)
        failed = np.array(
            [self._modes[i].nearest_call_failed(ends, *self._calls) for i, ends in found.items()]
        )
        outermost = (np.argmax(values * [-1, 1], axis=0), *np.indices(values.shape[1:]))
        return values[outermost], points[outermost], failed[outermost]

    def _plot_spans(self, index: int) -> np.ndarray:
        """Return the ranges, ``(d, 2)``, that hold a mode's contours with a margin."""
        rise = max(self.delta_chi2, delta_chi2_for(0.95, 2))
        ends = np.einsum("geg->ge", self._mode_extremes(index, self._patches(rise)[index]))
        margin = _PLOT_MARGIN * np.maximum(np.ptp(ends, axis=1, keepdims=True), 1e-12)
        return np.clip(ends + margin * [-1, 1], 0, 1)

    def _grid(self, parameter: int, n_points: int) -> np.ndarray:
        spans = [self._plot_spans(index)[parameter] for index in range(len(self._modes))]
        return np.unique([np.linspace(low, high, n_points) for low, high in spans])


def _rng() -> np.random.Generator:
    """Starting points are random, but the same question always gets the same answer."""
    return np.random.default_rng(0)
