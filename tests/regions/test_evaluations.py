import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from cosmoloom.regions.box import checked_bounds, from_unit_cube, to_unit_cube
from cosmoloom.regions.calls.evaluations import (
    evaluate_point,
    failure,
    from_outcome,
    require_successes,
)
from cosmoloom.regions.intervals.levels import ONE_SIGMA, delta_chi2_for, standard_levels
from cosmoloom.regions.surrogate.kernels import straddle
from cosmoloom.runtime.errors import InputError

POINT = np.array([1.0, 2.0])


def test_a_residual_vector_gives_its_sum_of_squares():
    evaluation = from_outcome(POINT, [3, 4])
    assert (evaluation.chi2, evaluation.residuals.tolist()) == (25, [3, 4])
    assert from_outcome(POINT, np.float32(-2.5)).residuals is None


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        (np.nan, "nan"),
        (-np.inf, "-inf"),
        ([1.0, np.inf], "inf"),
        ([1e200], "inf"),
        (1e30, "1e+30"),
        ([1e50, 1.0], "1e+100"),
        ([2.0], "array of one number"),
        (OSError(b"caf\xe9".decode(errors="surrogateescape")), r"caf\udce9"),
        (None, "NoneType"),
        ("3", "str"),
        (1j, "complex"),
        (np.ones((2, 2)), "(2, 2)"),
        ([], "(0,)"),
        ([1, [2, 3]], "ragged"),
        (KeyError("two\nlines"), "KeyError"),
    ],
)
def test_unusable_outcomes_are_failures_that_name_their_cause(outcome, cause):
    evaluation = from_outcome(POINT, outcome)
    assert evaluation.failed and np.isnan(evaluation.chi2)
    assert cause in evaluation.error and "\n" not in evaluation.error


def test_a_function_cannot_alter_the_recorded_point_or_residuals():
    buffer = np.zeros(2)

    def careless(point):
        point *= 2
        buffer[:] = point
        return buffer

    evaluation = evaluate_point(careless, POINT)
    buffer[:] = 0
    assert (evaluation.point.tolist(), evaluation.residuals.tolist()) == ([1, 2], [2, 4])


def test_giving_up_waits_for_evidence_and_shows_the_first_error():
    failures = [failure(POINT, f"error {index}") for index in range(40)]
    require_successes(failures[:10])
    require_successes(failures + [from_outcome(POINT, 1.0)] * 5)
    for calls, final in (failures, False), (failures[:3], True):
        with pytest.raises(InputError, match=r"at \(1, 2\): error 0"):
            require_successes(calls, final=final)


def test_levels_are_quantiles_of_chi_squared():
    assert delta_chi2_for(ONE_SIGMA, 2) == pytest.approx(2.296, abs=1e-3)
    expected = {"profile_68": 1, "profile_95": 1.959964**2, "joint_95": chi2.ppf(0.95, 6)}
    assert standard_levels(6) == pytest.approx(expected)


def test_the_straddle_is_positive_where_the_interval_holds_the_level():
    scores = straddle(np.array([8.5, 12.5]), np.ones(2), level=10.0)
    assert scores == pytest.approx([0.46, -0.54])


@pytest.mark.parametrize(
    "bounds",
    [[0, 1], [], [[0, 1, 2]], [[1, 1]], [[2, 1]], [[0, np.inf]], [[0, None]], "x", [[0, 1]] * 41],
)
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(InputError, match="bounds"):
        checked_bounds(bounds)


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6))
def test_walls_map_to_walls_exactly(low, width):
    bounds = checked_bounds([[low, low + width]])
    walls = np.array([[0.0], [1.0]])
    assert np.array_equal(from_unit_cube(walls, bounds), bounds.T)
    assert np.array_equal(to_unit_cube(bounds.T, bounds), walls)
