"""Each term's chi2 and each derived parameter over a map's region, fitted to its replays."""

import numpy as np

from cosmoloom.regions.theory.design import posterior_draws
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.surrogate.training import MANY_PARAMETERS, ReplayMap, widened_draws

_TESTED, _REPLAYS_PER_FEATURE = 100, 3
_ROUNDS, _NEW_TERMS = 4, 20
_CLOSE, _LARGEST_ERROR = 0.003, 0.03  # in a column's standard deviations
_ROUNDING = 1e-7  # of a column that hardly varies


class Columns:
    """Predicts `Replay.table`, by least squares in monomials and the map's own residuals."""

    def __init__(self, replay: Replay, found: ReplayMap, rng: np.random.Generator) -> None:
        self._squares, mode = found.squares, found.mode
        self._monomials = self._squares.monomials
        n_wanted = _REPLAYS_PER_FEATURE * (self._features(mode.seeds[:1]).size + 2 * _NEW_TERMS)
        more = widened_draws(mode, max(n_wanted - len(found.points), 0), rng)
        tested = posterior_draws(mode, _TESTED, rng)
        points = np.vstack([tested, found.points, more])
        table = np.vstack([replay.table(tested), found.table, replay.table(more)])
        highest = 2 * max(mode.surrogate.ellipsoid.height, 8 + points.shape[1])
        kept = replay.total(table) < mode.chi2 + highest
        points, table, is_test = points[kept], table[kept], np.flatnonzero(kept) < _TESTED
        self.missed = np.ones(table.shape[1], dtype=bool)
        """Which columns it does not follow well enough."""
        if is_test.sum() < _TESTED / 10:
            return
        is_finite, table = np.isfinite(table).all(axis=0), np.nan_to_num(table, posinf=0)
        widths = table[is_test].std(axis=0) + _ROUNDING * np.abs(table).max(axis=0) + 1e-300
        for number in range(_ROUNDS + 1):
            features = self._features(points)
            sizes = np.linalg.norm(features, axis=0) + 1e-300
            fit = np.linalg.lstsq(features[~is_test] / sizes, table[~is_test], rcond=1e-10)[0]
            self._coefficients = fit / sizes[:, None]
            misses = (features @ self._coefficients - table) / widths * is_finite
            errors = np.sqrt(np.mean(misses[is_test] ** 2, axis=0))
            if errors.max() < _CLOSE or number == _ROUNDS:
                break
            # A column that cannot be followed must not take all the new terms.
            misses = misses[~is_test] / (errors + _LARGEST_ERROR)
            weights = np.ones(len(misses))
            self._monomials = self._monomials.grown(points[~is_test], weights, misses, _NEW_TERMS)
        self.missed = (errors > _LARGEST_ERROR) | ~is_finite

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the table, ``(n, c)``, at `points` of the unit cube."""
        blocks = np.array_split(points, 1 + len(points) // 4096)
        return np.vstack([self._features(block) @ self._coefficients for block in blocks])

    def _features(self, points: np.ndarray) -> np.ndarray:
        """A term's chi2 is about quadratic in the residuals, but those products can be too many."""
        if points.shape[1] > MANY_PARAMETERS:
            return np.column_stack([self._monomials(points), self._squares(points)])
        residuals = self._squares.polynomials(points)[:, 1:]
        first, second = np.triu_indices(residuals.shape[1])
        return np.hstack([self._monomials(points), residuals[:, first] * residuals[:, second]])
