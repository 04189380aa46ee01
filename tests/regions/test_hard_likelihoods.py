"""Shelves, long valleys, very precise data, noise and steps."""

import numpy as np
import pytest

from benchmarks import hard_problems as hard
from cosmoloom import map_region

BOX = np.array([[-9.0, 7.0], [-6.0, 11.0]])
TWO_SIGMA = np.array([[-2, 2], [-2, 2]])


def shelf(x):
    """A thin bent valley whose floor, ``5.5 tanh(x0)^2 + (x0 / 12)^2``, stays just under 5.99."""
    return np.array([5.5**0.5 * np.tanh(x[0]), x[0] / 12, (x[1] - np.sin(x[0] / 3)) / 0.2])


@pytest.mark.parametrize("as_vector", [False, True])
def test_a_shelf_is_followed_to_its_far_end_and_its_curve_has_no_false_dip(as_vector):
    function = shelf if as_vector else lambda x: np.sum(shelf(x) ** 2)
    region = map_region(function, [[-3, 15], [-4, 5]], 5.99)
    assert region.converged
    assert region.intervals()[0, 1] == pytest.approx(12 * 0.49**0.5, abs=0.15)
    x, rise = region.profile(0)
    exact = 5.5 * np.tanh(x) ** 2 + (x / 12) ** 2
    assert rise[exact < 5.99] == pytest.approx(exact[exact < 5.99], abs=0.1)


@pytest.mark.parametrize("name", ["two close decays", "saturation"])
def test_long_valleys_agree_with_direct_fits(name):
    problem = hard.VALLEYS[name](np.random.default_rng(0))
    region = map_region(problem.residuals, problem.bounds)
    assert region.converged and not region.noise
    assert problem.end_error(region) < 1


@pytest.mark.parametrize("as_vector", [False, True])
def test_data_good_to_twelve_digits_give_the_linear_errors(as_vector):
    t, truth = np.linspace(0, 4, 20), np.array([3.0, 0.8])

    def residuals(x):
        return (x[0] * np.exp(-x[1] * t) - 3 * np.exp(-0.8 * t)) / 1e-12

    function = residuals if as_vector else lambda x: np.sum(residuals(x) ** 2)
    region = map_region(function, [[0, 10], [0, 5]])
    slopes = np.array([1 + 0 * t, -3 * t]) * np.exp(-0.8 * t)
    sigma = 1e-12 * np.sqrt(np.diag(np.linalg.inv(slopes @ slopes.T)))
    assert region.converged
    ends = (region.intervals(4) - truth[:, None]) / sigma[:, None]
    assert ends == pytest.approx(TWO_SIGMA, abs=0.05)


def test_data_too_precise_for_the_box_are_not_called_converged():
    region = map_region(
        lambda x: (x - [0.3, 0.6]) / 1e-12, [[0, 1e5], [0, 1]], start=[0.3, 0.6], steps=[1e-9, 1e-9]
    )
    ends = (region.intervals(4) - [[0.3], [0.6]]) / 1e-12
    assert not region.converged or ends == pytest.approx(TWO_SIGMA, abs=0.05)


@pytest.mark.parametrize(
    ("function", "noise"),
    [
        (lambda x: x @ x + 0.1 * hard.jitter(x), 0.1),
        (lambda x: x @ x + hard.jitter(x), 1.0),
        (lambda x: 0.4 * np.round(x @ x / 0.4), 0.4 / 12**0.5),
        (lambda x: x + 0.03 * np.array([hard.jitter(x), hard.jitter(-x)]), 0.1),
    ],
    ids=["slight", "heavy", "staircase", "in residuals"],
)
def test_noise_is_measured_and_averaged_down(function, noise):
    region = map_region(function, BOX)
    assert region.converged and "noisy" in region.stop_reason
    assert region.noise == pytest.approx(noise, rel=0.4)
    assert region.intervals(4) == pytest.approx(TWO_SIGMA, abs=0.04 + 0.1 * noise)


def test_a_search_that_fails_names_the_direction():
    def wild_on_one_side(x):
        return x @ x + max(x[1] - 1.2, 0) ** 3 * np.sin(30 * x[0])

    region = map_region(wild_on_one_side, BOX, max_evaluations=100, names=["a", "b"])
    assert not region.converged and not region.noise
    assert "in which b rises:" in region.stop_reason
