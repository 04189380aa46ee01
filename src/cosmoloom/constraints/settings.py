"""A likelihood, the box in which to search it, and how."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cosmoloom.likelihoods.cmb.published import DERIVED, POSSIBLE_VALUES
from cosmoloom.likelihoods.cobaya.inputs import sampler_options
from cosmoloom.likelihoods.settings import GaussianPrior, Term
from cosmoloom.runtime.settings import Section

MAX_EVALUATIONS = 1_000_000
MAX_CONTOURED = 12
DEFAULT_CONTOURED = 8
POSTER_EVALUATIONS = 1000
SAMPLER_OPTIONS = (
    "method",
    "delta_chi2",
    "max_evaluations",
    "time_limit",
    "batch_size",
    "contours",
    "feldman_cousins",
    "physical_walls",
    "seed",
)
"""The settings of the search that a Cobaya input may give."""

_OTHER_COLUMNS = {"chi2", "chi2_prior", "error", "likelihood"}
_NOT_FOR_POSTER = [
    "time_limit",
    "n_probes",
    "start",
    "steps",
    "log_scale",
    "feldman_cousins",
    "physical_walls",
]


def _usable_as_column(name: str) -> str:
    if (
        not name.strip()
        or not name.isprintable()
        or name in _OTHER_COLUMNS
        or name.startswith("chi2__")
    ):
        raise ValueError(f"{name!r} cannot name a parameter's column in the results; rename it")
    return name


def _increasing(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError(f"found {list(pair)}; expected [low, high], or a value under 'fixed'")
    return pair


def _command(text: str) -> str:
    if not shlex.split(text):
        raise ValueError("found nothing; expected a command such as 'srun --time=120'")
    return text


Parameter = Annotated[str, AfterValidator(_usable_as_column)]


class SearchSettings(Section):
    """How a likelihood is searched."""

    method: Literal["surrogate", "direct", "poster", "poster_lingering"] = Field(
        "surrogate",
        description="`surrogate` models the theory if there is one, and else χ². `direct` models "
        "χ² in any case, and probes the whole box for further modes. The others are the poster's.",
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
        description="Most calls of the theory, or of a likelihood without one. By default it "
        f"grows with the number of parameters; the poster's methods make {POSTER_EVALUATIONS:,}.",
    )
    time_limit: float | None = Field(
        None, gt=0, description="Seconds after which no call starts, and results are written."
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
    launcher: Annotated[str, AfterValidator(_command)] | None = Field(
        None,
        description="A command that starts a process elsewhere, such as `srun --time=120`. The "
        "calls of a batch then go to as many jobs of their own, which last until the search ends.",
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
        description=f"Parameters of the corner plot; by default up to {DEFAULT_CONTOURED}, "
        "without nuisance parameters if there are more.",
    )
    feldman_cousins: list[str] = Field(
        [],
        description="Parameters to give Feldman-Cousins intervals, beside those near a physical "
        "wall.",
    )
    physical_walls: dict[str, Literal["low", "high", "both", "neither"]] = Field(
        {},
        description="Which of a parameter's bounds nature cannot pass. By default any at zero, and "
        "the lower one of `mnu`.",
    )

    seed: int | None = Field(None, ge=0, description="Of this search; by default the run's.")

    @property
    def is_poster(self) -> bool:
        """Whether the method is one of the poster's, which keep no surrogate to ask."""
        return self.method.startswith("poster")

    @model_validator(mode="after")
    def _suits_its_method(self) -> Self:
        if self.delta_chi2 is not None and self.chi2_limit is not None:
            raise ValueError("both delta_chi2 and chi2_limit set the level; remove one")
        unused = _NOT_FOR_POSTER if self.is_poster else ["n_candidates"]
        for key in unused:
            if (field := type(self).model_fields.get(key)) and getattr(self, key) != field.default:
                raise ValueError(f"{key} does not apply to method {self.method}; remove it")
        return self


