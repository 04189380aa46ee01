"""What a search knows of one basin of chi2: its lowest call, its shape and its surrogate."""

import numpy as np
from scipy.linalg import qr

from cosmoloom.regions.gaussian_process import Training, fit_process
from cosmoloom.regions.kernels import squared_distances
from cosmoloom.regions.ledger import Ledger
from cosmoloom.regions.mode import Mode
from cosmoloom.regions.newton import absolute
from cosmoloom.regions.surrogate import Frame, ScalarSurrogate, Surrogate, VectorSurrogate
from cosmoloom.regions.verdict import Validation

LARGEST_RADIUS = 0.7
"""Of the frame, in the unit cube: what a direction spans if the data do not constrain it."""

EXPLAINED = 0.01
"""A quadratic explains a call if it predicts its rise to within this share."""

_FIRST_RADIUS = 0.15
# A later descent starts small, so as to learn its own basin and not the ones next to it.
_LATER_RADIUS = 0.03
# Calls within this many reaches are matched closely; beyond, ever more loosely.
_CLOSE = 1.2
# Calls this far above the level still count as reached: they were aimed at the boundary.
_BOUNDARY_MARGIN = 1.3
# Beyond this many reaches a call says nothing, and its powers would overflow.
_FARTHEST = 1e5
_MAX_SITES = 2500
_TUNING_STEPS = 6
_STRAIGHT_PATH = np.array([0.25, 0.5, 0.75])[:, None, None]


