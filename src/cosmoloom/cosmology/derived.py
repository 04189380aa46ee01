"""Symbols of the cosmological parameters, and the parameters that follow from them."""

from collections.abc import Collection, Mapping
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
    "H0": "H_0",
    "sigma8": r"\sigma_8",
    "S8": "S_8",
    "r_d": r"r_\mathrm{d}\,[\mathrm{Mpc}]",
    "As_exp_m2tau": r"10^9 A_\mathrm{s} e^{-2\tau}",
}


BEYOND_COSMOLOGY: dict[str, tuple[Any, ...]] = {
    "omnuh2": (),
    "omnuh2_active": (),
    "meffsterile": (0,),
    "neutrino_hierarchy": ("degenerate",),
    "nrunrun": (0,),
    "pivot_scalar": (0.05,),
    "cs2": (1,),
    "dark_energy_model": ("ppf", "fluid", "DarkEnergyPPF", "DarkEnergyFluid"),
    "initial_power_model": (),
    "scalar_initial_condition": (),
}
"""CAMB's settings that shape matter but that a `Cosmology` lacks, with the values it assumes."""


def derivable(names: Collection[str]) -> set[str]:
    """Return the derived parameters that parameters of these `names` determine."""
    needs = [
        ("Omega_m", {"ombh2", "omch2", "h"}),
        ("Omega_m", {"ombh2", "omch2", "H0"}),
        ("As_exp_m2tau", {"lnA", "tau"}),
    ]
    has_other_relics = {"omnuh2", "omnuh2_active", "meffsterile"} & set(names)
    found = {derived for derived, needed in needs if needed <= set(names)}
    return found - {"Omega_m"} if has_other_relics else found


def derive(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the derived parameters that `values`, numbers or arrays by name, determine.

    Omega_m counts massive neutrinos. ``As_exp_m2tau`` = 1e9 A_s exp(-2 tau) is the amplitude that
    temperature spectra measure.
    """
    derived, names = {}, derivable(values)
    if "Omega_m" in names:
        derived["Omega_m"] = Cosmology.from_parameters(values).omega_m
    if "As_exp_m2tau" in names:
        derived["As_exp_m2tau"] = np.exp(values["lnA"] - 2 * values["tau"]) / 10
    return derived
