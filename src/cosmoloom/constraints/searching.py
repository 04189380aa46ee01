"""The search that suits a problem and its settings, repeated until its box holds the region."""

import logging
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.constraints.problem import Problem
from cosmoloom.constraints.replaying import Halves, SharedReplays
from cosmoloom.constraints.settings import POSTER_EVALUATIONS, SearchSettings
from cosmoloom.constraints.theory_search import search_theory, split_problem
from cosmoloom.constraints.widening import widened
from cosmoloom.likelihoods.protocol import Likelihood, ParameterSpace
from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.regions.calls.evaluations import Errand, Evaluation, Evaluator, Outcome, failure
from cosmoloom.regions.calls.resuming import InProcess, Pool, resumable_search, serving
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.search.poster import poster_search
from cosmoloom.regions.search.strategy import search_region
from cosmoloom.runtime.parallel import SERIAL, World

logger = logging.getLogger(__name__)

AnyRegion = SurrogateRegion | PosterRegion

_MOST_ROUNDS = 16  # each may triple the box


@dataclass(frozen=True, kw_only=True)
class Session:
    """Where a search runs and stores its calls. None of this changes its result."""

    calls: Path | None = None
    theory_calls: Path | None = None
    """May be shared with the searches of other `name`s, which then reuse each other's."""
    name: str = ""
    world: World = SERIAL
    n_processes: int | None = 1
    """The children of each rank; None to make the calls in the rank itself."""
    report: Callable[[int, str], None] | None = None


def search(
    problem: Problem,
    settings: SearchSettings,
    session: Session,
    *,
    seed: int,
    then: Callable[[AnyRegion], object] = lambda _: None,
) -> AnyRegion | None:
    """Return the problem's region on the root, and None on the other ranks.

    The root `then` hands it on, while the others can still share any replays that this makes.
    """
    options = settings.model_dump(include={"max_evaluations", "batch_size"})
    options |= {"seed": seed, "report": session.report}
    has_theory = any(term.has_theory for term in problem.terms)
    if has_theory and settings.method == "surrogate" and not problem.first_format:
        region = _through_theory(problem, settings, session, dict(options), then)
        if session.world.broadcast(region is not None):
            return region
        if session.world.is_root:
            logger.warning("The likelihood is as dear as its theory, so χ² itself is searched.")

    load = partial(_load_chi2, problem.load, problem.names, scalar=settings.is_poster)
    pool = _pool(load, settings, session)
    strategy = partial(_by_poster if settings.is_poster else _directly, problem, settings, options)
    with pool as calls:
        if problem.first_format:
            calls, strategy = _Weighted(calls, problem), partial(_unweighted, strategy, problem)
        found = resumable_search(
            strategy, calls, folder=session.calls, identity=problem.identity, world=session.world
        )
    if found is not None:
        then(found)
    return found


def _pool(load: Callable[[], Any], settings: SearchSettings, session: Session) -> Any:
    """Return the context in which this rank calls the function that `load` returns."""
    if session.n_processes:
        launcher, n = shlex.split(settings.launcher or ""), _n_children(settings, session)
        return ChildPool(load, n_processes=n, timeout=settings.timeout, launcher=launcher)
    return nullcontext(InProcess(load()))


