"""An ensemble: one set of phases, emulated in cosmologies spread over a confidence region."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cosmoloom.runtime.files import read_json, write_json
from cosmoloom.runtime.format_versions import Format, Provenance

FORMAT = Format("cosmoloom ensemble power", 1)


class Ensemble(NamedTuple):
    """The members' nonlinear spectra; the first member is the best fit.

    Attributes
    ----------
    k, power
        In h/Mpc, shape ``(n_k,)``, and in (Mpc/h)³, shape ``(n_members, n_k)``.
    likelihood, verdict
        What the region was mapped from, and how that search ended.
    """

    names: list[str]
    cosmologies: list[dict[str, float]]
    redshift: float
    k: np.ndarray
    power: np.ndarray
    likelihood: str
    verdict: str

    def spread_at(self, k: float) -> tuple[float, float]:
        """The lowest and highest power at `k`, relative to the best fit's."""
        ratios = [np.interp(k, self.k, power / self.power[0]) for power in self.power]
        return float(min(ratios)), float(max(ratios))

    def write(self, path: Path, provenance: Provenance) -> None:
        write_json(path, FORMAT.tag() | self._asdict() | {"provenance": provenance})

    @classmethod
    def read(cls, path: Path) -> Self:
        content: dict[str, Any] = read_json(path)
        FORMAT.check(content, path)
        content |= {key: np.array(content[key], dtype=float) for key in ("k", "power")}
        return cls(**{key: content[key] for key in cls._fields})
