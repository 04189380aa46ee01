"""A Cobaya model as a likelihood, with its priors kept apart from its data."""

import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from cobaya import mpi
from cobaya.input import load_input_dict, update_info
from cobaya.model import Model, get_model
from cobaya.parameterization import Parameterization
from cobaya.prior import Prior
from scipy.special import ndtr

from cosmoloom.likelihoods.settings import PRIOR_REACH
from cosmoloom.runtime.errors import InputError

_MODEL_BLOCKS = ("params", "likelihood", "prior", "theory", "packages_path", "auto_params")
_PEAK_GRID = 1001  # odd, so that it holds the centre of a symmetric prior
_CAMB_NEUTRINO_MASS = 0.06  # eV, where the input gives none


class CobayaParameters:
    """The parameters of a Cobaya model, their box, and their priors as a term of chi2."""

    def __init__(self, parameterization: Parameterization, prior: Prior) -> None:
        self._parameterization, self._prior = parameterization, prior
        self.names = list(parameterization.sampled_params())
        self.constants = dict(parameterization.constant_params())
        self.latex = {
            name: info["latex"]
            for name, info in parameterization.sampled_params_info().items()
            if info.get("latex")
        }
        self.n_priors = sum(pdf.dist.name != "uniform" for pdf in prior.pdf) + len(prior.external)
        self.box = {name: _reach(pdf) for name, pdf in zip(self.names, prior.pdf, strict=True)}
        self._log_peaks = [
            np.ma.masked_invalid(pdf.logpdf(np.linspace(*ends, _PEAK_GRID))).max()
            for pdf, ends in zip(prior.pdf, self.box.values(), strict=True)
        ]

    def prior_chi2(self, values: Mapping[str, float]) -> float:
        """Return -2 ln of the priors. Each 1-D one counts from its peak, so a flat one adds 0."""
        point = np.array([values[name] for name in self.names])
        log_prior = sum(
            pdf.logpdf(value) - peak
            for pdf, value, peak in zip(self._prior.pdf, point, self._log_peaks, strict=True)
            if pdf.dist.name != "uniform"
        )
        if self._prior.external:
            log_prior += sum(self._prior.logps_external(self._parameterization.to_input(point)))
        return float(0.0 - 2 * log_prior)


def _reach(pdf: Any) -> tuple[float, float]:
    """Return a prior's support, cut where it is unbounded as a Gaussian is at 5 sigma."""
    support, tail = np.array(pdf.support()), ndtr(-PRIOR_REACH)
    low, high = np.where(np.isfinite(support), support, [pdf.ppf(tail), pdf.isf(tail)])
    return float(low), float(high)


def _read_input(path: Path) -> dict[str, Any]:
    mpi.set_mpi_disabled()  # the ranks are ours to direct
    sys.path.append(str(path.resolve().parent))
    info: dict[str, Any] = dict(load_input_dict(path.resolve()))
    return {block: info[block] for block in _MODEL_BLOCKS if block in info}


def read_parameters(path: Path) -> CobayaParameters:
    """Read the parameters of an input file, without starting its likelihoods or theory codes."""
    logging.disable(logging.ERROR)  # Cobaya logs each error before it raises it
    try:
        info = update_info(_read_input(path))
        parameterization = Parameterization(info.get("params") or {}, ignore_unused_sampled=True)
        parameters = CobayaParameters(parameterization, Prior(parameterization, info.get("prior")))
    except Exception as error:
        raise InputError(f"Cobaya cannot use {path}: {' '.join(str(error).split())}") from error
    finally:
        logging.disable(logging.NOTSET)
    if "camb" in (theory := info.get("theory") or {}) and "mnu" not in parameters.names:
        extra = theory["camb"].get("extra_args") or {}
        parameters.constants.setdefault("mnu", extra.get("mnu", _CAMB_NEUTRINO_MASS))
    return parameters


def model_likelihood(model: Model) -> Callable[[Mapping[str, float]], float]:
    """Return the function from parameter values to -2 ln L plus the priors' chi2."""
    parameters = CobayaParameters(model.parameterization, model.prior)

    def chi2(values: Mapping[str, float]) -> float:
        prior = parameters.prior_chi2(values)
        if not np.isfinite(prior):
            raise InputError("Cobaya's prior is zero here")
        point = {name: values[name] for name in parameters.names}
        return prior - 2 * float(model.loglike(point, return_derived=False, cached=False))

    return chi2


def load_model(path: Path) -> Callable[[Mapping[str, float]], float]:
    """Start the model of an input file. Its errors are raised, so that a failure has a cause."""
    return model_likelihood(get_model(_read_input(path), stop_at_error=True, debug=logging.WARNING))
