"""The linear smoother from one set of cosine series to another (Klein 2014, eqs. 2.9 to 2.13)."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from cosmoloom.distributions.cosine import density_on_grid, terms_per_axis
from cosmoloom.distributions.neighbours import NeighbourIndex
from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.errors import InputError

Distance = Literal["l2", "l1"]
Kernel = Literal["gaussian", "triangle"]

HELD_OUT_FRACTION = 0.1
MOST_HELD_OUT = 2000
"""Pairs that settle a bandwidth; more change nothing but the time."""

BANDWIDTH_FACTORS = 2.0 ** np.arange(-5, 5.1, 0.5)
"""Bandwidths tried, in units of the typical distance to the nearest training input."""

LEAST_EXPONENT = -100.0
"""Gaussian weights stop at 4e-44 of the greatest, clear of slow subnormal numbers."""

MOST_INDEXED = 256
"""Neighbours beyond which it is quicker to compute every distance than to keep the least sorted."""

BLOCK_DISTANCES, HELD_OUT_DISTANCES = 2**21, 2**24
"""The most distances that are in memory at a time, to predict and to validate."""

L1_CELLS_PER_TERM = {1: 20, 2: 4, 3: 2, 4: 2, 5: 1, 6: 1}
"""By dimension, the fineness of the midpoint rule that integrates the L1 distance."""

MAX_L1_VALUES = 2**27
"""Values of the training densities on that rule's grid, which take 1 GiB."""


class Smoothing(NamedTuple):
    """Which training pairs a prediction averages, and with what weights."""

    n_neighbours: int | Literal["all"] = 10
    distance: Distance = "l2"
    kernel: Kernel = "gaussian"

    def neighbours_among(self, n_pairs: int) -> int:
        """Return how many of `n_pairs` a prediction averages."""
        return n_pairs if self.n_neighbours == "all" else min(self.n_neighbours, n_pairs)


class Errors(NamedTuple):
    """L2 distances to the true outputs, of the prediction and of two baselines."""

    prediction: np.ndarray
    untouched_input: np.ndarray
    training_mean: np.ndarray


