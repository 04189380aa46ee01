"""The whole configuration, and the checks that span its sections."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cosmoloom.config.emulation import Emulation
from cosmoloom.config.generation import FittedCosmology
from cosmoloom.config.paper import Paper
from cosmoloom.config.simulations import Simulation
from cosmoloom.constraints.settings import Constraint
from cosmoloom.runtime.settings import Name, Section, UserPath


def _usable_for_results(path: Path) -> Path:
    if blocking := next((p for p in (path, *path.parents) if p.is_file()), None):
        raise ValueError(f"'{blocking}' is a file; expected a folder")
    return path


def _require(key: str, name: str, section: str, entries: dict) -> None:
    if name not in entries:
        known = ", ".join(entries) or "none"
        raise ValueError(f"{key}: '{name}' is not among the {section} ({known})")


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
    emulation: Emulation | None = Field(None, description="What to train on, and to predict.")
    constraints: dict[Name, Constraint] = Field({}, description="Likelihoods to map, by name.")
    paper: Paper = Field(Paper(), description="The figures of `snakemake paper`.")

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for key in ("train", "predict") if self.emulation else ():
            for name in getattr(self.emulation, key):
                _require(f"emulation.{key}", name, "simulations", self.simulations)
        if self.paper.simulation:
            _require("paper.simulation", self.paper.simulation, "simulations", self.simulations)
        for name, simulation in self.simulations.items():
            cosmology = simulation.generate and simulation.generate.cosmology
            if isinstance(cosmology, FittedCosmology):
                key = f"simulations.{name}.generate.cosmology.constraint"
                _require(key, cosmology.constraint, "constraints", self.constraints)
        return self

    @model_validator(mode="after")
    def _training_has_exact_runs(self) -> Self:
        trained = (
            [("emulation.train", name) for name in self.emulation.train] if self.emulation else []
        )
        shown = [("paper.simulation", self.paper.simulation)] if self.paper.simulation else []
        for key, name in trained + shown:
            if not (self.simulations[name].exact or self.simulations[name].generate):
                raise ValueError(f"{key}: '{name}' has no exact run; add simulations.{name}.exact")
        return self

    @property
    def wmap7_data(self) -> Path | None:
        """The folder of real WMAP7 data for the poster's figures, if the user has named one."""
        named = (c.data for c in self.constraints.values() if c.likelihood == "wmap7_tt" and c.data)
        return self.paper.wmap7_data or next(named, None)
