"""Run a search so that no paid call is lost, on any number of MPI ranks.

A search is a deterministic function of its settings and of the outcomes that it sees. So a killed
one resumes by running again from the start, answered from the store until that runs out. Should it
ask for other points than before (its level, budget, box or code has changed), it begins afresh
with all stored calls as knowledge.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from cosmoloom.regions.calls.evaluations import Evaluation, Evaluator, Likelihood, evaluate_point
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


class _Order(NamedTuple):
    """Points to evaluate, by serial number, and the folder in which to store them, if any."""

    points: dict[int, np.ndarray]
    folder: Path | None


class _Diverged(Exception):
    """The search asked for another point than the stored one."""


class _Ranks:
    """Deals the root's orders out to every rank's pool. Each rank stores its own calls."""

    def __init__(self, world: World, pool: Pool) -> None:
        self._world, self._pool = world, pool
        self._journal = cache(Journal)

    def order(self, order: _Order) -> dict[int, Evaluation]:
        return self._fill(self._world.broadcast(order))

    def evaluate(self, points: np.ndarray) -> list[Evaluation]:
        """Make calls that are not stored."""
        calls = self.order(_Order(dict(enumerate(points)), None))
        return [calls[row] for row in range(len(points))]

    def serve(self) -> None:
        while order := self._world.broadcast(None):
            self._fill(order)

    def dismiss(self) -> None:
        self._world.broadcast(None)

    def _fill(self, order: _Order) -> dict[int, Evaluation]:
        serials = list(order.points)[self._world.rank :: self._world.size]
        done = {}
        for row, call in self._pool.evaluate(np.array([order.points[n] for n in serials])):
            if order.folder:
                self._journal(order.folder).append(serials[row], call)
            done[serials[row]] = call
        return {n: call for share in self._world.allgather(done) for n, call in share.items()}


def _replaying(store: Store, ranks: _Ranks) -> Evaluator:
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
    borrow: Callable[[Evaluator], list[Evaluation]] | None = None,
) -> Result | None:
    """Return ``search(evaluate, known)`` on the root, and None on the other ranks.

    The result does not depend on the number of ranks or processes, nor on kills and reruns.
    If this raises on one rank, the caller must abort the others.

    Parameters
    ----------
    search
        A deterministic strategy, given an evaluator and the earlier calls to start from.
    pool
        Makes this rank's share of the calls.
    folder
        Where calls are kept, if anywhere. Nothing in it is ever deleted.
    identity
        JSON values that tell this likelihood from others; see `open_store`.
    borrow
        Returns the calls of other searches that a new store starts from.
    """
    ranks = _Ranks(world, pool)
    if not world.is_root:
        ranks.serve()
        return None
    if folder is None:
        result = search(ranks.evaluate, ())
    else:
        store = open_store(folder, identity, ranks.evaluate, pool.would_repeat, borrow)
        try:
            result = search(_replaying(store, ranks), store.inherited)
        except _Diverged:
            logger.info("The search has changed; it starts again from the stored calls.")
            store.inherit_all()
            result = search(_replaying(store, ranks), store.inherited)
    ranks.dismiss()
    return result
