"""`map_region` on functions whose regions are known in closed form."""

import doctest
import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import toys
from cosmoloom import InputError, map_region
from cosmoloom.regions import mapping
from cosmoloom.regions.intervals.levels import standard_levels

BOX = np.array([[-20.0, 15.0], [-12.0, 25.0], [-18.0, 22.0]])


def bowl(x):
    return x @ x


def around(centre, reach):
    return np.asarray(centre, dtype=float)[:, None] + np.outer(reach, [-1, 1])


def assert_ends(found, exact, share):
    exact = np.asarray(exact, dtype=float)
    assert np.abs((found - exact) / np.ptp(exact, axis=1, keepdims=True)).max() <= share


def off_centre(toy):
    return replace(toy, bounds=toy.bounds + np.linspace(6, -5, len(toy.bounds))[:, None])


@pytest.mark.parametrize("fails", [False, True], ids=["whole", "a third failing"])
@pytest.mark.parametrize("seed", [101, 102])
@pytest.mark.parametrize(
    ("make", "calls", "share"),
    [
        (toys.gaussian, 200, 0.01),
        (toys.separate_modes, 1000, 0.02),
        (lambda seed: off_centre(toys.banana(seed=seed)), 800, 0.03),
    ],
    ids=["gaussian", "four modes", "banana"],
)
def test_scalar_toys_are_mapped_within_their_call_counts(make, calls, share, seed, fails):
    toy = toys.with_failing_third(make(seed=seed), seed=seed) if fails else make(seed=seed)
    region = map_region(toy.chi2, toy.bounds, seed=seed)
    assert region.converged and not region.hit_budget
    assert region.n_evaluations <= calls * (1.5 if fails else 1)
    assert (region.n_failed > 0) == fails
    assert region.chi2_min < 0.01 and len(region.modes) == len(toy.modes)
    for level in standard_levels(len(toy.bounds)).values():
        assert_ends(region.intervals(level), toy.intervals(level), share)
        assert not region.extent(level).at_failure.any()


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(1, 7), st.booleans(), st.sampled_from([1, 3, 4, 16]))
def test_any_gaussian_is_recovered(seed, d, as_vector, batch_size):
    toy = toys.gaussian(d, condition=10.0 ** (seed % 7), seed=seed)
    function = toy.residuals if as_vector and d > 1 else toy.chi2
    region = map_region(function, toy.bounds, seed=seed, batch_size=batch_size)
    assert region.converged
    assert_ends(region.intervals(), toy.intervals(region.delta_chi2), 0.005)


def test_twenty_parameters_as_residuals():
    toy = off_centre(toys.banana(20))
    region = map_region(toy.residuals, toy.bounds)
    assert region.converged and region.n_evaluations < 500
    assert_ends(region.intervals(), toy.intervals(region.delta_chi2), 0.01)


@pytest.mark.parametrize("as_vector", [False, True])
def test_scales_that_differ_by_twenty_orders_and_a_large_offset(as_vector):
    centre, sigma = np.array([2e-9, 1e9, 0.3]), np.array([1e-12, 1e3, 0.02])

    def residuals(x):
        return np.append((x - centre) / sigma, 3e4)

    function = residuals if as_vector else lambda x: np.sum(residuals(x) ** 2)
    region = map_region(function, [[0, 1e-8], [0, 1e10], [0, 1]])
    assert region.converged and region.chi2_min == pytest.approx(9e8, abs=0.01)
    assert_ends(region.intervals(4), around(centre, 2 * sigma), 0.005)


def test_a_minimum_on_a_wall_and_a_free_parameter_are_marked():
    region = map_region(lambda x: (x[0] + 3) ** 2 + x[1] ** 2, [[0, 50], [-20, 30], [1, 2]])
    extent = region.extent(7)
    assert region.converged and region.best_fit[0] == 0
    assert_ends(extent.ends, [[0, 1], [-(7**0.5), 7**0.5], [1, 2]], 0.005)
    assert extent.at_wall.tolist() == [[True, False], [False, False], [True, True]]


def test_a_thin_curved_valley_is_followed_to_its_tips():
    region = map_region(
        lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2, [[-5, 5], [-5, 20]]
    )
    assert region.converged and len(region.modes) == 1
    assert region.intervals(4)[0] == pytest.approx([-1, 3], abs=0.02)


def test_a_ring_is_one_mode_with_a_hole():
    region = map_region(lambda x: ((np.hypot(*x) - 5) / 0.3) ** 2, [[-9, 11], [-8, 12]])
    assert region.converged and len(region.modes) == 1
    assert_ends(region.intervals(4), around([0, 0], [5.6, 5.6]), 0.005)
    assert region.predict([[0, 0]])[0] > 50


def test_a_mode_that_falls_apart_at_a_lower_level_keeps_both_pieces():
    def twins(x):
        return -2 * np.logaddexp(-bowl(x - [2, 0, 0]) / 2, -bowl(x + np.array([2, 0, 0])) / 2)

    assert_ends(map_region(twins, BOX).intervals(1), around([0, 0, 0], [3, 1, 1]), 0.01)


