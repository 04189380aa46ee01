"""Searching a likelihood that has a theory: its parameters, its hints and its stored calls."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.constraints.replaying import Halves
from cosmoloom.cosmology.acoustic import background_logarithms
from cosmoloom.likelihoods.protocol import ParameterSpace, Theory
from cosmoloom.likelihoods.recording import modelled_terms
from cosmoloom.regions.box import MAX_PARAMETERS, Box
from cosmoloom.regions.calls.borrowing import borrow_calls
from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator
from cosmoloom.regions.calls.resuming import Ranks, stored_search
from cosmoloom.regions.calls.store import digest
from cosmoloom.regions.intervals.result import SurrogateRegion
from cosmoloom.regions.theory.design import starting_point
from cosmoloom.regions.theory.problem import Comparison, SplitProblem
from cosmoloom.regions.theory.products.model import Hints, Products
from cosmoloom.regions.theory.result import TheoryRegion
from cosmoloom.regions.theory.search import search_with_theory
from cosmoloom.runtime.errors import InputError

DEAR_SECONDS = 0.2
"""A comparison this slow costs more in thousands of replays than a model of the theory saves."""

DEAR_BESIDE_BOLTZMANN = 2.0
"""The same, where each call of the theory takes seconds."""

_SHARE_OF_WAITING = 0.1


class _DearComparison(BaseException):
    """No `Exception`, which would count as the likelihood being zero."""


def search_theory(
    problem: SplitProblem,
    theory: Theory,
    ranks: Ranks,
    *,
    folder: Path | None = None,
    name: str = "",
    seed: int = 0,
    **options: Any,
) -> SurrogateRegion | None:
    """Return the problem's region, or None if its comparison is too dear to replay.

    Parameters
    ----------
    ranks
        Their pools call the likelihood's `Halves`.
    folder
        Where theory calls are kept. Searches that share it, and have the same theory and `seed`,
        reuse each other's calls. Those that run at once must differ in `name`.
    options
        Passed to `search_with_theory`.
    """
    if len(problem.names) <= MAX_PARAMETERS:
        limit = DEAR_BESIDE_BOLTZMANN if theory.cosmology else DEAR_SECONDS
        problem = replace(problem, compare=_unless_dear(problem.compare, limit))

    def search(evaluate: Evaluator, known: Sequence[Evaluation]) -> SurrogateRegion | None:
        with suppress(_DearComparison):
            return search_with_theory(evaluate, problem, seed=seed, known=known, **options)
        return None

    # Another seed is asked for as an independent check, so it inherits nothing.
    kind = {"theory": theory.identity, "parameters": sorted(theory.parameters), "seed": seed}
    root = folder and folder / digest(kind)
    first = problem.box.from_cube(starting_point(problem.box, problem.start))
    start = dict(zip(problem.names, first.tolist(), strict=True))
    return stored_search(
        search,
        ranks,
        folder=root,
        identity=kind | {"name": name, "parameters": problem.names},
        borrow=partial(borrow_calls, root, start, theory.parameters) if root else None,
    )


def split_problem(halves: Halves, space: ParameterSpace) -> SplitProblem:
    """Describe a likelihood in arrays, with hints if its parameters are those of a cosmology."""
    theory, names = halves.theory, space.names

    def theory_parameters(products: Collection[str]) -> list[int]:
        moving = set(theory.parameters).union(*modelled_terms(products).values())
        return [index for index, name in enumerate(names) if name in moving]

    is_log = np.array([each.log for each in space.parameters.values()])
    box = Box(space.bounds, is_log, space.allows_each if space.allows else None)
    start, steps = np.array([(p.start, p.step) for p in space.parameters.values()], dtype=float).T
    hints = _hints(theory, space, box.from_cube(starting_point(box, start)))
    return SplitProblem(box, names, halves.compare, theory_parameters, start, steps, hints)


def _unless_dear(compare: Callable[..., Comparison], limit: float) -> Callable[..., Comparison]:
    """Return `compare`, made to give up if its first call takes `limit` seconds three times.

    They are seconds of CPU time, which the load of the machine does not change. A function that
    waits for another program uses none, so a small share of the time on the clock counts too.
    """
    is_cheap = False

    def timed(products: Products, point: np.ndarray) -> Comparison:
        nonlocal is_cheap
        for _ in range(3):  # with a copy, which no cache of the likelihood's knows
            began, comparison = _clocks(), compare(dict(products), point)
            if is_cheap := is_cheap or np.max(_clocks() - began) < limit:
                return comparison
        raise _DearComparison

    return timed


def _clocks() -> np.ndarray:
    return np.array([time.process_time(), _SHARE_OF_WAITING * time.monotonic()])


def _hints(theory: Theory, space: ParameterSpace, start: np.ndarray) -> Hints | None:
    """Return the background's scales as hints, or None if the theory is no cosmology."""

    def background(point: np.ndarray) -> np.ndarray | None:
        values = space.fixed | space.values(point)
        try:
            return background_logarithms(theory.cosmology(values) if theory.cosmology else values)
        except (InputError, ArithmeticError, TypeError, ValueError):
            return None

    if (usual := background(start)) is None:
        return (lambda points: np.zeros((len(points), 1))) if theory.cosmology else None
    return lambda points: np.array(
        [usual * np.nan if row is None else row for row in map(background, points)]
    )


def theory_notes(region: object) -> list[str]:
    """Return what a reader should know of how the theory was modelled, if it was."""
    if not isinstance(region, TheoryRegion):
        return []
    notes = [
        f"{term} asks the theory for something that cannot be modelled, so its own χ² was "
        "modelled instead. That takes more theory calls, and its nuisance parameters cost some too."
        for term in modelled_terms(region.products)
    ]
    if region.n_reused:
        notes.append(f"{region.n_reused} of the theory calls had been made for earlier searches.")
    return notes
