"""Galaxies in haloes, by the five-parameter occupation model of Zheng, Coil & Zehavi (2007)."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from cosmoloom.catalogues.haloes import Haloes, radius_holding
from cosmoloom.catalogues.settings import DEFAULT_LOG_M_MIN, GalaxySettings
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.snapshots.snapshot import Header, wrap

logger = logging.getLogger(__name__)

UNRESOLVED_OCCUPATION = 0.1
"""If more of the smallest haloes have a central, many galaxies belong in yet smaller ones."""
GRAVITY = 4.30091e-9  # (km/s)^2 Mpc / Msun
MOST_GALAXIES = 2e8
DUFFY = 10.14, 2e12, -0.081, -1.01  # c = A (M / pivot)^B (1 + z)^C, for M200m and all haloes


@dataclass(frozen=True, eq=False)
class Galaxies:
    """A galaxy catalogue: the centrals, then the satellites.

    Attributes
    ----------
    positions, velocities
        In comoving Mpc/h and peculiar km/s. Velocities are None if the haloes have none.
    hosts, host_masses
        Each galaxy's row in the halo catalogue, and that halo's mass in M☉/h.
    model
        The parameters, with the ``log_m_min`` that was used, and ``smallest_halo_occupation``: the
        share of the smallest haloes that have a central. Unless it is small, the model would put
        galaxies in haloes that the simulation does not resolve.
    """

    header: Header
    positions: np.ndarray
    velocities: np.ndarray | None
    is_central: np.ndarray
    hosts: np.ndarray
    host_masses: np.ndarray
    model: dict[str, Any]

    def __len__(self) -> int:
        return len(self.positions)

    def write(self, path: str | Path, provenance: Provenance | None = None) -> None:
        """Store as HDF5, which `read_galaxies` opens."""
        from cosmoloom.catalogues.storage import write_galaxies

        write_galaxies(Path(path), self, provenance)


def populate_haloes(haloes: Haloes, *, seed: int | Sequence[int] = 0, **model: Any) -> Galaxies:
    """Draw galaxies in haloes, by the occupation model of Zheng, Coil & Zehavi (2007).

    A halo has a central with probability ½ [1 + erf((log M − log M_min) / σ)], and a Poisson
    number of satellites whose mean is that times ((M − M0) / M1)^α. A central has its halo's
    position and velocity. Satellites follow an NFW profile out to 200 times the mean density,
    with the velocity dispersion that the isotropic Jeans equation gives at their radius.

    Parameters
    ----------
    model
        Any of ``log_m_min`` or ``number_density``, ``sigma_log_m``, ``log_m0``, ``log_m1``,
        ``alpha``, ``mass`` and ``concentration``, as under ``catalogues.galaxies`` in a config.
    """
    settings, header = GalaxySettings.of(**model), haloes.header
    masses = haloes.mass(settings.mass)
    log_m_min = settings.log_m_min or DEFAULT_LOG_M_MIN
    if settings.number_density:
        log_m_min = _minimum_mass(masses, settings, settings.number_density, header.box_size**3)
    centrals = _central_share(masses, log_m_min, settings)
    satellites = centrals * _satellites_per_central(masses, settings)
    if satellites.sum() > MOST_GALAXIES:
        raise InputError(
            f"The model gives {satellites.sum():.2g} satellites; expected at most "
            f"{MOST_GALAXIES:.0g}. Raise log_m1, which is log10 of a mass in Msun/h"
        )

    # With a stream each, other satellite parameters leave the centrals as they were.
    for_centrals, for_satellites = np.random.default_rng(seed).spawn(2)
    occupied = np.flatnonzero(for_centrals.random(len(masses)) < centrals)
    orbited = np.repeat(np.arange(len(masses)), for_satellites.poisson(satellites))
    offsets, motions = _orbits(masses[orbited], haloes, settings.concentration, for_satellites)
    hosts = np.concatenate([occupied, orbited])
    positions = (haloes.positions if settings.mass == "fof" else haloes.peaks)[hosts]
    positions[len(occupied) :] += offsets
    velocities = None if haloes.velocities is None else haloes.velocities[hosts]
    if velocities is not None:
        velocities[len(occupied) :] += motions
    smallest = np.array(haloes.min_members * haloes.particle_mass)
    used = settings.model_dump() | {
        "seed": np.asarray(seed).tolist(),
        "log_m_min": log_m_min,
        "smallest_halo_occupation": float(_central_share(smallest, log_m_min, settings)),
    }
    if used["smallest_halo_occupation"] > UNRESOLVED_OCCUPATION and not settings.number_density:
        logger.warning(
            "Galaxies are missing: log_m_min = %g also fills haloes below the smallest in the "
            "box, of 10^%.2f Msun/h. Raise it, or simulate with lighter particles.",
            log_m_min,
            np.log10(smallest),
        )
    is_central = np.arange(len(hosts)) < len(occupied)
    positions = wrap(positions, header.box_size)
    return Galaxies(header, positions, velocities, is_central, hosts, masses[hosts], used)


def _central_share(masses: np.ndarray, log_m_min: float, model: GalaxySettings) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return special.erfc((log_m_min - np.log10(masses)) / model.sigma_log_m) / 2


def _satellites_per_central(masses: np.ndarray, model: GalaxySettings) -> np.ndarray:
    excess = np.maximum(masses - 10**model.log_m0, 0) / 10**model.log_m1
    return excess**model.alpha * (excess > 0)


def _minimum_mass(
    masses: np.ndarray, model: GalaxySettings, density: float, volume: float
) -> float:
    """The log M_min at which these haloes are expected to hold galaxies of this `density`."""
    distinct, repeats = np.unique(masses[masses > 0], return_counts=True)
    if_occupied = repeats * (1 + _satellites_per_central(distinct, model)) / volume
    if density >= if_occupied.sum():
        raise InputError(
            f"number_density is {density:g}, but this box's {len(masses)} haloes hold at most "
            f"{if_occupied.sum():.3g} (h/Mpc)^3. Lower it, or simulate with lighter particles"
        )
    low, high = -20.0, 40.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        too_many = (if_occupied * _central_share(distinct, middle, model)).sum() > density
        low, high = (middle, high) if too_many else (low, middle)
    return high


def _enclosed(y: np.ndarray) -> np.ndarray:
    """An NFW profile's mass within `y` scale radii, in its own unit."""
    return np.log1p(y) - y / (1 + y)


