"""The settings of one comparison."""

from typing import Any

from pydantic import Field, model_validator

from cosmoloom.runtime.settings import Name, Section

MOST_COMPARED, MOST_DRAWN = 8, 8
"""More constraints, or more parameters, would not be told apart in the triangle."""


class Comparison(Section):
    """Sets each constraint against the first. A bare list of names stands for `constraints`."""

    constraints: list[Name] = Field(
        min_length=2, max_length=MOST_COMPARED, description="Names under `constraints`."
    )
    same_data: bool | None = Field(
        None,
        description="Whether all of them fit the same data. By default that is told from their "
        "likelihoods, which cannot be done for two functions of yours.",
    )
    parameters: list[str] = Field(
        [],
        max_length=MOST_DRAWN,
        description="Free or derived parameters for the triangle. By default those in which the "
        "models differ, and then those of the corner plots.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        return {"constraints": given} if isinstance(given, list) else given
