"""What every likelihood is: a dear theory, if it has one, and a cheap comparison with data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Values = Mapping[str, float]
"""The free parameters, by name. A likelihood knows its fixed ones."""

Products = Mapping[str, np.ndarray]
"""What a theory computes, by name: spectra, distances, sigma8. No shape varies between calls."""

PRIORS = "prior"
"""The term that holds the priors that are measurements."""

SHARE = "chi2__"
"""With a term's name, this names its chi2 among the derived parameters, as in Cobaya."""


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

    @property
    def extras(self) -> dict[str, float]:
        """What is kept beside a call's chi2: the derived parameters, and each term's share."""
        return self.derived | {SHARE + name: chi2 for name, chi2 in self.chi2_by_term.items()}


@dataclass(frozen=True)
class Theory:
    """The dear part of a likelihood, which is smooth and has few parameters."""

    parameters: tuple[str, ...]
    """The free parameters that move it. The others are nuisance parameters."""
    compute: Callable[[Values], Products]
    """Needs only `parameters`, and raises where it cannot be computed."""
    identity: Mapping[str, Any]
    """JSON values that tell it from other theories. No data set, prior or box is among them."""
    cosmology: Callable[[Values], Values] | None = None
    """If it is a Boltzmann code: what that is given, by the code's own names."""


@dataclass(frozen=True)
class Likelihood:
    """Data and their model, loaded and ready to call."""

    compare: Callable[[Products, Values], Fit]
    """Without a `theory` this is given no products, and may itself be dear."""
    theory: Theory | None = None
    takes: frozenset[str] | None = None
    """The parameters that it uses; None if it is handed all, and may use any."""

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
    periodic: bool = False
    """Whether `high` is `low` again, so that the range may be shifted."""


@dataclass(frozen=True)
class ParameterSpace:
    """Where a likelihood is searched. This is known without loading it, and costs no call."""

    parameters: dict[str, Parameter]
    fixed: dict[str, float] = field(default_factory=dict)
    allows: Callable[[Values], bool] | None = None
    """False beyond a cut, if there are any. A cut is a wall."""
    log_prior: Callable[[Mapping[str, Any]], Any] | None = None
    """The priors that are no measurements, of numbers or arrays; None if they are flat.

    The posterior is ``exp(log_prior - chi2 / 2)``. It is a density in the logarithm of each `log`
    parameter. Profiles use chi2 alone.
    """

    @property
    def names(self) -> list[str]:
        """The free parameters, in the order of a point's coordinates."""
        return list(self.parameters)

    @property
    def logarithmic(self) -> list[str]:
        """Those of them that are searched in their logarithm."""
        return [name for name, each in self.parameters.items() if each.log]

    @property
    def bounds(self) -> np.ndarray:
        """The box, ``(d, 2)``."""
        return np.array([(each.low, each.high) for each in self.parameters.values()])

    def allows_each(self, points: np.ndarray) -> np.ndarray:
        """Return whether each of `points`, ``(n, d)``, lies within the cuts."""
        return np.array([not self.allows or self.allows(self.values(p)) for p in points], bool)

    def log_priors(self, points: np.ndarray) -> np.ndarray:
        """Return `log_prior` at each of `points`, ``(n, d)``."""
        columns = dict(zip(self.parameters, points.T, strict=True))
        return np.zeros(len(points)) + (self.log_prior(columns) if self.log_prior else 0.0)

    def values(self, point: np.ndarray) -> dict[str, float]:
        """Name the coordinates of `point`, ``(d,)``."""
        return dict(zip(self.parameters, point.tolist(), strict=True))


@dataclass(frozen=True)
class Prior:
    """One factor of the prior, which is zero where either of its parts is infinite."""

    name: str
    parameters: tuple[str, ...]
    """Those on which it depends."""
    measured: Callable[[Values], float] | None = None
    """The chi2 of the measurement that it stands for. Profiles count this."""
    weight: Callable[[Mapping[str, Any]], Any] | None = None
    """The rest of -2 ln of its density, of numbers or arrays. Only the posterior counts this."""
    cut: Callable[[Values], bool] | None = None
    """False where it excludes a point."""
    flat: bool = False
    """Whether it is constant wherever it is not zero."""
    distribution: Any = None
    """Its frozen scipy distribution, if it is one parameter's own."""

    def log_density(self, values: Values) -> float:
        """Return all its parts together, not normalised."""
        if self.cut and not self.cut(values):
            return -np.inf
        return -sum(part(values) for part in (self.measured, self.weight) if part) / 2


class DataSet(NamedTuple):
    """What a likelihood fits, whatever the model: a name, and JSON values that define it."""

    name: str
    definition: Any
    is_own: bool = False
    """Whether it is the user's own function, which holds a model too."""


class Names(NamedTuple):
    """The values that one term of a sum is given."""

    free: Sequence[str]
    fixed: Sequence[str]
    derived: Sequence[str] = ()
    """By earlier terms. Its comparison has these, and its theory does not."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """What is known of a likelihood without loading it. Each kind of likelihood makes one."""

    label: str
    """Names the data wherever numbers appear."""
    load: Callable[[Names], Likelihood]
    """Picklable, so that child processes can call it."""
    data: Sequence[DataSet] = ()
    has_theory: bool = False
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """Those that it samples unless told otherwise."""
    possible: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The range outside which a parameter has no meaning."""
    constants: dict[str, float] = field(default_factory=dict)
    """Values that the user fixed in it. They hold for every term of a sum."""
    defaults: dict[str, float] = field(default_factory=dict)
    """Values that it assumes of parameters that are neither free nor fixed."""
    derived: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    """The derived parameters known before any call, with any limits that they cannot pass."""
    may_derive: frozenset[str] = frozenset()
    """Further names that a call may turn out to derive."""
    implied: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None
    """From arrays of all parameters to those cosmological ones that are functions of them."""
    priors: list[Prior] = field(default_factory=list)
    """Its own. Their measured parts are already in its fits, as the term `PRIORS`."""
    latex: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    n_data: int | None = None
    has_p_value: bool = True
    """Whether its absolute chi2 can be trusted as a measure of fit."""
    packages: tuple[str, ...] = ()
    """Those whose versions shape its numbers."""
    digest: str | None = None
    """Of all that defines it beyond its settings and its declared files."""
