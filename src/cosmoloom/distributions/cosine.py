"""Orthogonal series density estimates in the cosine basis (Klein 2014, chapter 2).

On [0, 1] the basis is phi_0 = 1 and phi_j = sqrt(2) cos(pi j x). On the unit cube it is the
products of one function per axis (eq. 2.6), and a sample's coefficients are their means (eq. 2.5).
"""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cosmoloom.distributions.cosine_kernel import fit_bins
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.threads import map_pieces

MAX_DIMENSIONS = 6
MAX_TERMS = 2**12
MAX_COEFFICIENTS = 2**24
"""Coefficients of one bin: 16 terms an axis in six dimensions, 256 in three."""

MAX_VALUES = 2**32
"""Coefficients of all bins together, which take 32 GiB."""

PIECE_POINTS = 2**18
"""Points of the whole bins that a thread takes at a time: a millisecond of work or more."""

SCALING_ADVICE = "expected finite values in [0, 1]: scale each axis to the unit interval"


def fit_coefficients(points: ArrayLike, offsets: ArrayLike, n_terms: int) -> np.ndarray:
    """Return the cosine coefficients of each bin's sample.

    Parameters
    ----------
    points
        Shape ``(N, D)``, in [0, 1], with D from 1 to 6. Shape ``(N,)`` means one dimension.
    offsets
        Shape ``(n_bins + 1,)``: bin ``i`` is the rows ``offsets[i]:offsets[i + 1]``.
    n_terms
        Basis functions per axis, the constant included.

    Returns
    -------
    coefficients
        Shape ``(n_bins, n_terms**D)``, in C order of the axes' indices, good to about 1e-6. A bin's
        row depends on its own points alone. An empty bin's is zero; any other starts with 1.
    """
    points = as_points(points)
    offsets = _as_offsets(offsets, len(points))
    n_bins = len(offsets) - 1
    coefficients = np.empty((n_bins, count_coefficients(n_terms, points.shape[1], n_bins)))

    def fit_piece(bins: tuple[int, int]) -> bool:
        first, last = bins
        return fit_bins(points, offsets[first : last + 1], int(n_terms), coefficients[first:last])

    cuts = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], PIECE_POINTS))
    if not all(map_pieces(fit_piece, list(pairwise(sorted({0, *cuts, n_bins}))))):
        row = offsets[0] + first_outside(points[offsets[0] :])
        raise InputError(f"point {row} is {points[row].tolist()}; {SCALING_ADVICE}")
    return coefficients


def cosine_basis(x: ArrayLike, n_terms: int) -> np.ndarray:
    """Return the first `n_terms` basis functions at `x`, along a new last axis."""
    basis = np.sqrt(2) * np.cos(np.pi * np.multiply.outer(x, np.arange(n_terms)))
    basis[..., 0] = 1
    return basis


def density_on_grid(coefficients: np.ndarray, n_dimensions: int, n_cells: int) -> np.ndarray:
    """Sum the series (eq. 2.7) at the centres of a grid with `n_cells` a side.

    `coefficients` is ``(n, T**D)`` and the result ``(n, n_cells**D)``, both in C order.
    """
    centres = (np.arange(n_cells) + 0.5) / n_cells
    basis = cosine_basis(centres, terms_per_axis(coefficients, n_dimensions))
    return transform_axes(coefficients, basis, n_dimensions)


def terms_per_axis(coefficients: np.ndarray, n_dimensions: int) -> int:
    """Return T for coefficients of shape ``(n, T**D)``."""
    return round(coefficients.shape[1] ** (1 / n_dimensions))


def with_terms(coefficients: np.ndarray, n_terms: int, n_dimensions: int) -> np.ndarray:
    """Cut each series short, or extend it with zeros, to `n_terms` an axis."""
    held = terms_per_axis(coefficients, n_dimensions)
    shared = (slice(None), *[slice(min(held, n_terms))] * n_dimensions)
    resized = np.zeros((len(coefficients), *[n_terms] * n_dimensions), coefficients.dtype)
    resized[shared] = coefficients.reshape(len(coefficients), *[held] * n_dimensions)[shared]
    return resized.reshape(len(coefficients), n_terms**n_dimensions)


def transform_axes(rows: np.ndarray, matrix: np.ndarray, n_dimensions: int) -> np.ndarray:
    """Apply `matrix`, ``(m, T)``, along every axis of each row: ``(n, T**D)`` to ``(n, m**D)``."""
    cubes = rows.reshape(len(rows), *[matrix.shape[1]] * n_dimensions)
    for _ in range(n_dimensions):
        cubes = np.tensordot(cubes, matrix, axes=(1, 1))
    return cubes.reshape(len(rows), len(matrix) ** n_dimensions)


def count_coefficients(n_terms: int, n_dimensions: int, n_bins: int) -> int:
    """Return ``n_terms**n_dimensions``, having checked that so many are within the limits."""
    if not isinstance(n_terms, int | np.integer) or not 1 <= n_terms <= MAX_TERMS:
        raise InputError(f"n_terms is {n_terms!r}; expected a whole number from 1 to {MAX_TERMS}")
    count = int(n_terms) ** n_dimensions
    if count > MAX_COEFFICIENTS or count * n_bins > MAX_VALUES:
        raise InputError(
            f"{n_terms} terms in {n_dimensions} dimensions make {count:,} coefficients for each of "
            f"{n_bins:,} bins; the limits are {MAX_COEFFICIENTS:,} a bin and {MAX_VALUES:,} in "
            "all: lower n_terms or fit fewer bins at once"
        )
    return count


def as_points(values: ArrayLike) -> np.ndarray:
    """Return a sample as a contiguous ``(N, D)`` array of single or double precision."""
    try:
        points = np.asarray(values)
    except ValueError:
        raise InputError("points have rows of unequal length; expected shape (N, D)") from None
    if points.dtype.kind not in "fiu":
        raise InputError(f"points have type {points.dtype}; expected real numbers in [0, 1]")
    if points.ndim == 1:
        points = points[:, np.newaxis]
    if points.ndim != 2 or not 1 <= points.shape[1] <= MAX_DIMENSIONS:
        raise InputError(
            f"points have shape {points.shape}; expected (N, D), one row a point, "
            f"with D from 1 to {MAX_DIMENSIONS}"
        )
    return np.ascontiguousarray(points, np.float32 if points.dtype == np.float32 else np.float64)


def first_outside(points: np.ndarray) -> int:
    """Return the first row that is not in the unit cube."""
    return int(np.argmin(((points >= 0) & (points <= 1)).all(axis=1)))


def _as_offsets(values: ArrayLike, n_points: int) -> np.ndarray:
    offsets = np.asarray(values)
    if offsets.ndim != 1 or not len(offsets) or offsets.dtype.kind not in "iu":
        raise InputError(
            f"offsets have shape {offsets.shape} and type {offsets.dtype}; "
            "expected n_bins + 1 integers, such as [0, len(points)] for one bin"
        )
    if offsets[0] < 0 or offsets[-1] > n_points or (offsets[1:] < offsets[:-1]).any():
        raise InputError(
            f"offsets are {np.array2string(offsets, threshold=6)}; expected them never to fall, "
            f"and to lie from 0 to {n_points}, the number of points: accumulate the bins' counts"
        )
    return np.ascontiguousarray(offsets, np.int64)
