import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from cosmoloom.regions.surrogate.growing_tree import GrowingTree
from cosmoloom.regions.surrogate.neighbour_process import NeighbourProcess


def fitted(points, values, **options):
    process = NeighbourProcess(points.shape[1], len(points), **options)
    process.add(points, values)
    process.calibrate()
    return process


@given(
    d=st.integers(1, 8),
    n=st.integers(1, 700),
    n_batches=st.integers(1, 40),
    k=st.integers(1, 50),
    layout=st.sampled_from(["uniform", "sorted", "repeated", "identical"]),
)
def test_the_tree_finds_the_same_neighbours_as_brute_force(d, n, n_batches, k, layout):
    rng = np.random.default_rng(n)
    points, queries = rng.random((n, d)), rng.uniform(-1, 2, (20, d))
    points = {
        "uniform": points,
        "sorted": np.sort(points, axis=0),
        "repeated": points.round(1),
        "identical": 0 * points,
    }[layout]
    tree = GrowingTree(d, n)
    for batch in np.array_split(points, n_batches):
        tree.add(batch)
    found, distances = tree.nearest(queries, k), cdist(queries, points)
    assert all(len(set(row)) == min(k, n) for row in found)
    expected = np.sort(distances, axis=1)[:, :k]
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), expected, atol=1e-6)


def test_a_full_tree_refuses_more_points():
    with pytest.raises(ValueError, match="at most 3"):
        GrowingTree(2, 3).add(np.zeros((4, 2)))


def test_a_prediction_is_scikit_learns_on_the_same_neighbours():
    rng = np.random.default_rng(0)
    points, queries = rng.random((300, 3)), rng.random((5, 3))
    values = np.sin(5 * points).sum(axis=1)
    process = fitted(points, values, n_neighbours=12)
    for query, mean, std in zip(queries, *process.predict(queries), strict=True):
        distances = np.linalg.norm(points - query, axis=1)
        near = np.argsort(distances)[:12]
        radius, average = distances[near[-1]], values[near].mean()
        peer = GaussianProcessRegressor(Matern(10 * radius, nu=2.5), alpha=1e-13, optimizer=None)
        shift, spread = peer.fit(points[near], values[near] - average).predict([query], True)
        assert mean == pytest.approx(average + shift[0], abs=1e-7)
        assert std == pytest.approx(process.amplitude * radius**2 * spread[0], rel=1e-4)


def test_the_predictive_interval_covers_95_percent_of_fresh_points():
    rng = np.random.default_rng(1)
    points = rng.random((6000, 4))
    values = np.sin(4 * points).prod(axis=1)
    mean, std = fitted(points[:3000], values[:3000]).predict(points[3000:])
    assert np.mean(np.abs(mean - values[3000:]) < 1.96 * std) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("width", [1, 1e-4])
def test_a_quadratic_is_followed_at_any_scale(width):
    points = np.random.default_rng(2).normal(size=(2200, 6))
    chi2 = np.sum(points**2, axis=1)
    unit = 0.5 + 0.1 * width * points
    mean = fitted(unit[:2000], chi2[:2000]).predict(unit[2000:]).mean
    assert np.median(np.abs(mean - chi2[2000:])) < 0.05


def test_failed_points_are_left_out_and_mark_their_surroundings():
    points = np.linspace(0, 1, 11)[:, None]
    values = np.where(points[:, 0] > 0.75, np.nan, 3 * points[:, 0])
    mean = fitted(points, values).predict(np.array([[0.35], [0.72], [0.78]])).mean
    np.testing.assert_allclose(mean, [1.05, 2.16, np.nan], atol=1e-3)
