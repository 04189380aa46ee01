"""The result of the default search, and all that its surrogates give at no further call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.box import MAX_PARAMETERS
from cosmoloom.regions.inference.belt import MOST_PARAMETERS, fit_residuals
from cosmoloom.regions.intervals.background import Outskirts
from cosmoloom.regions.intervals.boundary import (
    Goal,
    Patch,
    cast_rays,
    coordinates,
    extremes,
)
from cosmoloom.regions.intervals.feldman_cousins import Construction, UnifiedInterval, felt_rise
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.outcome import SearchOutcome
from cosmoloom.regions.intervals.posterior import (
    LogPrior,
    Posterior,
    allowed_share,
    sample_posterior,
)
from cosmoloom.regions.intervals.profiles import profile_curve, profile_surface
from cosmoloom.regions.surrogate.chi2_model import VectorSurrogate
from cosmoloom.regions.surrogate.cuts import PRECISION
from cosmoloom.regions.surrogate.kernels import spread_order
from cosmoloom.regions.surrogate.newton import absolute
from cosmoloom.runtime.errors import InputError

_FLATTEST = 1e-3  # a curvature, in units of the ellipsoid's
_STARTS_PER_END = 8
# Profiles are drawn this far beyond the region, as a share of its width.
_PLOT_MARGIN = 0.06


class Extent(NamedTuple):
    """Intervals, ``(..., 2)``, and which of their ends are no measurement."""

    ends: np.ndarray
    at_wall: np.ndarray
    """The end is a limit of the box."""
    at_failure: np.ndarray
    """The end lies on a cut: one that was stated, or one beyond which calls fail."""


class Samples(NamedTuple):
    """Equally weighted posterior samples, ``(n, d)``, with the surrogate's chi2, ``(n,)``."""

    points: np.ndarray
    chi2: np.ndarray


