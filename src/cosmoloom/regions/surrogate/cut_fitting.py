"""The simplest cuts that divide allowed points from excluded ones.

A cut is a plane, a quadric, a wedge or a spline, in as few parameters as will do. Of two accounts,
the one that rests on fewer points is taken, so a corner comes out as two planes and a circle as one
quadric.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.surrogate.cuts import Cuts, Spline, Wedge
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.kernels import spread_order, squared_distances
from cosmoloom.regions.surrogate.separating import centred, widest

_PLANE, _QUADRIC, _SPLINE = range(3)
# The widest margin penalises every coefficient alike: these make an offset cheap and a bend dear.
_OFFSET_SCALE, _BEND_SCALE, _KNOT_SCALE = 3.0, 0.3, 0.3
_FEW_PARAMETERS = 4
_MOST_KNOTS, _MOST_PLANES = 40, 6
# An account that rests on no more points than this, and two a parameter, needs no spline.
_SIMPLE_SUPPORT = 6
# A plane stops growing when this many points in turn could not be added to those it excludes.
_PATIENCE = 4


class Cut(NamedTuple):
    """One of `Cuts`."""

    offset: float
    slope: np.ndarray
    curvature: np.ndarray
    margin: float
    term: Spline | Wedge | None = None

    def embedded(self, into: np.ndarray) -> "Cut":
        """Return the cut among more parameters, of which the rows of `into` pick its own."""
        term = self.term and self.term._replace(whitening=into.T @ self.term.whitening)
        return Cut(
            self.offset, self.slope @ into, into.T @ self.curvature @ into, self.margin, term
        )


def joined(centre: np.ndarray, cuts: Sequence[Cut]) -> Cuts:
    """Return `cuts`, which may be none, as one set."""
    d = len(centre)
    return Cuts(
        centre,
        np.array([cut.offset for cut in cuts]),
        np.reshape([cut.slope for cut in cuts], (-1, d)),
        np.reshape([cut.curvature for cut in cuts], (-1, d, d)),
        np.array([cut.margin for cut in cuts]),
        tuple(cut.term for cut in cuts),
    )


def fit_cuts(ellipsoid: Ellipsoid, allowed: np.ndarray, excluded: np.ndarray) -> list[Cut]:
    """Return cuts that keep every point of `allowed` and, if they can, none of `excluded`."""
    if not len(excluded):
        return []
    divider = _Divider(ellipsoid, allowed, excluded)
    surfaces = divider.cover(np.inf, _QUADRIC)
    if len(surfaces) == 1 and surfaces[0].basis.shape == _PLANE:
        return divider.cuts(surfaces)
    # The faces of a wedge are planes that divide the same points the other way round.
    inverse = _Divider(ellipsoid, excluded, allowed)
    faces = inverse.cover(_support(surfaces), _PLANE)
    if _support(faces or surfaces) > _SIMPLE_SUPPORT + 2 * len(ellipsoid.centre):
        spline = divider.spline()
        if _support(spline) < _support(faces or surfaces):
            return divider.cuts(spline)
    if faces:
        planes = joined(ellipsoid.centre, inverse.cuts(faces))
        wedge = Wedge(-planes.slopes.T, -planes.offsets)
        return [Cut(0.0, 0 * planes.slopes[0], planes.curvatures[0], planes.margins.min(), wedge)]
    return divider.cuts(surfaces or divider.one_plane())


class _Basis(NamedTuple):
    """The functions of which a surface is a sum, and their values at every point."""

    whitening: np.ndarray
    shape: int
    knots: np.ndarray
    features: np.ndarray


class _Surface(NamedTuple):
    """It keeps every allowed point, and excludes the points in `rows`."""

    basis: _Basis
    rows: np.ndarray
    coefficients: np.ndarray
    n_support: int

    def depths(self, rows: np.ndarray) -> np.ndarray:
        """Return how far the points in `rows` lie beyond, in margins."""
        return self.basis.features[rows] @ self.coefficients


def _support(surfaces: list[_Surface]) -> float:
    return sum(surface.n_support for surface in surfaces) or np.inf


class _Divider:
    """Finds surfaces between two sets of points. Rows count the excluded first."""

    def __init__(self, ellipsoid: Ellipsoid, allowed: np.ndarray, excluded: np.ndarray) -> None:
        self._ellipsoid = ellipsoid
        nearest_first = np.argsort(ellipsoid.radii(excluded), kind="stable")
        self._offsets = np.vstack([excluded[nearest_first], allowed]) - ellipsoid.centre
        self._excluded, self._allowed = np.split(np.arange(len(self._offsets)), [len(excluded)])
        self._all = tuple(range(len(ellipsoid.centre)))
        self._bases: dict[tuple[tuple[int, ...], int], _Basis] = {}

    def cover(self, most_support: float, shape: int) -> list[_Surface]:
        """Return planes and at most one other `shape`, on under `most_support` points; or []."""
        rows = self._excluded
        planes: list[_Surface] = []
        best: list[_Surface] = []
        while most_support > 2 and len(planes) < _MOST_PLANES:
            plane = self._sparsest(rows, _PLANE)
            last = plane or (self._sparsest(rows, shape) if shape > _PLANE else None)
            if last and last.n_support < most_support:
                best, most_support = [*planes, last], last.n_support
            if plane or most_support <= 4 or not (first := self._first_plane(rows)):
                break
            planes.append(first)
            rows, most_support = rows[first.depths(rows) <= 0], most_support - first.n_support
        return best

    def spline(self) -> list[_Surface]:
        """Return one spline that excludes all that it should, or []."""
        return [*filter(None, [self._sparsest(self._excluded, _SPLINE)])]

    def one_plane(self) -> list[_Surface]:
        """Return a plane that excludes much of what it should, or []."""
        return [*filter(None, [self._first_plane(self._excluded)])]

    def cuts(self, surfaces: list[_Surface]) -> list[Cut]:
        """Return `surfaces` as cuts, each answering for the points that lie farthest beyond it."""
        rows, centre = self._excluded, self._ellipsoid.centre
        for surface in surfaces:
            others = [each for each in surfaces if each is not surface]
            if others and np.all(np.max([each.depths(rows) for each in others], axis=0) > 0):
                surfaces = others
        if len(surfaces) > 1:
            drafts = joined(centre, [self._cut(each, each.coefficients) for each in surfaces])
            owners = drafts.linearised(self._offsets[rows] + centre)[0].argmax(axis=1)
            surfaces = [
                self._sparsest(rows[owners == index], each.basis.shape) or each
                for index, each in enumerate(surfaces)
                if index in owners
            ]
        return [
            self._cut(each, centred(self._signed(each.rows, each.basis), each.coefficients))
            for each in surfaces
        ]

    def _cut(self, surface: _Surface, coefficients: np.ndarray) -> Cut:
        whitening, shape, knots, _ = surface.basis
        signed, q = self._signed(surface.rows, surface.basis), whitening.shape[1]
        first, second = np.triu_indices(q if shape > _PLANE else 0)
        offset, slope, bends, weights = np.split(coefficients, np.cumsum([1, q, len(first)]))
        curvature = np.zeros((q, q))
        curvature[first, second] = _BEND_SCALE * bends / 2
        curvature = whitening @ (curvature + curvature.T) @ whitening.T
        spline = Spline(whitening, knots, _KNOT_SCALE * weights) if len(knots) else None
        raw = Cut(_OFFSET_SCALE * offset[0], whitening @ slope, curvature, 0.0, spline)
        # Scaled to be a distance at the points nearest to it.
        gaps = signed @ coefficients
        nearest = np.append(surface.rows, self._allowed)[np.argsort(gaps)[: surface.n_support]]
        normals = joined(np.zeros(len(self._all)), [raw]).linearised(self._offsets[nearest])[1]
        unit = np.median(np.linalg.norm(normals[:, 0] @ self._ellipsoid.axes.T, axis=1))
        margin = (gaps[: len(surface.rows)].min() + gaps[len(surface.rows) :].min()) / 2
        spline = spline and spline._replace(weights=spline.weights / unit)
        return Cut(raw.offset / unit, raw.slope / unit, curvature / unit, margin / unit, spline)

    def _first_plane(self, rows: np.ndarray) -> _Surface | None:
        """Return a plane that excludes many of `rows` for the points that it rests on."""
        planes = filter(None, [self._along_an_axis(rows), self._grown(rows)])
        return max(planes, key=lambda p: np.sum(p.depths(rows) > 0) / p.n_support, default=None)

    def _along_an_axis(self, rows: np.ndarray) -> _Surface | None:
        """Return the plane in one parameter that excludes most of `rows`."""
        beyond, before = self._offsets[rows], self._offsets[self._allowed]
        outside = np.hstack([beyond < before.min(axis=0), beyond > before.max(axis=0)])
        best = int(outside.sum(axis=0).argmax())
        if not outside.any():
            return None
        return self._surface(rows[outside[:, best]], (best % len(self._all),), _PLANE)

    def _grown(self, rows: np.ndarray) -> _Surface | None:
        """Return a plane that excludes the first of `rows`, and others in order of nearness."""
        plane, waiting, n_refused = self._surface(rows[:1], self._all, _PLANE), rows, 0
        while (
            plane and n_refused < _PATIENCE and len(waiting := waiting[plane.depths(waiting) <= 0])
        ):
            nearest = waiting[plane.depths(waiting).argmax()]
            taken = np.append(rows[plane.depths(rows) > 0], nearest)
            wider = self._surface(taken, self._all, _PLANE)
            plane, n_refused = (wider, 0) if wider else (plane, n_refused + 1)
            waiting = waiting[waiting != nearest]
        return plane and self._sparsest(rows[plane.depths(rows) > 0], _PLANE)

    def _sparsest(self, rows: np.ndarray, shape: int) -> _Surface | None:
        """Return one surface that excludes all of `rows`, in the parameters that it needs."""
        full = self._surface(rows, self._all, shape)
        if not full or len(self._all) == 1:
            return full
        if (
            shape == _PLANE
            and (simple := self._along_an_axis(rows))
            and len(simple.rows) == len(rows)
        ):
            return simple
        best, order = full, self._by_importance(full)
        for n_used in range(1, min(_FEW_PARAMETERS + 1, len(order))):
            surface = self._surface(rows, tuple(sorted(order[:n_used])), shape)
            if surface and shape < _SPLINE:
                return surface
            best = surface if surface and surface.n_support <= best.n_support else best
        return best

    def _by_importance(self, surface: _Surface) -> list[int]:
        """Return the parameters, first those with which a surface in all of them changes most."""
        whitening, shape, knots, features = surface.basis
        rows, steps = surface.rows[:20], 1e-3 * np.diag(self._ellipsoid.extents)
        moved = (self._offsets[rows] + steps[:, None]).reshape(-1, len(steps)) @ whitening
        changes = _features(moved, shape, knots).reshape(len(steps), len(rows), -1) - features[rows]
        return np.argsort(
            -np.abs(changes @ surface.coefficients).sum(axis=1), kind="stable"
        ).tolist()

    def _surface(self, rows: np.ndarray, used: tuple[int, ...], shape: int) -> _Surface | None:
        """Return the surface of widest margin in the parameters `used`, if there is one."""
        if (used, shape) not in self._bases:
            self._bases[used, shape] = self._basis(list(used), shape)
        basis = self._bases[used, shape]
        found = widest(self._signed(rows, basis))
        return found and _Surface(basis, rows, *found)

    def _signed(self, rows: np.ndarray, basis: _Basis) -> np.ndarray:
        return np.vstack([basis.features[rows], -basis.features[self._allowed]])

    def _basis(self, used: list[int], shape: int) -> _Basis:
        whitening = np.zeros((len(self._all), len(used)))
        whitening[used] = np.linalg.inv(np.linalg.qr(self._ellipsoid.axes[:, used], mode="r"))
        z = self._offsets @ whitening
        knots = z[:0]
        if shape == _SPLINE:  # midway between each excluded point and the nearest allowed one
            beyond, before = z[self._excluded], z[self._allowed]
            knots = (beyond + before[squared_distances(beyond, before).argmin(axis=1)]) / 2
            knots = knots[spread_order(knots, min(len(knots), _MOST_KNOTS))]
        return _Basis(whitening, shape, knots, _features(z, shape, knots))


def _features(z: np.ndarray, shape: int, knots: np.ndarray) -> np.ndarray:
    columns = [np.full((len(z), 1), _OFFSET_SCALE), z]
    if shape > _PLANE:
        first, second = np.triu_indices(z.shape[1])
        columns += [_BEND_SCALE * z[:, first] * z[:, second], _KNOT_SCALE * Spline.cones(z, knots)]
    return np.hstack(columns)
