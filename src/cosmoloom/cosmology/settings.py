"""A cosmology as a config states it: a name, parameters, or a name and changes to it."""

from dataclasses import fields
from typing import Any

from pydantic import AliasChoices, Field, create_model, model_validator

from cosmoloom.cosmology.background import NAMED, OTHER_NAMES, Cosmology, named
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.settings import Section


class _Named(Section):
    name: str | None = Field(
        None, description=f"A published cosmology, which other keys change: {', '.join(NAMED)}."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name_or_cosmology(cls, value: Any) -> Any:
        if isinstance(value, Cosmology):
            return value.stated()
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_possible(self) -> Any:
        try:
            cosmology = self.resolved()
            if cosmology.omega_m is not None and cosmology.h is not None:
                cosmology.expansion_rate(1.0)
        except InputError as error:
            raise ValueError(str(error)) from None
        if cosmology.sigma8 is not None and cosmology.lnA is not None:
            raise ValueError("both sigma8 and lnA set the amplitude; remove one")
        if cosmology.omega_m and (cosmology.omega_b or 0) >= cosmology.omega_m:
            raise ValueError(
                f"omega_b is {cosmology.omega_b}; expected below omega_m, {cosmology.omega_m}"
            )
        return self

    def resolved(self) -> Cosmology:
        """The cosmology that these settings state."""
        stated = Cosmology(**self.model_dump(exclude={"name"}))
        return stated.filled_from(named(self.name)) if self.name else stated


def _setting(parameter: Any) -> tuple[Any, Any]:
    low, high = parameter.metadata["limits"]
    others = [other for other, name in OTHER_NAMES.items() if name == parameter.name]
    return parameter.type, Field(
        None,
        ge=low,
        le=high,
        validation_alias=AliasChoices(parameter.name, *others),
        description=parameter.metadata["meaning"] + "".join(f"; also `{o}`" for o in others) + ".",
    )


_SETTINGS: dict[str, Any] = {each.name: _setting(each) for each in fields(Cosmology)}
CosmologySettings: Any = create_model(
    "CosmologySettings", __base__=_Named, __doc__=__doc__, __module__=__name__, **_SETTINGS
)


class _Keyword(Section):
    cosmology: CosmologySettings


def stated_cosmology(stated: object) -> Cosmology:
    """From a function's keyword: a name, a mapping of parameters or a `Cosmology`."""
    return _Keyword.of(cosmology=stated).cosmology.resolved()
