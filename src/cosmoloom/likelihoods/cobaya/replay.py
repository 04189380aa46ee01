"""A Cobaya model in two parts: its theory codes, and its likelihoods run on recorded answers.

The likelihoods are the user's own, unchanged. Only what lies behind their ``provider`` is swapped.
"""

import hashlib
import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from cobaya.model import Model
from cobaya.theories.cosmo import BoltzmannBase
from cobaya.theory import Theory as Component
from scipy.interpolate import CubicSpline

from cosmoloom.likelihoods.protocol import Fit, Likelihood, Products, Theory, Values
from cosmoloom.likelihoods.recording import Recording, signature, term_product
from cosmoloom.runtime.errors import InputError

SLOW_SPEED = 10
"""A theory code that declares fewer calls a second than this is always modelled."""

_CHI2_TOLERANCE = 0.01  # between a true call and its replay
_NUDGE = 1e-9  # moves every number enough to change a question that depends on it
_WAVENUMBERS_PER_DECADE = 150  # twelve for each baryon wiggle at k = 0.3 / Mpc would need 140
_BOOKKEEPING = {"input_params", "output_params", "speed", "path", "python_path", "stop_at_error"}


def split_model(model: Model) -> Likelihood:
    """Return the model's likelihoods, as -2 ln L each and without priors, and its theory if any."""
    split = _SplitModel(model)
    if not split.dear:
        return Likelihood(split.compare)
    parameters = split.sampled_behind(*split.dear)
    is_boltzmann = any(isinstance(each, BoltzmannBase) for each in split.dear)
    cosmology = split.inputs if is_boltzmann else None
    return Likelihood(split.compare, Theory(parameters, split.compute, split.identity(), cosmology))


