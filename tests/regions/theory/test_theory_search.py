"""The search on a model of the theory, against answers found on the true likelihood."""

import zlib

import numpy as np
import pytest
from scipy.optimize import brentq, least_squares

from benchmarks.known_answers import bounded_mean_interval
from cosmoloom.regions.box import checked_box
from cosmoloom.regions.calls.evaluations import Outcome, in_process
from cosmoloom.regions.theory.problem import Comparison, SplitProblem
from cosmoloom.regions.theory.search import search_with_theory
from cosmoloom.runtime.errors import InputError

X = np.linspace(0.5, 3, 40)
TRUTH = np.array([2.0, -0.7, 1.4])
BOUNDS = [[0.5, 6], [-2, 1], [0.8, 2.5], [0.9, 1.1]]
SIGMA = 0.02


def spectrum(amplitude, tilt, place):
    return amplitude * X**tilt * (1 + 0.4 * np.exp(-((X - place) ** 2) / 0.5))


DATA = spectrum(*TRUTH) + SIGMA * np.random.default_rng(1).normal(size=len(X))


def calibrated(model, nuisance):
    return np.append((nuisance[0] * model - DATA) / SIGMA, (nuisance[0] - 1) / 0.01)


def search(theory, fit, bounds, k, *, log=(), allows=None, start=None, derive=None, **options):
    """Return the region of ``fit(theory(first k parameters), the others)``, and the calls made."""
    calls, d = [], len(bounds)

    def call(point):
        calls.append(point)
        return Outcome(0.0, {}, {"model": theory(*point[:k])})

    def compare(products, point):
        value = fit(products["model"], point[k:])
        derived = derive(products["model"]) if derive else {}
        if np.ndim(value):
            return Comparison({"data": value @ value}, derived, value)
        return Comparison({"data": value}, derived)

    problem = SplitProblem(
        checked_box(bounds, log, allows, most=200),
        [f"p{index}" for index in range(d)],
        compare,
        lambda _: list(range(k)),
        np.array(start or [np.nan] * d),
        np.full(d, np.nan),
    )
    return search_with_theory(in_process(call), problem, **options), calls


def true_interval(residuals, best, index, rise=3.841, bounds=BOUNDS):
    """Profile by least squares on the true function."""
    low, high = np.array(bounds, dtype=float).T
    fit = least_squares(residuals, best, bounds=(low, high))
    sigma = np.sqrt(np.linalg.inv(fit.jac.T @ fit.jac)[index, index])

    def excess(value):
        others = least_squares(
            lambda rest: residuals(np.insert(rest, index, value)),
            np.delete(fit.x, index),
            bounds=(np.delete(low, index), np.delete(high, index)),
        )
        return 2 * (others.cost - fit.cost) - rise

    limits = np.clip(fit.x[index] + sigma * np.array([-5, 5]), low[index], high[index])
    return [brentq(excess, fit.x[index], end) if excess(end) > 0 else end for end in limits], sigma


def true_residuals(point):
    return calibrated(spectrum(*point[:3]), point[3:])


def assert_intervals(region, residuals=true_residuals, bounds=BOUNDS, within=0.05, indices=None):
    assert region.converged, region.stop_reason
    found = region.intervals(3.841)
    for index in indices or range(len(bounds)):
        ends, sigma = true_interval(residuals, region.best_fit, index, bounds=bounds)
        np.testing.assert_allclose(found[index], ends, atol=within * sigma, rtol=0)


@pytest.fixture(scope="module")
def plain():
    return search(spectrum, calibrated, BOUNDS, 3, derive=lambda model: {"total": model.sum()})


def test_intervals_are_right_in_tens_of_calls(plain):
    region, calls = plain
    assert_intervals(region)
    assert len(calls) == region.n_theory_calls <= 50
    assert region.theory_parameters == [0, 1, 2]


def test_the_best_fit_is_a_true_call(plain):
    region, calls = plain
    assert any(np.array_equal(point, region.best_fit) for point in calls)
    assert region.chi2_min == pytest.approx(np.sum(true_residuals(region.best_fit) ** 2), abs=1e-9)
    assert region.chi2_min < 2 * least_squares(true_residuals, region.best_fit).cost + 0.02


