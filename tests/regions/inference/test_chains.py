"""The sampler and its proposals, on densities whose moments and integrals are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import halfnorm, kstest, norm

from cosmoloom.regions.inference.chains import N_WALKERS, effective_sizes, sample
from cosmoloom.regions.inference.marginals import marginal, profile_shift
from cosmoloom.regions.inference.proposal import fit_proposal
from cosmoloom.regions.inference.reweighting import reweighted


def test_a_thin_valley_is_followed_into_its_tails():
    def straightened(x):
        return x - np.outer(4 * x[:, 0] ** 2, [0, 1, 0])

    rng = np.random.default_rng(0)
    walkers = 0.5 * rng.normal(size=(N_WALKERS, 3))
    draws = sample(lambda x: norm.logpdf(straightened(x)).sum(axis=1), walkers, 10_000, rng)
    assert draws.effective_size >= 5000
    assert draws.points.std(axis=0) == pytest.approx([1, 33**0.5, 1], rel=0.06)
    assert abs(draws.log_integral) < 3 * draws.log_integral_error < 0.03


def test_a_ring_needs_the_mixture():
    rng = np.random.default_rng(0)
    walkers = rng.normal(size=(N_WALKERS, 2))
    draws = sample(lambda x: norm.logpdf(np.hypot(*x.T), 1, 0.03), walkers, 4000, rng)
    assert kstest(np.arctan2(*draws.points.T), "uniform", (-np.pi, 2 * np.pi)).statistic < 0.03
    assert draws.log_integral == pytest.approx(np.log(2 * np.pi), abs=0.03)


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_the_effective_size_of_an_autoregressive_chain(memory):
    chains = np.random.default_rng(0).normal(size=(200, 1000, 1))
    for step in range(1, len(chains)):
        chains[step] = memory * chains[step - 1] + np.sqrt(1 - memory**2) * chains[step]
    expected = chains.size * (1 - memory) / (1 + memory)
    assert effective_sizes(chains) == pytest.approx(expected, rel=0.15)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.floats(-2, 2), st.floats(0, 6), st.integers(0, 99))
def test_a_proposal_is_normalised_and_draws_from_its_own_density(bend, gap, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(3000, 2))
    points[:, 1] += bend * points[:, 0] ** 2 + gap * rng.integers(2, size=3000)
    proposal = fit_proposal(points[None], split=True)
    drawn = proposal.draw(40_000, rng)
    in_square = np.all(np.abs(drawn) < 1, axis=1)
    axis = np.linspace(-0.99, 0.99, 100)
    grid = np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2)
    assert 4 * np.exp(proposal.log_density(grid)).mean() == pytest.approx(
        in_square.mean(), abs=0.01
    )


def test_the_marginal_of_a_half_gaussian():
    found = marginal(halfnorm.ppf((np.arange(20_000) + 0.5) / 20_000))
    assert (found.mean, found.std) == pytest.approx((halfnorm.mean(), halfnorm.std()), abs=1e-3)
    assert (found.lower_95, found.upper_95) == pytest.approx((0.0627, 1.96), abs=1e-3)
    assert found.credible_95 == pytest.approx(halfnorm.interval(0.95), abs=2e-3)


def test_a_volume_effect_shifts_the_posterior_and_a_wall_does_not():
    shares, values = (np.arange(9999) + 0.5) / 9999, np.linspace(-4, 4, 81)
    assert profile_shift(norm.ppf(shares, -0.5), values, values**2) == pytest.approx(-0.5, abs=0.01)
    assert abs(profile_shift(halfnorm.ppf(shares), values[40:], values[40:] ** 2)) < 0.01


def test_samples_in_a_false_dip_are_found_and_dropped():
    def truer(points):
        calls.append(len(points))
        return np.sum(points**2, axis=1)

    rng, calls = np.random.default_rng(0), []
    points = rng.normal(size=(10_000, 3))
    chi2 = truer(points) + 0.05 * rng.normal(size=10_000)
    assert reweighted(points, chi2, truer, 10_000, 0, rng) is None and sum(calls[1:]) == 300
    points[-50:, 0] += 9  # half a per cent, none of them among the first
    mended = reweighted(points, chi2, truer, 10_000, 0, rng)
    assert points[mended.rows].std(axis=0) == pytest.approx(1, abs=0.02)
    assert mended.log_change == pytest.approx(np.log(0.995), abs=0.003)


def test_samples_whose_chi2_errs_beyond_its_noise_get_the_truer_one():
    def truer(points):
        return np.sum(points**2, axis=1)

    rng = np.random.default_rng(0)
    points = rng.normal(size=(8000, 3))
    points[:, 0] += 0.1
    chi2 = truer(points - [0.1, 0, 0])
    assert reweighted(points, chi2, truer, 4000, 0.2, rng) is None
    mended = reweighted(points, chi2, truer, 4000, 0, rng)
    assert len(mended.rows) == 8000 and mended.rows.max() < 4000
    np.testing.assert_allclose(mended.chi2, truer(points[mended.rows]))
    assert points[mended.rows, 0].mean() == pytest.approx(0, abs=0.04)
