"""What a search knows of one basin of chi2: its lowest call, its shape and its surrogate."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from cosmoloom.regions.intervals.convergence import Validation
from cosmoloom.regions.intervals.levels import ONE_SIGMA, delta_chi2_for
from cosmoloom.regions.intervals.mode import Mode
from cosmoloom.regions.search.cut_finding import CutFinder
from cosmoloom.regions.search.history import BudgetSpentError, CallHistory
from cosmoloom.regions.surrogate.chi2_model import ScalarSurrogate, Surrogate, VectorSurrogate
from cosmoloom.regions.surrogate.connections import connected
from cosmoloom.regions.surrogate.ellipsoid import (
    Ellipsoid,
    change_to_fit,
    enclosing,
    whitening_change,
)
from cosmoloom.regions.surrogate.gaussian_process import Training, fit_process
from cosmoloom.regions.surrogate.newton import absolute

LARGEST_RADIUS = 0.7
"""Of the ellipsoid, in the unit cube: what a direction spans if the data do not constrain it."""

EXPLAINED = 0.01
"""A quadratic explains a call if it predicts its rise to within this share."""

LONG_ARM = 1.3
"""A region that reaches this far in whitened units is no ellipsoid."""

_FIRST_RADIUS = 0.15
# A later descent starts small, so as to learn its own basin and not the ones next to it.
_LATER_RADIUS = 0.03
# Calls within this many reaches are matched closely; beyond, ever more loosely.
_CLOSE = 1.2
# Calls this far above the level still count as reached: they were aimed at the boundary.
_BOUNDARY_MARGIN = 1.3
# Beyond this many reaches a call says nothing, and its powers would overflow.
_FARTHEST = 1e5
# Twice a quadratic's terms in 40 parameters fit; a factorisation then takes a fraction of a second.
_MAX_SITES = 2500
# Each fit carries on the last one's tuning, so a few steps are enough.
_TUNING_STEPS = 6
_CALLS_BETWEEN_RESTARTS = 16
# The share of the confidence level within which a call near a basin agrees with it.
_FORESEEN = 0.2
# An error of this many sqrt(rise) in chi2 moves the boundary by 0.018 standard deviations.
_TOLERANCE = 0.035
# Noise is averaged down to this share of itself, and until it moves no end by 0.1 sigma.
_NOISE_LEFT, _MOST_NOISE_LEFT = 1 / 3, 0.2
# Cuts are modelled out to this many reaches.
_CUT_RADIUS = 3.0
_PROFILE_RISES = delta_chi2_for(ONE_SIGMA, 1), delta_chi2_for(0.95, 1)


class Basin:
    """The state of the search around one local minimum.

    Across its ellipsoid chi2 changes by `height`, and no axis is longer than `radius`. While
    descending, these two are the trust region; afterwards `height` is the confidence level.
    """

    surrogate: Surrogate

    def __init__(
        self,
        history: CallHistory,
        start: int,
        delta_chi2: float,
        others: list["Basin"],
        steps: np.ndarray | None = None,
    ) -> None:
        self._others = [other.surrogate for other in others]
        self.history, self.delta_chi2 = history, delta_chi2
        self.lowest = start
        self.members = np.array([start])
        """Rows of the calls in or at the edge of the region, and connected to the lowest."""
        self.refined_level = np.inf
        self.validation: Validation | None = None
        self.is_confirmed = self.has_lost_cuts = False
        self.misses: list[tuple[np.ndarray, float]] = []
        """Points whose chi2 was predicted before the call, each with its error in tolerances."""
        self._cut_finder = CutFinder(history)
        self._reach = 1.0
        self._next_restart = len(history.chi2) + _CALLS_BETWEEN_RESTARTS
        self.radius, self.height = self._first_scales(_LATER_RADIUS if others else _FIRST_RADIUS)
        identity = np.eye(history.n_parameters)
        shape = identity if steps is None else np.diag(steps / steps.max())
        self._ellipsoid = Ellipsoid(self.centre, self.radius * shape, self.height)
        self._fit(np.zeros_like(identity), None, _TUNING_STEPS)

    @property
    def chi2(self) -> float:
        """The least chi2 found in the basin."""
        return float(self.history.chi2[self.lowest])

    @property
    def centre(self) -> np.ndarray:
        """Where that is, in the unit cube."""
        return self.history.points[self.lowest]

    @property
    def n_terms(self) -> int:
        """How many calls fix the surrogate's polynomial."""
        d = self.history.n_parameters
        return d + 1 if self.history.has_residuals else (d + 1) * (d + 2) // 2

    @property
    def level(self) -> float:
        """The chi2 of the region's boundary, given the best fit in any basin so far."""
        return self.history.chi2_min + self.delta_chi2

    @property
    def levels(self) -> list[float]:
        """That, then the chi2 of the 68% and 95% profile intervals where they lie well inside."""
        inner = (self.history.chi2_min + rise for rise in _PROFILE_RISES)
        return [self.level, *(level for level in inner if self.chi2 < level < self.level - 1)]

    @property
    def chi2_scale(self) -> float:
        """The change of chi2 that matters: the confidence level, or less where all is flatter."""
        rounding = 1e-12 * (1 + abs(self.chi2))
        return min(self.delta_chi2, max(self.history.spread, rounding))

    @property
    def mode(self) -> Mode:
        """What a result keeps of the basin."""
        seeds = self.history.points[[self.lowest, *self.members]]
        return Mode(self.surrogate, self.lowest, seeds, self.chi2)

    def tolerance(self, chi2: np.ndarray | float) -> np.ndarray:
        """Return the rms error allowed at a fresh call: 0.12 at a rise of 12.6, without noise."""
        return np.hypot(self._precision(chi2), 1.3 * self.history.noise)

    def allowed_uncertainty(self, chi2: np.ndarray) -> np.ndarray:
        """Return how unsure the surrogate may be at a point that no call has tested."""
        left = min(_NOISE_LEFT * self.history.noise, _MOST_NOISE_LEFT)
        return self._precision(chi2) * max(1, left / _TOLERANCE)

    def _precision(self, chi2: np.ndarray | float) -> np.ndarray:
        rise = chi2 - self.history.chi2_min
        return _TOLERANCE * np.sqrt(np.maximum(rise, 1)) * min(self.delta_chi2, 1)

    def allowed(self, points: np.ndarray) -> np.ndarray:
        """Return `points`, with any beyond a stated cut drawn back to it."""
        return self._cut_finder.allowed(points, self._ellipsoid)

    def mend_stated_cuts(self, points: np.ndarray) -> bool:
        """Check the model of the stated cuts at and near `points`; return whether it had erred."""
        finder, ellipsoid, radius = self._cut_finder, self._ellipsoid, _CUT_RADIUS * self._reach
        if self.history.box.allows is None or not finder.mend(points, ellipsoid, radius):
            return False
        self.surrogate = replace(self.surrogate, cuts=finder.fit(ellipsoid, radius, trace=False))
        return True

    def call(self, points: np.ndarray, note: str, *, stay: bool = False) -> np.ndarray:
        """Evaluate `points`, move to the lowest if it is a gain, and return their chi2.

        With `stay`, a call that an earlier basin explains is no gain, and its chi2 is NaN.
        """
        n_before = len(self.history.chi2)
        try:
            rows = self.history.call(self.allowed(points), note)
            self._update_cuts()
        except BudgetSpentError:
            self.move_to_lowest(np.arange(n_before, len(self.history.chi2)))
            raise
        own = np.isfinite(self._own_chi2() if stay else self.history.chi2)[rows]
        self.move_to_lowest(rows[own])
        return np.where(own, self.history.returned[rows], np.nan)

    def move_to_lowest(self, rows: np.ndarray) -> None:
        """Move to the lowest of `rows`, if it is a gain. A long fall leaves the members behind."""
        rows = np.append(self.lowest, rows)
        if np.isnan(self.history.chi2[rows]).all():  # it lay on what has proved to be a penalty
            rows, self.members = np.array([self.history.best]), rows[:1]
        lowest = int(rows[np.nanargmin(self.history.chi2[rows])])
        if self.history.chi2[lowest] < self.chi2 - self.delta_chi2 or len(self.members) == 1:
            self.members = np.array([lowest])
        self.lowest = lowest

    def holds(self, row: int) -> bool:
        """Return whether the surrogate foresees a call, and a way down from it to the region."""
        if row == self.lowest or row in self.members:
            return True
        point, chi2 = self.history.points[[row]], self.history.chi2[[row]]
        predicted = self.surrogate.chi2(point)
        near = _FORESEEN if chi2[0] > self.chi2 else EXPLAINED
        slack = max(near * self.chi2_scale, EXPLAINED * (chi2[0] - self.chi2))
        if abs(predicted - chi2)[0] > slack + 4 * self.history.noise:
            return False
        level = max(self.level, self.chi2 + _FORESEEN * self.delta_chi2)
        inside = self.mode.patch(level).inside
        return bool(connected(self.surrogate, inside, point, predicted, level)[0])

    def refit(self, *, n_steps: int = _TUNING_STEPS) -> None:
        """Reshape the ellipsoid to the surrogate's curvature at the lowest call, and fit anew."""
        old = self._ellipsoid
        _, gradient, hessian = self.surrogate.taylor(self.centre[None], floored=False)
        units = old.height / self.height
        curvature = units / 2 * old.axes @ hessian[0] @ old.axes.T
        slopes = self._slopes_across_walls(units * gradient[0])
        change = whitening_change(old.axes, curvature, slopes, self.radius)
        outer = self.members[self.history.chi2[self.members] > self.chi2 + self.height / 2]
        whitened = Ellipsoid(self.centre, change @ old.axes, self.height)
        change = change_to_fit(whitened, self.history.points[outer]) @ change
        self._ellipsoid = Ellipsoid(self.centre, change @ old.axes, self.height)
        self._reach = max(
            1.0, float(self._ellipsoid.radii(self.history.points[self.members]).max())
        )
        expected = change @ absolute(curvature) @ change.T
        self._fit(expected, self.surrogate.process.log_scales, n_steps)

    def refit_region(self, *, n_steps: int = _TUNING_STEPS) -> None:
        """Refit at the confidence level, over as much of the region as the calls have reached."""
        self._gather_members()
        self.move_to_lowest(self.members)
        span = np.linalg.norm(self.history.points[self.members] - self.centre, axis=1).max()
        self.height = self.delta_chi2
        self.radius = min(LARGEST_RADIUS, max(3 * span, self.radius))
        self.refit(n_steps=n_steps)

    def _slopes_across_walls(self, gradient: np.ndarray) -> np.ndarray:
        """Return the part of `gradient` across each wall and cut that chi2 falls towards."""
        on_wall = np.where(gradient > 0, self.centre == 0, self.centre == 1)
        (gaps,), (normals,) = self.surrogate.cuts.linearised(self.centre[None])
        whitened = normals @ self._ellipsoid.axes.T
        falls = -whitened @ (self._ellipsoid.axes @ (gradient * ~on_wall))
        falls /= np.sum(whitened**2, axis=1) + 1e-300
        pressed = (falls > 0) & (falls * -gaps < 0.3) & (gaps > -0.3)
        return np.vstack([np.diag(gradient * on_wall), (falls[:, None] * normals)[pressed]])

    def _update_cuts(self) -> None:
        """Take in new failures, after a second look at any that could be an accident."""
        finder, ellipsoid = self._cut_finder, self._ellipsoid
        while np.isnan(self.history.chi2).any():
            cuts = finder.fit(ellipsoid, _CUT_RADIUS * self._reach, trace=False)
            self.surrogate = replace(self.surrogate, cuts=cuts)
            if not finder.retry_failures(cuts, ellipsoid, self.surrogate.trusted_radius):
                return

    def _first_scales(self, radius: float) -> tuple[float, float]:
        """Return a radius that holds d + 1 calls if it can, and the change of chi2 across it."""
        rises = np.abs(self._own_chi2() - self.chi2)
        distances = np.linalg.norm(self.history.points - self.centre, axis=1)
        usable = np.flatnonzero(np.isfinite(rises) & (distances > 0))
        nearest = usable[np.argsort(distances[usable])[: self.history.n_parameters + 1]]
        if not len(nearest):
            return radius, self.chi2_scale
        radius = min(radius, distances[nearest[-1]])
        changes = rises[nearest] * np.minimum(1, radius / distances[nearest])
        return radius, max(self.chi2_scale, float(np.median(changes)))

    def _own_chi2(self) -> np.ndarray:
        """Return the chi2 of every call, but NaN for those that an earlier basin explains."""
        chi2 = self.history.chi2.copy()
        for other in self._others:
            misfit = np.abs(other.quadratic(self.history.points) - chi2)
            chi2[misfit < EXPLAINED * (chi2 - other.chi2_centre + self.delta_chi2)] = np.nan
        own = [self.lowest, *self.members]
        chi2[own] = self.history.chi2[own]
        return chi2

    def _gather_members(self) -> None:
        """Find the low calls that the surrogate connects to the lowest inside the region."""
        points, chi2 = self.history.points, self.history.chi2
        edge = self.level + (_BOUNDARY_MARGIN - 1) * self.delta_chi2
        within_floor = self.surrogate.trusted.radii(self._ellipsoid.whiten(points)) < 1.01
        low = np.flatnonzero((chi2 < edge) & within_floor)
        joined = connected(self.surrogate, self.centre[None], points[low], chi2[low], self.level)
        self.members = np.union1d(low[joined], [self.lowest])

    def _outline(self) -> Ellipsoid | None:
        """Return what holds the members and the unit ball, if the region has a long arm."""
        if self._reach < LONG_ARM:
            return None
        z = self._ellipsoid.whiten(self.history.points[self.members])
        return enclosing(np.vstack([z, np.eye(z.shape[1]), -np.eye(z.shape[1])]))

    def _fit(self, curvature: np.ndarray, log_scales: np.ndarray | None, n_steps: int) -> None:
        """Fit the surrogate to the nearest calls, nearness counting both distance and chi2."""
        history, ellipsoid = self.history, self._ellipsoid
        centre = float(history.returned[self.lowest])
        rises = (self._own_chi2() - self.chi2) / ellipsoid.height
        distances = np.maximum(
            ellipsoid.radii(history.points) / self._reach, np.sqrt(np.abs(rises))
        )
        n_sites = max(np.sum(distances < 2 * _CLOSE), 2 * self.n_terms + 40)
        rows = np.argsort(distances, kind="stable")[: min(n_sites, _MAX_SITES)]
        rows = rows[distances[rows] < _FARTHEST]
        sites = ellipsoid.whiten(history.points[rows])
        degree = 1 if history.has_residuals else 2
        remoteness = np.maximum(0, distances[rows] - _CLOSE) ** (degree + 1)
        if history.has_residuals:
            residuals = history.residuals(np.append(self.lowest, rows)) / np.sqrt(ellipsoid.height)
            basis, components = qr(residuals.T, mode="economic", check_finite=False)
            origin, targets = components[:, 0], (components[:, 1:] - components[:, :1]).T
        else:
            noisy = (history.returned[rows] - centre) / ellipsoid.height
            targets = (noisy - np.sum(sites @ curvature * sites, axis=1))[:, None]
        noise = 0.0 if history.has_residuals else 0.7 * history.noise / ellipsoid.height
        axes = ellipsoid.axes / ellipsoid.extents
        training = Training(sites, targets, remoteness, axes, degree, noise)
        restart = n_steps > 0 and len(history.chi2) >= self._next_restart
        if restart:
            self._next_restart = len(history.chi2) + max(_CALLS_BETWEEN_RESTARTS, len(rows) // 3)
        process = fit_process(training, start=log_scales, n_steps=n_steps, restart=restart)
        cuts = self._cut_finder.fit(ellipsoid, _CUT_RADIUS * self._reach)
        common = ellipsoid, process, centre, self._reach, cuts, 0.0
        outline = self._outline()
        if history.has_residuals:
            self.surrogate = VectorSurrogate(*common, origin, basis, outline=outline)
        else:
            self.surrogate = ScalarSurrogate(*common, curvature, outline=outline)
        if history.noise:
            self.surrogate = self.surrogate.without_noise()
            history.smooth(self.members, self.surrogate.chi2(history.points[self.members]))
            self.move_to_lowest(self.members)
