import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from cosmoloom.emulation.transport.features import Features, Surroundings, View
from cosmoloom.emulation.transport.network import fit_network
from cosmoloom.emulation.transport.particles import PARTICLE
from cosmoloom.emulation.transport.passes import standard_normals
from cosmoloom.emulation.transport.relocation import Bins
from cosmoloom.emulation.transport.splines import fit_splines
from cosmoloom.snapshots.snapshot import nearest_image


def random_particles(n, side, seed=0):
    rng = np.random.default_rng(seed)
    particles = np.zeros(n, PARTICLE)
    particles["id"], particles["position"] = np.arange(n), rng.uniform(0, side, (n, 3))
    particles["velocity"], particles["move"] = rng.normal(size=(2, n, 3))
    return particles


def test_splines_equal_the_sum_over_cells_of_scipys_basis():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 12, (40, 3)).astype(np.float32)
    channels = rng.normal(size=(40, 8)).astype(np.float32)
    box = {"side": 12.0, "low": np.zeros(3), "high": np.full(3, 12.0)}
    found = fit_splines(points, channels, scale=2.0, **box).evaluate(points)

    basis = BSpline.basis_element([-1.5, -0.5, 0.5, 1.5], extrapolate=False)
    distances = nearest_image(points.T[..., None] / 2 - (np.arange(6) + 0.5), 6)
    values, slopes = np.nan_to_num(basis(distances)), np.nan_to_num(basis(distances, nu=1))
    kernels = values @ values.transpose(0, 2, 1)
    np.testing.assert_allclose(found[:, 0], kernels.prod(axis=0) @ channels, atol=1e-5)
    for axis in range(3):
        derivative = slopes[axis] @ values[axis].T * np.delete(kernels, axis, 0).prod(axis=0)
        np.testing.assert_allclose(found[:, 1 + axis], derivative @ channels, atol=1e-5)


def test_features_turn_with_the_box_and_ignore_its_motion():
    particles, view = random_particles(2000, 12), View(0.0, (1.0, 2.0))
    turn = np.array([[0, 0, -1], [1, 0, 0], [0, 1, 0]], np.float32)
    turned = particles.copy()
    for name in "position", "velocity", "move":
        turned[name] = particles[name] @ turn.T
    turned["velocity"] += [3, -2, 1]

    before, after = (Surroundings(p, view, 12).features(slice(None)) for p in (particles, turned))
    np.testing.assert_allclose(after.scalars, before.scalars, atol=2e-3)
    np.testing.assert_allclose(after.vectors, turn @ before.vectors, atol=2e-3)


@given(side=st.floats(12, 40), per_side=st.integers(1, 4), rewind=st.sampled_from([0.0, 0.45]))
def test_a_bin_with_its_margin_gives_the_whole_boxs_features(side, per_side, rewind):
    particles, view, bins = (
        random_particles(1500, side),
        View(rewind, (0.7, 2.8)),
        Bins(side, per_side),
    )
    whole = Surroundings(particles, view, side).features(slice(None))
    rows, numbers = bins.within_margin(view.points(particles, side), view.margin(side))

    owners = []
    for number in range(bins.n_bins):
        filed = particles[rows[numbers == number]]
        filed, n_own = bins.own_first(number, filed, view.points(filed, side))
        own = Surroundings(filed, view, side, corners=bins.corners(number)).features(slice(n_own))
        owners += filed["id"][:n_own].tolist()
        np.testing.assert_allclose(own.vectors, whole.vectors[..., filed["id"][:n_own]], atol=1e-3)
    assert sorted(owners) == list(range(1500))


def test_the_network_finds_a_known_mean_and_spread():
    rng = np.random.default_rng(0)
    scalars = rng.uniform(-1, 1, (2, 20_000)).astype(np.float32)
    vectors = rng.normal(size=(2, 3, 20_000)).astype(np.float32)
    mean, spread = abs(scalars[0]) * vectors[0] - 2 * vectors[1], 0.2 * np.exp(scalars[1])
    targets = (mean + spread * rng.normal(size=mean.shape)).T.astype(np.float32)
    features = Features(5 * scalars + 3, 10 * vectors)

    estimate = fit_network(features, targets, rng).predict(features)
    assert np.std(estimate.mean - mean) < 0.05
    assert np.median(abs(estimate.spread / spread - 1)) < 0.15


def test_draws_are_standard_independent_and_keyed_by_id():
    ids = np.arange(100_000) + 2**40
    noise = standard_normals(ids, 0)
    others = standard_normals(ids + 1, 0), standard_normals(ids, 1), standard_normals(ids, 2)
    np.testing.assert_allclose(np.cov(np.vstack([noise, *others])), np.eye(24), atol=0.02)
    assert noise.mean() == pytest.approx(0, abs=0.01)
    np.testing.assert_array_equal(standard_normals(ids[::-7].copy(), 0), noise[:, ::-7])