def _n_children(settings: SearchSettings, session: Session) -> int:
    """How many processes make a rank's calls."""
    share = -(-settings.batch_size // session.world.size)
    return share if settings.launcher else session.n_processes or 1


def _in_rounds(
    search_once: Callable[..., SurrogateRegion | None],
    space: ParameterSpace,
    settings: SearchSettings,
) -> SurrogateRegion | None:
    """Search again while the region meets a wall that can move, or stops short of `chi2_limit`."""
    level, began = settings.delta_chi2, time.monotonic()
    for number in range(_MOST_ROUNDS):
        left = settings.time_limit and max(settings.time_limit + began - time.monotonic(), 1e-3)
        region = search_once(space, number, delta_chi2=level, time_limit=left)
        if not region or region.hit_budget:
            break
        rise = -np.inf if settings.chi2_limit is None else settings.chi2_limit - region.chi2_min
        if (parameters := widened(space.parameters, region)) != space.parameters:
            space = replace(space, parameters=parameters)
        elif rise > region.delta_chi2 * 1.001:
            level = rise
        else:
            break
    return region


def _through_theory(
    problem: Problem,
    settings: SearchSettings,
    session: Session,
    options: dict[str, Any],
    then: Callable[[AnyRegion], object],
) -> SurrogateRegion | None:
    load = partial(Halves, problem.load, problem.names)
    load_here = load if session.n_processes else cache(load)
    with _pool(load_here, settings, session) as pool, serving(session.world, pool) as ranks:
        if not ranks:
            return None
        halves = load_here()
        replays = SharedReplays(halves, ranks, session.world.size * _n_children(settings, session))

        def search_once(space: ParameterSpace, number: int, **level: Any) -> SurrogateRegion | None:
            region = search_theory(
                replace(split_problem(halves, space), compare_all=replays),
                halves.theory,
                ranks,
                folder=session.theory_calls,
                name=f"{session.name}, round {number + 1}" if number else session.name,
                n_probes=settings.n_probes,
                **options | level,
            )
            if region and options["max_evaluations"]:  # the next round has these calls for free
                n_made = region.n_evaluations - getattr(region, "n_reused", 0)
                options["max_evaluations"] = max(options["max_evaluations"] - n_made, 1)
            return region

        with closing(replays):
            if region := _in_rounds(search_once, problem.space, settings):
                then(region)
        return region


def _directly(
    problem: Problem,
    settings: SearchSettings,
    options: dict[str, Any],
    evaluate: Evaluator,
    known: Sequence[Evaluation],
) -> SurrogateRegion | None:
    known = list(known)

    def recording(points: np.ndarray) -> list[Evaluation]:
        known.extend(calls := evaluate(points))
        return calls

    def search_once(space: ParameterSpace, number: int, **level: Any) -> SurrogateRegion:
        each = list(space.parameters.values())
        return search_region(
            recording,
            space.bounds,
            known=tuple(known),
            n_probes=settings.n_probes,
            allows=space.allows and space.allows_each,
            start=np.array([parameter.start for parameter in each], dtype=float),
            steps=np.array([parameter.step for parameter in each], dtype=float),
            log=[index for index, parameter in enumerate(each) if parameter.log],
            names=space.names,
            **options | level,
        )

    return _in_rounds(search_once, problem.space, settings)


def _by_poster(
    problem: Problem,
    settings: SearchSettings,
    options: dict[str, Any],
    evaluate: Evaluator,
    known: Sequence[Evaluation],
) -> PosterRegion:
    def within_cuts(points: np.ndarray) -> list[Evaluation]:
        allowed = problem.space.allows_each(points)
        calls = iter(evaluate(points[allowed]) if allowed.any() else ())
        pairs = zip(points, allowed, strict=True)
        return [next(calls) if ok else failure(point, "a prior is zero") for point, ok in pairs]

    options = options | {"max_evaluations": settings.max_evaluations or POSTER_EVALUATIONS}
    return poster_search(
        within_cuts,
        problem.space.bounds,
        known=known,
        linger=settings.method == "poster_lingering",
        **settings.model_dump(include={"delta_chi2", "chi2_limit", "n_candidates"}),
        **options,
    )


def _load_chi2(
    load: Callable[[], Likelihood], names: Sequence[str], *, scalar: bool
) -> Callable[[np.ndarray], Outcome]:
    """Return true calls as a function of points; `scalar`, for 40,000 vectors would fill 0.5 GB."""
    likelihood = load()

    def call(point: np.ndarray) -> Outcome:
        fit = likelihood(dict(zip(names, point.tolist(), strict=True)))
        residuals = None if scalar else fit.residuals
        return Outcome(fit.chi2 if residuals is None else residuals, fit.extras)

    return call


def _with_weights(call: Evaluation, problem: Problem, sign: int) -> Evaluation:
    weights = [prior.weight for prior in problem.priors if prior.weight]
    values = problem.space.fixed | problem.space.values(call.point)
    return replace(call, chi2=call.chi2 + sign * sum(weight(values) for weight in weights))


@dataclass(frozen=True)
class _Weighted:
    """Adds to a store of 0.1.0, whose chi2 holds the priors that are no measurements too."""

    pool: Pool
    problem: Problem

    def evaluate(self, points: np.ndarray) -> Iterator[tuple[int, Evaluation]]:
        for row, call in self.pool.evaluate(points):
            yield row, _with_weights(call, self.problem, 1)

    def would_repeat(self, call: Evaluation) -> bool:
        return self.pool.would_repeat(call)

    def run(self, errands: Sequence[Errand]) -> list[Any]:
        return self.pool.run(errands)


def _unweighted(
    strategy: Callable[[Evaluator, Sequence[Evaluation]], Any],
    problem: Problem,
    evaluate: Evaluator,
    known: Sequence[Evaluation],
) -> Any:
    def bare(calls: Sequence[Evaluation]) -> list[Evaluation]:
        return [_with_weights(call, problem, -1) for call in calls]

    return strategy(lambda points: bare(evaluate(points)), bare(known))
