"""Independent pieces of work, shared among the threads that this process may use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

from cosmoloom.runtime.parallel import n_threads

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

PIECES_PER_THREAD = 4  # of a loop; evens out the load where its turns differ in cost


class Threads(ThreadPoolExecutor):
    """A pool for work that releases the interpreter lock. A pool of one starts no thread."""

    def __init__(self, n_threads: int) -> None:
        super().__init__(n_threads)
        self.size = n_threads

    def run(self, work: Callable[[Piece], Outcome], pieces: Sequence[Piece]) -> list[Outcome]:
        """Apply `work` to each piece."""
        return list(self.map(work, pieces) if self.size > 1 else map(work, pieces))

    def loop(self, kernel: Callable[..., None], n: int, *arguments: Any) -> None:
        """Call ``kernel(start, stop, *arguments)`` on pieces that together cover ``range(n)``."""
        n_pieces = PIECES_PER_THREAD * self.size if self.size > 1 else 1
        edges = sorted({n * i // n_pieces for i in range(n_pieces + 1)})
        self.run(lambda ends: kernel(*ends, *arguments), list(pairwise(edges)))


def map_pieces(work: Callable[[Piece], Outcome], pieces: Sequence[Piece]) -> list[Outcome]:
    """`Threads.run` in a pool of its own."""
    with Threads(max(1, min(len(pieces), n_threads()))) as threads:
        return threads.run(work, pieces)
