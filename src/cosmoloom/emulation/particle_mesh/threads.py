"""Loops split over threads, for kernels that release the interpreter lock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

PIECES_PER_THREAD = 4  # evens out the load where particles cluster


class Threads(ThreadPoolExecutor):
    """A pool that runs one loop at a time."""

    def __init__(self, n_threads: int) -> None:
        super().__init__(n_threads)
        self.n_threads = n_threads

    def loop(self, kernel: Callable[..., None], n: int, *arguments: Any) -> None:
        """Call ``kernel(start, stop, *arguments)`` on pieces that together cover ``range(n)``."""
        if self.n_threads == 1:
            kernel(0, n, *arguments)
            return
        n_pieces = min(n, PIECES_PER_THREAD * self.n_threads)
        pieces = [
            self.submit(kernel, n * i // n_pieces, n * (i + 1) // n_pieces, *arguments)
            for i in range(n_pieces)
        ]
        for piece in pieces:
            piece.result()