class _SplitModel:
    """Runs the components of a model one by one, in Cobaya's own order."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._needs = dict(zip(model._component_order, model._params_of_dependencies, strict=True))
        self._terms = {component: name for name, component in model.likelihood.items()}
        self._term_products = {
            each: term_product(name, self.sampled_behind(each))
            for each, name in self._terms.items()
            if each in self._needs
        }
        dear = _dear_components(model)
        self.dear = [each for each in self._needs if each in dear]
        self._cheap = [each for each in self._needs if each not in dear]
        self._suppliers = {
            name: supplier
            for name, supplier in model.provider.requirement_providers.items()
            if any(supplier is each.get_provider() for each in dear)
        }
        self._replayed: Products | None = None

    def sampled_behind(self, *components: Component) -> tuple[str, ...]:
        """Return the sampled parameters on which any of `components` depends."""
        inputs = {name for each in components for name in [*each.input_params, *self._needs[each]]}
        feeds = self._model.parameterization.sampled_input_dependence()
        return tuple(name for name, fed in feeds.items() if inputs & {name, *fed})

    def identity(self) -> dict[str, Any]:
        """Describe the theory codes and all that they are given, but for sampled values."""
        info, sampled = self._model.info(), self.sampled_behind(*self.dear)
        inputs = {name for each in self.dear for name in [*each.input_params, *self._needs[each]]}
        constants = self._model.parameterization.constant_params()
        described = {
            "codes": {
                each.get_name(): [
                    _source_digest(type(each)),
                    each.get_version(),
                    {key: value for key, value in options.items() if key not in _BOOKKEEPING},
                ]
                for each in self.dear
                if (options := info["theory"].get(each.get_name())) is not None
            },
            "inputs": {
                name: constants.get(name, info["params"][name].get("value"))
                for name in inputs.difference(sampled)
            },
        }
        return json.loads(json.dumps(described, default=_source_digest))

    def compute(self, values: Values) -> Products:
        """Make a true call, and return what the likelihoods asked of it.

        A term whose replay would not give its true chi2 is returned as that chi2 instead.
        """
        inputs = self.inputs(values)
        self._forget()
        products: dict[str, np.ndarray] = {}
        for component in self.dear:
            if not self._run(component, inputs, cached=False):
                raise InputError(f"{component.get_name()} could not be computed here")
            products |= self._outputs(component)
        truths = {}
        for component in self._cheap:
            ran = self._run(component, inputs)
            truths[component] = self._outputs(component) if ran else None
        for component, truth in truths.items():
            recorded = self._record(component, values, products, truth)
            products |= (truth or {}) if recorded is None else recorded
        self._forget()
        return products

    def compare(self, products: Products, values: Values) -> Fit:
        """Run the likelihoods on `products` in place of the theory codes."""
        if products is not self._replayed:
            self._forget()
            self._replayed = products
        inputs, terms = self.inputs(values), {}
        outputs: dict[str, float] = {}
        with self._answering(Recording(products), live=False):
            for component in self._needs:
                product = self._term_products.get(component)
                if component in self.dear or product in products:
                    outputs |= {name: float(products[name]) for name in component.output_params}
                    chi2 = float(products[product]) if product else 0.0
                elif self._run(component, inputs):
                    outputs |= component.current_derived
                    chi2 = -2 * float(component.current_logp) if product else 0.0
                else:
                    raise InputError(f"{component.get_name()} could not be computed here")
                if product:
                    terms[self._terms[component]] = chi2
        terms = {name: terms[name] for name in self._model.likelihood if name in terms}
        each = list(terms.values())
        outputs |= {name: sum(each[i] for i in rows) for name, rows in self._model._chi2_names}
        derived = self._model.parameterization.to_derived(outputs)
        numbers = ((k, v) for k, v in derived.items() if not getattr(v, "ndim", 0))
        return Fit(terms, {k: float(v) for k, v in numbers if not k.startswith("chi2__")})

    def _record(
        self, component: Component, values: Values, known: Products, truth: Products | None
    ) -> Products | None:
        """Return `known` and the answers to one component, or None if it cannot run on those."""
        recording = Recording(known)
        try:
            self._forget(component)
            with self._answering(recording, live=True):
                ran = self._run(component, self.inputs(values))
            if ran and truth and component in self._terms:
                name = self._term_products[component]
                if not np.isclose(self._outputs(component)[name], truth[name], 0, _CHI2_TOLERANCE):
                    return None
            nudged = {name: _nudged(array) for name, array in recording.products.items()}
            self._forget(component)
            with self._answering(Recording(nudged), live=False):
                moved = {name: value + _NUDGE * (abs(value) or 1) for name, value in values.items()}
                ran &= self._run(component, self.inputs(moved))
        except Exception:
            return None
        return recording.products if ran or truth is None else None

    def inputs(self, values: Values) -> dict[str, Any]:
        """Return what the components are given at `values`, and tell the provider."""
        parameterization = self._model.parameterization
        inputs = parameterization.to_input(
            {n: values[n] for n in parameterization.sampled_params()}
        )
        self._model.provider.set_current_input_params(inputs)
        return inputs

    def _run(self, component: Component, inputs: dict[str, Any], *, cached: bool = True) -> bool:
        return component.check_cache_and_compute(
            {name: inputs[name] for name in component.input_params},
            dependency_params=[inputs[name] for name in self._needs[component]],
            want_derived=True,
            cached=cached and bool(self.dear),
        )

    def _forget(self, *components: Component) -> None:
        """Empty Cobaya's caches, which know parameters but not which products were replayed."""
        self._replayed = None
        for component in components or self._cheap:
            component._states.clear()

    def _outputs(self, component: Component) -> dict[str, np.ndarray]:
        """Return the derived parameters that a component has just computed, and its chi2 if any."""
        outputs = {name: component.current_derived[name] for name in component.output_params}
        if component in self._terms:
            outputs[self._term_products[component]] = -2 * component.current_logp
        return {name: np.array(value, dtype=float) for name, value in outputs.items()}

    @contextmanager
    def _answering(self, recording: Recording, *, live: bool) -> Iterator[None]:
        """Send every question for a theory code to `recording`, and silence the likelihoods."""
        suppliers = self._model.provider.requirement_providers
        suppliers |= {
            name: _Supplier(each, recording, live) for name, each in self._suppliers.items()
        }
        for component in self._cheap:
            component.log.disabled = bool(self.dear)
        try:
            yield
        finally:
            suppliers |= self._suppliers
            for component in self._cheap:
                component.log.disabled = False