class ParameterSettings(Section):
    """What is free or fixed, and what is known of it beforehand."""

    bounds: dict[Parameter, Annotated[tuple[float, float], AfterValidator(_increasing)]] = Field(
        {},
        description="`[low, high]` by parameter. Overrides the likelihood's own box, and frees "
        "further CAMB parameters such as `mnu` (eV), `omk` or `w`.",
    )
    fixed: dict[Parameter, float] = Field({}, description="Values of parameters held constant.")
    priors: dict[Parameter, GaussianPrior] = Field(
        {},
        description="Gaussian priors on free or derived parameters. A free one with no bounds "
        "gets a ±5σ box, which widens if the data lie beyond it.",
    )
    start: dict[Parameter, float] = Field({}, description="A guess at the best fit, by parameter.")
    steps: dict[Parameter, Annotated[float, Field(gt=0)]] = Field(
        {}, description="A guess at the standard deviations, by parameter."
    )
    log_scale: list[Parameter] = Field(
        [], description="Parameters to search in their logarithm, in which a flat prior is flat."
    )


class Constraint(SearchSettings, ParameterSettings, Term):
    """One search for the regions that a likelihood allows."""

    plus: list[Term] = Field([], description="Further likelihoods, whose χ² is added.")
    lensed: bool = Field(True, description="Whether CMB spectra include gravitational lensing.")
    accuracy: Literal["standard", "fast"] = Field(
        "standard", description="Of CAMB. `fast` takes half the time and moves χ² by about 0.3."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_sampler_options(cls, given: Any) -> Any:
        """A Cobaya input that names our sampler sets the search here too."""
        file = Path(str(given.get("yaml"))).expanduser() if isinstance(given, dict) else None
        options = sampler_options(file) if file and file.is_file() else {}
        for key in options.keys() - SAMPLER_OPTIONS:
            raise ValueError(
                f"'{file}' gives the sampler '{key}'; it takes {', '.join(SAMPLER_OPTIONS)}"
            )
        return options | given if options else given

    @property
    def terms(self) -> list[Term]:
        """The likelihoods of the sum."""
        return [self, *self.plus]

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

    @model_validator(mode="after")
    def _has_possible_parameters(self) -> Self:
        for name in self.fixed.keys() & (self.bounds.keys() | self.priors.keys()):
            raise ValueError(f"{name} is fixed and also has bounds or a prior; remove one")
        given = {name: (p.mean,) for name, p in self.priors.items() if name not in DERIVED}
        given |= {name: (value,) for name, value in self.fixed.items()}
        for name, values in [*given.items(), *self.bounds.items()] if self.calls_camb else ():
            if name not in POSSIBLE_VALUES and all(term.is_cmb for term in self.terms):
                known = ", ".join(POSSIBLE_VALUES)
                raise ValueError(f"{self.likelihood} has no parameter '{name}'; it has {known}")
            least, most = POSSIBLE_VALUES.get(name, (min(values), max(values)))
            for value in values:
                if not least <= value <= most:
                    raise ValueError(
                        f"{name} = {value:g} is impossible; expected {least} to {most}"
                    )
        return self

    @model_validator(mode="after")
    def _has_consistent_settings(self) -> Self:
        if not self.calls_camb and (not self.lensed or self.accuracy != "standard"):
            raise ValueError("lensed and accuracy apply to the built-in CMB likelihoods alone")
        usual = Term.model_fields["tau_prior"].default
        for term in self.terms:
            if term.tau_prior not in (None, usual, self.all_priors.get("tau")):
                raise ValueError("tau has a tau_prior, and another prior or a value; remove one")
        for term in self.plus:
            if term.yaml and (options := sampler_options(term.yaml)):
                raise ValueError(
                    f"'{term.yaml}' gives the sampler {', '.join(options)}, but is only a term of "
                    "a sum; set the search in the constraint itself"
                )
        if self.accuracy == "fast" and any(t.likelihood == "planck2018_lite" for t in self.terms):
            raise ValueError("accuracy 'fast' is too coarse for planck2018_lite; remove it")
        return self
