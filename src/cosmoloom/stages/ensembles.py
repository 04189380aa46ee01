"""The nonlinear power of each member of an ensemble."""

from pathlib import Path

import numpy as np

from cosmoloom.emulation.ensemble import Ensemble
from cosmoloom.emulation.linear_universe import LinearUniverse
from cosmoloom.runtime.files import read_json
from cosmoloom.runtime.format_versions import Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.stages.jobs.versions import stage
from cosmoloom.statistics.power import power_spectrum
from cosmoloom.statistics.spectra import shells_for_curves


@stage(version=1, libraries=["numpy", "scipy", "numba"])
def measure_ensemble(
    *,
    snapshots: list[Path],
    universes: list[Path],
    summary: Path,
    power: Path,
    names: list[str],
    world: World,
    provenance: Provenance,
) -> None:
    spectra = []
    for snapshot in snapshots:
        reader = open_snapshot(snapshot, world=world)
        header = reader.header
        lows, highs = shells_for_curves(header.box_size, header.spacing)
        spectra.append(power_spectrum(reader, k_edges=np.append(lows, highs[-1]), world=world))
    if world.is_root:
        linear, search = map(LinearUniverse.read, universes), read_json(summary)
        Ensemble(
            names=names,
            cosmologies=[universe.parameters | {"sigma8": universe.sigma8} for universe in linear],
            redshift=header.redshift,
            k=spectra[0].k,
            power=np.array([spectrum.power for spectrum in spectra]),
            likelihood=search["likelihood"],
            verdict=search["verdict"],
        ).write(power, provenance)


@stage(version=1)
def plot_ensemble(*, power: Path, figures: list[Path], name: str) -> None:
    from cosmoloom.report.figures.ensemble import draw_ensemble
    from cosmoloom.report.figures.style import save_figure

    save_figure(draw_ensemble(Ensemble.read(power), name), *figures)