class Smoother:
    """Predicts an output series as the mean of the training outputs, weighted by their inputs.

    `inputs`, ``(M, T**D)``, are series in `n_dimensions`; `outputs` are ``(M, any)``.
    """

    def __init__(
        self, inputs: np.ndarray, outputs: np.ndarray, n_dimensions: int, smoothing: Smoothing
    ) -> None:
        self._k = smoothing.neighbours_among(len(inputs))
        is_indexed = smoothing.distance == "l2" and self._k < min(len(inputs), MOST_INDEXED)
        # Matrix products over all pairs need double precision; an index reads points as they are.
        dtype = None if is_indexed else float
        self.inputs, self.outputs = (np.ascontiguousarray(a, dtype) for a in (inputs, outputs))
        self.n_dimensions, self.smoothing = n_dimensions, smoothing
        self._index = NeighbourIndex(self.inputs) if is_indexed else None
        if smoothing.distance == "l1":
            self._densities = self._on_grid(self.inputs)

    def predict(self, queries: np.ndarray, bandwidth: float) -> np.ndarray:
        """Return the output series for each row of `queries`."""
        predicted = np.empty((len(queries), self.outputs.shape[1]))
        for block, rows, distances in self._neighbourhoods(queries):
            predicted[block] = self._average(rows, distances, bandwidth)
        return predicted

    def best_bandwidth(self, queries: np.ndarray, truths: np.ndarray) -> float:
        """Return the bandwidth whose predictions lie nearest to `truths` on average."""
        found = list(self._neighbourhoods(queries))
        nearest = np.concatenate([distances.min(axis=1) for _, _, distances in found])
        typical = float(np.median(nearest[nearest > 0])) if nearest.any() else 1.0

        def total_error(bandwidth: float) -> float:
            return sum(
                l2_distances(self._average(rows, distances, bandwidth), truths[block]).sum()
                for block, rows, distances in found
            )

        return float(min(typical * BANDWIDTH_FACTORS, key=total_error))

    def _neighbourhoods(
        self, queries: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray | None, np.ndarray]]:
        """Yield blocks of queries, their training rows (None for all) and the distances to them."""
        step = max(1, BLOCK_DISTANCES // (self._k if self._index else len(self.inputs)))
        for start in range(0, len(queries), step):
            block = slice(start, start + step)
            if self._index:
                yield block, *self._index.query(queries[block], self._k)
                continue
            distances, rows = self._all_distances(queries[block]), None
            if self._k < len(self.inputs):
                rows = np.argpartition(distances, self._k - 1, axis=1)[:, : self._k].copy()
                distances = np.take_along_axis(distances, rows, axis=1)
            yield block, rows, distances

    def _all_distances(self, queries: np.ndarray) -> np.ndarray:
        if self.smoothing.distance == "l1":
            from scipy.spatial.distance import cdist

            sums = cdist(self._on_grid(queries), self._densities, "cityblock")
            return sums / self._densities.shape[1]
        queries = queries.astype(float)
        squares = -2 * queries @ self.inputs.T
        squares += np.vecdot(self.inputs, self.inputs)
        squares += np.vecdot(queries, queries)[:, np.newaxis]
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    def _on_grid(self, series: np.ndarray) -> np.ndarray:
        n_cells = L1_CELLS_PER_TERM[self.n_dimensions] * terms_per_axis(series, self.n_dimensions)
        if (n_values := len(series) * n_cells**self.n_dimensions) > MAX_L1_VALUES:
            raise InputError(
                f"the l1 distance needs {n_values:,} density values; its limit is "
                f"{MAX_L1_VALUES:,}: use l2, or fewer terms or bins"
            )
        return density_on_grid(series, self.n_dimensions, n_cells)

    def _average(
        self, rows: np.ndarray | None, distances: np.ndarray, bandwidth: float
    ) -> np.ndarray:
        weights = kernel_weights(distances, bandwidth, self.smoothing.kernel)
        if rows is None:
            return weights @ self.outputs
        averages = np.zeros((len(rows), self.outputs.shape[1]))
        _add_weighted(rows, weights, self.outputs, averages)
        return averages


def kernel_weights(distances: np.ndarray, bandwidth: float, kernel: Kernel) -> np.ndarray:
    """Return weights K(distance / bandwidth) that sum to one along each row (eq. 2.13).

    Where all of a row's would vanish, its nearest entries take the whole weight. That is the limit
    of a narrow kernel, and a density, which the thesis's zero is not.
    """
    nearest = distances.min(axis=1, keepdims=True)
    with np.errstate(over="ignore"):
        if kernel == "gaussian":
            weights = (nearest**2 - distances**2) / bandwidth / (2 * bandwidth)
            np.exp(np.maximum(weights, LEAST_EXPONENT, out=weights), out=weights)
        else:
            triangle = np.maximum(bandwidth - distances, 0)
            weights = np.where(nearest < bandwidth, triangle, distances == nearest)
    return weights / weights.sum(axis=1, keepdims=True)


def validated_bandwidth(
    inputs: np.ndarray,
    outputs: np.ndarray,
    n_dimensions: int,
    smoothing: Smoothing,
    rng: np.random.Generator,
) -> float:
    """Choose the bandwidth on a random tenth of the pairs, predicted from the rest."""
    if len(inputs) == 1:
        return 1.0  # a lone pair is the answer at any bandwidth
    most = min(MOST_HELD_OUT, HELD_OUT_DISTANCES // smoothing.neighbours_among(len(inputs)))
    n_held_out = max(1, min(int(HELD_OUT_FRACTION * len(inputs)), most))
    held_out, rest = np.split(rng.permutation(len(inputs)), [n_held_out])
    smoother = Smoother(inputs[rest], outputs[rest], n_dimensions, smoothing)
    return smoother.best_bandwidth(inputs[held_out], outputs[held_out])


def l2_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the L2 distances between densities, which equal those between their series."""
    difference = np.subtract(first, second, dtype=second.dtype)
    return np.sqrt(np.einsum("ij,ij->i", difference, difference, dtype=float))


def errors_beside_baselines(
    predicted: np.ndarray, inputs: np.ndarray, training_mean: np.ndarray, truths: np.ndarray
) -> Errors:
    """Measure a prediction, the untouched input and the mean training output against `truths`."""
    return Errors(*(l2_distances(guess, truths) for guess in (predicted, inputs, training_mean)))


@kernel
def _add_weighted(
    rows: np.ndarray, weights: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    for query in range(len(rows)):
        for neighbour in range(rows.shape[1]):
            weight, value = weights[query, neighbour], values[rows[query, neighbour]]
            for column in range(len(value)):
                out[query, column] += weight * value[column]
