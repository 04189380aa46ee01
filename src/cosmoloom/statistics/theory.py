"""What linear theory and HMcode expect of a box's matter spectrum."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.statistics.tables import Statistic

REDSHIFTS = 0.0, 0.15, 0.35, 0.6, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 25.0
"""Between these, the spectra interpolate to 0.2%."""
EVERY = 4  # of CAMB's tabulated wavenumbers
LISTED_WAVES = 16  # below so many waves across the box, a bin's few modes are taken one by one
TRIAL, TILT_SPREAD = Cosmology(ns=0.965, lnA=3.0), 0.02
DEFINITION = "of cold matter, averaged over the bin's modes, without shot noise"


class Theory(NamedTuple):
    """Cold matter's `linear` and `hmcode` power in (Mpc/h)³, by `REDSHIFTS` and `k` in h/Mpc."""

    k: np.ndarray
    linear: np.ndarray
    hmcode: np.ndarray | None

    @classmethod
    def grown(cls, k: np.ndarray, today: np.ndarray, cosmology: Cosmology) -> Self:
        """From a user's own linear spectrum, for which CAMB has no HMcode."""
        growth = cosmology.growth(1 / (1 + np.array(REDSHIFTS))).factor
        return cls(k, np.outer(growth**2, today), None)

    @classmethod
    def of(cls, cosmology: Cosmology, spectra: Any = None) -> Self:
        """From CAMB's `matter_spectra` at `REDSHIFTS`, which are computed unless given."""
        from cosmoloom.cosmology import boltzmann

        spectra = spectra or boltzmann.matter_spectra(cosmology, REDSHIFTS, hmcode=True)
        # HMcode is of all matter. Neutrinos stay linear, so what it adds is the cold matter's.
        weight = 1 + cosmology.omega_nu / cosmology.omega_cold
        added = (spectra.hmcode - spectra.total) * weight**2
        kept = EVERY * np.flatnonzero(np.isfinite(added).all(axis=0)[::EVERY])
        return cls(
            boltzmann.WAVENUMBERS[kept], *np.array([spectra.cold, spectra.cold + added])[..., kept]
        )

    @classmethod
    def fitted(cls, cosmology: Cosmology, today: Statistic) -> Self:
        """With the tilt or amplitude that `cosmology` lacks, fitted to a linear spectrum today.

        A small box says little of the tilt, which then stays near that of `TRIAL`.
        """
        from cosmoloom.cosmology import boltzmann

        trial, used = cosmology.filled_from(TRIAL), today.power > 0
        if not used.any():
            raise InputError("The initial conditions have no power in these bins.")
        ratios = (today.power / boltzmann.linear_power(today.k, trial))[used]
        from_pivot, weights = np.log(today.k * trial.h / 0.05)[used], today.n_modes[used] / 2
        tilt: Any = 0.0
        if cosmology.ns is None:
            lever = from_pivot - np.average(from_pivot, weights=weights)
            tilt = weights @ (lever * np.log(ratios)) / (weights @ lever**2 + TILT_SPREAD**-2)
        changes: dict[str, Any] = {"ns": trial.ns + tilt}
        if cosmology.lnA is None and cosmology.sigma8 is None:
            gain = np.average(ratios * np.exp(-tilt * from_pivot), weights=weights)
            changes["lnA"] = trial.lnA + np.log(gain)
        return cls.of(replace(trial, **changes))

    def in_bins(self, table: Statistic, redshift: float) -> dict[str, np.ndarray]:
        """The spectra in the bins of a measured one; NaN beyond the tabulated `k`."""
        from scipy.interpolate import CubicSpline

        times, columns = np.log1p(REDSHIFTS), {}
        time = min(np.log1p(redshift), times[-1])
        growth = np.exp(2 * (time - np.log1p(redshift)))  # earlier still, D = a
        k, bins = _modes_of(table)
        for name in ("linear",) if self.hmcode is None else ("linear", "hmcode"):
            logs = CubicSpline(times, np.log(getattr(self, name)))(time)
            power = growth * np.exp(np.interp(np.log(k), np.log(self.k), logs, right=np.nan))
            columns[name] = np.bincount(bins, power) / np.bincount(bins)
        return columns


def _modes_of(table: Statistic) -> tuple[np.ndarray, np.ndarray]:
    """Wavenumbers that stand for each bin, and their bins: all its modes', or else their mean."""
    waves = np.indices((2 * LISTED_WAVES + 1,) * 3).reshape(3, -1) - LISTED_WAVES
    fundamental = 2 * np.pi / table.notes["box_size"]
    k = fundamental * np.linalg.norm(waves, axis=0) * (1 + 1e-9)
    n_listed = (table.k_high <= LISTED_WAVES * fundamental).sum()
    bins = np.searchsorted(table.k_high[:n_listed], k, "right")
    inside = (k > 0) & (k >= np.append(table.k_low[:n_listed], np.inf)[bins])
    return np.r_[k[inside], table.k[n_listed:]], np.r_[bins[inside], n_listed : len(table.k)]


def with_theory(table: Statistic, columns: dict[str, np.ndarray], origin: str) -> Statistic:
    """The measured spectrum with these expectations beside it."""
    return replace(
        table,
        columns=table.columns | columns,
        units=table.units | dict.fromkeys(columns, table.units["power"]),
        notes=table.notes | {"theory": origin} | ({"theory_is": DEFINITION} if columns else {}),
    )
