"""The simplest cuts that divide allowed points from excluded ones.

A cut is a plane or a quadric of widest margin, in as few parameters as will do. Of two accounts,
the one that rests on fewer points is taken, so a corner comes out as two planes and a circle as one
quadric.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid

# The widest margin penalises every coefficient alike: these make an offset cheap and a bend dear.
_OFFSET_SCALE, _BEND_SCALE = 10.0, 0.3
_FEW_PARAMETERS = 4
_MOST_CUTS = 12


class Cut(NamedTuple):
    """One of `Cuts`, and the number of points that fix it."""

    offset: float
    slope: np.ndarray
    curvature: np.ndarray
    margin: float
    n_support: int

    def excludes(self, u: np.ndarray) -> np.ndarray:
        """Return whether each offset from the centre, ``(n, d)``, lies beyond the cut."""
        return self.offset + np.sum((self.slope + u @ self.curvature) * u, axis=1) > 0


def joined(centre: np.ndarray, cuts: Sequence[Cut]) -> Cuts:
    """Return `cuts`, which may be none, as one set."""
    d = len(centre)
    shapes = [(-1,), (-1, d), (-1, d, d), (-1,)]
    return Cuts(centre, *(np.reshape([c[i] for c in cuts], s) for i, s in enumerate(shapes)))


def fit_cuts(ellipsoid: Ellipsoid, allowed: np.ndarray, excluded: np.ndarray) -> list[Cut]:
    """Return cuts that keep every point of `allowed` and, if they can, none of `excluded`."""
    beyond = excluded[np.argsort(ellipsoid.radii(excluded), kind="stable")] - ellipsoid.centre
    cuts = _Divider(ellipsoid, allowed - ellipsoid.centre).cover(beyond, _MOST_CUTS)
    for index in reversed(range(len(cuts))):
        covered = np.array([cut.excludes(beyond) for cut in cuts])
        if np.all(covered.sum(axis=0)[covered[index]] > 1):
            del cuts[index]
    return cuts


class _Divider:
    """Finds cuts that keep the points `before`. All points are offsets from the centre."""

    def __init__(self, ellipsoid: Ellipsoid, before: np.ndarray) -> None:
        self._ellipsoid, self._before = ellipsoid, before
        self._all = np.arange(before.shape[1])

    def cover(self, beyond: np.ndarray, most: int) -> list[Cut]:
        if not len(beyond) or not most:
            return []
        if plane := self._sparsest(beyond, curved=False):
            return [plane]
        quadric = self._sparsest(beyond, curved=True)
        partial = [self._along_an_axis(beyond), self._greedy(beyond, curved=False)]
        if not quadric:
            partial.append(self._greedy(beyond, curved=True))
        if not any(partial):
            return [quadric] if quadric else self.cover(beyond[1:], most - 1)
        first = max(filter(None, partial), key=lambda c: c.excludes(beyond).sum() / c.n_support)
        if quadric and quadric.n_support <= first.n_support + 2:
            return [quadric]
        several = [first, *self.cover(beyond[~first.excludes(beyond)], most - 1)]
        is_simpler = quadric and quadric.n_support < sum(cut.n_support for cut in several)
        return [quadric] if quadric and is_simpler else several

    def _along_an_axis(self, beyond: np.ndarray) -> Cut | None:
        """Return the cut in one parameter that excludes most of `beyond`."""
        outside = np.hstack([beyond < self._before.min(axis=0), beyond > self._before.max(axis=0)])
        best = outside.sum(axis=0).argmax()
        if not outside.any():
            return None
        return self._widest(
            beyond[outside[:, best]], self._all[[best % len(self._all)]], curved=False
        )

    def _greedy(self, beyond: np.ndarray, *, curved: bool) -> Cut | None:
        """Return a cut that excludes the first of `beyond`, and as many of the rest as it can."""
        cut, taken = None, np.zeros(len(beyond), dtype=bool)
        for row in range(len(beyond)):
            taken[row] = True
            if not (cut and cut.excludes(beyond[[row]])[0]):
                wider = self._widest(beyond[taken], self._all, curved=curved)
                cut, taken[row] = wider or cut, wider is not None
            if not cut:
                return None
        return self._sparsest(beyond[taken], curved=curved)

    def _sparsest(self, beyond: np.ndarray, *, curved: bool) -> Cut | None:
        """Return one cut that excludes all of `beyond`, in the fewest parameters."""
        full = self._widest(beyond, self._all, curved=curved)
        if not full:
            return None
        if (simple := self._along_an_axis(beyond)) and simple.excludes(beyond).all():
            return simple
        gradients = (full.slope + 2 * beyond @ full.curvature) * self._ellipsoid.extents
        order = np.argsort(-np.abs(gradients).sum(axis=0), kind="stable")
        for n_used in range(1, min(_FEW_PARAMETERS + 1, len(order))):
            if cut := self._widest(beyond, order[:n_used], curved=curved):
                return cut
        return full

    def _widest(self, beyond: np.ndarray, used: np.ndarray, *, curved: bool) -> Cut | None:
        """Return the cut of widest margin in the parameters `used`, if there is one.

        This is least-distance programming (Lawson & Hanson 1974, chapter 23).
        """
        whitening = np.zeros((len(self._all), len(used)))
        whitening[used] = np.linalg.inv(np.linalg.qr(self._ellipsoid.axes[:, used], mode="r"))
        z = np.vstack([beyond, self._before]) @ whitening
        first, second = np.triu_indices(len(used) if curved else 0)
        bends = _BEND_SCALE * z[:, first] * z[:, second]
        features = np.column_stack([np.full(len(z), _OFFSET_SCALE), z, bends])
        signs = np.repeat([1.0, -1.0], [len(beyond), len(self._before)])
        system = np.vstack([signs * features.T, np.ones(len(z))])
        weights, misfit = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(z))
        if misfit < 1e-9:
            return None
        # Solved again on the points that fix it, which keeps the digits of a thin margin.
        support = weights > 0
        coefficients = np.linalg.lstsq(features[support], signs[support])[0]
        least = np.min(signs * (features @ coefficients))
        if not least > 0:
            return None
        offset, slope, bend = np.split(coefficients, [1, 1 + len(used)])
        curvature = np.zeros((len(used), len(used)))
        curvature[first, second] = _BEND_SCALE * bend / 2
        curvature += curvature.T
        unit = np.median(np.linalg.norm(slope + 2 * z[support] @ curvature, axis=1))
        slope, curvature = whitening @ slope / unit, whitening @ curvature @ whitening.T / unit
        return Cut(
            _OFFSET_SCALE * offset[0] / unit, slope, curvature, least / unit, int(support.sum())
        )