class Basin:
    """The state of the search around one local minimum.

    The frame is the ellipsoid in which chi2 changes by `height`, cut down to `radius`. While
    descending, these two are the trust region; afterwards `height` is the confidence level.
    """

    surrogate: Surrogate

    def __init__(
        self, ledger: Ledger, start: int, delta_chi2: float, others: list["Basin"]
    ) -> None:
        self._others = [other.surrogate for other in others]
        self.ledger, self.delta_chi2 = ledger, delta_chi2
        self.lowest = start
        self.members = np.array([start])
        """Rows of the calls in or at the edge of the region, and connected to the lowest."""
        self.reach = 1.0
        self.refined_level = np.inf
        self.validation: Validation | None = None
        n_parameters = ledger.n_parameters
        rises = np.abs(self._own_chi2() - self.chi2)
        distances = np.linalg.norm(ledger.points - self.centre, axis=1)
        nearest = np.argsort(np.where(np.isnan(rises), np.inf, distances))[1 : n_parameters + 2]
        nearest = nearest[np.isfinite(rises[nearest])]
        self.radius, self.height = _LATER_RADIUS if others else _FIRST_RADIUS, delta_chi2
        if len(nearest):
            self.radius = min(self.radius, distances[nearest[-1]])
            shrink = np.minimum(1, self.radius / distances[nearest])
            self.height = max(delta_chi2, float(np.median(rises[nearest] * shrink)))
        self._frame = Frame(self.centre, self.radius * np.eye(n_parameters), self.height)
        self._fit(np.zeros((n_parameters, n_parameters)), None, _TUNING_STEPS)

    @property
    def chi2(self) -> float:
        """The least chi2 found in the basin."""
        return float(self.ledger.chi2[self.lowest])

    @property
    def centre(self) -> np.ndarray:
        """Where that is, in the unit cube."""
        return self.ledger.points[self.lowest]

    @property
    def n_terms(self) -> int:
        """How many calls fix the surrogate's polynomial."""
        d = self.ledger.n_parameters
        return d + 1 if self.ledger.has_residuals else (d + 1) * (d + 2) // 2

    @property
    def level(self) -> float:
        """The chi2 of the region's boundary, given the best fit in any basin so far."""
        return float(self.ledger.chi2[self.ledger.best]) + self.delta_chi2

    @property
    def mode(self) -> Mode:
        """What a result keeps of the basin."""
        return Mode(self.surrogate, self.lowest, self.ledger.points[[self.lowest, *self.members]])

    def call(self, points: np.ndarray, note: str) -> np.ndarray:
        """Evaluate `points`, move to the lowest if it is a gain, and return their chi2."""
        n_before = len(self.ledger.chi2)
        try:
            return self._chi2_of(self.ledger.call(points, note))
        finally:
            self.move_to_lowest(np.arange(n_before, len(self.ledger.chi2)))

    def holds(self, row: int) -> bool:
        """Return whether the surrogate foresees a call, and a way down from it to the lowest."""
        point, chi2 = self.ledger.points[row], self.ledger.chi2[row]
        if row == self.lowest or row in self.members:
            return True
        slack = 0.2 * max(chi2 - self.chi2, self.delta_chi2)
        path = self.surrogate.chi2(point + np.linspace(0, 1, 9)[:, None] * (self.centre - point))
        return bool(abs(path[0] - chi2) < slack and path.max() <= max(path[0], self.level))

    def on_failed_ground(self, points: np.ndarray) -> np.ndarray:
        """Return whether the call nearest to each of `points` failed."""
        return self.mode.on_failed_ground(points, self.ledger.points, self.ledger.chi2)

    def refit(self, *, n_steps: int = _TUNING_STEPS) -> None:
        """Reshape the frame to the surrogate's curvature at the lowest call, and fit anew."""
        old = self._frame
        _, gradient, hessian = self.surrogate.taylor(self.centre[None], fenced=False)
        units = old.height / self.height
        curvature = units / 2 * old.axes @ hessian[0] @ old.axes.T
        # Against a wall it is the slope, not the curvature, that makes the region thin.
        pressed = ((self.centre == 0) & (gradient[0] > 0)) | (
            (self.centre == 1) & (gradient[0] < 0)
        )
        walls = (units * gradient[0] * pressed) ** 2
        metric = absolute(curvature) + (old.axes * (walls + self.radius**-2)) @ old.axes.T
        eigenvalues, vectors = np.linalg.eigh(metric)
        change = vectors.T / np.sqrt(np.clip(eigenvalues, 1e-2, 1e4))[:, None]
        self._frame = Frame(self.centre, change @ old.axes, self.height)
        self.reach = max(1.0, float(self._frame.radii(self.ledger.points[self.members]).max()))
        self._fit(
            change @ absolute(curvature) @ change.T, self.surrogate.process.log_scales, n_steps
        )

    def refit_region(self, *, n_steps: int = _TUNING_STEPS) -> None:
        """Refit at the confidence level, over as much of the region as the calls have reached."""
        self._gather_members()
        self.move_to_lowest(self.members)
        span = np.linalg.norm(self.ledger.points[self.members] - self.centre, axis=1).max()
        self.height = self.delta_chi2
        self.radius = min(LARGEST_RADIUS, max(3 * span, self.radius))
        self.refit(n_steps=n_steps)

    def _own_chi2(self) -> np.ndarray:
        """Return the chi2 of every call, but NaN for those that an earlier basin explains."""
        chi2 = self.ledger.chi2.copy()
        for other in self._others:
            misfit = np.abs(other.quadratic(self.ledger.points) - chi2)
            chi2[misfit < EXPLAINED * (chi2 - other.chi2_centre + self.delta_chi2)] = np.nan
        own = [self.lowest, *self.members]
        chi2[own] = self.ledger.chi2[own]
        return chi2

    def _chi2_of(self, rows: np.ndarray) -> np.ndarray:
        self.move_to_lowest(rows)
        return self.ledger.chi2[rows]

    def move_to_lowest(self, rows: np.ndarray) -> None:
        rows = np.append(self.lowest, rows)
        lowest = int(rows[np.nanargmin(self.ledger.chi2[rows])])
        if self.ledger.chi2[lowest] < self.chi2 - self.delta_chi2 or len(self.members) == 1:
            self.members = np.array([lowest])
        self.lowest = lowest

    def _gather_members(self) -> None:
        """Join up the low calls by straight paths on which the surrogate stays as low."""
        points, chi2, level = self.ledger.points, self.ledger.chi2, self.level
        edge = level + (_BOUNDARY_MARGIN - 1) * self.delta_chi2
        within_fence = self._frame.radii(points) < 1.01 * self.surrogate.trusted_radius
        waiting = np.flatnonzero((chi2 < edge) & within_fence)
        z = self._frame.whiten(points)
        members, links = [np.array([self.lowest])], np.array([self.lowest])
        while len(waiting) and len(links):
            partners = links[squared_distances(z[waiting], z[links]).argmin(axis=1)]
            paths = points[partners] + _STRAIGHT_PATH * (points[waiting] - points[partners])
            highest = (
                self.surrogate.chi2(paths.reshape(-1, points.shape[1]))
                .reshape(len(paths), -1)
                .max(0)
            )
            joined = highest <= np.maximum(level, chi2[waiting])
            members.append(waiting[joined])
            links, waiting = waiting[joined & (chi2[waiting] < level)], waiting[~joined]
        self.members = np.unique(np.concatenate(members))

    def _fit(self, curvature: np.ndarray, log_scales: np.ndarray | None, n_steps: int) -> None:
        ledger, frame = self.ledger, self._frame
        rises = (self._own_chi2() - self.chi2) / frame.height
        distances = np.maximum(frame.radii(ledger.points) / self.reach, np.sqrt(np.abs(rises)))
        n_sites = max(np.sum(distances < 2 * _CLOSE), 2 * self.n_terms + 40)
        rows = np.argsort(distances, kind="stable")[: min(n_sites, _MAX_SITES)]
        rows = rows[distances[rows] < _FARTHEST]
        sites = frame.whiten(ledger.points[rows])
        degree = 1 if ledger.has_residuals else 2
        remoteness = np.maximum(0, distances[rows] - _CLOSE) ** (degree + 1)
        if ledger.has_residuals:
            residuals = ledger.residuals(np.append(self.lowest, rows)) / np.sqrt(frame.height)
            basis, components = qr(residuals.T, mode="economic", check_finite=False)
            origin, targets = components[:, 0], (components[:, 1:] - components[:, :1]).T
        else:
            targets = (rises[rows] - np.sum(sites @ curvature * sites, axis=1))[:, None]
        training = Training(sites, targets, remoteness, frame.axes / frame.extents, degree)
        process = fit_process(training, start=log_scales, n_steps=n_steps)
        if ledger.has_residuals:
            self.surrogate = VectorSurrogate(frame, process, self.chi2, self.reach, origin, basis)
        else:
            self.surrogate = ScalarSurrogate(frame, process, self.chi2, self.reach, curvature)
