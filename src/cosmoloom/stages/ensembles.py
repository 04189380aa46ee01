"""The nonlinear power of each member of an ensemble."""

from pathlib import Path

import numpy as np

from cosmoloom.emulation.ensemble import Ensemble
from cosmoloom.emulation.linear_universe import LinearUniverse
from cosmoloom.runtime.files import read_json
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.stages.jobs.versions import stage
from cosmoloom.statistics.tables import Statistic


@stage(version=1)
def measure_ensemble(
    *,
    spectra: list[Path],
    universes: list[Path],
    summary: Path,
    power: Path,
    names: list[str],
    provenance: Provenance,
) -> None:
    tables = [Statistic.read(path) for path in spectra]
    linear, search = map(LinearUniverse.read, universes), read_json(summary)
    Ensemble(
        names=names,
        cosmologies=[universe.parameters | {"sigma8": universe.sigma8} for universe in linear],
        redshift=tables[0].notes["redshift"],
        k=tables[0].k,
        power=np.array([table.power for table in tables]),
        likelihood=search["likelihood"],
        verdict=search["verdict"],
    ).write(power, provenance)


@stage(version=1)
def plot_ensemble(*, power: Path, figures: list[Path], name: str) -> None:
    from cosmoloom.report.figures.ensemble import draw_ensemble
    from cosmoloom.report.figures.style import save_figure

    save_figure(draw_ensemble(Ensemble.read(power), name), *figures)
