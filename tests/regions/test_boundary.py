import numpy as np
import pytest

from cosmoloom import map_region
from cosmoloom.regions.intervals.boundary import extremes


def test_an_end_round_a_bend_and_beyond_a_dip_is_reached_from_the_best_fit_alone():
    def residuals(p):
        return [(p[1] - p[0] ** 2) / 0.2, 1.5 * p[0] * (p[0] - 2), p[0] / 2]

    region = map_region(residuals, [[-2, 4], [-2, 9]], n_probes=0)
    patch = region._patches(None)[0]
    best = patch.inside[[patch.surrogate.rise(patch.inside).argmin()]]
    ends = extremes(patch._replace(inside=best), np.random.default_rng(0), n_starts=8)
    x = np.linspace(-2, 4, 6001)
    exact = x[(1.5 * x * (x - 2)) ** 2 + x**2 / 4 < 5.991][[0, -1]]
    assert region.box.from_cube(ends[0])[:, 0] == pytest.approx(exact, abs=0.02)
