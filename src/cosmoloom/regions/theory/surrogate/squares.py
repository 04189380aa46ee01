"""Chi2 as a sum of squares of polynomials, fitted to its values alone.

A likelihood's residuals are far simpler than its chi2: a product of two parameters is one term
in them, and bends a thin valley. They are hidden, but any that give the same sum will do.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.linalg import block_diag, cholesky, eigh
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize
from scipy.sparse import eye_array

from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.newton import Taylor
from cosmoloom.regions.theory.surrogate.polynomial import Monomials

# Residuals beyond one for each parameter. The first is what the best fit leaves unexplained.
_SPARE = 1.0, 0.3, 0.1
_MOST_EXACT, _DAMPING = 1200, 0.1  # unknowns whose curvature is worked out; what is added to it
_PRESSED = 0.05  # a slope, in chi2 per sigma
_SOFT = 4.0  # below this rise, errors count as those of chi2 and not of its root
_MOST_RANKED = 6000  # points at which new terms are compared
_LEAST_NOISE = 0.008**2  # in sigma squared; a closer fit would extrapolate worse
_FIRST_VARIANCE = 0.3  # of a new term's coefficients, for each of its factors
_LEAST_BEND = 0.003  # the prior variance of a residual that has not bent so far, over the mean
_FAVOURED = 0.2  # how much more a new term is sought in the residuals that bend already


@dataclass(frozen=True)
class Replays:
    """Points, ``(n, d)``, their chi2 and how much each counts. Rises over `usual` count little."""

    points: np.ndarray
    chi2: np.ndarray
    counts: np.ndarray
    least: float
    usual: float

    def scaled(self, chi2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return about the distance in sigma, which levels off far out, and its derivative."""
        rise, limit = chi2 - self.least, np.sqrt(2 * self.usual)
        squared = rise**2 + _SOFT**2
        root = rise / (scale := np.sqrt(np.sqrt(squared)))
        level = np.tanh(root / limit)
        slope = (1 - rise**2 / squared / 2) / scale * (1 - level**2) + 1e-30
        return self.counts * limit * level, self.counts * slope


