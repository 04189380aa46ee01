"""The boundary search of Daniel, Connolly & Schneider's poster, after Bryan et al. (2007)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.regions.box import checked_bounds, from_unit_cube, to_unit_cube
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, require_successes
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.surrogate.kernels import STRADDLE_WIDTH, straddle
from cosmoloom.regions.surrogate.neighbour_process import FEWEST_NEIGHBOURS, NeighbourProcess
from cosmoloom.runtime.errors import InputError

LINGER_MARGIN = 0.1
"""The poster lingers "near points within 10% of chi2_lim"."""
_MAX_INITIAL = 2000
"""The random start of the authors' WMAP7 runs."""
_PENALTY = 1e10
"""A chi2 this large is a likelihood's way of refusing a point, and would swamp the process."""
_SHORT_LIST = 16
"""A rough prediction ranks all candidates; the full one, ten times dearer, ranks this many."""
_CAUTION_PERIOD = 4
"""One call in four takes the process's worst error for its sigma. A smooth background is predicted
so well that a narrow well in it would otherwise never be looked for."""
_DESCENT_PERIOD = 10
_LEAST_GAIN = 1e-3
"""One call in ten may lower chi2_min, while that promises this fraction of `delta_chi2`."""
_RECALIBRATION_GROWTH = 1.1
"""The amplitude is measured again whenever the calls have grown by this factor."""


