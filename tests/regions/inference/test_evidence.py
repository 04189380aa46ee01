"""Posteriors and evidence from a region, against closed forms."""

import numpy as np
import pytest
from scipy.stats import kstest, norm

from benchmarks import known_answers as known
from cosmoloom import InputError, map_region

CASES = {
    "gaussian": known.gaussian(4),
    "residuals in 12 dimensions": known.gaussian(12, form="residuals"),
    "ridge": known.ridge(3, bend=1),
    "cut by a wall": known.cut_by_wall(2, beyond=1.5),
    "three modes": known.modes([[-15, 5], [12, 10], [0, -18]], [1, 1.5, 2], [0.5, 0.3, 0.2]),
    "modes that overlap": known.modes([[-3.2, 0], [3.2, 0]], [1, 1], [0.5, 0.5]),
}


@pytest.fixture(scope="module")
def unit():
    return map_region(lambda x: x, [[-8, 12], [-11, 9]], n_probes=0)


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_lies_within_its_error(name):
    case = CASES[name]
    value, error = map_region(case.function, case.bounds).log_evidence()
    assert abs(value - case.log_evidence) < error < 0.1


def test_the_samples_are_worth_half_as_many_independent_ones(unit):
    posterior = unit.posterior(4000)
    assert posterior.points.shape == (4000, 2) and 2000 <= posterior.effective_size <= 4000
    assert posterior.untested_share == 0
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