@dataclass(frozen=True)
class Squares:
    """With ``p = monomials(x) @ coefficients``, chi2 is ``p[0] + |p[1:]|^2``; p[0] is linear."""

    monomials: Monomials
    coefficients: np.ndarray
    variances: np.ndarray
    """Those that the coefficients of each curved term are thought to have."""
    is_pressed: bool
    """Whether chi2 falls towards a wall or cut. If not, p[0] is fixed: no dip can go below it."""

    @classmethod
    def quadratic(cls, monomials: Monomials, frame: Ellipsoid, taylor: Taylor) -> "Squares":
        """Return ``value + z @ gradient + z @ hessian @ z / 2`` in `frame`, about a minimum."""
        value, slope, hessian = taylor
        root, is_pressed = np.linalg.cholesky(hessian / 2), bool(np.linalg.norm(slope) > _PRESSED)
        linear = np.column_stack([is_pressed * slope, root, np.zeros((len(slope), len(_SPARE)))])
        constant = np.r_[value - np.sum(np.square(_SPARE)), 0 * slope, _SPARE]
        to_frame = frame.extents[:, None] * frame.whitening
        return cls(monomials, np.vstack([constant, to_frame @ linear]), np.empty(0), is_pressed)

    def raised(self, change: float) -> "Squares":
        """Return the function plus a constant."""
        coefficients = self.coefficients.copy()
        coefficients[0, 0] += change
        return replace(self, coefficients=coefficients)

    def polynomials(self, points: np.ndarray) -> np.ndarray:
        """Return p, ``(n, m)``, at `points`, ``(n, d)``."""
        return self.monomials(points) @ self.coefficients

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return chi2, ``(n,)``."""
        return _summed(self.polynomials(points))

    def taylor(self, points: np.ndarray) -> Taylor:
        """Return chi2 with its derivatives."""
        pulls = _pulls(values := self.polynomials(points))
        jacobian, hessian = self.monomials.derivatives(points, self.coefficients, pulls)
        hessian += 2 * jacobian[:, :, 1:] @ jacobian[:, :, 1:].mT
        return Taylor(_summed(values), (jacobian @ pulls[:, :, None])[:, :, 0], hessian)

    def n_unknowns(self, n_new: int) -> int:
        """Return how many numbers a fit with `n_new` more terms must find."""
        d = len(self.monomials.forms)
        return (len(self.monomials) + n_new) * (d + len(_SPARE)) - d * (d + 3) // 2

    def grown(self, replays: Replays, n: int) -> "Squares":
        """Return the same function with room for the `n` terms that would help it most."""
        values = self.polynomials(replays.points)
        (scaled, slope), true = replays.scaled(_summed(values)), replays.scaled(replays.chi2)[0]
        rows = slice(-_MOST_RANKED, None)
        pulls = (_pulls(values) * slope[:, None])[rows]
        axes, stiffness = _axes_of_sums(pulls, self._bends)
        directions = pulls @ axes[1:].T
        directions /= np.sqrt(1 + _FAVOURED * stiffness[1:] / stiffness[1:].min())
        weights = np.linalg.norm(directions, axis=1) + 1e-300
        misses = directions * (_loss(scaled - true)[1][rows] / weights)[:, None]
        monomials = self.monomials.grown(replays.points[rows], weights, misses, n)
        new = [_FIRST_VARIANCE ** len(term) for term in monomials.terms[len(self.monomials) :]]
        coefficients = np.pad(self.coefficients, ((0, len(new)), (0, 0)))
        return Squares(monomials, coefficients, np.append(self.variances, new), self.is_pressed)

    def fitted(self, replays: Replays, n_steps: int) -> "Squares":
        """Return the fit after `n_steps` of L-BFGS, less the terms that it can do without.

        The curved terms have a Gaussian prior, whose covariance is that among terms times that
        among residuals. Both are learnt (MacKay 1992; Tipping 2001), since few terms matter and
        those bend few residuals. The steps are taken along axes in which both the prior and,
        roughly, the misfit are diagonal.
        """
        terms, (true, slope) = self.monomials(replays.points), replays.scaled(replays.chi2)
        start, curved = terms @ self.coefficients, slice(1 + replays.points.shape[1], None)
        pulls = _pulls(start) * slope[:, None]
        weights, widths = np.linalg.norm(pulls, axis=1), np.sqrt(self.variances)[:, None]
        to_terms, term_stiffness = _axes_of_terms(weights[:, None] * terms, widths)
        to_sums, sum_stiffness = _axes_of_sums(pulls, self._bends)
        misses = replays.scaled(_summed(start))[0] - true
        noise = max(np.mean(np.minimum(misses**2, 10 * np.median(misses**2))), _LEAST_NOISE)
        stiffness = noise * np.outer(term_stiffness, sum_stiffness)
        units, basis = (1 + stiffness) ** -0.5, terms @ to_terms
        units[curved if self.is_pressed else slice(None), 0] = 0
        origin = np.linalg.solve(to_terms, self.coefficients) @ np.linalg.inv(to_sums)
        axes = _exact_axes(basis, pulls @ to_sums.T, units, stiffness)

        def moved(flat: np.ndarray) -> np.ndarray:
            return origin + units * (np.sqrt(noise) * (axes @ flat)).reshape(units.shape)

        def misfit(flat: np.ndarray) -> tuple[float, np.ndarray]:
            place = moved(flat)
            values = basis @ (place @ to_sums)
            scaled, slope = replays.scaled(_summed(values))
            loss, force = _loss(scaled - true)
            values[:, 0] = 0.5
            values *= (2 * force * slope)[:, None]
            gradient = basis.T @ values @ to_sums.T + stiffness * place
            total = loss.sum() + np.sum(stiffness * place**2) / 2
            return total / noise, (units * gradient).ravel() @ axes / np.sqrt(noise)

        options = {"maxiter": n_steps, "ftol": 1e-5, "gtol": 0}
        found = minimize(misfit, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options)
        place = moved(found.x)
        # MacKay's update: each term's squared size, over how many numbers the data fix in it.
        scaled = to_terms[curved] @ place / widths
        shares = (to_terms[curved, curved] / widths) ** 2 / term_stiffness[curved]
        determined = shares @ np.sum(units[curved] ** 2, axis=1)
        growth = (scaled**2 @ sum_stiffness + 1e-9) / (determined + 1e-9)
        fit = replace(self, coefficients=to_terms @ place @ to_sums)
        fit = replace(fit, variances=self.variances * growth)
        return fit._pruned(determined > 1, weights[:, None] * terms)

    def _pruned(self, is_needed: np.ndarray, terms: np.ndarray) -> "Squares":
        """Drop some curved terms. The others take over what they can of their weighted values."""
        if is_needed.all():
            return self
        kept = np.append(np.ones(len(self.monomials) - len(is_needed), dtype=bool), is_needed)
        monomials = replace(self.monomials, terms=tuple(compress(self.monomials.terms, kept)))
        coefficients = np.linalg.lstsq(terms[:, kept], terms @ self.coefficients)[0]
        coefficients[:, 0] = self.coefficients[kept, 0]
        return Squares(monomials, coefficients, self.variances[is_needed], self.is_pressed)

    @property
    def _bends(self) -> np.ndarray:
        """The curved terms' coefficients in the residuals, over the sizes expected of them."""
        curved = self.coefficients[len(self.monomials) - len(self.variances) :, 1:]
        return curved / np.sqrt(self.variances)[:, None]