def test_a_mode_in_the_shadow_of_a_close_neighbour_is_found():
    """From most of the box, the second mode lowers chi2 by only a few per cent."""
    region = map_region(lambda x: min(bowl(x), 1 + bowl(x - [0, 9, 0])), 10 * BOX)
    assert region.converged
    assert region.modes == pytest.approx(np.array([[0, 0, 0], [0, 9, 0]]), abs=0.1)


def test_a_level_far_below_one_is_mapped_as_accurately():
    toy = toys.banana(bend=0.6)
    assert_ends(map_region(toy.chi2, toy.bounds + 3, 0.01).intervals(), toy.intervals(0.01), 0.02)


def test_two_curved_modes_are_both_found():
    valley, centre = toys.banana(3, bend=0.4), np.array([12, -12, 10])
    region = map_region(
        lambda x: min(valley.chi2(x - centre), 2 + valley.chi2(-x - centre)), 2 * BOX
    )
    assert region.converged
    assert region.modes == pytest.approx(np.array([centre, -centre]), abs=0.1)


def test_a_well_in_a_plateau_is_not_claimed_to_be_absent():
    toy = toys.well_in_plateau(5, width=0.005)
    region = map_region(toy.chi2, toy.bounds)
    assert not region.converged and "flat" in region.stop_reason
    assert region.chi2_min == 50 and region.extent().at_wall.all()
    assert region.missed_basin > (2 * 0.005 * 50**0.5) ** 5


def test_an_unseen_well_beside_a_bowl_is_smaller_than_what_could_be_missed():
    region = map_region(lambda x: min(bowl(x), bowl(x - 10) / 0.01**2 - 30), BOX)
    assert region.chi2_min == pytest.approx(0, abs=0.01)
    assert region.missed_basin == pytest.approx(1 - 0.05 ** (1 / 32))
    assert map_region(bowl, BOX, n_probes=300).missed_basin == pytest.approx(0.01, abs=1e-4)


def test_the_faint_tail_of_a_well_is_followed_down():
    region = map_region(lambda x: 100 * (1 - np.exp(-bowl(x - 4) / 2)), BOX / 2)
    assert region.converged and region.best_fit == pytest.approx([4, 4, 4], abs=0.02)


def test_calls_that_fail_at_random_do_no_harm():
    rng = np.random.default_rng(0)
    region = map_region(lambda x: np.nan if rng.random() < 0.2 else bowl(x), BOX)
    assert region.converged
    assert_ends(region.intervals(4), around([0, 0, 0], [2, 2, 2]), 0.01)


@pytest.mark.parametrize("budget", [None, 5])
def test_if_all_calls_fail_the_first_error_is_shown(budget):
    with pytest.raises(InputError, match=r"calls failed.*ZeroDivisionError"):
        map_region(lambda x: 1 / 0, BOX, max_evaluations=budget)


def test_a_change_in_the_length_of_the_residuals_is_a_failure():
    region = map_region(lambda x: x[:2] if x[0] > 8 else x, BOX)
    errors = {call.error for call in region.evaluations if call.failed}
    assert region.converged and errors == {
        "returned 2 residuals after the first call's 3 residuals"
    }


def test_child_processes_take_a_lambda_and_give_the_same_calls():
    alone, shared = (map_region(lambda x: x - 1, BOX, n_processes=n) for n in (None, 2))
    assert np.array_equal(*([call.point for call in r.evaluations] for r in (alone, shared)))


def test_a_call_that_ends_its_child_process_is_a_failure():
    region = map_region(lambda x: os._exit(3) if x[0] > 9.4 else x @ x, [[-9, 10]], n_processes=1)
    assert region.converged and {call.error for call in region.evaluations if call.failed} == {
        "its process ended with exit code 3"
    }


@pytest.mark.parametrize(
    "arguments",
    [
        {"delta_chi2": 0},
        {"delta_chi2": np.nan},
        {"delta_chi2": "95%"},
        {"max_evaluations": 0},
        {"max_evaluations": 10.5},
        {"seed": -1},
        {"batch_size": 0},
        {"n_probes": -3},
        {"n_processes": 0},
        {"function": 3},
        {"start": [0, 0]},
        {"start": [0, 99, 0]},
        {"steps": [1, 0, 1]},
        {"log": [0]},
        {"log": [3]},
        {"time_limit": 0},
        {"names": "abc"},
    ],
)
def test_bad_settings_are_refused_by_name(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        map_region(**{"function": bowl, "bounds": BOX} | arguments)


@pytest.mark.parametrize("function", [lambda x: (x - 3) ** 2, lambda x: [x[0] - 3]])
def test_an_array_of_one_number_is_refused_at_once(function):
    calls = []
    with pytest.raises(InputError, match="could be chi2 or a residual"):
        map_region(lambda x: calls.append(x) or function(x), [[0, 9]])
    assert len(calls) == 4


def test_the_docstring_example():
    assert doctest.testmod(mapping) == (0, 2)
