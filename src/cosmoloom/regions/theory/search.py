"""The search: settle the first basin on a model of the theory, then look for others."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from cosmoloom.regions.box import MAX_PARAMETERS
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, require_successes
from cosmoloom.regions.intervals.levels import delta_chi2_for
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.search.history import BudgetSpentError
from cosmoloom.regions.search.strategy import default_budget, search_region
from cosmoloom.regions.theory.basin import Basin, Shared
from cosmoloom.regions.theory.design import first_steps, starting_point, stepped
from cosmoloom.regions.theory.history import TheoryCall, TheoryHistory
from cosmoloom.regions.theory.problem import SplitProblem, UnmodelledError
from cosmoloom.regions.theory.replay import Replay
from cosmoloom.regions.theory.result import build_region
from cosmoloom.regions.theory.rivals import holds, rival_peaks
from cosmoloom.regions.theory.walls import Failures
from cosmoloom.runtime.errors import InputError

_MOST_RIVALS = 12
# A peak on the model is looked into if it lies within this many confidence levels of the best.
_RIVAL_LEVELS = 10
_UNPREDICTABLE = 0.7
_FEWEST_PROBES_TO_GIVE_UP = 16


def search_with_theory(
    evaluate: Evaluator,
    problem: SplitProblem,
    *,
    delta_chi2: float | None = None,
    max_evaluations: int | None = None,
    seed: int = 0,
    batch_size: int = 4,
    n_probes: int | None = None,
    time_limit: float | None = None,
    known: Iterable[Evaluation] = (),
    report: Callable[[int, str], None] | None = None,
) -> SurrogateRegion:
    """Map the region around each best fit, given calls that hold the theory's products.

    Until a `time_limit` is met, the calls made depend on the arguments and the outcomes alone.
    `known` calls are free of the budget. `n_probes` true calls are spread over the box to look for
    other modes: by default a few, and none for a cosmology. A theory that defies modelling is
    searched as `search_region` would.
    """
    d = len(problem.box.bounds)
    history = TheoryHistory(
        evaluate,
        problem,
        max_evaluations=max_evaluations or default_budget(d, batch_size),
        time_limit=time_limit or np.inf,
        report=report,
    )
    history.adopt(known)
    level, rng = delta_chi2 or delta_chi2_for(0.95, d), np.random.default_rng(seed)
    shared = Shared(problem, history, Failures(history), level, batch_size, rng)
    # Threaded linear algebra rounds differently for each thread count, and a rerun must not.
    with threadpool_limits(1, "blas"):
        return _Search(shared, n_probes).run()


class _Search:
    """The basins found so far, and the order in which work on them is done."""

    def __init__(self, shared: Shared, n_probes: int | None) -> None:
        self._shared, self._history, self._rng = shared, shared.history, shared.rng
        self._box, self._n_probes = shared.problem.box, n_probes
        self._start = starting_point(self._box, shared.problem.start)
        self._steps = first_steps(self._box, self._start, shared.problem.steps)
        self._dear = Replay(shared.problem, self._first_call()).dear
        self._basins: list[Basin] = []
        (self._probes_rng,) = self._rng.spawn(1)
        self._probes: list[TheoryCall] = []

    def run(self) -> SurrogateRegion:
        history, doubt = self._history, ""
        try:
            self._span_the_parameters()
            self._settle(Basin(self._shared, history.compared, np.diag(self._steps)))
            self._probe()
            self._seek_rivals()
        except BudgetSpentError:
            limit = "time limit" if history.remaining else "budget"
            is_confirmed = self._basins and all(basin.confirmed for basin in self._basins)
            step = "other modes were ruled out" if is_confirmed else "the model was confirmed"
            doubt = f"The {limit} ran out after {len(history.calls):,} theory calls, before {step}."
        except UnmodelledError as error:
            if len(self._start) <= MAX_PARAMETERS and history.remaining:
                return self._search_directly(str(error))
            doubt = f"{error} Narrow the bounds, or fix all but {MAX_PARAMETERS} parameters."
        require_successes([call.evaluation for call in history.within_box], final=True)
        basins = self._basins or [Basin(self._shared, history.compared, np.diag(self._steps))]
        return build_region(self._shared, basins, len(self._probes), doubt)

    def _first_call(self) -> TheoryCall:
        """Call the start and, while nothing succeeds, points ever farther from it."""
        history, start, n_tries = self._history, self._start, 0
        while not history.compared:
            share = min(1.0, 0.01 * 3.0**n_tries) if n_tries else 0.0
            shape = 1000 if n_tries else 1, len(start)
            trials = start + share * (self._rng.uniform(size=shape) - start)
            trials, n_tries = trials[self._box.is_allowed(trials)], n_tries + 1
            if not len(trials) and n_tries > 100:
                raise InputError("the cuts exclude every point tried; give a start that they allow")
            try:
                history.call(trials[: self._shared.batch_size if history.n_made else 1], "starting")
            except BudgetSpentError:
                calls = [call.evaluation for call in history.within_box]
                require_successes(calls, final=not history.compared)
        return history.compared[0]

    def _span_the_parameters(self) -> None:
        """Step along each theory parameter, unless stored calls have moved them all."""
        calls = self._history.compared
        best = min(calls, key=lambda call: call.rank).point
        offsets = np.array([call.point - best for call in calls])[:, self._dear]
        if not offsets.size or np.linalg.matrix_rank(offsets) == len(self._dear):
            return
        steps = np.diag(self._steps * self._rng.choice([-1, 1], len(best)))[self._dear]
        for factor in (1, -0.5, 0.1, -0.01):
            calls = self._history.call(stepped(best, factor * steps, self._box), "first steps")
            steps = steps[np.array([call.products is None for call in calls], dtype=bool)]

    def _settle(self, basin: Basin) -> None:
        """Advance a new basin until it is confirmed, proves too high or runs into another."""
        others, k = list(self._basins), len(self._dear)
        self._basins.append(basin)
        patience = self._history.n_made + 100 + 3 * (k + 1) * (k + 2) + 20 * self._shared.batch_size
        while not basin.confirmed:
            if self._history.n_made > patience:
                raise UnmodelledError("Fresh calls did not confirm a model of the theory.")
            basin.advance()
            chi2 = basin.replay.total(basin.peak.row)
            margin = 2 * self._shared.delta_chi2
            is_high = others and basin.map and chi2 > self._least(others) + margin
            if is_high or any(holds(other, basin.peak.point, basin.replay) for other in others):
                self._basins.pop()
                return
        self._basins.sort(key=lambda each: each.best.rank)

    def _probe(self) -> None:
        """Call points all over the box, and more of them if the model cannot predict those."""
        n_probes, k = self._n_probes, len(self._dear)
        if n_probes is None:
            n_probes = 0 if self._shared.problem.hints else 2 * k + 4
        if not (n_probes and k):
            return
        points = self._probe_points(max(n_probes, _FEWEST_PROBES_TO_GIVE_UP, 4 * k))
        stored = {
            call.point[self._dear].round(9).tobytes(): call for call in self._history.compared
        }
        for total in n_probes, len(points):
            batch = points[len(self._probes) : total]
            found = [stored.get(point[self._dear].round(9).tobytes()) for point in batch]
            new = batch[np.array([call is None for call in found], dtype=bool)]
            self._probes += [*filter(None, found), *self._history.call(new, "probing the box")]
            probed = [call.point[self._dear] for call in self._probes]
            if self._whole_replay().model.unexplained(np.array(probed)) < _UNPREDICTABLE:
                return
        raise UnmodelledError("The theory varies too quickly over the box to be modelled.")

    def _probe_points(self, n: int) -> np.ndarray:
        """Return up to `n` allowed points. The theory's parameters depend on the seed alone."""
        points = self._rng.uniform(size=(100 * n, len(self._start)))
        points[:, self._dear] = qmc.Halton(len(self._dear), rng=self._probes_rng).random(100 * n)
        allowed = (point for point in points if self._box.is_allowed(point[None])[0])
        return np.reshape([*islice(allowed, n)], (-1, len(self._start)))

    def _seek_rivals(self) -> None:
        """Follow, with true calls, each other peak of the model until none is left."""
        tried: list[np.ndarray] = []
        while self._n_probes != 0:
            limit = self._least(self._basins) + _RIVAL_LEVELS * self._shared.delta_chi2
            peaks = rival_peaks(self._whole_replay(), self._basins, self._probes, limit, self._rng)
            new = (p for p in peaks if not any(p.frame.radii(old) < 3 for old in tried))
            if not (peak := next(new, None)):
                return
            if len(tried) >= _MOST_RIVALS + len(self._dear):
                raise UnmodelledError("The model of the theory shows ever more modes.")
            tried.append(peak.point)
            (call,) = self._history.call(peak.point[None], "looking for other modes")
            if not call.evaluation.failed:
                self._settle(Basin(self._shared, [call], peak.frame.axes))

    def _whole_replay(self) -> Replay:
        best = self._basins[0].best
        replay = Replay(self._shared.problem, best)
        replay.refit(self._history.calls, best)
        return replay

    def _least(self, basins: list[Basin]) -> float:
        return min(basin.best.rank[1] for basin in basins)

    def _search_directly(self, why: str) -> SurrogateRegion:
        history, problem = self._history, self._shared.problem
        known = [call.evaluation for call in history.within_box]
        seconds = history.seconds_left
        region = search_region(
            lambda points: history.call_anyway(points, "searching χ² itself"),
            self._box.bounds,
            delta_chi2=self._shared.delta_chi2,
            max_evaluations=len(known) + history.remaining,
            seed=int(self._rng.integers(2**31)),
            batch_size=self._shared.batch_size,
            n_probes=self._n_probes,
            known=known,
            allows=problem.box.allows,
            log=np.flatnonzero(self._box.log).tolist(),
            time_limit=max(seconds, 1e-3) if np.isfinite(seconds) else None,
            names=problem.names,
        )
        reason = f"{why} So χ² itself was searched, at a theory call a point. {region.stop_reason}"
        return replace(region, _convergence=region._convergence._replace(stop_reason=reason))
