"""Sparse polynomials in the parameters themselves, with terms that are chosen one by one.

However strongly the data correlate the parameters, few of them multiply each other in a model.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosmoloom.regions.surrogate.cuts import Cuts
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.runtime.compiling import kernel

Term = tuple[int, ...]
"""The variables that are multiplied, in order."""

_HIGHEST_DEGREE = 9
_NEAR_ZERO, _ROUNDED = 6.0, 1e-3  # in standard deviations
_DECAY = 3.0  # for each standard deviation
_DEPENDENT = 1e-11  # the share of a term's square that the others leave unexplained
_SIMPLER = 1.2  # how much more a term must explain for each factor, and for each new variable
_AT_ONCE, _SHORTLIST = 512, 8


@dataclass(frozen=True)
class Monomials:
    """Products of variables, each of which is a function of one of ``points @ forms - origins``.

    The first d are the parameters' offsets from a centre, in standard deviations. Next come the
    roots of `n_roots` parameters that come near zero, since amplitudes often enter as geometric
    means. The rest decay with the distance from a cut, before which a model may change quickly.
    """

    forms: np.ndarray
    origins: np.ndarray
    n_roots: int
    levels: np.ndarray
    """Taken from the variables, so that they are zero at the centre."""
    terms: tuple[Term, ...]

    @classmethod
    def linear(cls, frame: Ellipsoid, zeros: np.ndarray, cuts: Cuts) -> "Monomials":
        """Return the constant and the linear terms, for a `frame` whose axes are a sigma long.

        `zeros` tells where each parameter is zero, in units of the cube; NaN if it never is.
        """
        centre, offsets = frame.centre, np.diag(1 / frame.extents)
        distances, signs = np.abs(centre - zeros) / frame.extents, np.sign(0.5 - zeros)
        (axes,) = np.nonzero((np.abs(zeros - 0.5) >= 0.5) & (distances < _NEAR_ZERO))
        beyond, normals = (part[0, ~cuts.is_curved] for part in cuts.linearised(centre[None]))
        widths = np.linalg.norm(normals @ frame.axes.T, axis=1)
        forms = np.hstack([offsets, offsets[:, axes] * signs[axes], -normals.T / widths])
        at_centre = np.r_[0 * centre, distances[axes], -beyond / widths]
        terms = (), *((axis,) for axis in range(len(centre)))
        plain = cls(forms, centre @ forms - at_centre, len(axes), 0 * at_centre, terms)
        return replace(plain, levels=plain._variables(centre[None])[0][0])

    def __len__(self) -> int:
        return len(self.terms)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the terms, ``(n, len(self))``, at `points` of the unit cube."""
        return _products(self._variables(points)[0], self._factors)

    def derivatives(
        self, points: np.ndarray, coefficients: np.ndarray, pulls: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate the m polynomials ``self(points) @ coefficients``.

        Returns their gradients, ``(n, d, m)``, and the sum of their Hessians, ``(n, d, d)``, each
        weighted by its column of `pulls`.
        """
        variables, weights = self._variables(points), pulls @ coefficients.T
        gradients, hessians = _derivatives(*variables, self._factors, coefficients, weights)
        return self.forms @ gradients, self.forms @ hessians @ self.forms.T

    def grown(
        self, points: np.ndarray, weights: np.ndarray, misses: np.ndarray, n: int
    ) -> "Monomials":
        """Add up to `n` terms that, times `weights`, best explain `misses`, ``(len(points), m)``.

        This is orthogonal least squares (Chen, Billings & Luo 1989). A new term is an old one
        with a factor more or less.
        """
        basis = np.linalg.qr(weights[:, None] * self(points))[0]
        misses = misses - basis @ (basis.T @ misses)

        def novel(terms: Iterable[Term]) -> tuple[np.ndarray, np.ndarray]:
            """Return the terms, scaled to unit length, and their parts along the present ones."""
            columns = weights[:, None] * replace(self, terms=tuple(terms))(points)
            columns /= np.sqrt(np.einsum("nc,nc->c", columns, columns)) + 1e-300
            return columns, basis.T @ columns

        def gains(links: np.ndarray, squares: np.ndarray) -> np.ndarray:
            return np.sum(links**2, axis=1) / np.where(squares > _DEPENDENT, squares, np.inf)

        def odds(terms: list[Term]) -> np.ndarray:
            return _SIMPLER ** -np.array([len(term) + len(set(term)) for term in terms], float)

        children, scores = self._children(), []
        for start in range(0, len(children), _AT_ONCE):
            columns, known = novel(children[start : start + _AT_ONCE])
            scores += gains(columns.T @ misses, 1 - np.sum(known**2, axis=0)).tolist()
        best = [
            children[row]
            for row in np.argsort(odds(children) * scores, kind="stable")[::-1][: _SHORTLIST * n]
        ]
        columns, known = novel(best)
        columns -= basis @ known
        links, gram, chosen = columns.T @ misses, columns.T @ columns, list[Term]()
        while len(chosen) < n and (scores := odds(best) * gains(links, np.diag(gram))).any():
            chosen.append(best[pick := np.argmax(scores)])
            shares = gram[pick] / gram[pick, pick]
            links, gram = links - np.outer(shares, links[pick]), gram - np.outer(shares, gram[pick])
        return replace(self, terms=(*self.terms, *chosen))

    def _children(self) -> list[Term]:
        roots = range(len(self.forms), len(self.forms) + self.n_roots)
        children = {
            tuple(sorted((*term, variable)))
            for term in self.terms
            for variable in range(len(self.origins))
            if len(term) < _HIGHEST_DEGREE and not (variable in roots and variable in term)
        }
        parents = {term[:n] + term[n + 1 :] for term in self.terms for n in range(len(term))}
        return sorted((children | parents).difference(self.terms))

    @cached_property
    def _factors(self) -> np.ndarray:
        """Each term's degree, and then its variables."""
        rows = [(len(term), *term, *[0] * (_HIGHEST_DEGREE - len(term))) for term in self.terms]
        return np.array(rows, dtype=np.int64).reshape(-1, 1 + _HIGHEST_DEGREE)

    def _variables(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the variables, and the first two derivatives of each by its own form."""
        d = len(self.forms)
        offsets, sizes, cuts = np.split(
            points @ self.forms - self.origins, [d, d + self.n_roots], 1
        )
        roots = np.sqrt(np.maximum(sizes, 0) + _ROUNDED)
        decays = np.exp(np.minimum(-_DECAY * cuts, 3))
        return (
            np.hstack([offsets, roots, decays]) - self.levels,
            np.hstack([np.ones_like(offsets), 0.5 / roots, -_DECAY * decays]),
            np.hstack([np.zeros_like(offsets), -0.25 / roots**3, _DECAY**2 * decays]),
        )


@kernel
def _products(variables: np.ndarray, factors: np.ndarray) -> np.ndarray:
    products = np.empty((len(variables), len(factors)))
    for n in range(len(variables)):
        for term in range(len(factors)):
            product = 1.0
            for place in range(1, factors[term, 0] + 1):
                product *= variables[n, factors[term, place]]
            products[n, term] = product
    return products


@kernel
def _derivatives(
    variables: np.ndarray,
    slopes: np.ndarray,
    bends: np.ndarray,
    factors: np.ndarray,
    coefficients: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    d, m = variables.shape[1], coefficients.shape[1]
    gradients, hessians = np.zeros((len(variables), d, m)), np.zeros((len(variables), d, d))
    for n in range(len(variables)):
        for term in range(len(factors)):
            end = factors[term, 0] + 1
            for first in range(1, end):
                for second in range(1, end):
                    i, j, others = factors[term, first], factors[term, second], 1.0
                    for place in range(1, end):
                        if place != first and place != second:
                            others *= variables[n, factors[term, place]]
                    bend = bends[n, i] if first == second else slopes[n, i] * slopes[n, j]
                    hessians[n, i, j] += weights[n, term] * others * bend
                    if first == second:
                        row, rate = gradients[n, i], others * slopes[n, i]
                        for column in range(m):
                            row[column] += rate * coefficients[term, column]
    return gradients, hessians
