"""The whole configuration, and the checks that span its sections."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from cosmoloom.catalogues.settings import CatalogueSettings
from cosmoloom.config.emulation import Emulation
from cosmoloom.config.paper import Paper
from cosmoloom.config.references import unknown_names
from cosmoloom.config.simulations import Simulation
from cosmoloom.constraints.comparisons.settings import Comparison
from cosmoloom.constraints.settings import Constraint
from cosmoloom.runtime.settings import Name, Section, UserPath


def _usable_for_results(path: Path) -> Path:
    if blocking := next((p for p in (path, *path.parents) if p.is_file()), None):
        raise ValueError(f"'{blocking}' is a file; expected a folder")
    return path


class Settings(Section):
    """Either half, `emulation` or `constraints`, may be left out."""

    results: Annotated[UserPath, AfterValidator(_usable_for_results)] = Field(
        Path("results"), description="Output folder."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of every random choice.")
    output_length_unit: Literal["Mpc/h", "kpc/h"] = Field(
        "Mpc/h",
        description="Of every snapshot that is written. Rockstar and Pylians assume `kpc/h`.",
    )
    simulations: dict[Name, Simulation] = Field({}, description="Simulations, by name.")
    catalogues: CatalogueSettings = Field(
        CatalogueSettings(), description="What to take from each predicted box."
    )
    emulation: Emulation | None = Field(
        None, validate_default=True, description="What to train on, and to predict."
    )
    constraints: dict[Name, Constraint] = Field({}, description="Likelihoods to map, by name.")
    comparisons: dict[Name, Comparison] = Field(
        {}, description="Constraints to set side by side, such as `{dark_energy: [lcdm, w0wa]}`."
    )
    paper: Paper = Field(Paper(), description="The figures of `snakemake paper`.")

    @field_validator("emulation")
    @classmethod
    def _with_defaults(cls, emulation: Emulation | None, info: ValidationInfo) -> Emulation | None:
        """Where none is named, predict all. Without this or `catalogues`, only those that ask."""
        if emulation and (emulation.train or emulation.predict):
            return emulation
        simulations = info.data.get("simulations", {}).items()
        wanted = emulation or info.data.get("catalogues") not in (None, CatalogueSettings())
        names = [name for name, each in simulations if wanted or each.asks_for_a_run]
        if not names:
            return emulation
        return (emulation or Emulation.of()).model_copy(update={"predict": names})

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        unknown = unknown_names(self.model_dump())
        if mistakes := [
            *unknown,
            *self._lacking_exact_runs(),
            *self._lacking_posteriors(),
            *self._unused_keys(),
        ]:
            raise ValueError("\n".join(mistakes))
        return self

    def _lacking_exact_runs(self) -> Iterator[str]:
        named = [("emulation.train", name) for name in getattr(self.emulation, "train", [])]
        for key, name in [*named, ("paper.simulation", self.paper.simulation)]:
            simulation = self.simulations.get(name or "")
            if simulation and not (simulation.exact or simulation.generate):
                yield f"{key}: '{name}' has no exact run; add simulations.{name}.exact"

    def _lacking_posteriors(self) -> Iterator[str]:
        for key, comparison in self.comparisons.items():
            for name in comparison.constraints:
                if name in self.constraints and self.constraints[name].is_poster:
                    yield f"comparisons.{key}: '{name}' has no posterior; use method: surrogate"

    def _unused_keys(self) -> Iterator[str]:
        """A value that differs from its default must have an effect."""
        emulation, simulations = self.emulation, self.simulations.values()
        if not emulation:
            return
        stated = emulation.model_dump(exclude_defaults=True)
        if emulation.has_own_model:
            source = "train" if emulation.train else "model"
            needless = {"accuracy", "corrected"}
            needless |= {"model"} if emulation.train else {"method", "solver"}
            for key in sorted(stated.keys() & needless):
                yield f"emulation.{key}: has no effect with emulation.{source}; remove one"
        else:
            for key in sorted(stated.keys() & {"method", "solver", "bin_size", "rewind"}):
                yield f"emulation.{key}: is for a model of your own; remove it, or add train"
            for name in emulation.predict:
                if name in self.simulations and self.simulations[name].approximate:
                    yield (
                        f"emulation.predict: '{name}' has `approximate`, and the shipped model "
                        "starts from `initial`; give that, or add emulation.train or .model"
                    )
        for key, method in ("thesis", "thesis"), ("bin_size", "transport"), ("rewind", "transport"):
            if stated.get(key, {}) != {} and emulation.method != method:
                yield f"emulation.{key}: has no effect; remove it or set emulation.method: {method}"
        for key, needed in ("max_depth", "max_count"), ("velocity_scale", "velocities"):
            if key in stated.get("thesis", ()) and needed not in stated["thesis"]:
                yield f"emulation.thesis.{key}: has no effect; remove it, or set {needed}"
        if "rewind" in stated and not any(simulation.approximate for simulation in simulations):
            yield "emulation.rewind: has no effect, since no simulation has `approximate`"
        if stated.get("solver") and all(simulation.approximate for simulation in simulations):
            yield "emulation.solver: has no effect, since every simulation has `approximate`"

    @property
    def wmap7_data(self) -> Path | None:
        """The folder of real WMAP7 data for the poster's figures, if the user has named one."""
        named = (c.data for c in self.constraints.values() if c.likelihood == "wmap7_tt" and c.data)
        return self.paper.wmap7_data or next(named, None)
