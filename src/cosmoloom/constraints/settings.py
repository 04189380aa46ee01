"""A likelihood, the box in which to search it, and how."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cosmoloom.likelihoods.cmb.published import DEFAULT_BOXES, POSSIBLE_VALUES
from cosmoloom.likelihoods.settings import PRIOR_REACH, GaussianPrior, Term
from cosmoloom.likelihoods.user_code import MAX_PARAMETERS

MAX_EVALUATIONS = 1_000_000
MAX_CONTOURED = 12
DEFAULT_CONTOURED = 8
POSTER_EVALUATIONS = 1000

_OTHER_COLUMNS = {"chi2", "chi2_prior", "error", "likelihood"}


def _usable_as_column(name: str) -> str:
    if not name.strip() or not name.isprintable() or name in _OTHER_COLUMNS:
        raise ValueError(f"{name!r} cannot name a parameter's column in the results; rename it")
    return name


def _increasing(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError(f"found {list(pair)}; expected [low, high], or a value under 'fixed'")
    return pair


Parameter = Annotated[str, AfterValidator(_usable_as_column)]


class Constraint(Term):
    """One search for the regions that a likelihood allows."""

    plus: list[Term] = Field([], description="Further likelihoods, whose χ² is added.")
    bounds: dict[Parameter, Annotated[tuple[float, float], AfterValidator(_increasing)]] = Field(
        {},
        description="`[low, high]` by parameter. Overrides the likelihood's own box, and frees "
        "further CAMB parameters such as `mnu` (eV), `omk` or `w`.",
    )
    fixed: dict[Parameter, float] = Field({}, description="Values of parameters held constant.")
    priors: dict[Parameter, GaussianPrior] = Field(
        {}, description="Gaussian priors by parameter. One with no bounds gets a ±5σ box."
    )
    lensed: bool = Field(True, description="Whether CMB spectra include gravitational lensing.")
    accuracy: Literal["standard", "fast"] = Field(
        "standard", description="Of CAMB. `fast` takes half the time and moves χ² by about 0.3."
    )
    method: Literal["surrogate", "poster", "poster_lingering"] = Field(
        "surrogate", description="The search strategy."
    )
    delta_chi2: float | None = Field(
        None, gt=0, description="Map χ² ≤ χ²min + this; by default the joint 95% level."
    )
    chi2_limit: float | None = Field(
        None, description="Map χ² ≤ this absolute limit instead. The region may be empty."
    )
    max_evaluations: int | None = Field(
        None,
        ge=1,
        le=MAX_EVALUATIONS,
        description="Most likelihood calls. By default it grows with the number of parameters; "
        f"the poster's methods make {POSTER_EVALUATIONS:,}.",
    )
    batch_size: int = Field(
        4, ge=1, le=1024, description="Calls made side by side, and so the most ranks kept busy."
    )
    timeout: float | None = Field(
        None,
        gt=0,
        description="Seconds after which a call counts as hung. By default 30 times the slowest "
        "finished call, at least 30 s, and half an hour until one has finished.",
    )
    n_probes: int | None = Field(
        None,
        ge=0,
        le=MAX_EVALUATIONS,
        description="Least number of calls that look for other modes; by default 32 or more. "
        "More of them shrink the basin that could be missed.",
    )
    n_candidates: int = Field(
        250, ge=2, le=100_000, description="The poster's N: candidates scored for each call."
    )
    contours: list[str] | None = Field(
        None,
        min_length=1,
        max_length=MAX_CONTOURED,
        description=f"Parameters of the corner plot; by default the first {DEFAULT_CONTOURED}.",
    )

    @property
    def terms(self) -> list[Term]:
        """The likelihoods of the sum."""
        return [self, *self.plus]

    @property
    def box(self) -> dict[str, tuple[float, float]]:
        """The free parameters and their ranges, but for those that a Cobaya model adds."""
        box: dict[str, tuple[float, float]] = {}
        for term in reversed(self.terms):
            box |= DEFAULT_BOXES.get(term.likelihood, {})
        box |= self.bounds
        for name, prior in self.priors.items():
            least, most = self._limits(name)
            reach = PRIOR_REACH * prior.sigma
            box.setdefault(name, (max(prior.mean - reach, least), min(prior.mean + reach, most)))
        return {name: ends for name, ends in box.items() if name not in self.fixed}

    @property
    def all_priors(self) -> dict[str, GaussianPrior]:
        """`priors`, with Planck's on tau unless that has another or is fixed."""
        planck = [term for term in self.terms if term.likelihood == "planck2018_lite"]
        if planck and planck[0].tau_prior and "tau" not in self.fixed:
            return {"tau": planck[0].tau_prior} | self.priors
        return self.priors

    @property
    def calls_camb(self) -> bool:
        """Whether a built-in CMB likelihood is among the terms."""
        return any(term.is_cmb for term in self.terms)

    def _limits(self, name: str) -> tuple[float, float]:
        anything = (-float("inf"), float("inf"))
        return POSSIBLE_VALUES.get(name, anything) if self.calls_camb else anything

    @model_validator(mode="after")
    def _has_possible_parameters(self) -> Self:
        for name in self.fixed.keys() & (self.bounds.keys() | self.priors.keys()):
            raise ValueError(f"{name} is fixed and also has bounds or a prior; remove one")
        given = {name: (prior.mean,) for name, prior in self.priors.items()}
        given |= {name: (value,) for name, value in self.fixed.items()}
        for name, values in [*given.items(), *self.bounds.items()]:
            if name not in POSSIBLE_VALUES and all(term.is_cmb for term in self.terms):
                known = ", ".join(POSSIBLE_VALUES)
                raise ValueError(f"{self.likelihood} has no parameter '{name}'; it has {known}")
            least, most = self._limits(name)
            for value in values:
                if not least <= value <= most:
                    raise ValueError(
                        f"{name} = {value:g} is impossible; expected {least} to {most}"
                    )
        if not any(term.yaml for term in self.terms):
            self.check_free(list(self.box))
        return self

    def check_free(self, names: list[str]) -> None:
        """Raise a ValueError unless `names` will do as the free parameters."""
        if not 1 <= len(names) <= MAX_PARAMETERS:
            raise ValueError(
                f"{len(names)} parameters are free; give bounds for 1 to {MAX_PARAMETERS}"
            )
        for name in set(self.contours or ()) - set(names):
            raise ValueError(f"contours names '{name}'; the free parameters are {', '.join(names)}")

    @model_validator(mode="after")
    def _has_consistent_settings(self) -> Self:
        if self.delta_chi2 is not None and self.chi2_limit is not None:
            raise ValueError("both delta_chi2 and chi2_limit set the level; remove one")
        if not self.calls_camb and (not self.lensed or self.accuracy != "standard"):
            raise ValueError("lensed and accuracy apply to the built-in CMB likelihoods alone")
        if self.accuracy == "fast" and any(t.likelihood == "planck2018_lite" for t in self.terms):
            raise ValueError("accuracy 'fast' is too coarse for planck2018_lite; remove it")
        return self