class Evidence(NamedTuple):
    """The natural logarithm of an evidence, and an error that includes the surrogate's."""

    value: float
    error: float


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateRegion(SearchOutcome):
    """The region ``chi2 <= chi2_min + delta_chi2``, as one surrogate for each of its modes.

    Anything asked for above `delta_chi2` is an extrapolation that no call has validated.
    """

    _extremes: dict[tuple[int, float], np.ndarray] = field(default_factory=dict)
    _constructions: dict[float, Construction] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"SurrogateRegion(chi2_min={self.chi2_min:.6g}, n_modes={len(self._modes)}, "
            f"n_evaluations={self.n_evaluations}, converged={self.converged}: {self.stop_reason})"
        )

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
        reached, _, on_cut = self._outermost(points, coordinates)
        at_wall = (reached == 0) | (reached == 1)
        return Extent(
            self.box.from_cube(reached.T).T, at_wall, np.einsum("geg->ge", on_cut) & ~at_wall
        )

    def derived_extent(
        self, function: Callable[[np.ndarray], np.ndarray], delta_chi2: float | None = None
    ) -> Extent:
        """Return the interval, ``(2,)``, of a smooth `function` of points ``(n, d)``.

        An end counts as on a wall or a cut if a parameter that the function uses is.
        """
        patches = self._patches(delta_chi2)
        steps = 1e-4 * np.diag(self._modes[0].surrogate.ellipsoid.extents)

        def goal(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            up, down = (np.clip(points[:, None] + sign * steps, 0, 1) for sign in (1, -1))
            stencil = self.box.from_cube(np.hstack([points[:, None], up, down]))
            values = np.reshape(function(stencil.reshape(-1, len(steps))), (len(points), -1))
            above, below = np.split(values[:, 1:], 2, axis=1)
            return values[:, :1], ((above - below) / np.sum(up - down, axis=2))[:, None]

        found = {
            index: extremes(patch, _rng(), goal=goal, n_starts=self._n_starts)
            for index, patch in patches.items()
        }
        ends, points, on_cut = (part[0] for part in self._outermost(found, goal))
        used = goal(points)[1][:, 0] != 0
        at_wall = ((points == 0) | (points == 1)) & used
        return Extent(ends, at_wall.any(axis=1), (on_cut & used).any(axis=1))

    def profile(self, index: int, n_points: int = 61) -> tuple[np.ndarray, np.ndarray]:
        """Return values of one parameter, and the rise of chi2 with all others fitted there."""
        grid = self._grid(index, n_points)
        if len(self._modes) > 1:
            grid = np.union1d(grid, np.linspace(grid[0], grid[-1], n_points))
        patches = self._patches(None).values()
        chi2 = np.min([profile_curve(patch, index, grid, _rng()) for patch in patches], axis=0)
        return self._from_cube(grid, index), np.maximum(chi2 - self._modes[0].chi2, 0)

    def profile_2d(
        self, first: int, second: int, n_points: int = 81
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return x, y and the rise of chi2, ``(len(y), len(x))``, with all others fitted.

        Between modes, the rise is only a lower limit above the level. Beyond a cut it is infinite.
        """
        x, y = self._grid(first, n_points), self._grid(second, n_points)
        chi2 = np.full((len(x), len(y)), np.inf)
        for index, patch in self._patches(None).items():
            spans = self._plot_spans(index)[[first, second]]
            chi2 = np.minimum(chi2, profile_surface(patch, (first, second), spans, x, y, _rng()))
        rise = np.maximum(chi2.T - self._modes[0].chi2, 0)
        return self._from_cube(x, first), self._from_cube(y, second), rise

    def correlations(self) -> np.ndarray:
        """Return the correlations, ``(d, d)``, that the curvature at the best fit implies."""
        surrogate = self._modes[0].surrogate
        axes, hessian = surrogate.ellipsoid.axes, surrogate.taylor(self._modes[0].seeds[:1])[2][0]
        curvature = absolute(axes @ hessian @ axes.T) + _FLATTEST * np.eye(len(axes))
        covariance = axes.T @ np.linalg.solve(curvature, axes)
        return covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))

    def feldman_cousins(self, index: int, probability: float = 0.95) -> tuple[float, float]:
        """Return one parameter's interval by Feldman & Cousins (1998), with the walls as physical.

        Unlike a profile interval, it covers the truth with `probability` on and near a wall too.
        """
        low, high = self.unified_interval(index, probability).ends.tolist()
        return low, high

    def unified_interval(
        self, index: int, probability: float = 0.95, physical: Sequence[bool] = (True, True)
    ) -> UnifiedInterval:
        """Return `feldman_cousins` with its marks and method, given which walls are `physical`.

        With residuals, data sets are simulated and refitted. With a bare chi2, the construction
        for a Gaussian measurement is applied to the profile.
        """
        d = len(self.bounds)
        if not (isinstance(index, Integral) and -d <= index < d):
            raise InputError(f"index is {index!r}; expected a parameter's number, 0 to {d - 1}")
        if not (isinstance(probability, Real) and 0.5 < probability < 1):
            raise InputError(f"probability is {probability!r}; expected a number between 0.5 and 1")
        construction = self._construction(felt_rise(probability))
        found = construction.interval(index % d, probability, physical)
        return found._replace(ends=self._from_cube(found.ends, index))

    def meets_wall(self, index: int) -> np.ndarray:
        """Return whether each of a parameter's walls, ``(2,)``, may change its 95% interval."""
        return self.extent(felt_rise(0.95)).at_wall[index]

    def posterior(
        self, n_samples: int = 10_000, seed: int = 0, *, log_prior: LogPrior | None = None
    ) -> Posterior:
        """Sample ``exp(log_prior - chi2 / 2)`` within the box and its cuts, and integrate it.

        The chains run until the samples equal half as many independent ones. `log_prior` maps
        points ``(n, d)`` to ``(n,)``. It multiplies a prior that is flat in each parameter, or in
        its logarithm if it was searched in that.
        """
        if not (isinstance(n_samples, Integral) and n_samples > 0):
            raise InputError(f"n_samples is {n_samples!r}; expected a whole number, 1 or more")
        outskirts = self._outskirts or Outskirts.unsought(self._modes)
        rng = np.random.default_rng(seed)
        return sample_posterior(outskirts, self.box, self._convergence, n_samples, rng, log_prior)

    def posterior_samples(
        self, n_samples: int = 10_000, seed: int = 0, *, log_prior: LogPrior | None = None
    ) -> Samples:
        """Return the points and the chi2 of `posterior`."""
        return Samples(*self.posterior(n_samples, seed, log_prior=log_prior)[:2])

    def log_evidence(self, seed: int = 0) -> Evidence:
        """Return the logarithm of the mean of ``exp(-chi2 / 2)`` over the box, and its error.

        Cuts that were stated are part of the prior, so the mean is over what they allow. Where
        calls fail, the likelihood is zero.
        """
        posterior = self.posterior(seed=seed)
        share, error = allowed_share(self.box, np.random.default_rng(seed))
        return Evidence(posterior.log_evidence - share, posterior.log_evidence_error + error)

    def spread_points(self, n: int, delta_chi2: float | None = None, seed: int = 0) -> np.ndarray:
        """Return the best fit and then, in turn, the region's farthest point from those before."""
        rng, patches = np.random.default_rng(seed), self._patches(delta_chi2)
        pools = []
        for patch in patches.values():
            edge = cast_rays(patch, 500 + 10 * n, rng)
            pool = edge + rng.uniform(0.1, 1, (len(edge), 1)) ** 2 * (patch.inside[0] - edge)
            pools += [patch.inside[:1], pool[patch.surrogate.rise(pool) <= patch.rise]]
        pool = np.vstack(pools)
        pool = pool[(np.arange(len(pool)) == 0) | self.allows(self.box.from_cube(pool))]
        z = self._modes[0].surrogate.ellipsoid.whiten(pool)
        return self.box.from_cube(pool[spread_order(z, n)])

    def _patches(self, delta_chi2: float | None) -> dict[int, Patch]:
        """Return the piece of each mode that reaches below a level, by the mode's index."""
        rise = self.delta_chi2 if delta_chi2 is None else delta_chi2
        if not 0 <= rise < np.inf:
            raise InputError(f"delta_chi2 is {rise!r}; expected a finite number, 0 or more")
        level = self._modes[0].chi2 + rise
        return {i: mode.patch(level) for i, mode in enumerate(self._modes) if mode.chi2 <= level}

    def _construction(self, rise: float) -> Construction:
        if rise not in self._constructions:
            patches = self._patches(rise)
            spans = [np.einsum("geg->ge", self._mode_extremes(*each)) for each in patches.items()]
            simulated = self.best.residuals is not None and len(self.bounds) <= MOST_PARAMETERS
            self._constructions[rise] = Construction(
                [*patches.values()],
                np.array(spans),
                self._modes[0].lowest_predicted()[0],
                self._residual_model if simulated else None,
            )
        return self._constructions[rise]

    def _residual_model(self, index: int, cloud: np.ndarray) -> VectorSurrogate:
        """Return a model of one mode's residuals that holds over `cloud`, in the unit cube."""
        surrogate = self._modes[index].surrogate
        if isinstance(surrogate, VectorSurrogate):
            return surrogate
        return fit_residuals(surrogate, cloud, self.predict_residuals(self.box.from_cube(cloud)))

    @property
    def _n_starts(self) -> int:
        """The climbs to each end. Their cost grows as the fourth power of the dimension."""
        return _STARTS_PER_END if len(self.bounds) <= MAX_PARAMETERS else 1

    def _mode_extremes(self, index: int, patch: Patch) -> np.ndarray:
        if (key := (index, patch.rise)) not in self._extremes:
            self._extremes[key] = self._find_extremes(index, patch)
        return self._extremes[key]

    def _find_extremes(self, index: int, patch: Patch) -> np.ndarray:
        ends = extremes(patch, _rng(), n_starts=self._n_starts)
        flat, surrogate = np.concatenate(ends), patch.surrogate
        within = surrogate.cuts.tightened(0.02).project(flat, surrogate.ellipsoid.metric)
        return self.box.drawn_back(flat, within).reshape(ends.shape)

    def _outermost(
        self, found: dict[int, np.ndarray], goal: Goal
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the outermost of the modes' extremes: values, points, and parameters on a cut."""
        points = np.array(list(found.values()))
        values = goal(points.reshape(-1, points.shape[-1]))[0].reshape(*points.shape[:-1], -1)
        values = np.einsum("mgeg->mge", values)
        on_cut = np.reshape(
            [self._on_cut(index, ends) for index, ends in found.items()], points.shape
        )
        outermost = (np.argmax(values * [-1, 1], axis=0), *np.indices(values.shape[1:]))
        return values[outermost], points[outermost], on_cut[outermost]

    def _on_cut(self, index: int, ends: np.ndarray) -> np.ndarray:
        flat = ends.reshape(-1, ends.shape[-1])
        return self._modes[index].surrogate.cuts.involved(flat, PRECISION).reshape(ends.shape)

    def _plot_spans(self, index: int) -> np.ndarray:
        """Return the ranges, ``(d, 2)``, that hold a mode's contours with a margin."""
        rise = max(self.delta_chi2, delta_chi2_for(0.95, 2))
        points = self._mode_extremes(index, self._patches(rise)[index])
        ends, on_cut = (np.einsum("geg->ge", a) for a in (points, self._on_cut(index, points)))
        margin = _PLOT_MARGIN * np.maximum(np.ptp(ends, axis=1, keepdims=True), 1e-15)
        return np.clip(ends + margin * [-1, 1] * ~on_cut, 0, 1)

    def _grid(self, parameter: int, n_points: int) -> np.ndarray:
        spans = [self._plot_spans(index)[parameter] for index in range(len(self._modes))]
        return np.unique([np.linspace(low, high, n_points) for low, high in spans])


def _rng() -> np.random.Generator:
    """Starting points are random, but the same question always gets the same answer."""
    return np.random.default_rng(0)
