"""Cuts through the unit cube, beyond which the likelihood is zero. They act as walls."""

from dataclasses import dataclass, replace

import numpy as np

ON_CUT = 1e-4
"""A point this near to a cut lies on it. Like all distances here, it is in whitened units."""

PRECISION = 0.004
"""To which calls locate a cut: about a hundredth of a standard deviation."""

_ACTIVE_SET_PASSES = 8
_PROJECTIONS = 6


@dataclass(frozen=True)
class Cuts:
    """Allows the points where ``offset + u @ slope + u @ curvature @ u <= 0`` for each of k cuts.

    Here ``u = point - centre``. Near a cut, the left side is the distance beyond it.
    """

    centre: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    margins: np.ndarray
    """How far each cut could move either way before it met a call; 0 if the caller stated it."""

    def __len__(self) -> int:
        return len(self.offsets)

    def excess(self, points: np.ndarray) -> np.ndarray:
        """Return how far `points`, ``(n, d)``, lie beyond the cuts: negative if allowed."""
        return self.linearised(points)[0].max(axis=1, initial=-np.inf)

    def linearised(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances beyond each cut, ``(n, k)``, and their gradients, ``(n, k, d)``."""
        u = points - self.centre
        bend = (u @ self.curvatures).swapaxes(0, 1)
        values = self.offsets + np.sum((self.slopes + bend) * u[:, None], axis=2)
        return values, self.slopes + 2 * bend

    def involved(self, points: np.ndarray, within: float) -> np.ndarray:
        """Return which parameters, ``(n, d)``, take part in a cut that each point lies on."""
        values, gradients = self.linearised(points)
        return np.any((values > -within)[:, :, None] & (gradients != 0), axis=1)

    def tightened(self, distance: np.ndarray | float) -> "Cuts":
        """Return the cuts moved inwards."""
        return replace(self, offsets=self.offsets + distance)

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
