"""The acoustic scale and a few distances, in a fraction of a millisecond and without CAMB.

They are good to a few parts in a thousand, and their changes to far better. No result is made of
them: they tell a model of a Boltzmann code's products where most of the curvature lies.
"""

from collections.abc import Mapping

import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.cosmology.radiation import PHOTONS, TEMPERATURE

REDSHIFTS = np.array([0.3, 0.7, 1.3, 2.3])
"""Those of the distances, which span the supernovae and the baryon oscillations."""

_CLASS_NAMES = {
    "omega_b": "ombh2",
    "omega_cdm": "omch2",
    "m_ncdm": "mnu",
    "Omega_k": "omk",
    "w0_fld": "w",
    "wa_fld": "wa",
}
_USED = {"H0", "h", "ombh2", "omch2", "mnu", "omk", "w", "w0", "wa", "nnu"}
_ANGLES = {"cosmomc_theta": 1, "thetastar": 1, "theta_MC_100": 0.01, "theta_s_100": 0.01}
_ANGLES |= {"theta": 0.01, "theta_s_1e2": 0.01, "100*theta_s": 0.01}
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2
_SECANT_STEPS = 4


def background_logarithms(values: Mapping[str, float]) -> np.ndarray | None:
    """Return ln of the acoustic angle, Ωm, the distances and rates at `REDSHIFTS`, and r_d.

    `values` are parameters with CAMB's or CLASS's names. The result is None if they do not state
    a cosmology, and holds NaN if that has no expansion history.
    """
    names = _CLASS_NAMES if "omega_cdm" in values else {}
    stated = {names.get(name, name): value for name, value in values.items()}
    used = {name: stated[name] for name in _USED & stated.keys()} | {"TCMB": TEMPERATURE}
    angles = [stated[name] * unit for name, unit in _ANGLES.items() if name in stated]
    if not ({"ombh2", "omch2"} <= used.keys() and (angles or used.keys() & {"h", "H0"})):
        return None
    with np.errstate(all="ignore"):
        if used.keys() & {"h", "H0"}:
            return _logarithms(used)
        log_h, slope = np.log(0.67), 0.2
        found = _logarithms(used | {"h": np.exp(log_h)})
        for _ in range(_SECANT_STEPS):
            step = np.clip((np.log(angles[0]) - found[0]) / slope, -0.5, 0.5)
            if not abs(step) > 1e-10:
                break
            log_h, before = log_h + step, found[0]
            found = _logarithms(used | {"h": np.exp(log_h)})
            slope = (found[0] - before) / step
        return found


def _logarithms(values: Mapping[str, float]) -> np.ndarray:
    cosmology = Cosmology.from_parameters(values)
    h, matter = cosmology.require("h", "omega_m", purpose="The acoustic scale")
    baryons = values["ombh2"]
    last_scattering = 1 / (1 + _decoupling_redshift(baryons, matter * h**2))
    drag = 1 / (1 + _drag_redshift(baryons, matter * h**2))
    # In the square root of a, the conformal time has a nearly constant integrand.
    edges = np.sqrt([1, *1 / (1 + REDSHIFTS), 0.02, last_scattering, drag, 0])
    roots = edges[1:, None] - np.diff(edges)[:, None] * _NODES
    rates = cosmology.expansion_rate(np.append(roots**2, 1 / (1 + REDSHIFTS)))
    times = (
        -2 * np.diff(edges)[:, None] * _WEIGHTS / (roots**3 * rates[: roots.size].reshape(-1, 8))
    )
    sound = np.sum(times[-2:] * (3 + 9 / 4 * baryons / PHOTONS * roots[-2:] ** 2) ** -0.5, axis=1)
    radial = np.cumsum(times[:-2].sum(axis=1))
    distances = radial * np.sinc(np.sqrt(-cosmology.curvature + 0j) * radial / np.pi).real
    n, angle = len(REDSHIFTS), sound.sum() / distances[-1]
    return np.log([angle, matter, *distances[:n] / h, *rates[-n:] * h, sound[-1] / h])


def _decoupling_redshift(baryons: float, matter: float) -> float:
    """The fit of Hu & Sugiyama (1996), in Ωb h² and Ωm h²."""
    first = 0.0783 * baryons**-0.238 / (1 + 39.5 * baryons**0.763)
    second = 0.560 / (1 + 21.1 * baryons**1.81)
    return 1048 * (1 + 0.00124 * baryons**-0.738) * (1 + first * matter**second)


def _drag_redshift(baryons: float, matter: float) -> float:
    """The fit of Aizpuru, Arjona & Nesseris (2021), likewise."""
    mixed = 428.169 * baryons**0.256459 * matter**0.616388
    return (1 + mixed + 925.56 * matter**0.751615) / matter**0.714129