def poster_search(
    evaluate: Evaluator,
    bounds: ArrayLike,
    *,
    delta_chi2: float | None = None,
    chi2_limit: float | None = None,
    max_evaluations: int = 1000,
    seed: int = 0,
    batch_size: int = 1,
    known: Sequence[Evaluation] = (),
    report: Callable[[int, str], None] | None = None,
    linger: bool = False,
    n_initial: int | None = None,
    n_candidates: int = 250,
    n_neighbours: int | None = None,
) -> PosterRegion:
    """Spend `max_evaluations` calls on the boundary ``chi2 = limit``.

    After a random start, each call goes to the best of `n_candidates` uniform random points by the
    straddle, ``1.96 sigma - |mu - limit|``, of a nearest-neighbour Gaussian process. The method has
    no stopping rule.

    Parameters
    ----------
    evaluate, bounds
        The likelihood, and its box of shape ``(d, 2)``.
    delta_chi2
        The limit is this far above the least chi2 so far; by default, the joint 95% level. The
        straddle shuns the interior, so up to one call in ten goes to lowering that least value.
    chi2_limit
        An absolute limit instead, as on the poster. No point need lie under it.
    batch_size
        Calls made at once. Each is chosen from candidates of its own.
    known
        Earlier calls. Those inside the box count towards the start and the budget.
    report
        Told the number of calls and the state of the search after each batch.
    linger
        Whether every second call draws its candidates around the points whose chi2 is under the
        limit or within `LINGER_MARGIN` of it.
    n_initial
        Size of the random start; by default a tenth of the budget, at most 2,000.
    n_candidates
        The default is that of the authors' WMAP7 runs.
    n_neighbours
        By default enough to follow a quadratic: 15 up to two parameters, 45 for six.
    """
    box = checked_bounds(bounds)
    n_parameters = len(box)
    delta = delta_chi2_for(0.95, n_parameters) if delta_chi2 is None else delta_chi2
    if n_initial is None:
        n_initial = min(max(max_evaluations // 10, n_parameters + 2), _MAX_INITIAL)
    _require_positive(
        delta_chi2=delta,
        max_evaluations=max_evaluations,
        batch_size=batch_size,
        n_initial=n_initial,
        n_candidates=n_candidates,
        n_neighbours=n_neighbours,
    )
    if chi2_limit is not None and not np.isfinite(chi2_limit):
        raise InputError(f"chi2_limit is {chi2_limit}; expected a finite number")

    calls = [call for call in known if np.all(np.clip(call.point, *box.T) == call.point)]
    rng = np.random.default_rng([seed, len(calls)])  # a warm start must not redraw the same points
    capacity = max(max_evaluations, len(calls))
    process = NeighbourProcess(n_parameters, capacity, n_neighbours=n_neighbours)
    search, next_check = (
        _Search(process, rng, delta, chi2_limit, n_initial, n_candidates, linger),
        0.0,
    )
    while True:
        new = calls[len(process.values) :]
        points = np.reshape([call.point for call in new], (-1, n_parameters))
        search.learn(to_unit_cube(points, box), np.array([call.chi2 for call in new]))
        if report and new:
            report(len(calls), f"least chi2 {search.chi2_min:.2f}, limit {search.limit:.2f}")
        turns = range(len(calls), min(len(calls) + batch_size, max_evaluations))
        if len(calls) >= next_check or not turns:
            require_successes(calls, final=not turns)
            process.calibrate()
            next_check = _RECALIBRATION_GROWTH * len(calls)
        if not turns:
            return PosterRegion(box, calls, search.limit, process)
        calls += evaluate(from_unit_cube(np.array([search.choose(turn) for turn in turns]), box))


@dataclass
class _Search:
    """Chooses each call, in the unit cube."""

    process: NeighbourProcess
    rng: np.random.Generator
    delta_chi2: float
    chi2_limit: float | None
    n_initial: int
    n_candidates: int
    linger: bool
    chi2_min: float = np.inf

    @property
    def limit(self) -> float:
        return self.chi2_min + self.delta_chi2 if self.chi2_limit is None else self.chi2_limit

    def learn(self, points: np.ndarray, chi2: np.ndarray) -> None:
        usable = np.where(chi2 < _PENALTY, chi2, np.nan)
        self.process.add(points, usable)
        self.chi2_min = float(np.fmin.reduce(usable, initial=self.chi2_min))

    def choose(self, turn: int) -> np.ndarray:
        """Return the point of the call numbered `turn`."""
        chi2, n_parameters = self.process.values, self.process.points.shape[1]
        if turn < self.n_initial or self.chi2_min == np.inf:
            return self.rng.random((n_parameters,))
        if self.chi2_limit is None and turn % _DESCENT_PERIOD == 0:
            candidates = self._around(int(np.nanargmin(chi2)))
            point, gain = self._best(candidates, lambda mean, std: self.chi2_min - mean)
            if gain > _LEAST_GAIN * self.delta_chi2:
                return point
        threshold = self.limit + LINGER_MARGIN * abs(self.limit)
        if self.linger and turn % 2 and self.chi2_min <= threshold:
            candidates = self._around(self.rng.choice(np.flatnonzero(chi2 <= threshold)))
        else:
            candidates = self.rng.random((self.n_candidates, n_parameters))
        caution = self.process.worst_error if turn % _CAUTION_PERIOD == 0 else 1.0
        return self._best(
            candidates, partial(straddle, level=self.limit, width=caution * STRADDLE_WIDTH)
        )[0]

    def _best(
        self, candidates: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, float]:
        """Return the candidate of greatest ``score(mean, std)``, and that score.

        One beside a failed call has a NaN score, which sorts last.
        """
        if self.process.n_neighbours > FEWEST_NEIGHBOURS:
            rough = score(*self.process.predict(candidates, rough=True))
            candidates = candidates[np.argsort(-rough, kind="stable")[:_SHORT_LIST]]
        scores = score(*self.process.predict(candidates))
        best = np.argsort(-scores, kind="stable")[0]
        return candidates[best], scores[best]

    def _around(self, call: int) -> np.ndarray:
        """Draw candidates about a call, within the reach of its neighbours."""
        centre, n = self.process.points[call], self.n_candidates
        last = self.process.nearest(centre[None], FEWEST_NEIGHBOURS)[0, -1]
        reach = np.linalg.norm(self.process.points[last] - centre) or 1.0
        steps = self.rng.normal(size=(n, len(centre))) * self.rng.random((n, 1)) * reach
        return np.abs((centre + steps / np.sqrt(len(centre)) + 1) % 2 - 1)  # reflected at the walls


def _require_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{name} is {value}; expected a positive number")