def _orbits(
    masses: np.ndarray, haloes: Haloes, concentration: float | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The comoving offsets and peculiar velocities of satellites about hosts of these masses."""
    header, (height, pivot, mass_slope, redshift_slope) = haloes.header, DUFFY
    if not np.isfinite(header.redshift):
        raise InputError("Satellites need the redshift; give it when reading the snapshot")
    c = height * (masses / pivot) ** mass_slope * (1 + header.redshift) ** redshift_slope
    c = c if concentration is None else np.full_like(c, concentration)
    radii = radius_holding(masses / haloes.particle_mass, header.spacing)

    table = np.geomspace(1e-4, 1e4, 2001)
    log_table = np.log(table)
    within = rng.random(len(masses)) * _enclosed(c)
    y = np.exp(np.interp(np.log(within + 1e-30), np.log(_enclosed(table)), log_table))
    directions = rng.normal(size=(len(y), 3))
    offsets = directions * (y / c * radii / np.linalg.norm(directions, axis=1))[:, None]

    # σ² = V² c / m(c) y (1 + y)² ∫ m(t) / (t³ (1 + t)²) dt from y outwards, with V² = G M / R.
    weight = _enclosed(table) / (table * (1 + table)) ** 2
    pressure = (np.cumsum(weight[::-1])[::-1] - weight / 2) * (log_table[1] - log_table[0])
    shape = np.interp(np.log(y), log_table, table * (1 + table) ** 2 * pressure)
    variances = GRAVITY * masses / (header.scale_factor * radii) * c / _enclosed(c) * shape
    return offsets, rng.normal(size=(len(y), 3)) * np.sqrt(variances)[:, None]
