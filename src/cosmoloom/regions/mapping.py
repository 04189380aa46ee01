"""`map_region`: the confidence region of a Python function, in one call."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, Likelihood, in_process
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.search.strategy import search_region, whole_number
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.progress import Progress


def map_region(
    function: Likelihood,
    bounds: ArrayLike,
    delta_chi2: float | None = None,
    max_evaluations: int | None = None,
    seed: int = 0,
    *,
    n_processes: int | None = None,
    batch_size: int = 4,
    n_probes: int | None = None,
    known: Iterable[Evaluation] = (),
    allows: Callable[[np.ndarray], np.ndarray] | None = None,
    start: ArrayLike | None = None,
    steps: ArrayLike | None = None,
    log: Sequence[int] = (),
    time_limit: float | None = None,
    names: Sequence[str] | None = None,
) -> SurrogateRegion:
    """Find every part of a box where ``chi2 <= chi2_min + delta_chi2``, in few calls.

    Parameters
    ----------
    function
        Maps a point ``(d,)`` to chi2, or to a residual vector whose sum of squares is chi2, which
        needs fewer calls. Where it raises, or returns NaN, infinity or a constant such as 1e30,
        the likelihood counts as zero: the edge of those points is located, and acts as a wall.
    bounds
        The low and high end of each parameter, ``(d, 2)``.
    delta_chi2
        By default the joint 95% level for d parameters.
    max_evaluations
        Never exceeded. `known` calls count towards it. The search usually stops sooner.
    n_processes
        Make the calls in this many child processes, which may also hang or crash without ending
        the search. By default they are made in this one. The result is the same.
    batch_size
        Calls are made in multiples of this; set it to keep more than four processes busy.
    n_probes
        The least number of probes for other modes. Narrower basins need more, and 0 seeks none.
        By default 10 for each parameter, or 5 with residuals, and at least 32.
    known
        The `evaluations` of an earlier result for the same function, to start from.
    allows
        Maps points ``(n, d)`` to whether each lies within your cuts, if that is cheap to tell.
        No call is then made beyond them, or spent on locating them.
    start, steps
        A guess at the best fit, and at each standard deviation, ``(d,)``; NaN where unknown.
    log
        The numbers of the parameters to search in their logarithm. Everything is still given and
        returned in the parameters themselves, but samples take a log-uniform prior.
    time_limit
        Seconds after which no further batch is begun, and the result so far is returned.
    names
        Of the parameters, for `stop_reason`.

    Examples
    --------
    >>> region = map_region(lambda x: (x - [3, 2]) / 0.5, [[-10, 10], [-10, 10]])
    >>> region.intervals(4).round(2).tolist()
    [[2.0, 4.0], [1.0, 3.0]]
    """
    if not callable(function):
        raise InputError(f"function is a {type(function).__name__}; expected a callable of a point")
    with _evaluator(function, n_processes) as evaluate, Progress("Likelihood calls") as progress:
        return search_region(
            evaluate,
            bounds,
            delta_chi2=delta_chi2,
            max_evaluations=max_evaluations,
            seed=seed,
            batch_size=batch_size,
            n_probes=n_probes,
            known=known,
            allows=allows,
            start=start,
            steps=steps,
            log=log,
            time_limit=time_limit,
            names=names,
            report=progress.update,
        )


@contextmanager
def _evaluator(function: Likelihood, n_processes: int | None) -> Iterator[Evaluator]:
    if n_processes is None:
        yield in_process(function)
        return
    # Sent by value, so that lambdas and functions defined in a notebook reach the children.
    load = partial(cloudpickle.loads, cloudpickle.dumps(function))
    with ChildPool(load, n_processes=whole_number("n_processes", n_processes, least=1)) as pool:

        def evaluate(points: np.ndarray) -> list[Evaluation]:
            by_row = dict(pool.evaluate(points))
            return [by_row[row] for row in range(len(points))]

        yield evaluate
