"""The search that a constraint's settings ask for."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cosmoloom.constraints.settings import POSTER_EVALUATIONS, Constraint
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator
from cosmoloom.regions.intervals.poster_region import PosterRegion
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.search.poster import poster_search
from cosmoloom.regions.search.strategy import search_region


def run_strategy(
    evaluate: Evaluator,
    known: Sequence[Evaluation],
    *,
    constraint: Constraint,
    bounds: np.ndarray,
    seed: int,
    report: Callable[[int, str], None],
) -> SurrogateRegion | PosterRegion:
    """Search `bounds` by the constraint's method, starting from the `known` calls."""
    if constraint.method != "surrogate":
        return poster_search(
            evaluate,
            bounds,
            delta_chi2=constraint.delta_chi2,
            chi2_limit=constraint.chi2_limit,
            max_evaluations=constraint.max_evaluations or POSTER_EVALUATIONS,
            seed=seed,
            batch_size=constraint.batch_size,
            known=known,
            report=report,
            linger=constraint.method == "poster_lingering",
            n_candidates=constraint.n_candidates,
        )
    search = partial(
        search_region,
        evaluate,
        bounds,
        max_evaluations=constraint.max_evaluations,
        seed=seed,
        batch_size=constraint.batch_size,
        n_probes=constraint.n_probes,
        report=report,
    )
    region = search(delta_chi2=constraint.delta_chi2, known=known)
    # An absolute limit is a rise above the minimum, which is known only now.
    if constraint.chi2_limit is not None:
        rise = constraint.chi2_limit - region.chi2_min
        if rise > region.delta_chi2:
            region = search(delta_chi2=rise, known=region.evaluations)
    return region
