"""What every likelihood is: a dear theory, if it has one, and a cheap comparison with data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Values = Mapping[str, float]
"""The free parameters, by name. A likelihood knows its fixed ones."""

Products = Mapping[str, np.ndarray]
"""What a theory computes, by name: spectra, distances, sigma8. No shape varies between calls."""

PRIORS = "prior"
"""The term that holds the priors that are measurements."""


class Fit(NamedTuple):
    """How the data compare with one point of a model."""

    terms: dict[str, Any]
    """For each data set, chi2 or a residual vector whose sum of squares is chi2."""
    derived: dict[str, float]

    @property
    def chi2_by_term(self) -> dict[str, float]:
        """Each term as a number."""
        return {
            name: float(np.dot(term, term) if np.ndim(term) else term)
            for name, term in self.terms.items()
        }

    @property
    def chi2(self) -> float:
        """The total; infinite where the likelihood or a prior is zero."""
        return sum(self.chi2_by_term.values())

    @property
    def residuals(self) -> np.ndarray | None:
        """The terms' residuals end to end, unless one of them is a bare chi2."""
        vectors = list(self.terms.values())
        return np.concatenate(vectors) if all(map(np.ndim, vectors)) else None


@dataclass(frozen=True)
class Theory:
    """The dear part of a likelihood, which is smooth and has few parameters."""

    parameters: tuple[str, ...]
    """The free parameters that move it. The others are nuisance parameters."""
    compute: Callable[[Values], Products]
    """Needs only `parameters`, and raises where it cannot be computed."""
    identity: Mapping[str, Any]
    """JSON values that tell it from other theories. No data set, prior or box is among them."""


@dataclass(frozen=True)
class Likelihood:
    """Data and their model, loaded and ready to call."""

    compare: Callable[[Products, Values], Fit]
    """Without a `theory` this is given no products, and may itself be dear."""
    theory: Theory | None = None

    def __call__(self, values: Values) -> Fit:
        """Make a true call."""
        return self.compare(self.theory.compute(values) if self.theory else {}, values)


@dataclass(frozen=True)
class Parameter:
    """A free parameter. All numbers are in its own unit, even if it is searched in `log`."""

    low: float
    high: float
    start: float | None = None
    step: float | None = None
    """A guess at its standard deviation."""
    log: bool = False
    limits: tuple[float, float] | None = None
    """How far the range may widen, if it was chosen for the user and is no limit of theirs."""


@dataclass(frozen=True)
class ParameterSpace:
    """Where a likelihood is searched. This is known without loading it, and costs no call."""

    parameters: dict[str, Parameter]
    fixed: dict[str, float] = field(default_factory=dict)
    allows: Callable[[Values], bool] | None = None
    """False beyond a cut, if there are any. A cut is a wall."""
    log_prior: Callable[[Values], float] | None = None
    """The prior's density, but for the term `PRIORS`; None if that is flat over the box.

    The posterior is ``exp(log_prior - chi2 / 2)``, whose integral is the evidence. Profiles do
    not use it.
    """

    @property
    def names(self) -> list[str]:
        """The free parameters, in the order of a point's coordinates."""
        return list(self.parameters)

    @property
    def bounds(self) -> np.ndarray:
        """The box, ``(d, 2)``."""
        return np.array([(each.low, each.high) for each in self.parameters.values()])

    def values(self, point: np.ndarray) -> dict[str, float]:
        """Name the coordinates of `point`, ``(d,)``."""
        return dict(zip(self.parameters, point.tolist(), strict=True))
