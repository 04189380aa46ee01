"""Ranks and threads. This is the only module that touches MPI."""

import faulthandler
import os
import time
from typing import Any, TypeVar

from cosmoloom.runtime.errors import InputError

T = TypeVar("T")

POLL_SECONDS = 0.002
MPI_START_SECONDS = 120


class World:
    """The ranks that share a job. This base class is a world of one, which needs no MPI."""

    rank = 0
    size = 1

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

    def total(self, array: Any) -> Any:
        """The sum of a NumPy array over the ranks, on every rank; `array` may be overwritten.

        Only integer sums are independent of the number of ranks.
        """
        return array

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
                "Its ranks do not see each other: correct mpi_launcher in the profile "
                "(for the bundled MPI, 'srun --mpi=pmi2')."
            )

    def barrier(self) -> None:
        # MPI's own wait spins, which takes a core from the ranks and children still at work.
        request = self._comm.Ibarrier()
        while not request.Test():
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

    def abort(self) -> None:
        self._comm.Abort(1)


def launched_ranks() -> int:
    """How many ranks MPICH's or Open MPI's launcher, or srun with PMI, says that it has started."""
    return int(os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or 1)


def n_threads() -> int:
    """The threads that this process may use: OMP_NUM_THREADS, at most its cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(int(os.environ.get("OMP_NUM_THREADS") or cores or 1), cores or 1)
