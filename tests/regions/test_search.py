"""How a search spends its calls: budgets, batches, replays and warm starts."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import toys
from cosmoloom.regions.calls.evaluations import Outcome, from_outcome, in_process
from cosmoloom.regions.search.strategy import search_region

BANANA = toys.banana(4, bend=0.4)
BOX = BANANA.bounds + np.array([[3], [-4], [5], [1]])


def run(function=BANANA.chi2, bounds=BOX, **options):
    """Return the result, and the batches that were paid for."""
    batches = []

    def evaluate(points):
        batches.append(points)
        return in_process(function)(points)

    return search_region(evaluate, bounds, **options), batches


@pytest.fixture(scope="module")
def whole():
    return run()


@settings(max_examples=12)
@given(st.integers(1, 110), st.booleans())
def test_a_short_budget_is_kept_to_and_owned_up_to(budget, as_vector):
    region, batches = run(BANANA.residuals if as_vector else BANANA.chi2, max_evaluations=budget)
    calls = np.vstack(batches)
    assert len(calls) == region.n_evaluations <= budget
    assert np.all((BOX[:, 0] <= calls) & (calls <= BOX[:, 1]))
    assert region.converged != region.hit_budget
    assert ("budget" in region.stop_reason) == region.hit_budget
    assert region.chi2_min == pytest.approx(BANANA.chi2(calls).min())
    low, high = region.intervals(1).T
    assert np.all((low <= region.best_fit + 1e-9) & (region.best_fit - 1e-9 <= high))


def test_a_short_budget_goes_to_the_region_before_the_survey():
    region, _ = run(BANANA.residuals, max_evaluations=40)
    assert region.missed_basin == 1 and not region.converged
    assert region.intervals() == pytest.approx(BANANA.intervals(region.delta_chi2), abs=0.05)


def test_the_calls_depend_on_the_seed_and_not_on_the_threads(whole):
    with threadpool_limits(2):
        again = run()[1]
    assert np.array_equal(np.vstack(whole[1]), np.vstack(again))
    assert not np.array_equal(whole[1][0], run(seed=1, max_evaluations=8)[1][0])


def test_the_likelihood_keeps_its_own_threads():
    seen = set()

    def watchful(point):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return point

    with threadpool_limits(2):
        run(watchful, max_evaluations=2)
    assert seen == {2}


@pytest.mark.parametrize("batch_size", [4, 24])
def test_workers_are_kept_busy(batch_size):
    region, batches = run(batch_size=batch_size)
    slots = sum(batch_size * -(-len(batch) // batch_size) for batch in batches)
    assert region.converged and region.n_evaluations > 0.8 * slots


def test_the_reported_error_is_that_of_predictions_made_beforehand():
    """With noise that no surrogate can foresee, an error measured after fitting would be less."""
    rng = np.random.default_rng(0)
    region, _ = run(lambda x: x @ x + 0.02 * rng.normal())
    assert region.converged and region.validation.n_calls >= 20
    assert 0.015 < region.validation.rms_error < 0.06


def test_every_end_of_the_region_has_been_called(whole):
    region, batches = whole
    calls = np.vstack(batches)
    on_boundary = calls[np.abs(BANANA.chi2(calls) - region.delta_chi2) < 0.3]
    reached = np.column_stack([on_boundary.min(axis=0), on_boundary.max(axis=0)])
    assert reached == pytest.approx(region.intervals(), abs=0.1)


def test_a_larger_budget_carries_on_from_known_calls(whole):
    short, _ = run(max_evaluations=70)
    region, batches = run(known=short.evaluations)
    assert region.converged and region.evaluations[:70] == short.evaluations
    assert len(np.vstack(batches)) == region.n_evaluations - 70 < whole[0].n_evaluations - 40


def test_another_level_reuses_the_survey_and_all_modes():
    toy = toys.separate_modes(3, n_modes=3, half_width=50)
    first, _ = run(toy.chi2, toy.bounds)
    region, batches = run(toy.chi2, toy.bounds, known=first.evaluations, delta_chi2=20)
    assert region.converged and len(region.modes) == 3
    assert len(np.vstack(batches)) < first.n_evaluations / 3
    assert region.intervals(20) == pytest.approx(toy.intervals(20), abs=0.05)


def test_known_calls_alone_give_every_mode_and_those_beyond_the_box_are_left_out():
    toy = toys.separate_modes(3, n_modes=3, half_width=50)
    first, _ = run(toy.chi2, toy.bounds)
    known = [*first.evaluations, from_outcome(np.full(3, 99.0), -1000.0)]
    region, batches = run(toy.chi2, toy.bounds, known=known, max_evaluations=first.n_evaluations)
    assert not batches and not region.converged and len(region.modes) == 3
    assert region.intervals() == pytest.approx(toy.intervals(region.delta_chi2), abs=0.05)


def test_progress_is_reported_after_each_batch():
    counts = []
    _, batches = run(max_evaluations=30, report=lambda count, note: counts.append(count))
    assert counts == np.cumsum([len(batch) for batch in batches]).tolist()


def test_a_start_and_steps_find_a_well_that_the_box_hides():
    toy = toys.well_in_plateau(4, width=0.001)
    start, steps = toy.modes[0] + 0.001, [0.001, 0.001, 0.001, 0.001]
    region, batches = run(toy.chi2, toy.bounds, start=start, steps=steps, n_probes=0)
    assert batches[0][0] == pytest.approx(start) and region.converged
    assert region.intervals(4) == pytest.approx(toy.intervals(4), abs=2e-5)


def test_a_logarithmic_parameter_is_given_and_returned_as_itself():
    bounds = [[1e-12, 1e3], [-5, 9]]
    region, batches = run(lambda x: np.array([np.log(x[0] / 2e-9), x[1]]), bounds, log=[0])
    assert region.converged and np.mean(np.vstack(batches)[:, 0] < 1) > 0.5
    assert region.intervals(4)[0] == pytest.approx(2e-9 * np.exp([-2, 2]), rel=0.01, abs=0)
    assert np.median(region.posterior_samples(4000).points[:, 0]) / 2e-9 == pytest.approx(
        1, abs=0.1
    )


def test_a_time_limit_returns_the_result_so_far(monkeypatch):
    calls = []
    clock = SimpleNamespace(monotonic=lambda: len(calls))  # a second a call
    monkeypatch.setattr("cosmoloom.regions.search.history.time", clock)
    region, _ = run(lambda x: calls.append(x) or BANANA.residuals(x), time_limit=37)
    assert 37 < region.n_evaluations <= 41 and region.hit_budget and not region.converged
    assert "time limit" in region.stop_reason
    assert region.intervals(1) == pytest.approx(BANANA.intervals(1), abs=0.05)


def test_extras_are_interpolated_over_the_region():
    def function(x):
        return Outcome(x, {"size": np.exp(x[0] / 4) * (1 + x[1] / 9), "fixed": 3.0})

    region, _ = run(function, BOX[:2])
    points = region.spread_points(30)
    extras = region.extras(points)
    assert extras["size"] == pytest.approx([function(x).extras["size"] for x in points], abs=0.003)
    assert np.all(extras["fixed"] == 3)
