import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cosmoloom.distributions.neighbours import NeighbourIndex
from cosmoloom.runtime.errors import InputError


@given(
    st.sampled_from([1, 5, 64, 65, 700]),
    st.sampled_from([0, 1, 6, 300]),
    st.sampled_from([1, 3, 64]),
    st.sampled_from([1e-30, 1.0, 1e30]),
    st.sampled_from(["scan", "tree"]),
)
def test_neighbours_are_those_of_a_full_sort(n_points, n_queries, n_dimensions, scale, method):
    vectors = scale * np.random.default_rng(0).normal(50, 1, (n_points + n_queries, n_dimensions))
    points, queries, k = vectors[:n_points], vectors[n_points:], min(n_points, 10)
    distances = cdist(queries, points)
    found = NeighbourIndex(points, method=method).query(queries, k)
    assert np.array_equal(found.indices, distances.argsort(axis=1)[:, :k])
    np.testing.assert_allclose(found.distances, np.sort(distances, axis=1)[:, :k], rtol=1e-10)


def test_a_scan_resolves_what_single_precision_cannot():
    rng = np.random.default_rng(1)
    points = rng.choice([-1.0, 1.0], (500, 1)) + 1e-9 * rng.normal(size=(500, 16))
    found = NeighbourIndex(points, method="scan").query(points, 4)
    assert np.array_equal(found.indices, cdist(points, points).argsort(axis=1)[:, :4])


def test_equally_near_points_come_in_row_order():
    found = NeighbourIndex(np.ones((200, 9)), method="scan").query(np.ones((1, 9)), 3)
    assert found.indices.tolist() == [[0, 1, 2]]


def test_a_tree_serves_few_dimensions_and_a_scan_many():
    points = np.random.default_rng(2).random((20_000, 64))
    assert NeighbourIndex(points[:, :3]).method == "tree"
    assert NeighbourIndex(points).method == "scan"


@pytest.mark.parametrize(
    ("points", "queries", "k", "message"),
    [
        (np.zeros((0, 2)), np.zeros((1, 2)), 1, "at least one"),
        (np.zeros((3, 2)), np.zeros((1, 3)), 1, "3 columns"),
        (np.zeros((3, 2)), np.zeros((1, 2)), 4, "1 to 3"),
        (np.zeros((3, 2)), np.full((1, 2), np.nan), 1, "NaN"),
    ],
)
def test_bad_input_is_named(points, queries, k, message):
    with pytest.raises(InputError, match=message):
        NeighbourIndex(points).query(queries, k)
