"""The likelihood, run on modelled products in place of the theory's."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cosmoloom.regions.calls.evaluations import EXCLUDED_CHI2
from cosmoloom.regions.theory.history import TheoryCall
from cosmoloom.regions.theory.problem import Comparison, SplitProblem, compared, rank
from cosmoloom.regions.theory.products.model import ProductModel

_PREDICTED_AT_ONCE = 64


class Replay:
    """Maps points of the unit cube to tables: a column for each term, then each derived one.

    It knows the columns from a `first` call, and needs a `refit` before it can be used.
    """

    def __init__(self, problem: SplitProblem, first: TheoryCall) -> None:
        assert first.comparison and first.products is not None
        self._problem, self.box = problem, problem.box
        self.terms, self.derived = list(first.comparison.terms), list(first.comparison.derived)
        self.dear = np.array(problem.theory_parameters(first.products), dtype=int)
        """The indices of the parameters that move the theory."""
        self.n_replays = 0
        self.excluded = np.empty((0, len(first.point)))
        """The points at which the likelihood has been zero since the last `refit`."""

    def refit(self, calls: Sequence[TheoryCall], centre: TheoryCall) -> None:
        """Model the theory anew, most closely near the call at the `centre`."""
        held = [call for call in calls if call.products is not None]
        names = dict.fromkeys(n for c in (centre, *held) if c.comparison for n in c.products or ())
        self.model = ProductModel(
            np.array([call.point[self.dear] for call in held]),
            [call.products or {} for call in held],
            list(names),
            centre.point[self.dear],
            self._hints,
        )
        self.excluded = self.excluded[:0]

    def comparisons(self, points: np.ndarray) -> list[Comparison | None]:
        """Return the comparison at each of `points`, ``(n, d)``; None where it raises."""
        distinct, which = np.unique(points[:, self.dear], axis=0, return_inverse=True)
        in_box, found = self.box.from_cube(points), dict[int, Comparison | None]()
        compare_all = self._problem.compare_all or partial(compared, self._problem.compare)
        order = np.argsort(which, kind="stable")  # a likelihood may cache what products give
        for start in range(0, len(distinct), _PREDICTED_AT_ONCE):
            predicted = self.model.predict(distinct[start : start + _PREDICTED_AT_ONCE])
            rows = order[(start <= which[order]) & (which[order] < start + len(predicted))].tolist()
            replays = [(predicted[which[row] - start], in_box[row]) for row in rows]
            found.update(zip(rows, compare_all(replays), strict=True))
        self.n_replays += len(points)
        return [found[row] for row in range(len(points))]

    def table(self, points: np.ndarray) -> np.ndarray:
        """Return a row for each of `points`, ``(n, d)``; it is infinite where that fails."""
        rows = [self.row(comparison) for comparison in self.comparisons(points)]
        table = np.reshape(rows, (len(points), len(self.terms) + len(self.derived)))
        self.excluded = np.vstack([self.excluded, points[np.isinf(self.total(table))]])
        return table

    def chi2(self, points: np.ndarray) -> np.ndarray:
        """Return the sum of the terms, ``(n,)``."""
        return self.total(self.table(points))

    def total(self, table: np.ndarray) -> np.ndarray:
        """Add up the terms of a table, or of anything whose last axis is a table's columns."""
        return table[..., : len(self.terms)].sum(axis=-1)

    def rank(self, row: np.ndarray) -> tuple[int, float]:
        """Return the `rank` of one row of a table."""
        return rank(row[: len(self.terms)])

    def row(self, comparison: Comparison | None) -> np.ndarray:
        """Return one comparison as a row of a table."""
        values = comparison.terms | comparison.derived if comparison else {}
        row = np.array([values.get(name, np.inf) for name in self.terms + self.derived], float)
        limits = np.repeat([EXCLUDED_CHI2, np.inf], [len(self.terms), len(self.derived)])
        return np.where(np.abs(row) < limits, row, np.inf)

    def _hints(self, theory_points: np.ndarray) -> np.ndarray:
        """The problem's hints, and other scales on which a positive parameter may act."""
        low, high = self.box.bounds.T
        cube = np.full((len(theory_points), len(low)), 0.5)
        cube[:, self.dear] = theory_points
        # Stored calls may lie outside the box, to which `Box.from_cube` would clip them.
        with np.errstate(all="ignore"):
            points = np.where(self.box.log, low * (high / low) ** cube, low + cube * (high - low))
            own = self._problem.hints(points) if self._problem.hints else np.zeros((len(cube), 1))
            linear = self.dear[(low[self.dear] > 0) & ~self.box.log[self.dear]]
            return np.hstack([own, np.log(points[:, linear])])
