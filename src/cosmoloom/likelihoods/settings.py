"""One likelihood, which a constraint uses alone or as a term of a sum."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cosmoloom.likelihoods.cmb.published import DEFAULT_BOXES, PUBLISHED_FILES
from cosmoloom.likelihoods.cobaya.inputs import cobaya_input, local_components
from cosmoloom.likelihoods.user_code import defined_function, split_function, with_local_modules
from cosmoloom.runtime.settings import ExistingPath, Section

_KEYS = {
    "wmap7_tt": {"data", "mirror"},
    "planck2018_lite": {"data", "mirror", "spectra", "low_ell", "tau_prior"},
    "simulated_tt": {"sky_seed"},
    "python": {"function", "theory", "depends_on"},
    "cobaya": {"yaml", "depends_on"},
}


class GaussianPrior(Section):
    """Adds ((value - mean) / sigma)² to χ²."""

    mean: float = Field(description="Centre of the prior, in the parameter's unit.")
    sigma: float = Field(gt=0, description="Its standard deviation.")


class Term(Section):
    """A likelihood and its data."""

    likelihood: Literal["wmap7_tt", "planck2018_lite", "simulated_tt", "python", "cobaya"] = Field(
        description="WMAP7's temperature spectrum, Planck 2018's plik_lite, a simulated WMAP-like "
        "sky, a function of yours, or a Cobaya model."
    )
    data: ExistingPath | None = Field(
        None, description="Folder of the WMAP7 or Planck files. Without it they are downloaded."
    )
    mirror: str | None = Field(
        None,
        pattern="^https?://",
        description="Address of a folder to download from, in place of the official one.",
    )
    spectra: Literal["TT", "TTTEEE"] = Field("TTTEEE", description="Planck: the spectra to fit.")
    low_ell: bool = Field(True, description="Planck: include the two temperature bins at ℓ < 30.")
    tau_prior: GaussianPrior | None = Field(
        GaussianPrior(mean=0.0506, sigma=0.0086),
        description="Planck: stands in for large-scale polarisation; `null` for none.",
    )
    sky_seed: int | None = Field(
        None, ge=0, description="Seed of the simulated sky; by default the run's."
    )
    function: Annotated[str, AfterValidator(defined_function)] | None = Field(
        None, description="`file.py:name` of a function that returns χ² or a residual vector."
    )
    theory: Annotated[str, AfterValidator(defined_function)] | None = Field(
        None,
        description="`file.py:name` of the slow part, whose result is `function`'s first argument. "
        "It is modelled from few calls, and `function`'s other parameters cost none.",
    )
    yaml: Annotated[ExistingPath, AfterValidator(cobaya_input)] | None = Field(
        None, description="Cobaya's input file."
    )
    depends_on: list[ExistingPath] = Field(
        [], description="Data files that `function` or `yaml` reads. A change starts a new search."
    )

    @model_validator(mode="after")
    def _suits_its_likelihood(self) -> Self:
        keys = _KEYS[self.likelihood]
        for key in sorted(set().union(*_KEYS.values()) - keys):
            if getattr(self, key) != Term.model_fields[key].default:
                raise ValueError(
                    f"{key} does not apply to likelihood {self.likelihood}, which takes "
                    f"{', '.join(sorted(keys))}; remove it"
                )
        for key in keys & {"function", "yaml"}:
            if getattr(self, key) is None:
                raise ValueError(f"likelihood {self.likelihood} needs the key '{key}'; add it")
        for file in self.local_files:
            if not file.is_file():
                hint = "; data names the folder that holds it" if self.data else ""
                raise ValueError(f"there is no file '{file}'{hint}")
        return self

    @property
    def is_cmb(self) -> bool:
        """Whether this is one of the built-in likelihoods, which call CAMB."""
        return self.likelihood in DEFAULT_BOXES

    @property
    def data_names(self) -> list[str]:
        """The names of the published files that it reads."""
        names = PUBLISHED_FILES.get(self.likelihood, {})
        return [name for name in names if self.low_ell or "low_ell" not in name]

    @property
    def local_files(self) -> list[Path]:
        """The user's files that define it."""
        if self.data:
            return [self.data / name for name in self.data_names]
        return [*filter(None, [self.yaml]), *self.python_files, *self.depends_on]

    @property
    def python_files(self) -> list[Path]:
        """The files of its functions or Cobaya components, and the local modules that they use."""
        if self.yaml:
            return with_local_modules(local_components(self.yaml))
        references = filter(None, [self.function, self.theory])
        return with_local_modules(split_function(reference)[0] for reference in references)

    def data_folder(self, downloads: Path) -> Path:
        """Where its published files lie, given the folder of all downloads."""
        return self.data or downloads / self.likelihood

    def files(self, downloads: Path) -> list[Path]:
        """Every file that defines it."""
        return self.local_files or [self.data_folder(downloads) / name for name in self.data_names]
