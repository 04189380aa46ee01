"""What a result computes from its surrogates, against closed forms."""

import pickle

import numpy as np
import pytest
from scipy.stats import kstest, truncnorm

from benchmarks import toys
from cosmoloom import InputError, map_region

BEND = 0.5
BANANA = toys.banana(3, bend=BEND)
CENTRES, WIDTHS, FLOORS = np.array([[-20.0, 5.0], [25.0, -10.0]]), np.array([1.0, 2.0]), [0, 2]


def two_modes(x):
    return np.min(np.sum((x[..., None, :] - CENTRES) ** 2, axis=-1) / WIDTHS**2 + FLOORS, axis=-1)


@pytest.fixture(scope="module", params=["chi2", "residuals"])
def banana(request):
    return map_region(getattr(BANANA, request.param), BANANA.bounds + 3)


@pytest.fixture(scope="module")
def pair():
    return map_region(two_modes, [[-50, 50], [-50, 50]])


def least_over_x0(x1):
    """The banana's profile in x1, whose minimum splits in two beyond 1 / (2 bend)."""
    return np.where(x1 < 1 / (2 * BEND), x1**2, x1 / BEND - 1 / (4 * BEND**2))


def test_profile_curves(banana):
    x0, rise = banana.profile(0)
    assert rise == pytest.approx(x0**2, abs=0.05)
    x1, rise = banana.profile(1)
    assert rise == pytest.approx(least_over_x0(x1), abs=0.05)
    assert min(rise[0], rise[-1]) > banana.delta_chi2


def test_two_dimensional_profiles(banana):
    x, y, rise = banana.profile_2d(1, 2, n_points=50)
    exact = least_over_x0(x) + y[:, None] ** 2
    assert rise[exact < 8] == pytest.approx(exact[exact < 8], abs=0.05)


def test_a_profile_takes_the_better_of_two_walls():
    region = map_region(
        lambda x: (x[0] - x[1]) ** 2 + 0.3 * x[1] - 1.5 * x[1] ** 2, [[-20, 30], [-1, 1]]
    )
    x, rise = region.profile(0)
    exact = np.minimum((x + 1) ** 2, (x - 1) ** 2 + 0.6)
    assert rise == pytest.approx(exact, abs=0.03)


def test_the_interval_of_a_derived_quantity(banana):
    straightened = banana.derived_extent(lambda p: p[:, 1] - BEND * p[:, 0] ** 2 + p[:, 2], 4)
    assert straightened.ends == pytest.approx([-(8**0.5), 8**0.5], abs=0.02)
    assert not straightened.at_wall.any()


def test_a_derived_end_is_on_a_wall_only_through_parameters_that_it_uses():
    region = map_region(lambda x: x + np.array([1, 0]), [[0, 9], [-9, 9]])
    assert region.derived_extent(lambda p: np.exp(p[:, 0])).at_wall.tolist() == [True, False]
    assert region.derived_extent(lambda p: p[:, 1] ** 3).at_wall.tolist() == [False, False]


def test_posterior_samples_follow_the_bend(banana):
    points, chi2 = banana.posterior_samples(6000)
    for column in BANANA.residuals(points).T:
        assert kstest(column, "norm").statistic < 0.035
    assert np.median(np.abs(chi2 - BANANA.chi2(points))) < 0.02


def test_posterior_samples_stop_at_a_wall():
    points, _ = map_region(lambda x: x, [[1, 9], [-9, 8]]).posterior_samples(6000)
    assert kstest(points[:, 0], truncnorm(1, 9).cdf).statistic < 0.03


def test_modes_are_sampled_by_their_evidence(pair):
    masses = WIDTHS**2 * np.exp(-np.array(FLOORS) / 2)
    share = np.mean(pair.posterior_samples().points[:, 0] > 0)
    assert share == pytest.approx(masses[1] / masses.sum(), abs=0.02)


def test_each_mode_has_its_own_intervals_until_the_level_drops_below_it(pair):
    assert pair.modes == pytest.approx(CENTRES, abs=0.1)
    assert pair.mode_chi2 == pytest.approx(FLOORS, abs=0.005)
    assert pair.extent(3, mode=1).ends == pytest.approx(np.array([[23, 27], [-12, -8]]), abs=0.02)
    assert np.isnan(pair.extent(1, mode=1).ends).all()
    assert pair.intervals(1) == pytest.approx(np.array([[-21, -19], [4, 6]]), abs=0.02)


def test_a_profile_climbs_the_ridge_between_modes(pair):
    x, rise = pair.profile(0)
    exact = np.min((x[:, None] - CENTRES[:, 0]) ** 2 / WIDTHS**2 + FLOORS, axis=1)
    assert rise.max() > 100 and rise == pytest.approx(exact, rel=0.01, abs=0.01)


def test_contours_of_several_modes_enclose_the_right_ground(pair):
    x, y, rise = pair.profile_2d(0, 1)
    exact = two_modes(np.stack(np.meshgrid(x, y), axis=-1))
    clear = np.abs(exact - 5.99) > 0.05
    assert np.array_equal((rise < 5.99)[clear], (exact < 5.99)[clear])


def test_spread_points_start_at_the_best_fit_and_fill_every_mode(pair):
    points = pair.spread_points(12)
    assert points[0] == pytest.approx(pair.best_fit)
    assert two_modes(points).max() < pair.delta_chi2 + 0.05
    assert 3 <= np.sum(points[:, 0] > 0) <= 9
    assert np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1].min() > 1


def test_far_from_the_region_predictions_follow_the_calls():
    toy = toys.well_in_plateau(2, width=0.02)
    region = map_region(toy.chi2, toy.bounds)
    points = np.random.default_rng(0).random((2000, 2))
    predicted, exact = region.predict(points), toy.chi2(points)
    assert np.median(predicted) == pytest.approx(50, rel=0.2)
    assert predicted[exact > 7].min() > region.delta_chi2


def test_residuals_are_predicted_only_where_there_were_any(banana):
    points = np.array([[1.0, 1.0, -1.0], [-2.0, 2.0, 0.0]])
    if banana.best.residuals is None:
        with pytest.raises(InputError, match="no residuals"):
            banana.predict_residuals(points)
    else:
        assert banana.predict_residuals(points) == pytest.approx(BANANA.residuals(points), abs=0.01)


def test_shapes_and_levels_are_checked(pair):
    assert pair.predict(CENTRES[1]) == pytest.approx([2], abs=0.01)
    assert pair.predict(np.empty((0, 2))).shape == (0,)
    assert pair.intervals(0) == pytest.approx(np.tile(CENTRES[0], (2, 1)).T, abs=0.1)
    with pytest.raises(InputError, match=r"expected \(n, 2\)"):
        pair.predict(np.zeros((4, 3)))
    with pytest.raises(InputError, match="delta_chi2"):
        pair.intervals(-1)


def test_a_result_can_be_sent_to_another_process(pair):
    assert np.array_equal(pickle.loads(pickle.dumps(pair)).intervals(5), pair.intervals(5))
