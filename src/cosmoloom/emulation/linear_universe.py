"""A generated simulation's cosmology and linear spectrum, as stored between jobs."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cosmoloom.emulation.own_spectrum import interpolated, read_spectrum
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.snapshots.snapshot import Cosmology
from cosmoloom.statistics.theory import REDSHIFTS, Theory

FORMAT = Format("cosmoloom linear universe", 2)

WAVENUMBERS = np.geomspace(1e-4, 1e4, 2048)
"""h/Mpc. Close enough that interpolation in logarithms follows the baryon wiggles to 1e-4."""


class LinearUniverse(NamedTuple):
    """A `Cosmology`'s `parameters`, and cold matter's P(k) today in (Mpc/h)³ at `WAVENUMBERS`.

    Simulated spectra are set beside `theory`, which a user's own spectrum lacks.
    """

    parameters: dict[str, Any]
    power: np.ndarray
    theory: Theory | None = None

    @classmethod
    def solved(cls, cosmology: Cosmology) -> Self:
        """From one call of CAMB."""
        from cosmoloom.cosmology.boltzmann import matter_spectra

        spectra = matter_spectra(cosmology, REDSHIFTS, hmcode=True)
        return cls(cosmology.stated(), spectra.cold[0], Theory.of(cosmology, spectra))

    @classmethod
    def of_table(cls, path: Path, cosmology: Cosmology) -> Self:
        """With the user's own spectrum, rescaled if the cosmology states sigma8."""
        own = cls(cosmology.stated(), interpolated(WAVENUMBERS, *read_spectrum(path)))
        return cls(own.parameters, own.power * ((cosmology.sigma8 or own.sigma8) / own.sigma8) ** 2)

    @property
    def cosmology(self) -> Cosmology:
        return Cosmology.from_parameters(self.parameters)

    @property
    def sigma8(self) -> float:
        """The rms of the linear density in spheres of 8 Mpc/h."""
        x = 8 * WAVENUMBERS
        window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
        variance = np.trapezoid(WAVENUMBERS**3 * self.power * window**2, np.log(WAVENUMBERS))
        return float(np.sqrt(variance / (2 * np.pi**2)))

    def power_at(self, k: np.ndarray) -> np.ndarray:
        return interpolated(k, WAVENUMBERS, self.power)

    def write(self, path: Path, provenance: Provenance) -> None:
        content = {"parameters": self.parameters, "k": WAVENUMBERS, "power": self.power}
        content["theory"] = self.theory and self.theory._asdict()
        FORMAT.write_json(path, content | {"provenance": provenance})

    @classmethod
    def read(cls, path: Path) -> Self:
        content = FORMAT.read_json(path)
        stored = content.get("theory")
        theory = Theory(*(np.array(stored[key]) for key in Theory._fields)) if stored else None
        return cls(content["parameters"], np.array(content["power"]), theory)
