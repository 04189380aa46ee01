"""Independent pieces of work, shared among the threads that this process may use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cosmoloom.parallel import n_threads

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")


def map_pieces(work: Callable[[Piece], Outcome], pieces: Sequence[Piece]) -> list[Outcome]:
    """Apply `work`, which releases the interpreter lock, to each piece."""
    if (n_workers := min(len(pieces), n_threads())) < 2:
        return list(map(work, pieces))
    with ThreadPoolExecutor(n_workers) as pool:
        return list(pool.map(work, pieces))
