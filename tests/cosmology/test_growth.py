import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from cosmoloom.cosmology import growth


@given(omega_m=st.floats(0.1, 1.0), a=st.floats(0.05, 1.0))
def test_growth_solves_the_equations_of_first_and_second_order(omega_m, a):
    def slopes(log_a, state):
        first, first_slope, second, second_slope = state
        matter = omega_m / (omega_m + (1 - omega_m) * np.exp(3 * log_a))
        friction = 2 - 1.5 * matter
        return (
            first_slope,
            1.5 * matter * first - friction * first_slope,
            second_slope,
            1.5 * matter * (second - first**2) - friction * second_slope,
        )

    start = 1e-3
    initial = start, start, -3 / 7 * start**2, -6 / 7 * start**2
    solution = solve_ivp(slopes, np.log([start, a]), initial, rtol=1e-9, atol=1e-15)
    first, first_slope, second, second_slope = solution.y[:, -1]

    assert growth.growth_factor(a, omega_m) == pytest.approx(first, rel=1e-6)
    assert growth.growth_rate(a, omega_m) == pytest.approx(first_slope / first, rel=1e-6)
    assert growth.second_order_growth_ratio(a, omega_m) == pytest.approx(second / first**2, 0.01)
    assert growth.second_order_growth_rate(a, omega_m) == pytest.approx(second_slope / second, 0.02)


def test_the_velocity_of_a_matter_only_universe():
    assert growth.velocity_per_displacement(0.25, 1.0) == pytest.approx(100 / 0.25**0.5)
