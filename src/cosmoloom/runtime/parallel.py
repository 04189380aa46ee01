"""Ranks and threads. This is the only module that touches MPI."""

import faulthandler
import math
import os
import time
from collections.abc import Sequence
from typing import Any, TypeVar

from cosmoloom.runtime.errors import InputError

T = TypeVar("T")

Messages = Sequence[tuple[Any, Any]]
"""Pairs of a rank and the NumPy array that goes to it or comes from it."""

EAGER_SECONDS = 0.02  # a wait polls without pause for this long, and then sleeps between polls
POLL_SECONDS = 0.001
LARGEST_MESSAGE = 2**30  # bytes; MPI before version 4 counts in 32 bits
MPI_START_SECONDS = 120
LAUNCH_ADVICE = (
    "Start them with this environment's 'mpiexec' or with 'srun --mpi=pmi2' (in the workflow: "
    "mpi_launcher in the profile). For independent copies, set COSMOLOOM_SERIAL=1."
)


class World:
    """The ranks that share a job. This base class is a world of one, which needs no MPI."""

    rank = 0
    size = 1
    bytes_sent = 0  # by this rank to others, through `swap`

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def share(self, n: int) -> range:
        """This rank's contiguous part of ``range(n)``."""
        return range(n * self.rank // self.size, n * (self.rank + 1) // self.size)

    def barrier(self) -> None:
        """Wait for every rank."""

    def broadcast(self, value: T) -> T:
        """The root's `value`, on every rank."""
        return value

    def allgather(self, value: T) -> list[T]:
        """Every rank's `value`, in rank order, on every rank."""
        return [value]

    def joined(self, items: list[T]) -> list[T]:
        """All ranks' `items` as one list, in rank order, on every rank."""
        return [item for of_rank in self.allgather(items) for item in of_rank]

    def count_before(self, count: int) -> int:
        """The sum of the earlier ranks' `count`: the number of this rank's first row."""
        return sum(self.allgather(count)[: self.rank])

    def total(self, array: Any) -> Any:
        """The sum of a NumPy array over the ranks, on every rank; `array` may be overwritten.

        Only integer sums are independent of the number of ranks.
        """
        return array

    def swap(self, sends: Messages, receives: Messages) -> None:
        """Send arrays to some ranks, and fill arrays of known size from some. Collective.

        Between two ranks, or a rank and itself, the n-th send fills the n-th receive.
        """
        own = ([array for rank, array in side if rank == self.rank] for side in (sends, receives))
        for source, target in zip(*own, strict=True):
            target[...] = source

    def exchange(self, rows: Any, counts: Any) -> Any:
        """Send the first ``counts[0]`` rows to rank 0, the next to rank 1, and so on. Collective.

        Returns the rows that came here, in the order of their ranks.
        """
        return rows

    def abort(self) -> None:
        """End the other ranks, which would otherwise wait for this one for ever."""


SERIAL = World()


class MpiWorld(World):
    """The ranks that a launcher started, checked to be one world of the expected size."""

    def __init__(self, expected_size: int) -> None:
        # A start that hangs would hold the job's nodes to its time limit, in silence.
        faulthandler.dump_traceback_later(MPI_START_SECONDS, exit=True)
        from mpi4py import MPI

        faulthandler.cancel_dump_traceback_later()
        self._mpi = MPI
        self._comm = MPI.COMM_WORLD
        self.rank, self.size = self._comm.rank, self._comm.size
        if self.size != expected_size:
            raise InputError(
                f"The launcher started an MPI world of size {self.size}; expected {expected_size}. "
                f"Its ranks do not see each other. {LAUNCH_ADVICE}"
            )

    def barrier(self) -> None:
        # MPI's own wait spins, which takes a core from the ranks and children still at work.
        self._wait([self._comm.Ibarrier()], eager_seconds=EAGER_SECONDS)

    def _wait(self, requests: list[Any], *, eager_seconds: float) -> None:
        start = time.monotonic()
        while not self._mpi.Request.Testall(requests):
            if time.monotonic() - start < eager_seconds:
                os.sched_yield()
            else:
                time.sleep(POLL_SECONDS)

    def broadcast(self, value: T) -> T:
        self.barrier()
        return self._comm.bcast(value)

    def allgather(self, value: T) -> list[T]:
        self.barrier()
        return self._comm.allgather(value)

    def total(self, array: Any) -> Any:
        self.barrier()
        self._comm.Allreduce(self._mpi.IN_PLACE, array)
        return array

    def swap(self, sends: Messages, receives: Messages) -> None:
        import numpy as np  # not above: the command and the Snakefile start without it

        super().swap(sends, receives)
        outgoing = [(rank, np.ascontiguousarray(a)) for rank, a in sends if rank != self.rank]
        targets = [(rank, array) for rank, array in receives if rank != self.rank]
        incoming = [
            (r, a if a.flags.c_contiguous else np.empty(a.shape, a.dtype)) for r, a in targets
        ]
        self.barrier()  # a transfer advances only while both ends poll, so it must not sleep
        requests = [
            post(array.reshape(-1).view(np.uint8)[start : start + LARGEST_MESSAGE], rank)
            for post, messages in ((self._comm.Irecv, incoming), (self._comm.Isend, outgoing))
            for rank, array in messages
            for start in range(0, array.nbytes, LARGEST_MESSAGE)
        ]
        self._wait(requests, eager_seconds=math.inf)
        self.bytes_sent += sum(array.nbytes for _, array in outgoing)
        for (_, target), (_, filled) in zip(targets, incoming, strict=True):
            if filled is not target:
                target[...] = filled

    def exchange(self, rows: Any, counts: Any) -> Any:
        import numpy as np

        arriving = np.array(self.allgather(np.asarray(counts)))[:, self.rank]
        arrived = np.empty((arriving.sum(), *rows.shape[1:]), rows.dtype)
        self.swap(
            list(enumerate(np.split(rows, np.cumsum(counts)[:-1]))),
            list(enumerate(np.split(arrived, np.cumsum(arriving)[:-1]))),
        )
        return arrived

    def abort(self) -> None:
        self._comm.Abort(1)


def allowed_cores() -> set[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def n_threads() -> int:
    """The threads that this process may use: OMP_NUM_THREADS, at most its cores."""
    cores = len(allowed_cores())
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    asked = int(outermost) if outermost.isdecimal() else 0
    return min(asked or cores, cores)
