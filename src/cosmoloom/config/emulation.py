"""Which emulator to train, on what, and for what."""

from typing import Literal

from pydantic import Field

from cosmoloom.config.thesis import Thesis
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.settings import Method
from cosmoloom.emulation.transport.settings import BIN_SIZE, LARGEST_REWOUND
from cosmoloom.runtime.settings import ExistingPath, Name, Section


class Emulation(Section):
    """Learning the step from cheap simulations to exact ones."""

    method: Literal["transport", "thesis"] = Field(
        "transport",
        description="`transport` moves every particle; `thesis` predicts each bin's density.",
    )
    train: list[Name] = Field(
        default=[],
        description="Simulations to learn from; each has `exact` or `generate`. Without any, or "
        "a `model`, the shipped model is used.",
    )
    model: ExistingPath | None = Field(
        default=None, description="A `model.h5` that an earlier run trained, in place of `train`."
    )
    predict: list[Name] = Field(
        default=[], description="Simulations to emulate; without `train`, all by default."
    )
    accuracy: Literal["fast", "reference"] = Field(
        default="fast", description="Without `train`: `reference` is the solver at its best."
    )
    corrected: bool = Field(
        default=True, description="Without `train`: false leaves the fast run to the solver alone."
    )
    bin_size: int = Field(
        BIN_SIZE,
        ge=16,
        le=128,
        description="Largest side of the bins that `transport` predicts one at a time, in particle "
        "spacings. It sets a rank's memory and leaves the result alone.",
    )
    rewind: bool | None = Field(
        default=None,
        description="Whether `transport` recovers the initial conditions behind 2LPT and evolves "
        "those, which is far more accurate and holds the whole box in memory. By default, wherever "
        f"that is possible with at most {LARGEST_REWOUND}³ particles.",
    )
    solver: Solver = Field(Solver(), description="Settings of the built-in solver's fast run.")
    thesis: Thesis = Field(Thesis(), description="Settings of the thesis's method.")

    @property
    def has_own_model(self) -> bool:
        return bool(self.train or self.model)

    @property
    def simulation(self) -> Method:
        """How boxes are simulated without a model of the user's own."""
        return Method(accuracy=self.accuracy, corrected=self.corrected)