def test_samples_carry_true_chi2_and_derived_parameters(plain):
    region, _ = plain
    points, chi2 = (part[:200] for part in region.posterior_samples(1000))
    residuals = np.array([true_residuals(point) for point in points])
    totals = np.array([spectrum(*point[:3]).sum() for point in points])
    for predicted in chi2, region.predict(points), region.extras(points)["data"]:
        assert np.sqrt(np.mean((predicted - np.sum(residuals**2, axis=1)) ** 2)) < 0.1
    assert np.abs(region.extras(points, ["total"])["total"] - totals).max() < 0.02 * totals.std()
    np.testing.assert_allclose(region.predict_residuals(points), residuals, atol=0.02)


def test_a_rerun_makes_the_same_calls(plain):
    _, calls = search(spectrum, calibrated, BOUNDS, 3, derive=lambda model: {"total": model.sum()})
    np.testing.assert_array_equal(calls, plain[1])


def test_a_hundred_nuisance_parameters_cost_no_calls():
    templates = 0.2 * np.random.default_rng(2).normal(size=(100, len(X)))
    data = spectrum(*TRUTH) + (DATA - spectrum(*TRUTH)) / 100

    def fit(model, nuisance):
        return np.append(100 * (model - data) / SIGMA + nuisance @ templates, nuisance)

    bounds, start = BOUNDS[:3] + [[-15, 15]] * 100, [*TRUTH, *[1] * 100]
    region, calls = search(spectrum, fit, bounds, 3, delta_chi2=4, n_probes=0, start=start)
    assert region.converged and len(calls) <= 30
    best = least_squares(lambda p: fit(spectrum(*p[:3]), p[3:]), region.best_fit)
    sigmas = np.sqrt(np.diag(np.linalg.inv(best.jac.T @ best.jac)))[:, None]
    assert np.abs((region.intervals(4) - best.x[:, None]) / sigmas - [-2, 2]).max() < 0.02


def test_foregrounds_that_enter_as_products_and_roots():
    """Two frequencies see a dust-like component, another one, and the two's correlation."""
    rng = np.random.default_rng(3)
    templates, shapes = rng.normal(size=(13, 80)) * SIGMA, np.tile(X, 2) ** [[1], [2], [1.5]]
    bounds = BOUNDS[:3] + [[0, 0.5], [0, 0.5], [-2, 2], [-2, 2]] + [[-9, 9]] * 13

    def model_of(cmb, nuisance):
        (dust, other, index, correlation), colour = nuisance[:4], np.repeat([-1, 1], len(X))
        amounts = dust * np.exp(index * colour), other + 0 * colour, np.sqrt(dust * other) * colour
        return np.tile(cmb, 2) + np.sum(amounts * shapes * [[1], [1], [correlation]], axis=0)

    usual = np.r_[0.05, 0.03, 0.5, 0.1, np.zeros(13)]
    data = model_of(spectrum(*TRUTH), usual) + SIGMA * rng.normal(size=80)

    def fit(cmb, nuisance):
        misfit = (model_of(cmb, nuisance) + nuisance[4:] @ templates - data) / SIGMA
        return np.r_[misfit, (nuisance - usual) / np.r_[0.02, 0.01, 0.2, 0.3, np.ones(13)]]

    def residuals(point):
        return fit(spectrum(*point[:3]), point[3:])

    region, calls = search(spectrum, fit, bounds, 3, n_probes=0, start=[*TRUTH, *usual])
    assert len(calls) <= 45
    assert_intervals(region, residuals, bounds, indices=range(8))
    points, chi2 = region.posterior_samples(1000)
    assert np.std(chi2 - [np.sum(residuals(point) ** 2) for point in points]) < 0.1


def test_a_best_fit_on_a_wall():
    bounds = [BOUNDS[0], [-0.69, 1], *BOUNDS[2:]]
    region, _ = search(spectrum, calibrated, bounds, 3)
    assert_intervals(region, bounds=bounds)
    assert region.extent(3.841).at_wall[1].tolist() == [True, False]


