"""Which emulator to train, on what, and for what."""

from typing import Literal

from pydantic import Field

from cosmoloom.config.base import Name, Section
from cosmoloom.config.thesis import Thesis

BIN_SIZE = 96


class Solver(Section):
    """The built-in solver's fast run, which turns `initial` into an approximation."""

    steps: int = Field(
        default=48, ge=1, le=2000, description="Time steps; cluster cores take substeps."
    )
    mesh_factor: float = Field(
        default=2,
        ge=1,
        le=8,
        description="Mesh cells per mean particle spacing; best a whole number.",
    )
    softening: float | None = Field(
        default=0.19,
        ge=0.05,
        le=1,
        description="Of the short-range pair force, in particle spacings; null for the mesh alone.",
    )


class Emulation(Section):
    """Learning the step from cheap simulations to exact ones."""

    method: Literal["transport", "thesis"] = Field(
        "transport",
        description="`transport` moves every particle; `thesis` predicts each bin's density.",
    )
    train: list[Name] = Field(
        min_length=1, description="Simulations to learn from; each has `exact` or `generate`."
    )
    predict: list[Name] = Field([], description="Simulations to emulate.")
    bin_size: int = Field(
        BIN_SIZE,
        ge=16,
        le=128,
        description="Largest side of the bins that `transport` predicts one at a time, in particle "
        "spacings. It sets a rank's memory and leaves the result alone.",
    )
    solver: Solver = Field(Solver(), description="Settings of the built-in solver's fast run.")
    thesis: Thesis = Field(Thesis(), description="Settings of the thesis's method.")
