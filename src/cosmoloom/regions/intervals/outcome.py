"""What a finished search holds: its calls, how far to trust them, and predictions between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.regions.box import Box
from cosmoloom.regions.calls.evaluations import Evaluation
from cosmoloom.regions.intervals.background import Outskirts
from cosmoloom.regions.intervals.convergence import Convergence, Validation
from cosmoloom.regions.intervals.extras import Interpolator, interpolator
from cosmoloom.regions.intervals.mode import Mode, predict_everywhere
from cosmoloom.regions.surrogate.chi2_model import VectorSurrogate
from cosmoloom.regions.surrogate.cuts import ON_CUT
from cosmoloom.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class SearchOutcome:
    """The calls of a search, and one surrogate for each of the modes that it found."""

    box: Box
    evaluations: tuple[Evaluation, ...]
    delta_chi2: float
    _modes: tuple[Mode, ...]
    _convergence: Convergence
    _outskirts: Outskirts | None = None
    _extras: dict[tuple[int, str], Interpolator] = field(default_factory=dict)

    @property
    def bounds(self) -> np.ndarray:
        """The box that was searched, ``(d, 2)``."""
        return self.box.bounds

    @property
    def best(self) -> Evaluation:
        """The true call with the least chi2; where that is noisy, with the least on average."""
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
        """Whether `max_evaluations` or `time_limit` cut the search short."""
        return self._convergence.hit_budget

    @property
    def stop_reason(self) -> str:
        """Why the search ended and, if it has not converged, where it fails."""
        return self._convergence.stop_reason

    @property
    def validation(self) -> Validation | None:
        """The errors at each mode's last set of fresh calls; None if there was none."""
        return self._convergence.validation

    @property
    def missed_basin(self) -> float:
        """The share of the box's volume that an unfound basin could fill, at 95% confidence."""
        return self._convergence.missed_basin

    @property
    def noise(self) -> float:
        """The rms noise or staircase in chi2; 0 if there was too little to need measuring."""
        return self._convergence.noise

    def allows(self, points: ArrayLike) -> np.ndarray:
        """Return whether each of `points`, ``(n, d)``, lies in the box and within its cuts.

        Cuts that were not stated are known only near the region.
        """
        cube = self._to_cube(points)
        excess = np.array([mode.surrogate.cuts.excess(cube) for mode in self._widest])
        allowed = np.all((cube >= 0) & (cube <= 1), axis=1)
        allowed &= excess[self._nearest_mode(cube), np.arange(len(cube))] < ON_CUT
        allowed[allowed] = self.box.is_allowed(cube[allowed])
        return allowed

    def extras(
        self, points: ArrayLike, names: Iterable[str] | None = None
    ) -> dict[str, np.ndarray]:
        """Return what the calls kept beside chi2, by name, at `points` in or near the region."""
        cube, found = self._to_cube(points), {}
        nearest = self._nearest_mode(cube)
        for name in self.best.extras if names is None else names:
            found[name] = np.empty(len(cube))
            for index in np.unique(nearest).tolist():
                if (index, name) not in self._extras:
                    values = np.array([call.extras.get(name, np.nan) for call in self.evaluations])
                    surrogate = self._widest[index].surrogate
                    self._extras[index, name] = interpolator(surrogate, self._calls[0], values)
                found[name][nearest == index] = self._extras[index, name](cube[nearest == index])
        return found

    def predict(self, points: ArrayLike) -> np.ndarray:
        """Return chi2, ``(n,)``, at `points`, ``(n, d)``; only roughly, far outside the region.

        It runs on smoothly beyond the walls and cuts; see `allows`.
        """
        return predict_everywhere(self._widest, self._to_cube(points), *self._calls)

    def predict_residuals(self, points: ArrayLike) -> np.ndarray:
        """Return the residual vectors, ``(n, m)``, at `points` in or near the region."""
        cube = self._to_cube(points)
        vectors = [m.surrogate for m in self._widest if isinstance(m.surrogate, VectorSurrogate)]
        if not vectors:
            raise InputError(
                "the likelihood returned chi2 alone, so it has no residuals to predict"
            )
        nearest = self._nearest_mode(cube)
        return np.array([each.residuals(cube) for each in vectors])[nearest, np.arange(len(cube))]

    @property
    def _widest(self) -> Sequence[Mode]:
        """The modes that predictions rest on, which reach as far as the posterior does."""
        return self._outskirts.modes if self._outskirts else self._modes

    @cached_property
    def _calls(self) -> tuple[np.ndarray, np.ndarray]:
        """Every call's point in the unit cube, and its chi2."""
        points = self._to_cube([evaluation.point for evaluation in self.evaluations])
        return points, np.array([evaluation.chi2 for evaluation in self.evaluations])

    def _to_cube(self, points: ArrayLike) -> np.ndarray:
        table, d = np.asarray(points, dtype=float), len(self.bounds)
        if table.ndim > 2 or (table.shape[-1:] != (d,) and (d > 1 or table.ndim == 2)):
            raise InputError(f"points have shape {table.shape}; expected (n, {d})")
        return self.box.to_cube(table.reshape(-1, d))

    def _from_cube(self, values: np.ndarray, index: int) -> np.ndarray:
        return self.box.from_cube(np.tile(values[:, None], len(self.bounds)))[:, index]

    def _nearest_mode(self, cube: np.ndarray) -> np.ndarray:
        if len(self._widest) == 1:
            return np.zeros(len(cube), dtype=int)
        return np.argmin([mode.surrogate.chi2(cube) for mode in self._widest], axis=0)
