"""The thesis's method: cosine coefficients."""

from pathlib import Path

from cosmoloom.emulation.thesis.fitting import Fitting, fit_simulation
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World


def fit_bins(
    bins: Path, fitted: Path, fitting: Fitting, world: World, provenance: Provenance
) -> None:
    fit_simulation(bins, fitting, fitted, world, provenance)
