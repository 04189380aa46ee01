"""What a curved valley adds to a quadratic chi2.

In whitened coordinates y a Gaussian has ``chi2 = |y|^2``. Here y is moved along a few directions,
each by a polynomial of y: ``chi2 = |y + bends(y) @ directions|^2``. A square has no false dips, and
a cubic bend does the work of a polynomial of the sixth degree.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cosmoloom.regions.theory.surrogate.polynomial import Monomials, Polynomial

_MAX_STEPS, _FEWEST_STEPS, _SOLVED = 30, 4, 0.02
_MOST_STEPS_TIMES_UNKNOWNS = 12_000
_LARGEST_TERM, _DIRECTION_WIDTH, _PLAIN_WIDTH = 0.3, 0.5, 0.5
_PLAIN_CURVATURE_WIDTH = 0.01  # small, since these terms alone can make a false dip
_LARGEST_PULL = 8.0  # of one point, or a few wild ones would stall the fit
_PRIOR_WEIGHT, _LEAST_VARIANCE = 3.0, 1e-6


@dataclass(frozen=True)
class Bending:
    """Adds ``|y + u|^2 - |y|^2 + plain(y)``, where ``u = bends(y) @ directions``."""

    monomials: Monomials
    bends: np.ndarray
    """Coefficients, ``(n_monomials, r)``."""
    directions: np.ndarray
    """``(r, d)``"""
    plain: np.ndarray
    """Coefficients of a correction to the quadratic itself, ``(n_monomials,)``."""

    @classmethod
    def none(cls, d: int) -> "Bending":
        """Return the bending that adds nothing."""
        return cls(
            Monomials(np.full(d, 0.5), 0), np.zeros((1 + d, 0)), np.zeros((0, d)), np.zeros(1 + d)
        )

    def __call__(self, y: np.ndarray) -> np.ndarray:
        """Return the addition to chi2, ``(n,)``, at `y`, ``(n, d)``."""
        values = self._polynomial(y)
        moved = values[:, 1:] @ self.directions
        return values[:, 0] + np.sum((2 * y + moved) * moved, axis=1)

    def derivatives(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradients ``(n, d)`` and Hessians ``(n, d, d)``."""
        moved, slopes = self._polynomial(y)[:, 1:] @ self.directions, self._polynomial.gradient(y)
        pulls = np.column_stack([np.ones(len(y)), 2 * (y + moved) @ self.directions.T])
        turn = slopes[:, :, 1:] @ self.directions
        rows, second = self._second_derivatives
        weights = self.monomials(y)[rows].T[:, :, None] * pulls[:, None]
        weights = weights.reshape(len(y), len(second))
        hessian = (weights @ second).reshape(turn.shape) + 2 * (turn + turn.mT + turn @ turn.mT)
        return 2 * moved + (slopes @ pulls[:, :, None])[:, :, 0], hessian

    def features(self, y: np.ndarray) -> np.ndarray:
        """Return columns in which anything quadratic in y and the bends is nearly linear."""
        bends = self._polynomial(y)[:, 1:]
        products = np.hstack([y, bends])[:, :, None] * bends[:, None]
        return np.hstack(
            [
                self.monomials(y).T * self.monomials.sizes,
                products.reshape(len(y), np.prod(products.shape[1:])),
            ]
        )

    def grown(self, monomials: Monomials, n_bends: int) -> "Bending":
        """Return the same function with room for more. New directions are the last free axes."""
        rows = [monomials.index[term] for term in self.monomials.factors]
        bends, plain = np.zeros((len(monomials.factors), n_bends)), np.zeros(len(monomials.factors))
        bends[rows, : len(self.directions)], plain[rows] = self.bends, self.plain
        every = np.vstack([self.directions, np.eye(monomials.n_variables)[::-1]])
        new = np.linalg.qr(every.T)[0].T[len(self.directions) : n_bends]
        return Bending(monomials, bends, np.vstack([self.directions, new]), plain)

    def fitted(self, y: np.ndarray, targets: np.ndarray, errors: np.ndarray) -> "Bending":
        """Fit `targets`, which have these relative `errors`, by damped Gauss-Newton steps.

        A Gaussian prior keeps unlikely terms small, as far as the misfit leaves room for them.
        """
        terms, n_plain = self.monomials(y).T, sum(len(term) < 3 for term in self.monomials.factors)
        sizes = np.minimum(self.monomials.sizes, _LARGEST_TERM)
        widths = np.r_[
            np.repeat(sizes, len(self.directions)),
            np.full(self.directions.size, _DIRECTION_WIDTH),
            np.where(np.arange(n_plain) <= y.shape[1], _PLAIN_WIDTH, _PLAIN_CURVATURE_WIDTH),
        ]
        mean = np.r_[np.zeros(self.bends.size), self.directions.ravel(), np.zeros(n_plain)]

        def unpacked(x: np.ndarray) -> "Bending":
            bends, directions, plain = np.split(mean + x * widths, [self.bends.size, -n_plain])
            return replace(
                self,
                bends=bends.reshape(self.bends.shape),
                directions=directions.reshape(self.directions.shape),
                plain=np.pad(plain, (0, len(sizes) - n_plain)),
            )

        x = (
            np.r_[self.bends.ravel(), self.directions.ravel(), self.plain[:n_plain]] - mean
        ) / widths
        errors = np.maximum(errors, np.abs(targets - self(y)) / _LARGEST_PULL)
        misses, damping = (targets - self(y)) / errors, 1.0
        for step in range(np.clip(_MOST_STEPS_TIMES_UNKNOWNS // len(x), _FEWEST_STEPS, _MAX_STEPS)):
            now = unpacked(x)
            stiffness = _PRIOR_WEIGHT * max(np.median(misses**2) * 3, _LEAST_VARIANCE)
            bends = terms @ now.bends
            pulls = 2 * (y + bends @ now.directions)
            blocks = (
                terms[:, :, None] * (pulls @ now.directions.T)[:, None],
                bends[:, :, None] * pulls[:, None],
                terms[:, :n_plain],
            )
            jacobian = (
                np.hstack([block.reshape(len(y), -1) for block in blocks])
                * widths
                / errors[:, None]
            )
            normal, force = jacobian.T @ jacobian, misses @ jacobian - stiffness * x
            before = after = misses @ misses + stiffness * x @ x
            while after >= before and damping < 1e6:
                trial = x + _solve_damped(normal, force, stiffness * (1 + damping))
                trial_misses = (targets - unpacked(trial)(y)) / errors
                after = trial_misses @ trial_misses + stiffness * trial @ trial
                damping *= 0.3 if after < before else 8
            if not after < before:
                break
            x, misses = trial, trial_misses
            if after > (1 - _SOLVED) * before and step >= _FEWEST_STEPS:
                break
        return unpacked(x)

    @cached_property
    def _polynomial(self) -> Polynomial:
        return Polynomial(self.monomials, np.column_stack([self.plain, self.bends]))

    @cached_property
    def _second_derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The monomials in the Hessians, and their coefficients, ``(rows * (1 + r), d * d)``."""
        every, d = self._polynomial.gradient.gradient.coefficients, self.monomials.n_variables
        rows = np.flatnonzero(every.any(axis=(1, 2, 3)))
        return rows, np.moveaxis(every[rows], 3, 1).reshape(-1, d * d)


def ridge(design: np.ndarray, targets: np.ndarray, stiffness: float) -> np.ndarray:
    """Return the coefficients that minimise the squared misfit plus `stiffness` times their own."""
    return _solve_damped(design.T @ design, design.T @ targets, stiffness)


def _solve_damped(normal: np.ndarray, force: np.ndarray, stiffness: float) -> np.ndarray:
    matrix = normal + np.diag(stiffness + 1e-12 * np.diag(normal))
    return cho_solve(
        cho_factor(matrix, overwrite_a=True, check_finite=False), force, check_finite=False
    )
