"""Distribution-to-distribution regression as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from cosmoloom.distributions.cosine import with_terms
from cosmoloom.distributions.risk import (
    MOST_TERMS,
    rule_of_thumb,
    terms_of_least_risk,
    unbiased_risk,
)
from cosmoloom.distributions.samples import SampleList, Samples
from cosmoloom.distributions.smoother import (
    Distance,
    Errors,
    Kernel,
    Smoother,
    Smoothing,
    errors_beside_baselines,
    validated_bandwidth,
)
from cosmoloom.runtime.errors import InputError

RISK_SAMPLES = 256
"""Samples whose total risk settles the number of terms; more change nothing but the time."""


class DistributionRegressor(RegressorMixin, BaseEstimator):
    """Learn a map between distributions on the unit cube from pairs of samples (Klein 2014).

    Inputs and outputs are lists of samples, each of shape ``(n, D)``, or ``(n,)`` in one dimension,
    with values in [0, 1]. Sizes may differ, and so may the two sides' D. Predictions are cosine
    coefficients, ``(n_samples, n_terms_**D)``, laid out as by `fit_coefficients`.

    Parameters
    ----------
    n_terms
        Cosine terms per axis: a number; "risk", that of least unbiased risk, for inputs and outputs
        each; or "rule_of_thumb", 5 log10(n) / D for samples of n points.
    n_neighbours
        How many of the nearest training inputs a prediction averages over, or "all" (also None).
    bandwidth
        Width of the kernel; by default the best on a held-out tenth of the pairs.
    distance
        "l2" between coefficients, or "l1" between densities.
    kernel
        "gaussian" or "triangle".
    random_state
        Chooses the held-out pairs.

    Attributes
    ----------
    n_input_terms_, n_terms_
        Terms per axis of the inputs and of the predictions.
    bandwidth_
        The bandwidth in use.
    """

    def __init__(
        self,
        *,
        n_terms: int | Literal["risk", "rule_of_thumb"] = "risk",
        n_neighbours: int | Literal["all"] | None = 10,
        bandwidth: float | None = None,
        distance: Distance = "l2",
        kernel: Kernel = "gaussian",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_terms = n_terms
        self.n_neighbours = n_neighbours
        self.bandwidth = bandwidth
        self.distance = distance
        self.kernel = kernel
        self.random_state = random_state

    def fit(self, inputs: SampleList, outputs: SampleList) -> Self:
        """Learn from matching lists of input and output samples."""
        self._check_parameters()
        sources, targets = _pairs(inputs, outputs)
        self.n_input_terms_, self.n_terms_ = map(self._choose_terms, (sources, targets))
        self.n_output_dimensions_ = targets.n_dimensions
        training = (
            sources.coefficients(self.n_input_terms_),
            targets.coefficients(self.n_terms_),
            sources.n_dimensions,
            Smoothing(self.n_neighbours or "all", self.distance, self.kernel),
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self.bandwidth_ = self.bandwidth or validated_bandwidth(*training, rng)
        self.smoother_ = Smoother(*training)
        return self

    def predict(self, inputs: SampleList) -> np.ndarray:
        """Return the cosine coefficients of each input's output distribution."""
        return self._predict(Samples.of(inputs, "inputs"))

    def score(
        self, inputs: SampleList, outputs: SampleList, sample_weight: np.ndarray | None = None
    ) -> float:
        """Return R^2 between densities: 1 is perfect, and 0 no better than the outputs' mean.

        The outputs keep at least the terms that their own risk supports, so that a search over
        `n_terms` does not reward a series for being short.
        """
        from sklearn.metrics import r2_score

        sources, targets = _pairs(inputs, outputs)
        predicted = self._predict(sources)
        _require_dimensions(targets, self.n_output_dimensions_)
        n_terms = max(self.n_terms_, _terms_by_risk(targets))
        return r2_score(
            targets.coefficients(n_terms),
            with_terms(predicted, n_terms, targets.n_dimensions),
            sample_weight=sample_weight,
            multioutput="variance_weighted",
        )

    def errors(self, inputs: SampleList, outputs: SampleList) -> Errors:
        """Return each prediction's L2 error, beside the untouched input's and the training mean's.

        The untouched input's is NaN if inputs and outputs differ in dimension.
        """
        sources, targets = _pairs(inputs, outputs)
        predicted = self._predict(sources)
        _require_dimensions(targets, self.n_output_dimensions_)
        comparable = sources.n_dimensions == targets.n_dimensions
        untouched = sources.coefficients(self.n_terms_) if comparable else predicted * np.nan
        mean = self.smoother_.outputs.mean(axis=0)
        truths = targets.coefficients(self.n_terms_)
        return errors_beside_baselines(predicted, untouched, mean, truths)

    def _predict(self, sources: Samples) -> np.ndarray:
        check_is_fitted(self, "smoother_")
        _require_dimensions(sources, self.smoother_.n_dimensions)
        return self.smoother_.predict(sources.coefficients(self.n_input_terms_), self.bandwidth_)

    def _choose_terms(self, samples: Samples) -> int:
        if self.n_terms == "risk":
            return _terms_by_risk(samples)
        if self.n_terms == "rule_of_thumb":
            return rule_of_thumb(len(samples.points) / samples.n_samples, samples.n_dimensions)
        return self.n_terms

    def _check_parameters(self) -> None:
        _require("n_terms", self.n_terms, ("risk", "rule_of_thumb"), Integral)
        _require("n_neighbours", self.n_neighbours, ("all", None), Integral)
        _require("bandwidth", self.bandwidth, (None,), Real)
        _require("distance", self.distance, get_args(Distance))
        _require("kernel", self.kernel, get_args(Kernel))


def _require(name: str, value: Any, choices: tuple[Any, ...], number: Any = ()) -> None:
    """Refuse a parameter that is neither one of `choices` nor a positive `number` of that type."""
    if not (0 < value < np.inf if isinstance(value, number) else value in choices):
        numbers = {Integral: "a whole number above 0 or ", Real: "a number above 0 or "}
        expected = numbers.get(number, "") + " or ".join(map(repr, choices))
        raise InputError(f"{name} is {value!r}; expected {expected}")


def _pairs(inputs: SampleList, outputs: SampleList) -> tuple[Samples, Samples]:
    sources, targets = Samples.of(inputs, "inputs"), Samples.of(outputs, "outputs")
    if sources.n_samples != targets.n_samples:
        raise InputError(
            f"found {sources.n_samples} inputs and {targets.n_samples} outputs; "
            "give one output sample for each input sample"
        )
    return sources, targets


def _require_dimensions(samples: Samples, n_dimensions: int) -> None:
    if samples.n_dimensions != n_dimensions:
        raise InputError(
            f"{samples.name} are {samples.n_dimensions}-dimensional; "
            f"expected {n_dimensions} dimensions, as in training"
        )


def _terms_by_risk(samples: Samples) -> int:
    points, offsets, _ = samples.thinned(RISK_SAMPLES)
    return terms_of_least_risk(unbiased_risk(points, offsets, MOST_TERMS[samples.n_dimensions]))
