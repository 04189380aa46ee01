"""What can be learnt about particle IDs in one pass and constant memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.errors import InputError

_MODULUS = 2**64


class IdSummary(NamedTuple):
    """The number and extremes of some IDs, and the sums of them and their squares modulo 2**64."""

    n_ids: int = 0
    lowest: int = 0
    highest: int = 0
    total: int = 0
    total_of_squares: int = 0

    @classmethod
    def of(cls, ids: np.ndarray) -> "IdSummary":
        """Summarise int64 `ids`."""
        return cls(
            len(ids), *map(int, (ids.min(), ids.max(), ids.sum(), np.einsum("i,i", ids, ids)))
        )

    @classmethod
    def merged(cls, summaries: Iterable["IdSummary"]) -> "IdSummary":
        """The summary of several sets of IDs together."""
        counts, lows, highs, totals, squares = zip(*summaries, strict=True)
        return cls(sum(counts), min(lows), max(highs), sum(totals), sum(squares))

    @property
    def is_a_full_range(self) -> bool:
        """Whether the IDs are consecutive integers in any order, and so unique.

        Replacing one or two IDs always changes a sum; more would have to be chosen to cancel.
        """

        def squares_up_to(n: int) -> int:
            return n * (n + 1) * (2 * n + 1) // 6

        total = (self.lowest + self.highest) * self.n_ids // 2
        squares = squares_up_to(self.highest) - squares_up_to(self.lowest - 1)
        return (
            self.highest - self.lowest + 1 == self.n_ids
            and (self.total - total) % _MODULUS == 0
            and (self.total_of_squares - squares) % _MODULUS == 0
        )


def refuse_duplicates(ids: np.ndarray, path: Path) -> None:
    """Raise if any of `ids`, which come from `path`, occurs twice."""
    ordered = np.sort(ids)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated):
        raise InputError(
            f"{path} has duplicate particle IDs, such as {repeated[0]}; expected each once, so "
            "check for repeated pieces or IDs that overflowed 32 bits"
        )


def hash_ids(ids: np.ndarray, n_keys: int) -> np.ndarray:
    """Spread int64 `ids` evenly over ``range(n_keys)``, whatever their pattern.

    This is Fibonacci hashing (Knuth, The Art of Computer Programming, vol. 3, section 6.4).
    """
    scrambled = ids.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (((scrambled >> np.uint64(32)) * np.uint64(n_keys)) >> np.uint64(32)).view(np.int64)
