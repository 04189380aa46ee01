"""Where the cheap half of a likelihood runs: here or, if that pays, where the theory does."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from cosmoloom.likelihoods.protocol import SHARE, Likelihood, Products
from cosmoloom.regions.calls.evaluations import Outcome
from cosmoloom.regions.calls.resuming import Ranks
from cosmoloom.regions.theory.problem import Comparison, Replayed, compared

# In seconds: sending a replay takes a good part of the first, and waking a rank of the second.
_SHARED_REPLAY, _SHARED_BATCH = 1e-3, 0.05


class Halves:
    """A likelihood that has a theory, as two functions of points. A call is of the theory alone."""

    def __init__(self, load: Callable[[], Likelihood], names: Sequence[str]) -> None:
        self._likelihood, self._names = load(), names
        assert self._likelihood.theory, "a likelihood without a theory is searched directly"
        self.theory = self._likelihood.theory

    def __call__(self, point: np.ndarray) -> Outcome:
        """Return the theory's products."""
        return Outcome(0.0, {}, self.theory.compute(self._values(point)))

    def compare(self, products: Products, point: np.ndarray) -> Comparison:
        """Run the likelihood on `products`."""
        fit = self._likelihood.compare(products, self._values(point))
        terms = {SHARE + term: chi2 for term, chi2 in fit.chi2_by_term.items()}
        return Comparison(terms, fit.derived, fit.residuals)

    def _values(self, point: np.ndarray) -> dict[str, float]:
        return dict(zip(self._names, point.tolist(), strict=True))


class SharedReplays:
    """Deals replays out to `n_workers` that have loaded the same `Halves`. No result changes."""

    def __init__(self, halves: Halves, ranks: Ranks, n_workers: int) -> None:
        self._halves, self._ranks, self._n_workers = halves, ranks, n_workers
        self._seconds = 0.0  # of a replay

    def __call__(self, replays: Sequence[Replayed]) -> list[Comparison | None]:
        """Return each comparison; None where it raises."""
        n = min(self._n_workers, len(replays))
        if n < 2 or self._seconds < max(_SHARED_REPLAY, _SHARED_BATCH / len(replays)):
            began, found = time.process_time(), _compared(replays, self._halves)
            self._seconds = (time.process_time() - began) / len(replays)
            return found
        edges = [number * len(replays) // n for number in range(n + 1)]
        shares = [replays[a:b] for a, b in pairwise(edges)]
        answers = self._ranks.run([partial(_compared, share) for share in shares])
        pairs = zip(answers, shares, strict=True)
        return [each for found, share in pairs for each in found or _compared(share, self._halves)]

    def close(self) -> None:
        """Make all further replays here, since the workers are about to go."""
        self._n_workers = 1


def _compared(replays: Sequence[Replayed], halves: Halves) -> list[Comparison | None]:
    return compared(halves.compare, replays)
