import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from cosmoloom.regions.surrogate.newton import Taylor, minimise


@given(st.integers(0, 2**32 - 1), st.integers(2, 8), st.booleans())
def test_correlated_quadratics_against_walls_match_bounded_least_squares(seed, d, hold_first):
    rng = np.random.default_rng(seed)
    design = np.geomspace(1, 100, d)[:, None] * rng.normal(size=(d, d))
    data, hessian = design @ rng.uniform(-0.5, 1.5, d), design.T @ design

    def objective(points, _):
        residuals = points @ design.T - data
        hessians = np.tile(hessian, (len(points), 1, 1))
        return Taylor(np.sum(residuals**2, axis=1) / 2, residuals @ design, hessians)

    starts, fixed = rng.random((4, d)), (np.arange(d) == 0) & hold_first
    starts[:, 0] = 0.3
    points, values = minimise(objective, starts, hessian, tolerance=1e-10, fixed=fixed)
    rest = data - design[:, fixed] @ starts[0, fixed]
    expected = lsq_linear(design[:, ~fixed], rest, (0, 1), method="bvls", tol=1e-14).cost
    assert values == pytest.approx(np.full(4, expected), rel=1e-6, abs=1e-6)
    assert np.all((points >= 0) & (points <= 1)) and np.all(points[:, fixed] == 0.3)


def test_a_start_beside_a_maximum_rolls_down_its_own_side():
    def double_well(points, _):
        x = 4 * points - 2
        return Taylor((x[:, 0] ** 2 - 1) ** 2, 16 * x * (x**2 - 1), 64 * (3 * x[:, None] ** 2 - 1))

    points, _ = minimise(double_well, np.array([[0.49], [0.51]]), np.eye(1), tolerance=1e-12)
    assert points[:, 0] == pytest.approx([0.25, 0.75])
