"""Run a search so that no paid call is lost, on any number of MPI ranks.

A search is a deterministic function of its settings and of the outcomes that it sees. So a killed
one resumes by running again from the start, answered from the store until that runs out. Should it
ask for other points than before (its level, budget, box or code has changed), it begins afresh
with all stored calls as knowledge.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from cosmoloom.regions.calls.evaluations import (
    Errand,
    Evaluation,
    Evaluator,
    Likelihood,
    evaluate_point,
)
from cosmoloom.regions.calls.journal import Journal
from cosmoloom.regions.calls.store import Store, open_store
from cosmoloom.runtime.parallel import SERIAL, World

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Pool(Protocol):
    """What makes one rank's calls, such as a `ChildPool`."""

    def evaluate(self, points: np.ndarray) -> Iterator[tuple[int, Evaluation]]:
        """Yield the row and the outcome of each of `points`, ``(n, d)``, as soon as it returns."""

    def would_repeat(self, call: Evaluation) -> bool:
        """Whether an earlier outcome still stands."""

    def run(self, errands: Sequence[Errand]) -> list[Any]:
        """Return each errand's result; None if it was lost."""


class InProcess:
    """A pool for a likelihood that is already loaded here, and that no child could share."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood

    def evaluate(self, points: np.ndarray) -> Iterator[tuple[int, Evaluation]]:
        """Yield the row and the outcome of each of `points`, one after another."""
        return enumerate(evaluate_point(self._likelihood, point) for point in points)

    def would_repeat(self, call: Evaluation) -> bool:
        """Every earlier outcome stands, since nothing times out."""
        return True

    def run(self, errands: Sequence[Errand]) -> list[Any]:
        """Return each errand's result."""
        return [errand(self._likelihood) for errand in errands]


class _Order(NamedTuple):
    """Points to evaluate, by serial number, and the folder in which to store them, if any."""

    points: dict[int, np.ndarray]
    folder: Path | None


class _Diverged(Exception):
    """The search asked for another point than the stored one."""


class Ranks:
    """Deals the root's orders out to every rank's pool. Each rank stores its own calls."""

    def __init__(self, world: World, pool: Pool) -> None:
        self._world, self._pool = world, pool
        self._journal, self.would_repeat = cache(Journal), pool.would_repeat

    def order(self, order: _Order) -> dict[int, Evaluation]:
        """Make calls, and return them by their serial numbers."""
        return self._fill(self._world.broadcast(order))

    def evaluate(self, points: np.ndarray) -> list[Evaluation]:
        """Make calls that are not stored."""
        calls = self.order(_Order(dict(enumerate(points)), None))
        return [calls[row] for row in range(len(points))]

    def run(self, errands: list[Errand]) -> list[Any]:
        """Return each errand's result; None if it was lost."""
        return self._run(self._world.broadcast(errands))

    def serve(self) -> None:
        """Do this rank's share of all that the root asks for, until it sends None."""
        while (order := self._world.broadcast(None)) is not None:
            (self._fill if isinstance(order, _Order) else self._run)(order)

    def _run(self, errands: list[Errand]) -> list[Any]:
        rank, size, n = self._world.rank, self._world.size, len(errands)
        return self._world.joined(
            self._pool.run(errands[n * rank // size : n * (rank + 1) // size])
        )

    def _fill(self, order: _Order) -> dict[int, Evaluation]:
        serials = list(order.points)[self._world.rank :: self._world.size]
        done = {}
        for row, call in self._pool.evaluate(np.array([order.points[n] for n in serials])):
            if order.folder:
                self._journal(order.folder).append(serials[row], call)
            done[serials[row]] = call
        return {n: call for share in self._world.allgather(done) for n, call in share.items()}


@contextmanager
def serving(world: World, pool: Pool) -> Iterator[Ranks | None]:
    """Give the root all ranks' pools. The others serve it until it leaves, and then get None.

    If this raises on one rank, the caller must abort the others.
    """
    ranks = Ranks(world, pool)
    if world.is_root:
        yield ranks
        world.broadcast(None)
    else:
        ranks.serve()
        yield None


def _replaying(store: Store, ranks: Ranks) -> Evaluator:
    """Return an evaluator that answers from the store where it can, and adds to it elsewhere."""
    # An inherited theory call may hold only some of the products, so it answers no new question.
    inherited = {call.point.tobytes(): call for call in store.inherited if not call.products}
    next_serial = store.n_inherited

    def evaluate(points: np.ndarray) -> list[Evaluation]:
        nonlocal next_serial
        asked = dict(enumerate(np.asarray(points, dtype=float), next_serial))
        next_serial += len(asked)
        answers = {}
        for serial, point in asked.items():
            if stored := store.calls.get(serial) or inherited.get(point.tobytes()):
                if not np.array_equal(stored.point, point):
                    raise _Diverged
                answers[serial] = stored
        if missing := {n: point for n, point in asked.items() if n not in answers}:
            answers |= ranks.order(_Order(missing, store.folder))
        return [answers[serial] for serial in asked]

    return evaluate


def resumable_search(
    search: Callable[[Evaluator, Sequence[Evaluation]], Result],
    pool: Pool,
    *,
    folder: Path | None,
    identity: Mapping[str, Any],
    world: World = SERIAL,
) -> Result | None:
    """Return `stored_search` on the root, and None on the other ranks, whose `pool`s serve it."""
    with serving(world, pool) as ranks:
        return stored_search(search, ranks, folder=folder, identity=identity) if ranks else None


def stored_search(
    search: Callable[[Evaluator, Sequence[Evaluation]], Result],
    ranks: Ranks,
    *,
    folder: Path | None,
    identity: Mapping[str, Any],
    borrow: Callable[[Evaluator], list[Evaluation]] | None = None,
) -> Result:
    """Return ``search(evaluate, known)``, whatever the number of ranks, kills and reruns.

    Parameters
    ----------
    search
        A deterministic strategy, given an evaluator and the earlier calls to start from.
    folder
        Where calls are kept, if anywhere. Nothing in it is ever deleted.
    identity
        JSON values that tell this likelihood from others; see `open_store`.
    borrow
        Returns the calls of other searches that a new store starts from.
    """
    if folder is None:
        return search(ranks.evaluate, ())
    store = open_store(folder, identity, ranks.evaluate, ranks.would_repeat, borrow)
    try:
        return search(_replaying(store, ranks), store.inherited)
    except _Diverged:
        logger.info("The search has changed; it starts again from the stored calls.")
        store.inherit_all()
        return search(_replaying(store, ranks), store.inherited)
