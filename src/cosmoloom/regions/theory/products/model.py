"""A model of a theory's products, such as spectra and distances, from its true calls."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cosmoloom.regions.theory.products.process import Sites, TaylorProcess
from cosmoloom.regions.theory.products.stretching import FIXED_ENTRIES, is_aligned_by, stretched

Products = Mapping[str, np.ndarray]

Hints = Callable[[np.ndarray], np.ndarray]
"""Maps points ``(n, k)`` to cheap, smooth functions of order one, ``(n, h)``, that products follow.

The first is the logarithm of a scale by which the index of a long product may be squeezed, as a
spectrum's multipoles are by the acoustic angle. A hint that does not help is ignored.
"""

_LONG = 200  # entries; the start, middle and end of such a product depend on different things
_BREAKS = FIXED_ENTRIES, 300
_STEP = 1e-5
_FAILED = 0.5  # the error of a logarithm at a call


class _Part(NamedTuple):
    """Entries that share one process, and their values at the calls that hold them."""

    columns: np.ndarray
    process: TaylorProcess
    origin: np.ndarray
    changes: np.ndarray
    coefficients: np.ndarray
    signs: np.ndarray | None
    """If this is not None, the values are the logarithms of the entries' sizes."""


class ProductModel:
    """Predicts the products `names` near `centre`, from `calls` at `points`, ``(n, k)``.

    Points are in units of the box. A call need not hold every product. One whose length varies is
    cut to the shortest; products whose names agree up to an opening bracket, and that are short,
    are taken to be values of one function.
    """

    def __init__(
        self,
        points: np.ndarray,
        calls: Sequence[Products],
        names: Sequence[str],
        centre: np.ndarray,
        hints: Hints,
    ) -> None:
        self.names, self._centre, self._hints = list(names), centre, hints
        around = hints(centre + _STEP * np.eye(len(centre) + 1, len(centre), -1))
        at_centre, beside = around[0], around[1:]
        self._usable = np.isfinite(beside).all(axis=0) & np.isfinite(at_centre)
        self._tangent = np.nan_to_num(np.vstack([at_centre, (beside - at_centre) / _STEP]))
        sites, squeezes = self._sites(points)
        self._templates: dict[str, np.ndarray] = {}
        self._spans: dict[str, slice] = {}
        self._stretched: list[slice] = []
        tables: list[np.ndarray] = []
        groups: dict[tuple[str, int], list[int]] = defaultdict(list)
        spans_by_content: dict[bytes, slice] = {}
        for name in names:
            self._templates[name], table = _tabulate([call.get(name) for call in calls])
            if table is None:
                continue
            if (content := table.tobytes()) not in spans_by_content:
                start, size = sum(each.shape[1] for each in tables), table.shape[1]
                span = spans_by_content[content] = slice(start, start + size)
                is_long = self._templates[name].ndim == 1 and size >= _LONG
                if is_long and is_aligned_by(table, squeezes):
                    table = stretched(table, 1 / squeezes)
                    self._stretched.append(span)
                tables.append(table)
                edges = [0, *(edge for edge in _BREAKS if is_long and 2 * edge < size), size]
                for low, high in pairwise(edges):
                    group = name if size >= _LONG else name.partition("(")[0], low
                    groups[group] += range(start + low, start + high)
            self._spans[name] = spans_by_content[content]
        table = np.hstack([np.empty((len(calls), 0)), *tables])
        self._constants = np.nan_to_num(np.fmax.reduce(table))
        varies = np.fmin.reduce(table) < self._constants
        self._parts = [
            _fit_part(sites, table, columns)
            for group in groups.values()
            for columns in _held_together(table, np.array(group)[varies[group]])
        ]

    def predict(self, points: np.ndarray) -> list[dict[str, np.ndarray]]:
        """Return the products at each of `points`, ``(n, k)``."""
        sites, squeezes = self._sites(points)
        table = np.tile(self._constants, (len(points), 1))
        for part in self._parts:
            values = part.origin + part.process.features(sites) @ part.coefficients
            if part.signs is not None:
                values = part.signs * np.exp(np.minimum(values, 200))
            table[:, part.columns] = values
        for span in self._stretched:
            table[:, span] = stretched(table[:, span], squeezes)
        return [
            {
                name: row[self._spans[name]].reshape(each.shape) if name in self._spans else each
                for name, each in self._templates.items()
            }
            for row in table
        ]

    def unexplained(self, points: np.ndarray) -> float:
        """Return how badly the calls at `points` are predicted, each from all the others.

        This is the worst part's typical error as a share of its scatter among those calls.
        """
        shares = [0.0]
        for part in self._parts:
            gaps = np.abs(part.process.sites.offsets[:, None] - 2 * (points - self._centre))
            rows = gaps.max(axis=2).min(axis=1) < 1e-12
            if rows.sum() > 2:
                errors = np.abs(part.process.left_out_errors(part.changes)[rows])
                scatter = np.abs(part.changes[rows] - np.median(part.changes[rows], axis=0))
                shares.append(np.median(np.median(errors, 0) / (np.median(scatter, 0) + 1e-300)))
        return float(max(shares))

    def _sites(self, points: np.ndarray) -> tuple[Sites, np.ndarray]:
        """Return the sites, with hints less their tangents, and each one's squeeze."""
        offsets = points - self._centre
        straight = offsets @ self._tangent[1:]
        curved = self._hints(points) - self._tangent[0] - straight
        curved = np.where(np.isfinite(curved) & self._usable, curved, 0)
        return Sites(2 * offsets, curved), np.exp(straight + curved)[:, 0]


