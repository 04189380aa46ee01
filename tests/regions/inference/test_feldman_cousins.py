"""Feldman-Cousins intervals, against the construction made by brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.known_answers import bounded_mean_interval
from cosmoloom import InputError, map_region
from cosmoloom.regions.inference.unified import Profile, unified_ends

FORMS = {"gaussian": lambda residuals: residuals @ residuals, "neyman_belt": np.asarray}


def measured(x, method, walls=(0, 12), scale=lambda mean: mean, **options):
    """A mean measured as x, with a unit error once a nuisance parameter is fitted."""

    def function(point):
        return FORMS[method](np.array([(scale(point[0]) + point[1] - x) / 0.6, point[1] / 0.8]))

    return map_region(function, [walls, (-9, 11)], n_probes=0, **options)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-4, 4), st.sampled_from([0.6827, 0.9, 0.95]), st.sampled_from([1.5, 3.0, 9.0]))
def test_a_parabola_between_two_walls(x, probability, highest):
    values = np.union1d(np.linspace(0, highest, 300), np.clip(x, 0, highest))
    rise = (values - x) ** 2 - np.min((values - x) ** 2)
    ends = unified_ends(Profile(values, rise, np.array([True, True])), probability)
    assert ends == pytest.approx(bounded_mean_interval(x, probability, highest), abs=0.01)


@pytest.mark.parametrize("method", FORMS)
@pytest.mark.parametrize("x", [-2.5, 0.4, 2.2])
def test_a_gaussian_mean_bounded_at_zero(x, method):
    region = measured(x, method)
    for probability in 0.6827, 0.95:
        exact = bounded_mean_interval(x, probability)
        assert region.feldman_cousins(0, probability) == pytest.approx(exact, abs=0.015)
    assert region.unified_interval(0).method == method
    assert region.meets_wall(0).tolist() == [True, False]


def test_a_profile_that_levels_off_at_the_wall_is_still_continued_beyond_it():
    """As for neutrinos, the measured quantity goes as the square of a small mass."""
    mass = np.linspace(0, 4, 200)
    mean = np.hypot(mass, 0.15) - 0.15
    rise = (mean + 1) ** 2 - 1
    rise[0] = 0.01  # an error of the surrogate, which takes the best fit off the wall
    high = unified_ends(Profile(mass, rise - rise.min(), np.array([True, False])), 0.95)[1]
    exact, uncorrected = bounded_mean_interval(-1, 0.95)[1], np.sqrt(1 + 3.841) - 1
    assert exact <= np.interp(high, mass, mean) < uncorrected - 0.04


def test_an_upper_wall_is_a_mirror_image():
    low, high = measured(1, "gaussian", walls=(-12, 0)).feldman_cousins(0)
    assert (-high, -low) == pytest.approx(bounded_mean_interval(-1, 0.95), abs=0.015)


def test_a_stated_cut_is_a_wall():
    region = measured(-1, "gaussian", walls=(-5, 12), allows=lambda points: points[:, 0] > 0)
    found = region.unified_interval(0)
    assert found.ends == pytest.approx(bounded_mean_interval(-1, 0.95), abs=0.015)
    assert found.at_failure.tolist() == [True, False] and not found.at_wall.any()


def test_the_belt_sees_through_a_change_of_variable():
    """The profile in this parameter is no parabola, so only simulation knows how far -2 is."""
    region = measured(-2, "neyman_belt", walls=(0, 3), scale=np.expm1)
    ends = np.expm1(region.feldman_cousins(0, 0.9))
    assert ends == pytest.approx(bounded_mean_interval(-2, 0.9), abs=0.015)


def test_a_wall_that_is_not_physical_is_marked_and_not_corrected_for():
    found = measured(-1, "neyman_belt").unified_interval(0, physical=(False, False))
    assert found.ends == pytest.approx([0, np.sqrt(1 + 3.8415) - 1], abs=0.01)
    assert found.at_wall.tolist() == [True, False] and found.method == "gaussian"


def test_far_from_walls_it_is_the_profile_interval():
    region = measured(6, "neyman_belt")
    assert not region.meets_wall(0).any()
    assert region.feldman_cousins(0) == pytest.approx((4.04, 7.96), abs=0.01)
    with pytest.raises(InputError, match="probability is 95"):
        region.feldman_cousins(0, 95)
    with pytest.raises(InputError, match="index is 2"):
        region.feldman_cousins(2)


@pytest.mark.parametrize("method", FORMS)
def test_a_nuisance_parameter_of_either_sign_makes_two_modes_with_one_interval(method):
    def function(point):
        size = (point[1] ** 2 - 400) / 40
        return FORMS[method](np.array([(point[0] + size - 0.5) / 0.6, size / 0.8]))

    region = map_region(function, [(0, 12), (-30, 33)])
    assert len(region.modes) == 2
    assert region.feldman_cousins(0) == pytest.approx(bounded_mean_interval(0.5, 0.95), abs=0.03)