def _exact_axes(
    basis: np.ndarray, pulls: np.ndarray, units: np.ndarray, stiffness: np.ndarray
) -> Any:
    """Return steps that undo the Gauss-Newton curvature, if there are few enough unknowns."""
    if units.size > _MOST_EXACT:
        return eye_array(units.size)
    jacobian = (basis[:, :, None] * pulls[:, None]).reshape(len(basis), -1) * units.ravel()
    curvature = jacobian.T @ jacobian + np.diag((stiffness * units**2).ravel() + _DAMPING)
    return dtrtri(cholesky(curvature, check_finite=False))[0]


def _axes_of_terms(terms: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal sums of `terms`, as columns, and the prior's precision along each."""
    n_linear, axes = terms.shape[1] - len(widths), np.linalg.inv(np.linalg.qr(terms, mode="r"))
    _, sizes, turn = np.linalg.svd(axes[n_linear:, n_linear:] / widths)
    axes[:, n_linear:] = axes[:, n_linear:] @ turn.T
    return axes, np.append(np.zeros(n_linear), sizes**2 + 1e-300)


def _axes_of_sums(pulls: np.ndarray, bends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same among the polynomials, as rows. The first, which is linear, stays apart."""
    pulls = pulls / np.linalg.norm(pulls, axis=1, keepdims=True)
    m, scatter = bends.shape[1], pulls.T @ pulls / len(pulls)
    prior = bends.T @ bends
    prior = m * prior / (np.trace(prior) + 1e-300) + (_LEAST_BEND + 1 / (1 + len(bends))) * np.eye(
        m
    )
    precisions, axes = eigh(np.linalg.inv(prior), scatter[1:, 1:] + 0.01 / m * np.eye(m))
    return block_diag(scatter[0, 0] ** -0.5, axes.T), np.append(0, precisions)


def _summed(values: np.ndarray) -> np.ndarray:
    return values[:, 0] + np.einsum("nm,nm->n", values[:, 1:], values[:, 1:])


def _pulls(values: np.ndarray) -> np.ndarray:
    """The derivatives of `_summed`."""
    return np.column_stack([np.ones(len(values)), 2 * values[:, 1:]])


def _loss(misses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return half the squares, which grow only linearly beyond one, and their derivatives."""
    size = np.sqrt(1 + misses**2)
    return size - 1, misses / size