def _tabulate(arrays: Sequence[np.ndarray | None]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return one call's product, cut to the shape that all share, and a row for each call.

    The rows are None if the product never changes, and NaN where a call lacks it.
    """
    n_axes = next(array.ndim for array in arrays[::-1] if array is not None)
    arrays = [array if array is not None and array.ndim == n_axes else None for array in arrays]
    held = [array for array in arrays if array is not None]
    shared = tuple(map(slice, np.min([array.shape for array in held], axis=0).astype(int)))
    template = np.asarray(held[-1][shared])
    if template.dtype.kind == "U" or all(np.array_equal(a[shared], template) for a in held):
        return template, None
    table = np.full((len(arrays), template.size), np.nan)
    for row, array in zip(table, arrays, strict=True):
        if array is not None:
            row[:] = array[shared].ravel()
    return template, np.where(np.isfinite(table), table, np.nan)


def _held_together(table: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """Sort `columns` by which calls hold them."""
    by_calls = defaultdict(list)
    for column, held in zip(columns, np.isnan(table[:, columns].T), strict=True):
        by_calls[held.tobytes()].append(column)
    return [np.array(group) for group in by_calls.values()]


def _fit_part(sites: Sites, table: np.ndarray, columns: np.ndarray) -> _Part:
    """Model the entries, or their logarithms if they keep their signs and that predicts better."""
    rows = np.flatnonzero(np.isfinite(table[:, columns[0]]))
    sites, values = sites.rows(rows), table[np.ix_(rows, columns)]
    signs: np.ndarray | None = np.sign(values[0])
    if np.all(values * signs > 0):
        logarithms = np.log(np.abs(values))
        process = TaylorProcess(sites, logarithms)
        errors = np.mean(process.left_out_errors(logarithms) ** 2, axis=1)
        # Where logarithms fail, as near a zero, their process would be unfair to the values.
        rival = TaylorProcess(sites, values) if np.sum(errors > _FAILED**2) > 2 else process
        others = np.mean((rival.left_out_errors(values) / values) ** 2, axis=1)
        is_better = np.sum(np.log(errors + 1e-300) - np.log(others + 1e-300)) <= 0
        if len(rows) <= sites.offsets.shape[1] + 1 or is_better:
            values = logarithms
        else:
            signs = None
    else:
        signs = None
    if signs is None:
        process = TaylorProcess(sites, values)
    origin = values[np.argmin(np.sum(sites.offsets**2, axis=1))]
    changes = values - origin
    return _Part(columns, process, origin, changes, process.coefficients(changes), signs)
