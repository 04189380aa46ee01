import numpy as np
import pytest
from scipy import stats

from cosmoloom.likelihoods.prior_mass import log_prior_mass
from cosmoloom.likelihoods.priors import joint_prior, parameter_of, prior_of
from cosmoloom.likelihoods.protocol import Parameter

BOX = {"a": Parameter(0.001, 3.14), "b": Parameter(-5, 5)}


@pytest.mark.parametrize(
    ("distribution", "is_measurement"),
    [
        (stats.norm(3, 1e-9), True),
        (stats.halfnorm(0, 2), True),
        (stats.truncnorm(-0.5, 1, 70, 5), True),
        (stats.t(4, 1, 2), True),
        (stats.laplace(), True),
        (stats.loguniform(1e-30, 1), False),
        (stats.expon(0, 0.01), False),
        (stats.powerlaw(3), False),
        (stats.beta(0.5, 0.5), False),
    ],
    ids=lambda value: getattr(getattr(value, "dist", None), "name", value),
)
def test_only_a_prior_that_favours_a_value_is_a_measurement(distribution, is_measurement):
    prior = prior_of("a", distribution)
    assert (bool(prior.measured), bool(prior.weight)) == (is_measurement, not is_measurement)


def test_a_lognormal_prior_measures_the_logarithm_and_leaves_its_jacobian_to_the_posterior():
    distribution = stats.lognorm(0.5, scale=10)
    prior, values = prior_of("a", distribution), [{"a": 10.0}, {"a": 10 * np.e}]
    assert list(map(prior.measured, values)) == pytest.approx([0, 4])
    assert np.diff(list(map(prior.weight, values))) == pytest.approx(2)
    assert parameter_of(distribution).log


@pytest.mark.parametrize(
    ("log_density", "role"),
    [
        (lambda a, b: -((a + 1.6 * b - 2) ** 2) / 18, "measured"),
        (lambda a, b: -((b - 12) ** 2) / 200, "measured"),
        (lambda a, b: -((np.log10(a) + 1) ** 2) / 0.08, "measured"),
        (lambda a, b: -(max(b - 1, 0) ** 2) / 0.02, "measured"),
        (lambda a, b: np.log(np.exp(-((b - 1) ** 2) / 1e-4)), "measured"),
        (lambda a, b: -np.log(a), "weight"),
        (lambda a, b: 2 * np.log(a), "weight"),
        (lambda a, b: np.log(np.sin(a)), "weight"),
        (lambda a, b: -np.log(a + b + 6), "weight"),
        (lambda a, b: 0 if a + b < 0 else -np.inf, "cut"),
        (lambda a, b: np.log(float(a + b < 0)), "cut"),
        (lambda a, b: 0 if a + b < 0 else -1e30, "cut"),
        (lambda a, b: 1 if a + b < 0 else -1e5, "cut"),
    ],
)
def test_a_joint_prior_is_a_measurement_a_weight_or_a_cut(log_density, role):
    with np.errstate(divide="ignore"):
        prior = joint_prior("p", lambda values: -2 * log_density(**values), BOX)
        assert role == ("cut" if prior.flat else "measured" if prior.measured else "weight")
        if role == "cut":
            assert [prior.cut({"a": 1, "b": b}) for b in (-1.001, -0.999)] == [True, False]


def joint(chi2, *names):
    return joint_prior(
        "p", lambda values: chi2(*map(values.get, names)), {n: BOX[n] for n in names}
    )


@pytest.mark.parametrize(
    ("priors", "integral"),
    [
        ([], 10),
        ([prior_of("b", stats.uniform(-5, 10))], 10),
        ([prior_of("b", stats.norm(5, 0.1))], np.sqrt(2 * np.pi) * 0.1 / 2),
        ([prior_of("b", stats.cauchy(0, 1e-3))], 2e-3 * np.arctan(5e3)),
        ([joint(lambda b: (b - 1) ** 2 / 1e-12, "b")], np.sqrt(2 * np.pi) * 1e-6),
        ([joint(lambda a, b: (a + b) ** 2 / 1e-6, "a", "b")], np.sqrt(2 * np.pi) * 1e-3),
        ([joint(lambda a, b: 0 if b < -a else np.inf, "a", "b")], 5 - 3.141 / 2),
        ([joint(lambda b: 0 if b > 4.9 else 1e30, "b")], 0.1),
        ([prior_of("b", stats.norm()), joint(lambda b: b * b, "b")], np.sqrt(np.pi)),
        ([prior_of("derived", stats.norm()), prior_of("c", stats.norm())], 10 * np.exp(-2)),
    ],
)
def test_the_mass_of_the_priors_is_their_mean_over_the_box(priors, integral):
    found, error = log_prior_mass(priors, BOX, {"c": 2})
    assert found == pytest.approx(np.log(integral / 10), abs=max(3 * error, 1e-6))
    assert error < 0.05