def test_a_logarithmic_parameter():
    bounds = [[1e-3, 1e3], *BOUNDS[1:]]
    region, calls = search(spectrum, calibrated, bounds, 3, log=[0])
    assert_intervals(region, bounds=bounds)
    assert len(calls) <= 70


@pytest.mark.parametrize("kind", ["stated", "likelihood", "theory raises", "theory gives NaN"])
def test_a_cut_acts_as_a_wall(kind):
    edge = -0.695

    def theory(amplitude, tilt, place):
        if kind == "theory raises" and tilt < edge:
            raise ValueError("unphysical")
        is_nan = kind == "theory gives NaN" and tilt < edge
        return np.append(spectrum(amplitude, tilt, place) * (np.nan if is_nan else 1), tilt)

    def fit(model, nuisance):
        chi2 = np.sum(calibrated(model[:-1], nuisance) ** 2)
        return np.inf if kind == "likelihood" and model[-1] < edge else chi2

    allows = (lambda points: points[:, 1] >= edge) if kind == "stated" else None
    region, calls = search(theory, fit, BOUNDS, 3, allows=allows)
    assert_intervals(region, bounds=[BOUNDS[0], [edge, 1], *BOUNDS[2:]], within=0.07)
    assert region.extent(3.841).at_failure[1].tolist() == [True, False]
    assert len(calls) <= (130 if kind.startswith("theory") else 60)
    assert kind != "stated" or min(point[1] for point in calls) >= edge


def scattered(*point):
    """Return a generator whose draws depend on the point alone, and not smoothly."""
    return np.random.default_rng(zlib.crc32(np.array(point).tobytes()))


def test_calls_that_fail_by_accident_are_no_walls():
    def theory(*point):
        if scattered(*point).random() < 0.2:
            raise RuntimeError("the integrator gave up")
        return spectrum(*point)

    region, _ = search(theory, calibrated, BOUNDS, 3)
    assert region.n_failed
    assert_intervals(region)


def test_noise_in_the_theory_is_measured_and_borne():
    def theory(*point):
        return spectrum(*point) + 0.04 * SIGMA * scattered(*point).normal(size=len(X))

    region, calls = search(theory, calibrated, BOUNDS, 3)
    assert 0.2 < region.noise < 1  # 2 * 0.04 * sqrt(40) = 0.5
    assert "noisy" in region.stop_reason
    assert_intervals(region, within=0.2)
    assert len(calls) <= 100


def test_a_staircase_in_the_likelihood():
    def fit(model, nuisance):
        return 0.4 * np.round(np.sum(calibrated(model, nuisance) ** 2) / 0.4)

    region, calls = search(spectrum, fit, BOUNDS, 3)
    assert 0.05 < region.noise < 0.25  # 0.4 / sqrt(12) = 0.12
    assert_intervals(region, within=0.07)
    assert len(calls) <= 60


@pytest.mark.parametrize("k", [1, 2])
def test_both_signs_of_a_squared_parameter_are_found(k):
    """The second parameter belongs to the theory if k is 2, and is a nuisance if it is 1."""

    def theory(a, b=1.0):
        return np.array([np.exp(a), b**2])

    def fit(model, nuisance):
        return (model * [1, np.prod(nuisance) ** 2] - [2, 4]) / 0.1

    region, calls = search(theory, fit, [[-1, 2], [-3, 4]], k)
    assert region.converged, region.stop_reason
    np.testing.assert_allclose(np.sort(region.modes[:, 1]), [-2, 2], atol=0.005)
    np.testing.assert_allclose(region.intervals(4)[1], np.sqrt(4.2) * np.array([-1, 1]), atol=0.002)
    assert len(calls) <= 60


def test_a_long_curved_valley_is_followed_to_its_ends():
    def fit(model, nuisance):
        return np.array([model[0] - 1, (nuisance[0] - model[0] ** 2) / 0.1])

    region, calls = search(lambda a: np.array([np.sinh(a)]), fit, [[-3, 3], [-5, 30]], 1)
    assert region.converged, region.stop_reason
    np.testing.assert_allclose(region.intervals(4)[0], np.arcsinh([-1, 3]), atol=0.02)
    np.testing.assert_allclose(region.intervals(4)[1], [-0.175, 9.0], atol=0.05)
    assert len(calls) <= 50


