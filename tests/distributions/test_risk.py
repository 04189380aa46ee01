import numpy as np
import pytest

from cosmoloom.distributions.cosine import cosine_basis
from cosmoloom.distributions.risk import rule_of_thumb, terms_of_least_risk, unbiased_risk


def test_risk_is_the_leave_one_out_estimate():
    points = np.random.default_rng(0).beta(2, 5, (30, 2))
    found = unbiased_risk(points, np.array([0, 30]), 5)[0]
    for n_terms, risk in enumerate(found, 1):
        x, y = (cosine_basis(axis, n_terms) for axis in points.T)
        basis = (x[:, :, None] * y[:, None]).reshape(30, -1)
        left_out = [np.delete(basis, i, axis=0).mean(axis=0) @ basis[i] for i in range(30)]
        expected = (basis.mean(axis=0) ** 2).sum() - 2 * np.mean(left_out)
        assert risk - 1 == pytest.approx(expected, abs=1e-5)


def test_least_risk_finds_the_last_true_term_despite_tiny_bins():
    rng = np.random.default_rng(1)
    x = rng.random(60_000)
    x = x[2 * rng.random(len(x)) < 1 + 0.9 * np.cos(5 * np.pi * x)]
    risks = unbiased_risk(x, np.r_[0, 0, 1 : len(x) : 500], 20)
    assert np.isnan(risks[:2]).all()
    assert terms_of_least_risk(risks) == 6


def test_rule_of_thumb_gives_the_numbers_of_the_thesis():
    assert [rule_of_thumb(n, 1) for n in (100, 1000, 10_000)] == [10, 15, 20]
    assert rule_of_thumb(70, 3) == 3
