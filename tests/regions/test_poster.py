import numpy as np
import pytest

from benchmarks import toys
from cosmoloom.regions.calls.evaluations import in_process
from cosmoloom.regions.search.poster import poster_search
from cosmoloom.runtime.errors import InputError

BOX = [[-10, 10], [-10, 10]]
LEVEL = 5.991


def bowl(x):
    return float(np.sum((x - [1, -2]) ** 2))


def wells_in_a_bowl(x):
    """Two narrow wells on a smooth slope that gives no hint of them."""
    east, west = (x[0] - 5) ** 2 + x[1] ** 2, (x[0] + 5) ** 2 + x[1] ** 2
    return 1300 + (east + west) / 2 - 153 * np.exp(-2 * east) - 100 * np.exp(-west)


def search(function, calls=200, **options):
    return poster_search(in_process(function), BOX, max_evaluations=calls, **options)


def widest_gap(points, centre):
    """The largest angle, in degrees, without a point, among the points within 4 of `centre`."""
    offsets = points[np.linalg.norm(points - centre, axis=1) < 4] - centre
    angles = np.sort(np.degrees(np.arctan2(*offsets.T)))
    return np.diff(angles, append=angles[0] + 360).max()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"chi2_limit": LEVEL}, {"linger": True, "batch_size": 8}])
def test_a_thousand_points_find_both_boundaries(seed, options):
    toy = toys.separate_modes(2, n_modes=2, half_width=12, widths=(0.6, 1), seed=seed)
    region = poster_search(in_process(toy.chi2), toy.bounds, seed=seed, **options)
    on_boundary = region.points[np.abs(region.chi2 - LEVEL) < 1]
    assert region.n_evaluations == 1000
    assert len(on_boundary) > 500
    assert max(widest_gap(on_boundary, mode) for mode in toy.modes) < 20
    assert len(region.modes) == 2
    assert not region.converged
    extent = region.intervals(region.chi2_limit - region.chi2_min)
    np.testing.assert_allclose(extent, toy.intervals(LEVEL), atol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_narrow_wells_in_a_smooth_background_are_both_found(seed):
    region = search(wells_in_a_bowl, 1000, chi2_limit=1280, seed=seed)
    on_boundary = region.points[np.abs(region.chi2 - 1280) < 10]
    assert max(widest_gap(on_boundary, centre) for centre in ([5, 0], [-5, 0])) < 30
    assert len(region.modes) == 2


def test_a_relative_limit_finds_the_minimum_and_intervals_stay_within_the_truth():
    region = search(lambda x: 50 + bowl(x), 400)
    assert region.chi2_min == pytest.approx(50, abs=0.02)
    assert region.chi2_limit == pytest.approx(50 + LEVEL, abs=0.02)
    reach = np.abs(region.intervals(LEVEL) - [[1], [-2]])
    assert np.all((reach > 2.35) & (reach <= np.sqrt(LEVEL + 0.02)))
    np.testing.assert_allclose(region.predict([[1, 0.4], [3, -2]]), [55.76, 54], atol=0.02)


@pytest.mark.parametrize("delta", [1, 3.841])
def test_inner_levels_are_interpolated_but_never_overstated(delta):
    toy = toys.banana(2)
    region = poster_search(in_process(toy.chi2), toy.bounds)
    shortfall = (toy.intervals(delta + region.chi2_min) - region.intervals(delta)) * [-1, 1]
    assert np.all(
        (shortfall > -0.01) & (shortfall < 0.1 * np.ptp(toy.intervals(delta), axis=1)[:, None])
    )


def test_an_absolute_limit_under_the_minimum_gives_an_empty_region():
    region = search(lambda x: 50 + bowl(x), chi2_limit=40)
    assert region.is_empty
    assert region.modes.shape == (0, 2)


def test_lingering_finds_more_good_points_in_a_small_region():
    toy = toys.gaussian(4, condition=10)
    options = {"chi2_limit": 1009.5, "max_evaluations": 600}
    plain, lingering = (
        poster_search(in_process(lambda x: 1000 + toy.chi2(x)), toy.bounds, linger=on, **options)
        for on in (False, True)
    )
    assert np.sum(lingering.chi2 < 1009.5) > 2 * np.sum(plain.chi2 < 1009.5) > 0


def test_the_same_seed_repeats_every_call_and_batches_keep_to_the_budget():
    sizes = []

    def evaluate(points):
        sizes.append(len(points))
        return in_process(bowl)(points)

    first = poster_search(evaluate, BOX, max_evaluations=100, batch_size=8)
    assert sizes == [8] * 12 + [4]
    np.testing.assert_array_equal(search(bowl, 100, batch_size=8).points, first.points)
    assert not np.array_equal(search(bowl, 100, batch_size=8, seed=1).points, first.points)


def test_known_calls_in_the_box_count_and_are_not_made_again():
    known = [*search(bowl, 10).evaluations, *in_process(bowl)(np.array([[20.0, 0.0]]))]
    called = []
    region = search(lambda x: called.append(x) or bowl(x), 300, known=known)
    assert len(called) == 290
    assert len(np.unique(region.points, axis=0)) == region.n_evaluations == 300
    assert search(None, 5, known=region.evaluations).chi2_min == region.chi2_min


@pytest.mark.parametrize("outcome", [np.nan, np.inf, 1e10, 1e300])
def test_ground_that_fails_or_is_penalised_does_not_spoil_the_search(outcome):
    region = search(lambda x: outcome if x[0] < -4 else bowl(x), 400)
    assert np.mean(region.points[:, 0] < -4) < 0.2
    np.testing.assert_allclose(region.intervals(4), [[-1, 3], [-4, 0]], atol=0.1)
    assert len(region.modes) == 1


def test_scattered_failures_are_tolerated():
    region = search(lambda x: np.nan if int(x[0] * 1e6) % 5 == 0 else bowl(x), 400)
    np.testing.assert_allclose(region.intervals(LEVEL), [[-1.45, 3.45], [-4.45, 0.45]], atol=0.15)


def test_a_likelihood_that_always_fails_stops_early_with_its_error():
    with pytest.raises(InputError, match=r"^\d\d of \d\d likelihood calls failed.*ZeroDivision"):
        search(lambda x: 1 / 0, 10_000)


@pytest.mark.parametrize("calls", [1, 2, 60])
def test_a_flat_likelihood_and_tiny_budgets_give_a_result(calls):
    region = search(lambda x: 3.0, calls, linger=True)
    assert (region.chi2_min, len(region.modes)) == (3, 1)
    np.testing.assert_allclose(region.predict([[0, 0]]), 3)


@pytest.mark.parametrize(
    "bad", [{"delta_chi2": 0}, {"n_candidates": 0}, {"batch_size": -1}, {"chi2_limit": np.nan}]
)
def test_impossible_settings_are_refused_by_name(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        search(bowl, **bad)
