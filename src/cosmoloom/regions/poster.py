"""The boundary search of Daniel, Connolly & Schneider's poster, after Bryan et al. (2007)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.errors import InputError
from cosmoloom.regions.box import checked_bounds, from_unit_cube, to_unit_cube
from cosmoloom.regions.evaluations import Evaluation, Evaluator, require_successes
from cosmoloom.regions.kernels import straddle
from cosmoloom.regions.levels import delta_chi2_for
from cosmoloom.regions.neighbour_process import FEWEST_NEIGHBOURS, NeighbourProcess
from cosmoloom.regions.poster_region import PosterRegion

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
    chi2_min, limit, next_check = np.inf, np.inf, 0.0

    def choose(turn: int) -> np.ndarray:
        if turn < n_initial or chi2_min == np.inf:
            return rng.random(n_parameters)
        if chi2_limit is None and turn % _DESCENT_PERIOD == 0:
            candidates = _around(process, np.nanargmin(process.values), n_candidates, rng)
            point, gain = _best(process, candidates, lambda mean, std: chi2_min - mean)
            if gain > _LEAST_GAIN * delta:
                return point
        threshold = limit + LINGER_MARGIN * abs(limit)
        if linger and turn % 2 and chi2_min <= threshold:
            anchor = rng.choice(np.flatnonzero(process.values <= threshold))
            candidates = _around(process, anchor, n_candidates, rng)
        else:
            candidates = rng.random((n_candidates, n_parameters))
        caution = process.worst_error if turn % _CAUTION_PERIOD == 0 else 1.0
        return _best(
            process, candidates, lambda mean, std: straddle(mean, caution * std, level=limit)
        )[0]

    while True:
        new = calls[len(process.values) :]
        points = np.reshape([call.point for call in new], (-1, n_parameters))
        chi2 = np.array([call.chi2 for call in new])
        chi2[chi2 >= _PENALTY] = np.nan
        process.add(to_unit_cube(points, box), chi2)
        chi2_min = float(np.fmin.reduce(chi2, initial=chi2_min))
        limit = chi2_min + delta if chi2_limit is None else chi2_limit
        if report and new:
            report(len(calls), f"least chi2 {chi2_min:.2f}, limit {limit:.2f}")
        if len(calls) >= max_evaluations:
            require_successes(calls, final=True)
            process.calibrate()
            return PosterRegion(box, calls, limit, process)
        if len(calls) >= next_check:
            require_successes(calls)
            process.calibrate()
            next_check = _RECALIBRATION_GROWTH * len(calls)
        turns = range(len(calls), min(len(calls) + batch_size, max_evaluations))
        calls += evaluate(from_unit_cube(np.array([choose(turn) for turn in turns]), box))


def _best(
    process: NeighbourProcess,
    candidates: np.ndarray,
    score: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, float]:
    """Return the candidate of greatest ``score(mean, std)``, and that score.

    One beside a failed call has a NaN score, which sorts last.
    """
    if process.n_neighbours > FEWEST_NEIGHBOURS:
        rough = score(*process.predict(candidates, rough=True))
        candidates = candidates[np.argsort(-rough, kind="stable")[:_SHORT_LIST]]
    scores = score(*process.predict(candidates))
    best = np.argsort(-scores, kind="stable")[0]
    return candidates[best], scores[best]


def _around(process: NeighbourProcess, index: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `n` points about a known one, within the reach of its neighbours."""
    centre = process.points[index]
    last = process.nearest(centre[None], FEWEST_NEIGHBOURS)[0, -1]
    reach = np.linalg.norm(process.points[last] - centre) or 1.0
    steps = rng.normal(size=(n, len(centre))) * rng.random((n, 1)) * reach / np.sqrt(len(centre))
    return np.abs((centre + steps + 1) % 2 - 1)  # reflected at the walls


def _require_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{name} is {value}; expected a positive number")
