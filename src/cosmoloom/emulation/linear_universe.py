"""A generated simulation's cosmology and linear spectrum, as stored between jobs."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cosmoloom.runtime.files import read_json, write_json
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.snapshots.snapshot import Cosmology
from cosmoloom.statistics.theory import Theory

FORMAT = Format("cosmoloom linear universe", 1)

WAVENUMBERS = np.geomspace(1e-4, 1e4, 2048)
"""h/Mpc. Close enough that interpolation in logarithms follows the baryon wiggles to 1e-4."""


class LinearUniverse(NamedTuple):
    """Flat ΛCDM `parameters`, and P(k) today in (Mpc/h)³ at `WAVENUMBERS`.

    Simulated spectra are set beside `theory`, which files of release 0.1.0 lack.
    """

    parameters: dict[str, Any]
    power: np.ndarray
    theory: Theory | None = None

    @property
    def cosmology(self) -> Cosmology:
        omega_m, omega_b, h = (self.parameters[key] for key in ("omega_m", "omega_b", "h"))
        return Cosmology(omega_m=omega_m, omega_lambda=1 - omega_m, h=h, omega_b=omega_b)

    @property
    def sigma8(self) -> float:
        """The rms of the linear density in spheres of 8 Mpc/h."""
        x = 8 * WAVENUMBERS
        window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
        variance = np.trapezoid(WAVENUMBERS**3 * self.power * window**2, np.log(WAVENUMBERS))
        return float(np.sqrt(variance / (2 * np.pi**2)))

    def power_at(self, k: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(np.log(k), np.log(WAVENUMBERS), np.log(self.power)))

    def write(self, path: Path, provenance: Provenance) -> None:
        content = {"parameters": self.parameters, "k": WAVENUMBERS, "power": self.power}
        content["theory"] = self.theory and self.theory._asdict()
        write_json(path, FORMAT.tag() | content | {"provenance": provenance})

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_json(path)
        FORMAT.check(content, path)
        stored = content.get("theory")
        theory = Theory(*(np.array(stored[key]) for key in Theory._fields)) if stored else None
        return cls(content["parameters"], np.array(content["power"]), theory)
