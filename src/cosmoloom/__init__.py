"""Cosmoloom: N-body emulation and confidence regions by regression."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each public name loads its module on first use, so that importing the package is instant.
_MODULES = {
    "InputError": "runtime.errors",
    "Cosmology": "cosmology.background",
    "read_snapshot": "snapshots.reading",
    "open_snapshot": "snapshots.reading",
    "Snapshot": "snapshots.snapshot",
    "Header": "snapshots.snapshot",
    "write_snapshot": "snapshots.writing",
    "generate": "emulation.initial_conditions",
    "draw_displacements": "emulation.initial_conditions",
    "displaced_lattice": "emulation.initial_conditions",
    "simulate": "emulation.simulation",
    "evolve": "emulation.particle_mesh.solver",
    "train": "emulation.transport.training",
    "load_model": "emulation.transport.model",
    "predict": "emulation.transport.prediction",
    "find_haloes": "catalogues.haloes",
    "Haloes": "catalogues.haloes",
    "read_haloes": "catalogues.storage",
    "populate_haloes": "catalogues.galaxies",
    "Galaxies": "catalogues.galaxies",
    "read_galaxies": "catalogues.storage",
    "power_spectrum": "statistics.power",
    "power_multipoles": "statistics.power",
    "correlation_function": "statistics.correlation",
    "mass_function": "statistics.counts",
    "bias": "statistics.power",
    "covariance": "statistics.covariance",
    "Statistic": "statistics.tables",
    "fit_coefficients": "distributions.cosine",
    "DistributionRegressor": "distributions.regressor",
    "map_region": "regions.mapping",
    "SurrogateRegion": "regions.intervals.result",
    "Outcome": "regions.calls.evaluations",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
