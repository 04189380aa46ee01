import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from cosmoloom import DistributionRegressor
from cosmoloom.distributions.cosine import density_on_grid
from cosmoloom.papers.thesis.toy import Mixtures
from cosmoloom.runtime.errors import InputError

X = (np.arange(400) + 0.5) / 400


@pytest.fixture(scope="module")
def toy():
    rng = np.random.default_rng(0)
    mixtures = Mixtures.draw(1100, rng)
    outputs = mixtures.mirrored()
    return mixtures.sample(1000, rng), outputs.sample(1000, rng), outputs.density(X)


def true_error(series, truths):
    return np.sqrt(((density_on_grid(series, 1, len(X)) - truths) ** 2).mean(axis=1)).mean()


def test_the_toy_is_a_mixture_of_truncated_gaussians():
    mixture = Mixtures(np.array([[0.02, 0.6]]), np.array([[0.1, 0.05]]))
    parts = [stats.truncnorm(-m / s, (1 - m) / s, m, s) for m, s in ((0.02, 0.1), (0.6, 0.05))]
    np.testing.assert_allclose(mixture.density(X)[0], sum(part.pdf(X) for part in parts) / 2)
    sample = mixture.sample(5000, np.random.default_rng(0))[0]
    assert stats.kstest(sample, lambda x: sum(part.cdf(x) for part in parts) / 2).pvalue > 0.01


@pytest.mark.parametrize(
    "options", [{}, {"n_terms": "rule_of_thumb"}, {"distance": "l1", "kernel": "triangle"}]
)
def test_the_reflection_is_learnt_and_ten_neighbours_suffice(toy, options):
    inputs, outputs, truths = toy
    errors = {}
    for k in (10, "all"):
        model = DistributionRegressor(n_neighbours=k, **options).fit(inputs[:1000], outputs[:1000])
        errors[k] = true_error(model.predict(inputs[1000:]), truths[1000:])
    baseline = np.sqrt(((truths[:1000].mean(axis=0) - truths[1000:]) ** 2).mean(axis=1)).mean()
    assert errors[10] < baseline / 4
    assert errors[10] < 1.1 * errors["all"]


def test_errors_stand_beside_both_baselines(toy):
    inputs, outputs, _ = toy
    model = DistributionRegressor().fit(inputs[:1000], outputs[:1000])
    errors = model.errors(inputs[1000:], outputs[1000:])
    assert (
        4 * errors.prediction.mean() < errors.training_mean.mean() < errors.untouched_input.mean()
    )
    assert not model.errors(inputs[1000:], inputs[1000:]).untouched_input.any()


def test_a_grid_search_on_ragged_lists_does_not_favour_short_series(toy):
    inputs, outputs = ([row[: 200 + i] for i, row in enumerate(side[:300])] for side in toy[:2])
    grid = {"n_terms": [2, 12], "n_neighbours": [5, 200], "bandwidth": [0.2, 50.0]}
    search = GridSearchCV(DistributionRegressor(), grid, cv=3, error_score="raise")
    search.fit(inputs, outputs)
    assert (search.best_params_["n_terms"], search.best_params_["bandwidth"]) == (12, 0.2)
    assert 0.8 < search.best_score_ < 1


def test_it_clones_and_pickles(toy):
    inputs, outputs = toy[0][:50], toy[1][:50]
    model = DistributionRegressor(n_terms=6, kernel="triangle").fit(inputs, outputs)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(inputs)
    for other in (copy.fit(inputs, outputs), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(other.predict(inputs), model.predict(inputs))


def test_the_two_sides_may_differ_in_dimension(toy):
    inputs = np.stack([toy[0][:300], toy[0][:300, ::-1]], axis=-1)
    model = DistributionRegressor().fit(inputs[:250], toy[1][:250])
    assert model.predict(inputs[250:]).shape == (50, model.n_terms_)
    assert model.score(inputs[250:], toy[1][250:300]) > 0.8
    with pytest.raises(InputError, match="expected 2 dimensions"):
        model.predict(toy[0][:5])


@pytest.mark.parametrize("n_pairs", [1, 2, 12])
def test_few_identical_pairs_predict_their_output(n_pairs):
    model = DistributionRegressor(n_terms=2).fit([[0.3]] * n_pairs, [[0.0]] * n_pairs)
    np.testing.assert_allclose(model.predict([[0.9]]), [[1, np.sqrt(2)]], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "inputs", "message"),
    [
        ({}, [[0.1]], "1 inputs and 2 outputs"),
        ({}, [[0.1], []], r"inputs\[1\] is empty"),
        ({}, [], "inputs cannot be joined"),
        ({}, [0.1, 0.2], "list of samples"),
        ({}, [[[0.1, 0.2]], [[0.1]]], "same D"),
        ({}, [[0.1], [0.2, 7.0]], r"inputs\[1\] holds \[7.0\]"),
        ({"n_neighbours": 0}, [[0.1], [0.2]], "n_neighbours is 0"),
        ({"bandwidth": -1.0}, [[0.1], [0.2]], "bandwidth is -1.0"),
        ({"kernel": "box"}, [[0.1], [0.2]], "'gaussian' or 'triangle'"),
        ({"n_terms": "auto"}, [[0.1], [0.2]], "'risk'"),
    ],
)
def test_bad_input_is_named(options, inputs, message):
    with pytest.raises(InputError, match=message):
        DistributionRegressor(**options).fit(inputs, [[0.5], [0.5]])
