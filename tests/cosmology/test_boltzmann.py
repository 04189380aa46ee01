import numpy as np
import pytest

from cosmoloom.cosmology.boltzmann import linear_power

PLANCK = {"omega_m": 0.3138, "omega_b": 0.0493, "h": 0.6736, "ns": 0.965}
K = np.geomspace(1e-4, 200, 4000)


def sigma8_of(power):
    x = 8 * K
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    return np.sqrt(np.trapezoid(K**3 * power * window**2, np.log(K)) / (2 * np.pi**2))


def test_the_power_integrates_to_the_sigma8_asked_for():
    assert sigma8_of(linear_power(K, **PLANCK, sigma8=0.7)) == pytest.approx(0.7, rel=1e-3)


def test_plancks_amplitude_gives_its_sigma8_without_the_neutrinos_suppression():
    assert sigma8_of(linear_power(K, **PLANCK, lnA=3.044)) == pytest.approx(0.823, abs=0.005)


def test_the_slope_runs_from_ns_smoothly_towards_ns_less_four():
    slope = np.gradient(np.log(linear_power(K, **PLANCK, sigma8=0.8)), np.log(K))
    assert slope[0] == pytest.approx(0.965, abs=0.01)
    assert 0.965 - 4 < slope[-1] < -2.7
    assert np.abs(np.diff(slope[K > 2])).max() < 0.02


def test_any_shape_will_do_and_the_mean_has_no_power():
    power = linear_power(np.array([[0, 0.1], [1, 0]]), **PLANCK, sigma8=0.8)
    assert (power > 0).tolist() == [[False, True], [True, False]]