class _Supplier:
    """Takes the place of a theory code behind Cobaya's provider."""

    def __init__(self, theory: Any, recording: Recording, live: bool) -> None:
        self._theory, self._recording, self._live = theory, recording, live

    def __getattr__(self, method: str) -> Any:
        def get(*arguments: Any, **options: Any) -> Any:
            source = partial(getattr(self._theory, method), *arguments, **options)
            return self._ask(method + signature(arguments, options), source)

        if isinstance(self._theory, BoltzmannBase):
            if method == "get_Pk_grid":
                return self._power_on_grid
            if method == "get_Pk_interpolator":
                grid = SimpleNamespace(get_Pk_grid=self._power_on_grid, current_state={})
                return partial(BoltzmannBase.get_Pk_interpolator, grid)
        return get

    def get_param(self, name: str) -> float:
        return self._ask(name, partial(self._theory.get_param, name))

    def _power_on_grid(self, var_pair: Any = ("delta_tot",) * 2, nonlinear: bool = True) -> Any:
        """A Boltzmann code picks new wavenumbers for each cosmology; these are always the same."""

        def source() -> tuple[np.ndarray, ...]:
            k, z, power = self._theory.get_Pk_grid(var_pair=var_pair, nonlinear=nonlinear)
            return _on_fixed_wavenumbers(k, z, power)

        return self._ask("get_Pk_grid" + signature([sorted(var_pair), bool(nonlinear)], {}), source)

    def _ask(self, question: str, source: Any) -> Any:
        return self._recording.ask(question, source if self._live else None)


def _on_fixed_wavenumbers(
    k: np.ndarray, z: np.ndarray, power: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Interpolate in ln k, from below any code's first wavenumber to beyond this one's last."""
    last = np.ceil(_WAVENUMBERS_PER_DECADE * np.log10(k[-1]))
    fixed = 10 ** (np.arange(-6 * _WAVENUMBERS_PER_DECADE, last + 1) / _WAVENUMBERS_PER_DECADE)
    sign = np.sign(power.flat[0]) if np.all(power * power.flat[0] > 0) else 0
    spline = CubicSpline(np.log(k), np.log(sign * power) if sign else power, axis=-1)
    within = np.log(np.clip(fixed, k[0], k[-1]))
    values = spline(within) + bool(sign) * spline(within, 1) * (np.log(fixed) - within)
    return fixed, z, sign * np.exp(values) if sign else values


def _dear_components(model: Model) -> set[Component]:
    """Return the theory codes, and all that they depend on.

    Beside a Boltzmann code, one that has nothing to do with it, such as a model of foregrounds,
    is run with the likelihoods, so that its parameters cost no theory call.
    """
    needs = model._dependencies
    theories = {each for each in model._component_order if each in model.theory.values()}
    if codes := {each for each in theories if isinstance(each, BoltzmannBase)}:
        theories = {
            each for each in theories if codes & {each, *needs[each]} or 0 < each.speed < SLOW_SPEED
        }
    return theories.union(*(needs[each] for each in theories))


def _nudged(array: np.ndarray) -> np.ndarray:
    return array * (1 + _NUDGE) if array.dtype.kind == "f" and array.ndim == 0 else array


def _source_digest(thing: Any) -> str:
    """Tell apart classes and functions by their text, and other objects by their kind."""
    if isinstance(thing, np.ndarray | np.generic):
        return hashlib.sha256(thing.tobytes()).hexdigest()
    with suppress(OSError, TypeError):
        return hashlib.sha256(inspect.getsource(thing).encode()).hexdigest()
    return getattr(thing, "__qualname__", type(thing).__qualname__)
