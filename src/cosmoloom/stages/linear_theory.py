"""The linear spectrum from which a simulation is generated."""

from pathlib import Path

from cosmoloom.config.generation import DEFAULT_SIGMA8, FlatCosmology
from cosmoloom.constraints.cosmologies import read_cosmologies
from cosmoloom.cosmology.boltzmann import linear_power
from cosmoloom.emulation.linear_universe import WAVENUMBERS, LinearUniverse
from cosmoloom.runtime.format_versions import Provenance


def solve_linear_theory(
    *,
    universe: Path,
    provenance: Provenance,
    cosmology: FlatCosmology | None = None,
    region_points: Path | None = None,
    member: int = 0,
) -> None:
    """Solve for a given `cosmology`, or for one `member` of those spread over a region."""
    if region_points:
        parameters = read_cosmologies(region_points, member + 1)[member]
    else:
        parameters = (cosmology or FlatCosmology()).model_dump(exclude_none=True)
    if "lnA" not in parameters:
        parameters.setdefault("sigma8", DEFAULT_SIGMA8)
    LinearUniverse(parameters, linear_power(WAVENUMBERS, **parameters)).write(universe, provenance)
