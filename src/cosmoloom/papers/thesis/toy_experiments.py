"""Chapters 2 and 3: the basis, series estimates and regression in one dimension."""

import numpy as np

from cosmoloom.distributions.cosine import cosine_basis, density_on_grid, fit_coefficients
from cosmoloom.distributions.risk import rule_of_thumb, unbiased_risk
from cosmoloom.distributions.samples import Samples
from cosmoloom.distributions.smoother import Smoother, Smoothing, validated_bandwidth
from cosmoloom.papers.curves import Result, curve
from cosmoloom.papers.thesis.toy import Mixtures

EXAMPLE = Mixtures(means=np.array([[0.3, 0.6]]), widths=np.array([[0.05, 0.07]]))
EXAMPLE_NAME = "the toy mixture with means 0.3, 0.6 and widths 0.05, 0.07"
X = (np.arange(200) + 0.5) / 200
MOST_TERMS_SHOWN = 40
N_POINTS, N_TRAINING, N_TEST = 1000, 1000, 100


def basis_functions(_: np.random.Generator) -> Result:
    basis = cosine_basis(X, 4)
    return Result("the cosine basis", [curve(f"j = {j}", x=X, value=basis[:, j]) for j in range(4)])


def example_pair(_: np.random.Generator) -> Result:
    pair = {"Input": EXAMPLE, "Output": EXAMPLE.mirrored()}
    curves = [curve(name, x=X, density=mixture.density(X)[0]) for name, mixture in pair.items()]
    return Result(f"{EXAMPLE_NAME}, and its reflection", curves)


def sample_and_estimate(rng: np.random.Generator) -> Result:
    sample = EXAMPLE.sample(N_POINTS, rng)[0]
    heights, edges = np.histogram(sample, 50, range=(0, 1), density=True)
    centres, curves = (edges[1:] + edges[:-1]) / 2, []
    for panel, name, density in (
        ("(a)", "True density", EXAMPLE.density(X)[0]),
        ("(b)", "20-term estimate", _estimate(sample, 20)),
    ):
        curves.append(curve("Sample", panel=panel, x=centres, density=heights))
        curves.append(curve(name, panel=panel, x=X, density=density))
    return Result(f"{N_POINTS:,} points of {EXAMPLE_NAME}", curves)


def estimates_by_terms(rng: np.random.Generator) -> Result:
    curves = []
    for n_points in (100, 1000, 10000):
        sample, rule = EXAMPLE.sample(n_points, rng)[0], rule_of_thumb(n_points, 1)
        for n_terms in range(1, MOST_TERMS_SHOWN + 1):
            series = ("Rule of thumb", "More terms", "Fewer terms")[np.sign(n_terms - rule)]
            panel, density = f"{n_points:,} points: T = {rule}", _estimate(sample, n_terms)
            curves.append(curve(series, panel=panel, x=X, density=density, n_terms=n_terms))
    return Result(f"samples of {EXAMPLE_NAME}, with 1 to {MOST_TERMS_SHOWN} terms", curves)


def risk_by_terms(rng: np.random.Generator) -> Result:
    risk = unbiased_risk(
        EXAMPLE.sample(N_POINTS, rng)[0], np.array([0, N_POINTS]), MOST_TERMS_SHOWN
    )[0]
    marks = {"Rule of thumb": rule_of_thumb(N_POINTS, 1), "Least risk": risk.argmin() + 1}
    return Result(
        f"{N_POINTS:,} points of {EXAMPLE_NAME}",
        [
            curve("Unbiased risk", n_terms=np.arange(len(risk)) + 1, risk=risk),
            *(curve(name, n_terms=[t], risk=[risk[t - 1]]) for name, t in marks.items()),
        ],
    )


def error_by_neighbours(rng: np.random.Generator) -> Result:
    mixtures, n_terms = Mixtures.draw(N_TRAINING + N_TEST, rng), rule_of_thumb(N_POINTS, 1)
    (inputs, queries), (outputs, _) = (
        np.split(Samples.of(side.sample(N_POINTS, rng)).coefficients(n_terms), [N_TRAINING])
        for side in (mixtures, mixtures.mirrored())
    )
    truths = mixtures.mirrored().density(X)[N_TRAINING:]

    def error(series: np.ndarray) -> float:
        squares = (density_on_grid(series, 1, len(X)) - truths) ** 2
        return float(np.sqrt(squares.mean(axis=1)).mean())

    def error_with(n_neighbours: int) -> float:
        training = inputs, outputs, 1, Smoothing(n_neighbours)
        bandwidth = validated_bandwidth(*training, np.random.default_rng(0))
        return error(Smoother(*training).predict(queries, bandwidth))

    ks = list(range(1, 21))
    errors: dict[str, float | list[float]] = {
        "K nearest": [error_with(k) for k in ks],
        "All training data": error_with(N_TRAINING),
        "Untouched input": error(queries),
        "Training mean": error(outputs.mean(axis=0, keepdims=True)),
    }
    return Result(
        f"{N_TRAINING:,} training and {N_TEST} test pairs of toy mixtures, {N_POINTS:,} points "
        f"each; T = {n_terms}; errors are against the true density",
        [curve(name, n_neighbours=ks, mean_l2_error=values) for name, values in errors.items()],
    )


def _estimate(sample: np.ndarray, n_terms: int) -> np.ndarray:
    return density_on_grid(fit_coefficients(sample, [0, len(sample)], n_terms), 1, len(X))[0]
