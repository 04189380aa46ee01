"""How far from the best true call a model of the theory is believed."""

import numpy as np

from cosmoloom.regions.theory.history import TheoryCall
from cosmoloom.regions.theory.peak import Peak

_FIRST_RADIUS, _LEAST_RADIUS, _LARGEST_RADIUS = 0.12, 1e-4, 0.5
# The radius grows if a call gains this share of what was promised, and shrinks below that one.
_KEPT, _BROKEN = 0.6, 0.1
_SLACK = 2.0  # in chi2
_SPREAD = 0.15  # of a stride


class TrustRegion:
    """A cube about the best call, in the parameters `dear`. Nuisance parameters are free."""

    def __init__(self, dear: np.ndarray) -> None:
        self._dear, self.radius = dear, _FIRST_RADIUS

    @property
    def has_collapsed(self) -> bool:
        """Whether even the shortest steps have failed, as they do in noise."""
        return self.radius <= _LEAST_RADIUS

    def limits(self, best: TheoryCall) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest and highest corner, in the unit cube."""
        radii = np.ones(len(best.point))
        radii[self._dear] = self.radius
        return np.maximum(best.point - radii, 0), np.minimum(best.point + radii, 1)

    def holds_back(self, peak: Peak, best: TheoryCall) -> bool:
        """Whether the best fit on the model lies at the limit of trust."""
        return self._length(peak, best) > 0.99 * self.radius

    def scatter(self, peak: Peak, best: TheoryCall, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return `n` points about `peak`: the farther it has moved, the wider they lie."""
        k, stride = len(self._dear), peak.marginal(self._dear).radii(best.point[self._dear])
        spread = max(1.0, _SPREAD * stride / np.sqrt(k))
        offsets = spread * rng.normal(size=(n, k)) @ peak.frame.axes[:k]
        reach = np.abs(offsets[:, self._dear]).max(axis=1, keepdims=True)
        return peak.around(offsets / (1 + (2 * reach / self.radius) ** 4) ** 0.25)

    def update(self, peak: Peak, promised: float, best: TheoryCall, call: TheoryCall) -> None:
        """Grow or shrink, as the `call` at `peak` has come near to the chi2 that was `promised`."""
        (n_before, before), (n_found, found) = best.rank, call.rank
        gain, promise, length = before - found, before - promised, self._length(peak, best)
        if n_found < n_before or (n_found == n_before and gain > _KEPT * promise - _SLACK):
            self.radius = min(max(self.radius, 2 * length), _LARGEST_RADIUS)
        elif call.products is not None and (n_found > n_before or gain < _BROKEN * promise):
            self.radius = max(length / 2, _LEAST_RADIUS)

    def _length(self, peak: Peak, best: TheoryCall) -> float:
        return float(np.abs(peak.point - best.point)[self._dear].max())