def test_a_ring_is_mapped_whole():
    def fit(model, nuisance):
        return (np.hypot(model[0], nuisance[0]) - 1) ** 2 / 0.1**2

    region, calls = search(lambda a: np.array([a + 0.1 * a**3]), fit, [[-2, 3], [-2, 3]], 1)
    assert region.converged, region.stop_reason
    end = brentq(lambda a: a + 0.1 * a**3 - 1.2, 0, 2)
    np.testing.assert_allclose(region.intervals(4), [[-end, end], [-1.2, 1.2]], atol=0.005)
    assert len(calls) <= 60


def test_a_theory_that_oscillates_over_the_box_is_searched_directly():
    times = np.linspace(0, 3, 30)
    region, _ = search(
        lambda rate: np.sin(rate * times),
        lambda model, _: (model - np.sin(5 * times)) / 0.1,
        [[1, 30]],
        1,
    )
    assert region.converged, region.stop_reason
    assert region.best_fit == pytest.approx([5], abs=0.003)


@pytest.mark.parametrize("budget", [1, 3, 10])
def test_a_spent_budget_gives_a_partial_result(budget):
    region, calls = search(spectrum, calibrated, BOUNDS, 3, max_evaluations=budget)
    assert (len(calls), region.converged, region.hit_budget) == (budget, False, True)
    assert region.chi2_min == pytest.approx(min(np.sum(true_residuals(p) ** 2) for p in calls))
    assert np.isfinite(region.intervals(1)).all()


def test_a_time_limit_gives_a_partial_result():
    region, calls = search(spectrum, calibrated, BOUNDS, 3, time_limit=1e-6)
    assert (len(calls), region.converged, region.hit_budget) == (1, False, True)
    assert "time limit" in region.stop_reason


def test_a_theory_without_free_parameters_is_hardly_called():
    region, calls = search(lambda: spectrum(*TRUTH), calibrated, BOUNDS[3:], 0)
    assert len(calls) == 2
    ends, sigma = true_interval(
        lambda p: calibrated(spectrum(*TRUTH), p), [1.0], 0, bounds=BOUNDS[3:]
    )
    np.testing.assert_allclose(region.intervals(3.841)[0], ends, atol=0.01 * sigma)
    assert region.converged


def test_a_theory_that_always_fails_shows_its_error():
    def theory(*point):
        raise KeyError("no such table")

    with pytest.raises(InputError, match="no such table"):
        search(theory, calibrated, BOUNDS, 3)


def test_residuals_give_a_neyman_belt():
    def fit(model, nuisance):
        return np.array([model[0] + nuisance[0] + 1, nuisance[0]]) / [0.6, 0.8]

    region, _ = search(lambda a: np.expm1([a, a]), fit, [[0, 3], [-9, 11]], 1)
    found = region.unified_interval(0)
    assert found.method == "neyman_belt"
    assert np.expm1(found.ends) == pytest.approx(bounded_mean_interval(-1, 0.95), abs=0.01)


def test_a_mode_above_the_level_counts_in_the_posterior():
    def fit(model, nuisance):
        narrow, broad = (nuisance[0] + 10) ** 2 / 0.04, (nuisance[0] - 8) ** 2 / 9 + 7
        return (model[0] - 1) ** 2 + min(narrow, broad)

    region, _ = search(lambda a: np.array([a, a]), fit, [[-9, 9], [-20, 25]], 1, start=[0, -10.2])
    masses, posterior = np.array([0.2, 3 * np.exp(-3.5)]), region.posterior()
    assert region.converged and len(region.modes) == 1
    assert np.mean(posterior.points[:, 1] > -8) == pytest.approx(masses[1] / masses.sum(), abs=0.02)
    exact = np.log(2 * np.pi * masses.sum() / (18 * 45))
    assert abs(posterior.log_evidence - exact) < posterior.log_evidence_error < 0.1
