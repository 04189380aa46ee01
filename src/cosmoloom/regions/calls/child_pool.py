"""Likelihood calls in child processes, which may hang or die without ending the search."""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from typing import NamedTuple, Self

import numpy as np

from cosmoloom.regions.calls.evaluations import Evaluation, Likelihood, failure
from cosmoloom.runtime.errors import InputError

Loader = Callable[[], Likelihood]
"""Builds the likelihood. It is pickled, and runs once in each child."""

# Without a timeout from the user, a call has hung once it is far slower than any that finished.
SLOWDOWN, LEAST_SECONDS = 30, 30.0
FIRST_SECONDS = 1800.0  # for loading, and while no call has finished
POLL_SECONDS = 0.25
EXIT_SECONDS = 2.0  # for an idle child to flush its files

_TIMED_OUT = "timed out"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A child that saw these would take itself for a rank of its parent's MPI world.
_LAUNCHER_VARIABLES = ("PMI_", "PMIX_", "OMPI_")


class _Call(NamedTuple):
    row: int
    point: np.ndarray
    is_retry: bool = False


class _Child:
    """A worker, in a process group that is killed when this process ends, however it ends."""

    def __init__(self, load: Loader) -> None:
        # A thread in the worker could not watch for that while Fortran holds the interpreter.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        self.connection, theirs = Pipe()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_LAUNCHER_VARIABLES)}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-Pum", "cosmoloom.regions.calls.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=self._guard.pid,
                env=inherited | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self.is_loaded = False
        self.send(load)

    def send(self, message: object) -> None:
        self.busy_since = time.monotonic()
        with suppress(ConnectionError):  # a dead child is noticed when its answer is due
            self.connection.send(message)

    def stop(self, patience: float = 0.0) -> None:
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        os.killpg(self._guard.pid, signal.SIGKILL)
        self.process.kill()  # it may have left the group
        self.process.wait()
        self._guard.communicate()


class ChildPool:
    """Up to `n_processes` children, started when they are first needed.

    A call that outlasts `timeout` seconds, kills its process or runs out of memory is tried once
    more in a new process, and then recorded as failed.
    """

    def __init__(self, load: Loader, *, n_processes: int = 1, timeout: float | None = None) -> None:
        self._load, self._n_processes, self._timeout = load, n_processes, timeout
        self._idle: list[_Child] = []
        self._busy: dict[_Child, _Call] = {}
        self._slowest: float | None = None
        limit = "automatic" if timeout is None else f"{timeout:g} s"
        self._timeout_error = f"{_TIMED_OUT} (timeout: {limit})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for child in self._busy:
            child.stop()
        for child in self._idle:
            child.stop(EXIT_SECONDS)

    def would_repeat(self, call: Evaluation) -> bool:
        """Whether an earlier outcome still stands; a timeout under another limit does not."""
        return not (call.error or "").startswith(_TIMED_OUT) or call.error == self._timeout_error

    def evaluate(self, points: np.ndarray) -> Iterator[tuple[int, Evaluation]]:
        """Yield the row and the outcome of each of `points`, ``(n, d)``, as soon as it returns."""
        waiting = deque(_Call(row, point) for row, point in enumerate(points))
        while waiting or self._busy:
            while waiting and len(self._busy) < self._n_processes:
                self._start(waiting.popleft())
            wait([child.connection for child in self._busy], POLL_SECONDS)
            for child, call in list(self._busy.items()):
                outcome = self._poll(child)
                if outcome is None:
                    continue
                del self._busy[child]
                if isinstance(outcome, Evaluation):
                    self._idle.append(child)
                    yield call.row, outcome
                    continue
                child.stop()
                if call.is_retry:
                    yield call.row, failure(call.point, outcome)
                else:
                    waiting.appendleft(call._replace(is_retry=True))

    def _start(self, call: _Call) -> None:
        child = self._idle.pop() if self._idle else _Child(self._load)
        self._busy[child] = call
        if child.is_loaded:
            child.send(call.point)

    def _poll(self, child: _Child) -> Evaluation | str | None:
        """Return a child's answer, or why it will give none, or None while it works."""
        elapsed = time.monotonic() - child.busy_since
        has_ended = child.process.poll() is not None
        if not child.connection.poll():
            if has_ended:  # something that it started still holds the socket open
                return _cause_of_death(child)
            return self._timeout_error if elapsed > self._time_limit(child) else None
        try:
            answer = child.connection.recv()
        except (EOFError, OSError):
            return _cause_of_death(child)
        if child.is_loaded:
            if isinstance(answer, Evaluation) and not answer.failed:
                self._slowest = max(self._slowest or 0.0, elapsed)
            return answer
        if answer is not None:
            raise InputError(f"The likelihood could not be loaded: {answer}")
        child.is_loaded = True
        child.send(self._busy[child].point)
        return None

    def _time_limit(self, child: _Child) -> float:
        if not child.is_loaded:
            return max(FIRST_SECONDS, self._timeout or 0.0)
        if self._timeout is not None:
            return self._timeout
        if self._slowest is None:
            return FIRST_SECONDS
        return max(LEAST_SECONDS, SLOWDOWN * self._slowest)


def _cause_of_death(child: _Child) -> str:
    with suppress(subprocess.TimeoutExpired):
        child.process.wait(EXIT_SECONDS)
    code = child.process.returncode
    if code is not None and code < 0:
        return f"its process died of signal {-code} ({signal.strsignal(-code)})"
    return f"its process ended with exit code {code}"
