import numpy as np
import pytest

from benchmarks import toys


@pytest.mark.parametrize(
    "toy",
    [
        toys.gaussian(2, condition=30),
        toys.banana(2, bend=0.5),
        toys.banana(2, bend=0.1),
        toys.separate_modes(2, n_modes=3, half_width=40, depth_spread=4),
        toys.well_in_plateau(2, width=0.05),
    ],
)
def test_stated_intervals_are_those_of_a_fine_grid(toy):
    axes = [np.linspace(low, high, 900) for low, high in toy.bounds]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    inside = grid[toy.chi2(grid) <= 6]
    errors = np.column_stack([inside.min(axis=0), inside.max(axis=0)]) - toy.intervals(6)
    assert np.all(np.abs(errors.T) < np.ptp(toy.bounds, axis=1) / 300)


def test_a_third_fails_and_the_region_does_not():
    toy = toys.with_failing_third(toys.gaussian(), seed=3)
    rng = np.random.default_rng(1)
    assert np.isnan(toy.chi2(rng.uniform(*toy.bounds.T, (9000, 6)))).mean() == pytest.approx(
        1 / 3, abs=0.03
    )
    assert np.isfinite(toy.chi2(rng.uniform(*toy.intervals(12.59).T, (9000, 6)))).all()
