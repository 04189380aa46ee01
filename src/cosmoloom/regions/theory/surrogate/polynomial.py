"""Polynomials in many variables, with high degrees only along the axes that need them."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_HIGHEST_DEGREE = 5
_POINTS_AT_ONCE = 256


class Monomials:
    """The constant, the linear terms and the likeliest others, `n_terms` in all.

    A term is as likely as the product of its factors' `weights`, ``(d,)``, which are below one.
    """

    def __init__(self, weights: np.ndarray, n_terms: int) -> None:
        self.n_variables = d = len(weights)
        costs = -np.log(weights)
        factors: list[tuple[int, ...]] = [(), *((i,) for i in range(d))]
        heap: list[tuple[float, tuple[int, ...]]]
        heap = [(costs[i] + costs[j], (i, j)) for j in range(d) for i in range(j + 1)]
        heapq.heapify(heap)
        while heap and len(factors) < n_terms:
            cost, term = heapq.heappop(heap)
            factors.append(term)
            for axis in range(term[-1], d) if len(term) < _HIGHEST_DEGREE else ():
                heapq.heappush(heap, (cost + costs[axis], (*term, axis)))
        self.factors = sorted(factors, key=len)
        self.index = {term: n for n, term in enumerate(self.factors)}
        self.sizes = np.array([np.prod(weights[list(term)]) for term in self.factors])
        self._parents = np.array([self.index[term[:-1]] for term in self.factors])
        self._last = np.array([term[-1] if term else 0 for term in self.factors])
        self._starts = np.flatnonzero(np.diff([*map(len, self.factors), -1])) + 1

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """Return the terms, ``(n_terms, n)``, at `z`, ``(n, d)``."""
        terms, variables = np.empty((len(self.factors), len(z))), np.ascontiguousarray(z.T)
        terms[0] = 1
        for rows in map(slice, self._starts, self._starts[1:]):
            np.multiply(terms[self._parents[rows]], variables[self._last[rows]], out=terms[rows])
        return terms

    def differentiate(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the coefficients of each derivative, ``(n_terms, d, ...)``."""
        result = np.zeros((len(coefficients), self.n_variables, *coefficients.shape[1:]))
        for term, coefficient in zip(self.factors, coefficients, strict=True):
            for place, axis in enumerate(term):
                result[self.index[term[:place] + term[place + 1 :]], axis] += coefficient
        return result


@dataclass(frozen=True)
class Polynomial:
    """One polynomial for each column of `coefficients`, ``(n_terms, ...)``."""

    monomials: Monomials
    coefficients: np.ndarray

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """Return the values, ``(n, ...)``, at `z`, ``(n, d)``."""
        rows, used = self._used
        values = [
            np.tensordot(self.monomials(z[start : start + _POINTS_AT_ONCE])[rows], used, (0, 0))
            for start in range(0, max(len(z), 1), _POINTS_AT_ONCE)
        ]
        return np.concatenate(values)

    @cached_property
    def gradient(self) -> "Polynomial":
        """The derivatives, along a new first axis of the values."""
        return Polynomial(self.monomials, self.monomials.differentiate(self.coefficients))

    @cached_property
    def _used(self) -> tuple[np.ndarray | slice, np.ndarray]:
        rows = np.flatnonzero(self.coefficients.reshape(len(self.coefficients), -1).any(axis=1))
        return slice(None) if len(rows) == len(self.coefficients) else rows, self.coefficients[rows]
