"""A likelihood in two parts, as the search sees it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.box import Box
from cosmoloom.regions.calls.evaluations import EXCLUDED_CHI2
from cosmoloom.regions.theory.products.model import Products

Replayed = tuple[Products, np.ndarray]
"""Modelled products, and a point at which they hold."""


class UnmodelledError(Exception):
    """A model of the theory does not serve, so chi2 itself is searched. The message says why."""


class Comparison(NamedTuple):
    """How the data compare with a theory's products at one point."""

    terms: dict[str, float]
    """The chi2 of each data set, by the name under which it is to be reported."""
    derived: dict[str, float]
    residuals: np.ndarray | None = None

    @property
    def rank(self) -> tuple[int, float]:
        """See `rank`."""
        return rank(np.array([*self.terms.values()]))


def rank(terms: np.ndarray) -> tuple[int, float]:
    """Order fits by how many terms are infinite, then by the others, which still show the way."""
    is_finite = np.abs(terms) < EXCLUDED_CHI2
    return int(np.sum(~is_finite)), float(terms[is_finite].sum())


@dataclass(frozen=True)
class SplitProblem:
    """A likelihood whose dear part is a smooth theory. All points are in the box's own units."""

    box: Box
    names: list[str]
    compare: Callable[[Products, np.ndarray], Comparison]
    """The cheap part: a function of the products, and of all the parameters, ``(d,)``."""
    theory_parameters: Callable[[Collection[str]], list[int]]
    """Given the names of the products, which parameters move any of them."""
    start: np.ndarray
    """Where to begin, ``(d,)``; NaN where that is not known."""
    steps: np.ndarray
    """Guesses at the standard deviations, ``(d,)``; NaN where there is none."""
    hints: Callable[[np.ndarray], np.ndarray] | None = None
    """See `Hints`; these take all the parameters, ``(n, d)``."""
    compare_all: Callable[[Sequence[Replayed]], list[Comparison | None]] | None = None
    """Gives what `compared` would, but may share the work among processes."""


def compared(
    compare: Callable[[Products, np.ndarray], Comparison], replays: Sequence[Replayed]
) -> list[Comparison | None]:
    """Return each comparison, or None where it raises: as in a true call, that counts as zero."""
    found: list[Comparison | None] = [None] * len(replays)
    with np.errstate(all="ignore"):
        for row, (products, point) in enumerate(replays):
            with suppress(Exception):
                found[row] = compare(products, point)
    return found
