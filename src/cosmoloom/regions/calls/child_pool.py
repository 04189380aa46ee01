"""Likelihood calls in child processes, which may hang or die without ending the search."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from multiprocessing.connection import wait
from typing import Any, NamedTuple, Self

import numpy as np

from cosmoloom.regions.calls.child import EXIT_SECONDS, Child, Loader
from cosmoloom.regions.calls.evaluations import Errand, Evaluation, failure
from cosmoloom.runtime.errors import InputError

# Without a timeout from the user, a call has hung once it is far slower than any that finished.
SLOWDOWN, LEAST_SECONDS = 30, 30.0
FIRST_SECONDS = 1800.0  # for loading, and while no call has finished
POLL_SECONDS = 0.25

_TIMED_OUT = "timed out"


class _Call(NamedTuple):
    row: int
    message: np.ndarray | Errand
    is_retry: bool = False


class ChildPool:
    """Up to `n_processes` children, started when they are first needed, by any `launcher`.

    A call that outlasts `timeout` seconds, kills its process or runs out of memory is tried once
    more in another process, and then recorded as failed. No call waits for a child that is still
    loading, or in a cluster's queue, while another is free.
    """

    def __init__(
        self,
        load: Loader,
        *,
        n_processes: int = 1,
        timeout: float | None = None,
        launcher: Sequence[str] = (),
    ) -> None:
        self._load, self._n_processes, self._timeout = load, n_processes, timeout
        self._launcher = launcher
        self._loading: list[Child] = []
        self._idle: list[Child] = []
        self._busy: dict[Child, _Call] = {}
        self._slowest: float | None = None
        limit = "automatic" if timeout is None else f"{timeout:g} s"
        self._timeout_error = f"{_TIMED_OUT} (timeout: {limit})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for child in *self._busy, *self._loading:
            child.stop()
        for child in self._idle:
            child.stop(EXIT_SECONDS)

    def would_repeat(self, call: Evaluation) -> bool:
        """Whether an earlier outcome still stands; a timeout under another limit does not."""
        return not (call.error or "").startswith(_TIMED_OUT) or call.error == self._timeout_error

    def evaluate(self, points: np.ndarray) -> Iterator[tuple[int, Evaluation]]:
        """Yield the row and the outcome of each of `points`, ``(n, d)``, as soon as it returns."""
        for row, answer in self._answers(points):
            yield row, failure(points[row], answer) if isinstance(answer, str) else answer

    def run(self, errands: Sequence[Errand]) -> list[Any]:
        """Return each errand's result, or None if it has twice killed its process."""
        answers = dict(self._answers(errands))
        return [None if isinstance(answers[n], str) else answers[n][0] for n in range(len(errands))]

    def _answers(self, messages: Iterable[np.ndarray | Errand]) -> Iterator[tuple[int, Any]]:
        waiting = deque(_Call(row, message) for row, message in enumerate(messages))
        while waiting or self._busy:
            self._deal(waiting)
            wait([child.connection for child in (*self._busy, *self._loading)], POLL_SECONDS)
            for child in list(self._loading):
                # A likelihood that kills each process as it loads must not be tried for ever.
                if (cause := self._admit(child)) and waiting:
                    yield from _lost(waiting.popleft(), cause, waiting)
            for child, call in list(self._busy.items()):
                if (answer := self._poll(child, self._time_limit(call))) is None:
                    continue
                del self._busy[child]
                if isinstance(answer, str):
                    child.stop()
                    yield from _lost(call, answer, waiting)
                    continue
                if isinstance(answer, Evaluation) and not answer.failed:
                    self._slowest = max(self._slowest or 0.0, time.monotonic() - child.busy_since)
                self._idle.append(child)
                yield call.row, answer

    def _deal(self, waiting: deque[_Call]) -> None:
        """Give calls to the idle children, and start others for the rest."""
        while waiting and self._idle:
            if (child := self._idle.pop()).process.poll() is None:
                self._busy[child] = call = waiting.popleft()
                child.send(call.message)
            else:  # as when its job has run out of time
                child.stop()
        while len(self._loading) < min(len(waiting), self._n_processes - len(self._busy)):
            self._loading.append(Child(self._load, self._launcher))

    def _admit(self, child: Child) -> str | None:
        """Make a child idle once it has loaded. Return the cause if it never will."""
        limit = np.inf if self._launcher else max(FIRST_SECONDS, self._timeout or 0.0)
        if (answer := self._poll(child, limit)) is None:
            return None
        if answer == []:
            self._loading.remove(child)
            self._idle.append(child)
            return None
        if not isinstance(answer, str):
            raise InputError(f"The likelihood could not be loaded: {answer[0]}")
        if self._launcher:
            command = " ".join(self._launcher)
            raise InputError(f"The launcher `{command}` started no worker: {answer}. Check it.")
        self._loading.remove(child)
        child.stop()
        return answer

    def _poll(self, child: Child, limit: float) -> Any:
        """Return a child's answer, or a text on why it will give none, or None while it works."""
        has_ended = child.process.poll() is not None
        if not child.has_answered():
            if has_ended:  # something that it started still holds the socket open
                return child.cause_of_death()
            return self._timeout_error if time.monotonic() - child.busy_since > limit else None
        try:
            return child.connection.recv()
        except (EOFError, OSError):
            return child.cause_of_death()

    def _time_limit(self, call: _Call) -> float:
        if callable(call.message):
            return np.inf
        if self._timeout is not None:
            return self._timeout
        if self._slowest is None:
            return FIRST_SECONDS
        return max(LEAST_SECONDS, SLOWDOWN * self._slowest)


def _lost(call: _Call, cause: str, waiting: deque[_Call]) -> Iterator[tuple[int, str]]:
    """Put a call back, unless it has been tried twice."""
    if call.is_retry:
        yield call.row, cause
    else:
        waiting.appendleft(call._replace(is_retry=True))
