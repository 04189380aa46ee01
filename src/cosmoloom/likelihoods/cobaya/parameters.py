"""The parameters and priors of a Cobaya model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from cobaya.parameterization import Parameterization
from cobaya.prior import Prior as CobayaPrior

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.likelihoods.priors import joint_prior, parameter_of, prior_of
from cosmoloom.likelihoods.protocol import SHARE, Parameter, Prior, Values
from cosmoloom.runtime.errors import InputError


class CobayaParameters:
    """What Cobaya's `params` and `prior` blocks say, in the terms of the protocol."""

    def __init__(self, parameterization: Parameterization, prior: CobayaPrior) -> None:
        self._parameterization = parameterization
        self._moved = parameterization.sampled_input_dependence()
        sampled = parameterization.sampled_params_info()
        derived = parameterization.derived_params_info()
        self.parameters = {
            name: _parameter(name, info, pdf, start)
            for (name, info), pdf, start in zip(
                sampled.items(), prior.pdf, prior.ref_pdf, strict=True
            )
        }
        self.constants = dict(parameterization.constant_params())
        self.derived = {
            name: (info.get("min"), info.get("max"))
            for name, info in derived.items()
            if not name.startswith(SHARE) and name not in self.constants
        }
        self.latex = {
            name: str(info["latex"]).strip("$")
            for name, info in (sampled | derived).items()
            if info.get("latex")
        }
        self.priors = [prior_of(*each) for each in zip(sampled, prior.pdf, strict=True)]
        self.priors += [self._external(*each) for each in prior.external.items()]
        functions = parameterization.input_dependencies.keys() - sampled.keys()
        self._implied = sorted(functions & Cosmology.parameter_names() - self.constants.keys())

    def sampled(self, values: Values) -> dict[str, float]:
        """Return the model's own among `values`, with periodic ones brought into their range."""
        return {name: self._input(name, values) for name in self.parameters}

    def implied(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the cosmological parameters that are lambdas, from numbers or arrays."""
        return {name: self._at_each(name, values) for name in self._implied}

    def _at_each(self, name: str, values: Mapping[str, Any]) -> Any:
        sources = self._sources([name])
        function = np.vectorize(
            lambda *point: self._input(name, dict(zip(sources, point, strict=True))), [float]
        )
        return function(*(values[key] for key in sources))[()] if sources else self._input(name, {})

    def _sources(self, names: list[str]) -> list[str]:
        """The sampled parameters that move these inputs."""
        return [name for name in self.parameters if {name, *self._moved[name]} & set(names)]

    def _input(self, name: str, values: Values) -> float:
        if name in self.constants:
            return self.constants[name]
        if (each := self.parameters.get(name)) is None:
            arguments = self._parameterization._input_args[name]
            given = {argument: self._input(argument, values) for argument in arguments}
            return self._parameterization.get_input_func(name, **given)
        value = values[name]
        return each.low + (value - each.low) % (each.high - each.low) if each.periodic else value

    def _external(self, name: str, external: Any) -> Prior:
        def chi2(values: Values) -> float:
            try:
                given = {key: self._input(key, values) for key in external.params}
                return 0.0 - 2 * float(external.logp(**given))
            except (ArithmeticError, ValueError):  # such as the logarithm of a negative number
                return np.inf

        box = {key: self.parameters[key] for key in self._sources(external.params)}
        return joint_prior(name, chi2, box)


def _parameter(name: str, info: Mapping[str, Any], pdf: Any, ref: Any) -> Parameter:
    low, high = pdf.support()
    start = float(ref.median() if hasattr(ref, "median") else ref)
    step = info.get("proposal") or (ref.std() if hasattr(ref, "std") else None)
    if not hasattr(ref, "median") and (start < low or start > high):
        raise InputError(f"the ref of {name}, {start:g}, lies outside its prior; move it inside")
    if step is not None and not 0 < step < np.inf:
        raise InputError(f"the proposal of {name} is {step}; expected a positive number")
    own = parameter_of(pdf)
    return replace(
        own,
        start=own.start if np.isnan(start) else start,
        step=float(step) if step else own.step,
        periodic=bool(info.get("periodic")),
    )
