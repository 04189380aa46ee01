"""The result of the poster's search: a cloud of calls, and no more than they support."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cosmoloom.regions.box import to_unit_cube
from cosmoloom.regions.calls.evaluations import Evaluation
from cosmoloom.regions.surrogate.kernels import STRADDLE_WIDTH
from cosmoloom.regions.surrogate.neighbour_process import NeighbourProcess
from cosmoloom.runtime.errors import InputError

# A local minimum is a mode if a ridge parts it from each of this many nearest better calls ...
_N_PATHS = 8
# ... at one of this many places on the straight line to it.
_N_STEPS = 16
# An interval is sought towards this many of the lowest calls above its level.
_N_RAYS = 1000
_RAY_SHARES = (0.99, 0.95, 0.8)


@dataclass(frozen=True, eq=False)
class PosterRegion:
    """The calls of `poster_search`. Its limit is the one in force at the end."""

    bounds: np.ndarray
    evaluations: Sequence[Evaluation] = field(repr=False)
    chi2_limit: float
    process: NeighbourProcess = field(repr=False)

    @property
    def converged(self) -> bool:
        """Never: the method stops when its budget is spent, and tests nothing."""
        return False

    @property
    def n_evaluations(self) -> int:
        """The number of calls, failed ones included."""
        return len(self.evaluations)

    @cached_property
    def points(self) -> np.ndarray:
        """The point of every call, ``(n, d)``."""
        return np.array([call.point for call in self.evaluations])

    @cached_property
    def chi2(self) -> np.ndarray:
        """The chi2 of every call, ``(n,)``; NaN where it failed."""
        return np.array([call.chi2 for call in self.evaluations])

    @property
    def best(self) -> Evaluation:
        """The call of least chi2. The search avoids the interior, so the true minimum is lower."""
        return self.evaluations[self._order[0]]

    @property
    def chi2_min(self) -> float:
        """The least chi2 that a call returned."""
        return self.best.chi2

    @property
    def best_fit(self) -> np.ndarray:
        """The point of that call, ``(d,)``."""
        return self.best.point

    @property
    def is_empty(self) -> bool:
        """Whether no call came under an absolute limit: a poor fit, or too few calls."""
        return self.chi2_min > self.chi2_limit

    @property
    def modes(self) -> np.ndarray:
        """The best call of each part of the region, best first, ``(n_modes, d)``.

        Parts are told apart only where the process is sure of a ridge above the limit between
        them. An empty region has none.
        """
        return self.points[self._modes]

    def predict(self, points: np.ndarray) -> np.ndarray:
        """Return the process's chi2, ``(n,)``, at `points`; NaN where the nearest call failed."""
        return self.process.predict(to_unit_cube(np.atleast_2d(points), self.bounds)).mean

    def intervals(self, delta_chi2: float) -> np.ndarray:
        """Return the known extent, ``(d, 2)``, of ``chi2 <= chi2_min + delta_chi2``.

        That is the calls under this level, and such places between a mode and a higher call as the
        process is sure of. Nothing is extrapolated, so too few calls give too short an interval.
        """
        if not 0 <= delta_chi2 < np.inf:
            raise InputError(f"delta_chi2 is {delta_chi2}; expected a finite number, 0 or more")
        level = self.chi2_min + delta_chi2
        inside = [self.points[self.chi2 <= level]]
        higher = self._order[len(inside[0]) :][:_N_RAYS]
        higher = higher[np.isfinite(self.process.values[higher])]
        for mode in self._modes[self.chi2[self._modes] < level]:
            # Where a parabola from the mode to each call crosses the level, and a little short.
            reach = np.sqrt((level - self.chi2[mode]) / (self.chi2[higher] - self.chi2[mode]))
            rays = reach[:, None] * (self.points[higher] - self.points[mode])
            places = self.points[mode] + np.concatenate([share * rays for share in _RAY_SHARES])
            mean, std = self.process.predict(to_unit_cube(places, self.bounds))
            inside.append(places[mean + STRADDLE_WIDTH * std <= level])
        known = np.concatenate(inside)
        return np.column_stack([known.min(axis=0), known.max(axis=0)])

    @cached_property
    def _order(self) -> np.ndarray:
        """The calls' indices by rising chi2, failures last."""
        return np.argsort(self.chi2, kind="stable")

    @cached_property
    def _modes(self) -> np.ndarray:
        inside = self._order[: np.sum(self.chi2 <= self.chi2_limit)]
        unit, rank = self.process.points[inside], np.argsort(self._order)
        neighbours = self.process.nearest(unit, self.process.n_neighbours)
        minima = np.flatnonzero(rank[neighbours].min(axis=1) == rank[inside])
        return inside[[i for i in minima if i == 0 or self._behind_ridge(unit[i], unit[:i])]]

    def _behind_ridge(self, start: np.ndarray, better: np.ndarray) -> bool:
        ends = better[np.argsort(np.sum((better - start) ** 2, axis=1))[:_N_PATHS]]
        paths = np.linspace(start, ends, _N_STEPS + 2)[1:-1]
        mean, std = self.process.predict(paths.reshape(-1, len(start)))
        above = mean - STRADDLE_WIDTH * std > self.chi2_limit
        return bool(above.reshape(_N_STEPS, -1).any(axis=0).all())
