"""Posteriors and evidence from a region, against closed forms."""

import numpy as np
import pytest
from scipy.stats import kstest, norm

from benchmarks import known_answers as known
from cosmoloom import InputError, map_region
from cosmoloom.regions.calls.evaluations import in_process
from cosmoloom.regions.search.strategy import search_region

CASES = {
    "gaussian": known.gaussian(4),
    "residuals in 12 dimensions": known.gaussian(12, form="residuals"),
    "ridge": known.ridge(3, bend=1),
    "cut by a wall": known.cut_by_wall(2, beyond=1.5),
    "three modes": known.modes([[-15, 5], [12, 10], [0, -18]], [1, 1.5, 2], [0.5, 0.3, 0.2]),
    "modes that overlap": known.modes([[-3.2, 0], [3.2, 0]], [1, 1], [0.5, 0.5]),
    "heavy tails": known.heavy_tails(1, freedom=1),
}


@pytest.fixture(scope="module")
def unit():
    return map_region(lambda x: x, [[-8, 12], [-11, 9]], n_probes=0)


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_lies_within_its_error(name):
    case = CASES[name]
    value, error = map_region(case.function, case.bounds).log_evidence()
    assert abs(value - case.log_evidence) < error < 0.1


def test_a_broad_mode_above_the_level_is_in_the_posterior_and_not_in_the_region():
    case = known.modes([[-15, 5, 3], [12, 10, -5]], [0.6, 2.5], [0.5, 0.5])
    region = map_region(case.function, case.bounds)
    posterior = region.posterior()
    assert region.converged and len(region.modes) == 1 and region.intervals()[0, 1] < 0
    points = posterior.points[:200]
    assert np.median(np.abs(region.predict(points) - [*map(case.function, points)])) < 0.01
    assert np.mean(posterior.points[:, 0] > 0) == pytest.approx(0.5, abs=0.02)
    assert abs(posterior.log_evidence - case.log_evidence) < posterior.log_evidence_error < 0.1


def test_a_plateau_holds_its_share():
    case = known.on_plateau(2, depth=12)
    posterior = map_region(case.function, case.bounds).posterior()
    share = 1 - 2 * np.pi / np.exp(case.log_integral)
    assert np.mean(np.hypot(*posterior.points.T) > 4) == pytest.approx(share, abs=0.03)
    assert abs(posterior.log_evidence - case.log_evidence) < posterior.log_evidence_error < 0.1
    assert posterior.untested_share > 0.3


def test_a_gaussian_costs_no_call_for_its_tails(unit):
    notes = []
    search_region(in_process(lambda x: x @ x), unit.bounds, report=lambda _, n: notes.append(n))
    assert notes and not any("tails" in note for note in notes)


def test_the_samples_are_worth_half_as_many_independent_ones(unit):
    posterior = unit.posterior(4000)
    assert posterior.points.shape == (4000, 2) and 2000 <= posterior.effective_size <= 4000
    assert posterior.untested_share < 1e-3
    assert np.array_equal(posterior.points, unit.posterior(4000).points)


def test_a_prior_weighs_the_samples_and_the_integral(unit):
    posterior = unit.posterior(log_prior=lambda points: norm.logpdf(points[:, 0], 2, 1))
    assert kstest(posterior.points[:, 0], norm(1, 0.5**0.5).cdf).statistic < 0.025
    expected = np.log(2 * np.pi / 400) + norm.logpdf(2, 0, 2**0.5)
    assert posterior.log_evidence == pytest.approx(expected, abs=0.02)


def test_a_stated_cut_is_part_of_the_prior_and_a_failure_is_not():
    bounds, half = [[-10, 10], [-10, 10]], np.log(np.pi / 400)
    stated = map_region(lambda x: x, bounds, allows=lambda p: p[:, 0] + p[:, 1] < 0, n_probes=0)
    assert stated.log_evidence().value == pytest.approx(half + np.log(2), abs=0.03)
    assert np.all(stated.posterior_samples(3000).points.sum(axis=1) < 0)
    failing = map_region(lambda x: x @ x if x.sum() < 0 else np.nan, [[-9, 11], [-12, 8]])
    assert failing.log_evidence().value == pytest.approx(half, abs=0.03)


def test_a_log_scale_has_a_log_uniform_prior():
    region = map_region(lambda x: (np.log(x[0]) / 0.3) ** 2, [[1e-3, 1e2]], log=[0], n_probes=0)
    expected = np.log(0.3 * np.sqrt(2 * np.pi) / np.log(1e5))
    assert region.log_evidence().value == pytest.approx(expected, abs=0.01)


def test_a_search_that_tested_nothing_claims_no_precision():
    region = map_region(lambda x: x @ x, [[-8, 12], [-11, 9]], max_evaluations=12)
    assert region.log_evidence().error == np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_samples": 0}, "n_samples is 0"),
        ({"log_prior": lambda points: 0.0}, r"returned shape \(\)"),
        ({"log_prior": lambda points: np.full(len(points), np.nan)}, "returned NaN"),
        ({"log_prior": lambda points: np.full(len(points), -np.inf)}, "prior is zero"),
    ],
)
def test_bad_requests_are_refused(unit, options, message):
    with pytest.raises(InputError, match=message):
        unit.posterior(**options)
