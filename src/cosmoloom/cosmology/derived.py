"""Symbols of the cosmological parameters, and the parameters that follow from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cosmoloom.cosmology.background import Cosmology

LATEX = {
    "ombh2": r"\Omega_\mathrm{b} h^2",
    "omch2": r"\Omega_\mathrm{c} h^2",
    "h": "h",
    "tau": r"\tau",
    "ns": r"n_\mathrm{s}",
    "lnA": r"\ln(10^{10} A_\mathrm{s})",
    "mnu": r"\Sigma m_\nu\,[\mathrm{eV}]",
    "omk": r"\Omega_k",
    "wa": "w_a",
    "nnu": r"N_\mathrm{eff}",
    "YHe": r"Y_\mathrm{He}",
    "Alens": r"A_\mathrm{L}",
    "nrun": r"\mathrm{d}n_\mathrm{s}/\mathrm{d}\ln k",
    "TCMB": r"T_\mathrm{CMB}\,[\mathrm{K}]",
    "Omega_m": r"\Omega_\mathrm{m}",
    "As_exp_m2tau": r"10^9 A_\mathrm{s} e^{-2\tau}",
}


def derive(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the derived parameters that `values`, numbers or arrays by name, determine.

    Omega_m counts massive neutrinos. ``As_exp_m2tau`` = 1e9 A_s exp(-2 tau) is the amplitude that
    temperature spectra measure.
    """
    derived = {}
    if {"ombh2", "omch2"} <= values.keys() and {"h", "H0"} & values.keys():
        derived["Omega_m"] = Cosmology.from_parameters(values).omega_m
    if {"lnA", "tau"} <= values.keys():
        derived["As_exp_m2tau"] = np.exp(values["lnA"] - 2 * values["tau"]) / 10
    return derived
