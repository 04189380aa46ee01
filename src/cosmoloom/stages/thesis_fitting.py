"""The thesis's method: cosine coefficients."""

from pathlib import Path

from cosmoloom.emulation.thesis.fitting import Fitting, fit_simulation
from cosmoloom.parallel import World
from cosmoloom.stored import Provenance


def fit_bins(
    bins: Path, fitted: Path, fitting: Fitting, world: World, provenance: Provenance
) -> None:
    fit_simulation(bins, fitting, fitted, world, provenance)
