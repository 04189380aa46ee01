"""Cuts through the unit cube, beyond which the likelihood is zero. They act as walls."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.surrogate.kernels import squared_distances

ON_CUT = 1e-4
"""A point this near to a cut lies on it. Like all distances here, it is in whitened units."""

PRECISION = 0.004
"""To which calls locate a cut: about a hundredth of a standard deviation."""

_ACTIVE_SET_PASSES = 8
_PROJECTIONS = 6
_CONE_TIP = 0.2


class Spline(NamedTuple):
    """A sum of cones with rounded tips (Hardy 1971), at `knots` in ``z = u @ whitening``."""

    whitening: np.ndarray
    knots: np.ndarray
    weights: np.ndarray

    @staticmethod
    def cones(z: np.ndarray, knots: np.ndarray) -> np.ndarray:
        """Return the height of each cone, ``(len(z), len(knots))``."""
        return np.sqrt(squared_distances(z, knots) + _CONE_TIP**2)

    def linearised(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, ``(n,)``, and gradients, ``(n, d)``."""
        z = u @ self.whitening
        cones = self.cones(z, self.knots)
        pulls = self.weights / cones
        gradients = z * pulls.sum(axis=1, keepdims=True) - pulls @ self.knots
        return cones @ self.weights, gradients @ self.whitening.T


class Wedge(NamedTuple):
    """The least of the distances ``offsets + u @ whitening`` beyond several planes."""

    whitening: np.ndarray
    offsets: np.ndarray

    def linearised(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, ``(n,)``, and gradients, ``(n, d)``."""
        distances = self.offsets + u @ self.whitening
        return distances.min(axis=1), self.whitening.T[distances.argmin(axis=1)]


@dataclass(frozen=True)
class Cuts:
    """Allows the points where ``offset + u @ slope + u @ curvature @ u <= 0`` for each of k cuts.

    Here ``u = point - centre``. A cut of any other shape adds one of `terms`. Near a cut, the left
    side is the distance beyond it.
    """

    centre: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    margins: np.ndarray
    """Half the gap between the calls to either side of each cut; 0 if the caller stated it."""
    terms: tuple[Spline | Wedge | None, ...]

    @property
    def is_curved(self) -> np.ndarray:
        """Which of the cuts are no planes."""
        return self.curvatures.any(axis=(1, 2)) | np.array([*map(bool, self.terms)], dtype=bool)

    @property
    def precision(self) -> float:
        """To which they are located: `PRECISION`, or less well where one has no simple shape."""
        return PRECISION * (2.5 if any(isinstance(term, Spline) for term in self.terms) else 1)

    def __len__(self) -> int:
        return len(self.offsets)

    def excess(self, points: np.ndarray) -> np.ndarray:
        """Return how far `points`, ``(n, d)``, lie beyond the cuts: negative if allowed."""
        if not self:
            return np.full(len(points), -np.inf)
        return self.linearised(points)[0].max(axis=1)

    def linearised(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances beyond each cut, ``(n, k)``, and their gradients, ``(n, k, d)``."""
        u = points - self.centre
        bend = (u @ self.curvatures).swapaxes(0, 1)
        values = self.offsets + np.sum((self.slopes + bend) * u[:, None], axis=2)
        gradients = self.slopes + 2 * bend
        for index, term in enumerate(self.terms):
            if term:
                value, gradient = term.linearised(u)
                values[:, index] += value
                gradients[:, index] += gradient
        return values, gradients

    def merged(self, other: "Cuts") -> "Cuts":
        """Return these cuts and others about the same centre, as one set."""
        arrays = ("offsets", "slopes", "curvatures", "margins")
        both = {name: np.r_[getattr(self, name), getattr(other, name)] for name in arrays}
        return Cuts(self.centre, **both, terms=self.terms + other.terms)

    def involved(self, points: np.ndarray, within: float) -> np.ndarray:
        """Return which parameters, ``(n, d)``, take part in a cut that each point lies on."""
        values, gradients = self.linearised(points)
        return np.any((values > -within)[:, :, None] & (gradients != 0), axis=1)

    def tightened(self, distance: np.ndarray | float) -> "Cuts":
        """Return the cuts moved inwards."""
        return replace(self, offsets=self.offsets + distance)

    def beside(
        self, points: np.ndarray, distance: np.ndarray | float, axes: np.ndarray
    ) -> np.ndarray:
        """Return `points` moved, squarely in the frame of `axes`, to `distance` beyond a cut."""
        rows = np.arange(len(points))
        for _ in range(_PROJECTIONS if len(points) else 0):
            values, normals = self.linearised(points)
            nearest = rows, values.argmax(axis=1)
            outwards = normals[nearest] @ axes.T
            lengths = (distance - values[nearest]) / (np.sum(outwards**2, axis=1) + 1e-6)
            points = np.clip(points + lengths[:, None] * outwards @ axes, 0, 1)
        return points

    def project(
        self, points: np.ndarray, metric: np.ndarray, fixed: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the nearest allowed points, as far as the coordinates not `fixed` can reach."""
        points = np.array(points)
        held = np.zeros(points.shape[1], dtype=bool) if fixed is None else fixed
        for _ in range(_PROJECTIONS if len(self) else 0):
            rows = np.flatnonzero(self.excess(points) > 1e-3 * ON_CUT)
            if not len(rows):
                break
            here = points[rows]
            points[rows] = self.step(here, np.zeros_like(here), metric[None], held[None])
        return points

    def step(
        self, points: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, held: np.ndarray
    ) -> np.ndarray:
        """Return the minimum of each convex quadratic within the walls and the linearised cuts.

        Coordinates marked in `held` stay. This is the primal-dual active-set
        method (Hintermüller, Ito & Kunisch 2002).
        """
        n, d = points.shape
        free = ~(held[:, :, None] | held[:, None])
        inverse = np.linalg.inv(np.where(free, hessian, np.eye(d))) * free
        values, normals = self.linearised(points)
        normals = np.hstack([np.broadcast_to(np.eye(d), (n, d, d)), normals])
        upper, lower = np.hstack([1 - points, -values]), np.hstack([-points, values - np.inf])
        responses = normals @ inverse
        gram = responses @ normals.swapaxes(1, 2)
        diagonal = np.einsum("nii->ni", gram)
        unit = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        scaled, identity = gram / unit[:, :, None] / unit[:, None], np.eye(gram.shape[1])
        unbound = -(responses @ gradient[:, :, None])[:, :, 0]
        side, force = np.zeros_like(upper), np.zeros_like(upper)
        for _ in range(_ACTIVE_SET_PASSES):
            reached = unbound - (gram @ force[:, :, None])[:, :, 0]
            crossed = (1.0 * (reached > upper) - (reached < lower)) * (diagonal > 0)
            side, before = np.where(side == 0, crossed, side * (side * force >= 0)), side
            if np.array_equal(side, before):
                break
            active = side != 0
            overshoot = np.where(active, unbound - np.where(side < 0, lower, upper), 0) / unit
            system = scaled * (active[:, :, None] & active[:, None]) + 1e-12 * identity
            force = np.linalg.solve(system, overshoot[:, :, None])[:, :, 0] / unit
        step = unbound[:, :d] - (force[:, None] @ responses)[:, 0]
        return np.where(side[:, :d] == 0, np.clip(points + step, 0, 1), side[:, :d] > 0)
