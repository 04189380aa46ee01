"""A worker process as its parent sees it: on this machine, or wherever a launcher starts it."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe

from cosmoloom.regions.calls.evaluations import Likelihood
from cosmoloom.regions.calls.worker import GREETING, STREAMS
from cosmoloom.runtime.errors import InputError

Loader = Callable[[], Likelihood]
"""Builds the likelihood. It is pickled, and runs once in each child."""

EXIT_SECONDS = 2.0  # for an idle child to flush its files, or a launcher to cancel its job

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A child that saw these would take itself for a rank of its parent's MPI world.
_OF_THE_RANK = "PMI_", "PMIX_", "OMPI_"
# A thread in the worker could not watch its parent while Fortran holds the interpreter.
_GUARD = f"trap '' TERM; read line; kill -s TERM 0; sleep {EXIT_SECONDS:.0f}; kill -s KILL 0"


class Child:
    """A worker, in a process group that is killed when this process ends, however it ends.

    A `launcher`, such as ``srun``, must pass on the standard input and output of what it starts.
    """

    def __init__(self, load: Loader, launcher: Sequence[str]) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0
        )
        self.connection, theirs = Pipe()
        self._is_launched, self._heard = bool(launcher), b"" if launcher else GREETING
        kept = {k: v for k, v in os.environ.items() if not _belongs_here(k, bool(launcher))}
        worker = [sys.executable, "-Pum", "cosmoloom.regions.calls.worker"]
        try:
            with theirs:
                socket = theirs.fileno()
                self.process = subprocess.Popen(
                    [*launcher, *worker, STREAMS if launcher else str(socket)],
                    stdin=socket if launcher else subprocess.DEVNULL,
                    stdout=socket if launcher else None,
                    pass_fds=[socket],
                    process_group=self._guard.pid,
                    env=kept | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                )
        except OSError as error:
            self._end_group()
            raise InputError(f"A worker could not be started: {error}") from error
        self.send(load)

    def send(self, message: object) -> None:
        """Send a message, and note the time."""
        self.busy_since = time.monotonic()
        with suppress(ConnectionError):  # a dead child is noticed when its answer is due
            self.connection.send_bytes(pickle.dumps(message) + b"\n")

    def has_answered(self) -> bool:
        """Whether a message, or the end of the stream, is waiting. A site's banners are skipped."""
        while self._heard != GREETING and self.connection.poll():
            with suppress(OSError):
                if letter := os.read(self.connection.fileno(), 1):
                    self._heard = (self._heard + letter)[-len(GREETING) :]
                    continue
            break
        return self.connection.poll()

    def cause_of_death(self) -> str:
        """Say how the process has ended."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        code = self.process.returncode
        if code is not None and code < 0:
            return f"its process died of signal {-code} ({signal.strsignal(-code)})"
        return f"its process ended with exit code {code}"

    def stop(self, patience: float = 0.0) -> None:
        """End it and all that it has started, if it has not left within `patience` seconds."""
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        if self._is_launched:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(EXIT_SECONDS)
        self._end_group()
        self.process.kill()  # it may have left the group
        self.process.wait()

    def _end_group(self) -> None:
        os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.communicate()


def _belongs_here(variable: str, is_launched: bool) -> bool:
    """With this job's SLURM variables, ``srun`` would start a step of it and no job of its own."""
    is_of_job = variable.startswith("SLURM_") and variable != "SLURM_CONF"
    return variable.startswith(_OF_THE_RANK) or (is_launched and is_of_job)
