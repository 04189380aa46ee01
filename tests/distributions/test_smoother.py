import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.distributions.cosine import cosine_basis
from cosmoloom.distributions.smoother import Smoother, Smoothing, kernel_weights

KERNELS = {"gaussian": lambda x: np.exp(-(x**2) / 2), "triangle": lambda x: np.maximum(1 - x, 0)}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("distance", ["l2", "l1"])
@pytest.mark.parametrize("k", [4, 500, "all"])
def test_predictions_follow_equation_2_13(k, distance, kernel):
    rng = np.random.default_rng(0)
    inputs, outputs, query = rng.normal(size=(30, 5)), rng.normal(size=(30, 7)), rng.normal(size=5)
    differences = (inputs - query) @ cosine_basis((np.arange(4000) + 0.5) / 4000, 5).T
    power = 2 if distance == "l2" else 1
    distances = (abs(differences) ** power).mean(axis=1) ** (1 / power)
    nearest = distances.argsort()[: None if k == "all" else k]
    expected = np.average(outputs[nearest], axis=0, weights=KERNELS[kernel](distances[nearest] / 3))
    found = Smoother(inputs, outputs, 1, Smoothing(k, distance, kernel)).predict(query[None], 3.0)
    np.testing.assert_allclose(found[0], expected, atol=1e-9 if distance == "l2" else 2e-3)


@given(st.floats(1e-300, 1e-3), st.sampled_from(list(KERNELS)))
def test_the_nearest_input_takes_the_weight_when_all_underflow(bandwidth, kernel):
    weights = kernel_weights(np.array([[50.0, 40.0, 60.0]]), bandwidth, kernel)
    np.testing.assert_allclose(weights, [[0, 1, 0]], atol=1e-40)


def test_validation_smooths_noise_but_not_signal():
    rng = np.random.default_rng(1)
    inputs = rng.random((600, 2))

    def best(outputs):
        smoother = Smoother(inputs[:500], outputs[:500], 1, Smoothing("all"))
        return smoother.best_bandwidth(inputs[500:], outputs[500:])

    assert best(rng.normal(size=(600, 8))) > 4 * best(np.sin(20 * inputs))
