import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from cosmoloom.regions.surrogate.drifting_kernel import DriftingKernel
from cosmoloom.regions.surrogate.gaussian_process import (
    Training,
    fit_process,
    negative_log_evidence,
)

seeds, degrees = st.integers(0, 2**32 - 1), st.sampled_from([1, 2])


def slopes(function, point, step=1e-5):
    """Central differences, with the varied coordinate first."""
    shifts = step * np.eye(len(point))
    return np.array([function(point + s) - function(point - s) for s in shifts]) / (2 * step)


def random_training(rng, degree, n_outputs=1):
    sites, targets = rng.normal(size=(12, 3)), rng.normal(size=(12, n_outputs))
    return Training(sites, targets, rng.random(12), rng.normal(size=(3, 3)), degree)


@given(seeds, degrees)
def test_kernel_derivatives_match_finite_differences(seed, degree):
    rng = np.random.default_rng(seed)
    kernel = DriftingKernel(*rng.random((2, degree + 1)), 0.4 * rng.normal(size=(3, 6)))
    point, sites, weights = rng.normal(size=3), rng.normal(size=(7, 3)), rng.normal(size=(7, 2))

    def jacobian(x):
        return kernel.expand(x[None], sites).jacobian(weights)[0]

    expansion = kernel.expand(point[None], sites)
    assert expansion.values == pytest.approx(kernel(point[None], sites))
    expected = slopes(lambda x: kernel(x[None], sites)[0] @ weights, point)
    assert jacobian(point) == pytest.approx(expected, abs=1e-5)
    expected = slopes(jacobian, point)[:, :, 0]
    assert expansion.hessian(weights[:, 0])[0] == pytest.approx(expected, abs=1e-5)


@given(seeds, degrees, st.integers(1, 5))
def test_the_evidence_has_the_gradient_that_it_states(seed, degree, n_outputs):
    rng = np.random.default_rng(seed)
    training = random_training(rng, degree, n_outputs)
    log_scales = rng.normal(-1, 0.3, 2 * degree + 8)
    expected = slopes(lambda x: negative_log_evidence(x, training)[0], log_scales)
    assert negative_log_evidence(log_scales, training)[1] == pytest.approx(expected, abs=1e-4)


def test_the_evidence_is_a_multivariate_normal_density():
    training, log_scales = random_training(np.random.default_rng(0), 2), np.full(12, -1.0)
    kernel = fit_process(training, start=log_scales, n_steps=0).kernel
    noise = np.exp(-2) * np.diag(1 + training.remoteness**2)
    density = multivariate_normal(cov=kernel(training.sites, training.sites) + noise)
    expected = -density.logpdf(training.targets[:, 0]) - 6 * np.log(2 * np.pi)
    assert negative_log_evidence(log_scales, training)[0] == pytest.approx(expected)


def test_tuning_finds_the_one_parameter_that_bends_a_valley():
    """A general quartic in six parameters has 210 terms; sixty calls are enough for this one."""
    sites, fresh = np.random.default_rng(0).uniform(-1, 1, (2, 60, 6))

    def valley(z):
        return (z[:, 1] - z[:, 0] ** 2) ** 2 + np.sum(z**2, axis=1)

    training = Training(sites, valley(sites)[:, None], np.zeros(60), np.eye(6), 2)
    process = fit_process(training, start=None, n_steps=80)
    errors = process.mean(fresh)[:, 0] - valley(fresh)
    assert np.abs(errors).max() < 0.01
    assert np.mean(np.abs(errors) < 3 * np.sqrt(np.diag(process.covariance(fresh)))) > 0.9
