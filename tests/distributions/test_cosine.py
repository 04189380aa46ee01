import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom import fit_coefficients
from cosmoloom.distributions.cosine import density_on_grid, with_terms
from cosmoloom.distributions.cosine_kernel import _add_quarter_tiles, _add_whole_tiles
from cosmoloom.runtime.errors import InputError


def by_definition(points, n_terms):
    """Eqs. 2.5 and 2.6, one basis function at a time."""
    indices = np.array(list(itertools.product(range(n_terms), repeat=points.shape[1])))
    factors = np.where(indices, np.sqrt(2) * np.cos(np.pi * indices * points[:, None]), 1)
    return factors.prod(axis=2).sum(axis=0) / max(len(points), 1)


@given(
    st.integers(1, 6),
    st.integers(1, 9),
    st.lists(st.sampled_from([0, 1, 2, 15, 16, 17, 130, 600]), max_size=5),
    st.sampled_from([np.float32, np.float64]),
)
def test_ragged_bins_match_the_definition(n_dimensions, n_terms, counts, dtype):
    n_terms = min(n_terms, int(800 ** (1 / n_dimensions)))
    offsets = np.cumsum([0, *counts])
    points = np.random.default_rng(0).random((offsets[-1], n_dimensions)).astype(dtype)
    found = fit_coefficients(points, offsets, n_terms)
    assert found.shape == (len(counts), n_terms**n_dimensions)
    for row, (start, stop) in zip(found, itertools.pairwise(offsets), strict=True):
        expected = by_definition(points[start:stop].astype(float), n_terms)
        np.testing.assert_allclose(row, expected, atol=3e-6)


def test_high_orders_stay_accurate_at_the_walls():
    points = np.array([[0.0], [1e-4], [0.37], [1 - 1e-4], [1.0]])
    expected = [by_definition(point[None], 2000) for point in points]
    np.testing.assert_allclose(fit_coefficients(points, np.arange(6), 2000), expected, atol=2e-6)


def test_rounding_does_not_accumulate_in_a_large_bin():
    found = fit_coefficients(np.full((10**6, 2), 0.123), [0, 10**6], 4)
    np.testing.assert_allclose(found[0], by_definition(np.full((1, 2), 0.123), 4), atol=2e-6)


def test_a_bin_does_not_depend_on_the_others():
    points = np.random.default_rng(1).random((1000, 3))
    together = fit_coefficients(points, [0, 333, 340, 1000], 5)
    assert np.array_equal(together[1:2], fit_coefficients(points[333:340], [0, 7], 5))
    assert np.array_equal(together[2:], fit_coefficients(points, [340, 1000], 5))


def test_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(3)
    points, offsets = rng.random((10**6, 2)), np.sort(rng.integers(10**6, size=40).repeat(2))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    alone = [fit_coefficients(points, ends, 3)[0] for ends in itertools.pairwise(offsets)]
    assert np.array_equal(fit_coefficients(points, offsets, 3), alone)


def test_lists_flat_and_strided_arrays_are_taken():
    points = np.random.default_rng(2).random((20, 4))
    for form, meant in (
        (points.tolist(), points),
        (points[:, 0], points[:, :1]),
        (points[:, ::2], points[:, ::2]),
        (points.astype(">f8"), points),
    ):
        found = fit_coefficients(form, (0, 20), 3)
        np.testing.assert_allclose(found[0], by_definition(meant, 3), atol=1e-6)


@pytest.mark.parametrize(
    ("points", "offsets", "n_terms", "message"),
    [
        ([0.5, 1.5], [0, 2], 3, r"point 1 is \[1.5\]"),
        ([0.5, -1e-9], [0, 2], 3, "point 1"),
        ([[0.5, 0.5], [0.5, np.nan]], [0, 2], 1, "point 1 .*nan"),
        (np.zeros((3, 7)), [0, 3], 2, "D from 1 to 6"),
        ([[0.1], [0.1, 0.2]], [0, 2], 2, "unequal length"),
        (["a"], [0, 1], 2, "real numbers"),
        ([0.5], [0, 2], 2, "number of points"),
        ([0.5, 0.5], [0, 2, 1], 2, "never to fall"),
        ([0.5], [0.0, 1.0], 2, "integers"),
        ([0.5], [0, 1], 0, "n_terms is 0"),
        ([0.5], [0, 1], 2.5, "n_terms is 2.5"),
        (np.zeros((1, 6)), [0, 1], 100, "limits"),
    ],
)
def test_bad_input_is_named(points, offsets, n_terms, message):
    with pytest.raises(InputError, match=message):
        fit_coefficients(points, offsets, n_terms)


def test_a_series_is_summed_and_resized_along_the_right_axes():
    series = np.array([[1, 0.25, 0, 0]])  # 1 + 0.25 phi_1(y)
    centres = (np.arange(4) + 0.5) / 4
    expected = np.tile(1 + 0.25 * np.sqrt(2) * np.cos(np.pi * centres), 4)
    np.testing.assert_allclose(density_on_grid(series, 2, 4)[0], expected)
    np.testing.assert_allclose(density_on_grid(with_terms(series, 3, 2), 2, 4)[0], expected)
    assert with_terms(np.arange(9)[None], 2, 2).tolist() == [[0, 1, 3, 4]]


def test_wide_and_narrow_registers_give_the_same_sums():
    left, right = (np.random.default_rng(n).random((5, n, 16), np.float32) for n in (9, 13))
    wide, narrow = np.zeros((2, 96))
    _add_whole_tiles(left, right, 5, wide)
    _add_quarter_tiles(left, right, 5, narrow)
    np.testing.assert_array_equal(wide, narrow)
    product = np.einsum("gil,gjl->ij", left[:, :8], right[:, :12], dtype=float)  # one row is spare
    np.testing.assert_allclose(wide, product.reshape(2, 4, 3, 4).swapaxes(1, 2).ravel(), rtol=1e-6)
