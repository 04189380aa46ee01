"""Score a prediction, and the input that it was made from, against the exact run."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot
from cosmoloom.statistics.haloes import HALO_SIZES
from cosmoloom.statistics.measurement import Measurement, Window, measure
from cosmoloom.statistics.modes import ratio, sum_modes
from cosmoloom.statistics.spectra import LARGEST_MESH, WAVENUMBERS, PowerSpectrum, Shells
from cosmoloom.statistics.storage import Slices

DENSITY_EDGES = np.logspace(-2, 4, 25)  # in units of the mean; the end bins take what lies beyond


class Scores(NamedTuple):
    """`numbers` holds plain values and arrays, with a section for each of the three snapshots."""

    numbers: dict[str, Any]
    slices: Slices


def score_snapshots(
    prediction: Snapshot | SnapshotReader,
    untouched: Snapshot | SnapshotReader,
    exact: Snapshot | SnapshotReader,
    world: World = SERIAL,
    *,
    largest_mesh: int = LARGEST_MESH,
) -> Scores:
    """Compare three snapshots of one box, in memory or streamed. Collective.

    Rows may be in any order, and the result is the same for any number of ranks. Memory stops
    growing once a mesh of two cells a spacing would exceed `largest_mesh` cells a side.
    """
    headers = [snapshot.header for snapshot in (exact, prediction, untouched)]
    known = (header.cosmology for header in headers if header.cosmology.omega_m)
    header = replace(exact.header, cosmology=next(known, exact.header.cosmology))
    window = Window.of(header, largest_mesh)

    def measured(snapshot: Snapshot | SnapshotReader) -> Measurement:
        own = replace(header, has_velocities=snapshot.header.has_velocities)
        return measure(_chunks(snapshot, world), own, world, largest_mesh=largest_mesh)

    truth = measured(exact)
    sections, images = {}, {}
    for name, snapshot in ("prediction", prediction), ("input", untouched), ("exact", exact):
        own = truth if name == "exact" else measured(snapshot)
        sections[name], images[name] = _section(own, truth, header), own.density_slice
        del own  # before the next one's meshes are made
    numbers = {
        "box_size": header.box_size,
        "redshift": header.redshift,
        "n_particles": header.n_particles,
        "k": WAVENUMBERS / header.spacing,
        "halo_sizes": HALO_SIZES,
        "density_edges": DENSITY_EDGES,
        "notes": _notes(truth, window, sections),
    }
    return Scores(numbers | sections, Slices(images, window.core, window.slab))


def _chunks(snapshot: Snapshot | SnapshotReader, world: World) -> Iterable[Snapshot]:
    if isinstance(snapshot, SnapshotReader):
        return snapshot.chunks(world, ids=False)
    return [snapshot] if world.is_root else []


def _section(own: Measurement, exact: Measurement, header: Header) -> dict[str, Any]:
    shells = Shells.for_scores(header.spacing)
    bins = Shells.for_curves(header.box_size, header.spacing)
    pairs = (own, own), (exact, exact), (own, exact)
    sums = [sum_modes(a.modes, b.modes) for a, b in pairs]
    headline, curve = shells.compare(*sums), bins.compare(*sums)
    spectrum = PowerSpectrum.of(sums[0].in_shells(*bins), header.box_size)
    clipped = own.density.clip(DENSITY_EDGES[0], DENSITY_EDGES[-1])
    section = {
        "power_ratio": headline.power_ratio,
        "correlation": headline.correlation,
        "redshift_space_power_ratio": None,
        "quadrupole_over_monopole": None,
        "density_l2": _norm(own.density - exact.density) / _norm(exact.density - 1),
        "halos": own.halo_counts,
        "density_histogram": np.histogram(clipped, DENSITY_EDGES)[0] / clipped.size,
        "spectra": {
            "k": spectrum.k,
            "power": spectrum.power,
            "power_ratio": curve.power_ratio,
            "correlation": curve.correlation,
        },
    }
    if own.redshift_modes and exact.redshift_modes:
        own_sums, exact_sums = (sum_modes(m, m) for m in (own.redshift_modes, exact.redshift_modes))
        a, b = own_sums.in_shells(*shells), exact_sums.in_shells(*shells)
        multipoles = PowerSpectrum.of(own_sums.in_shells(*bins), header.box_size)
        section["redshift_space_power_ratio"] = ratio(a.plain, b.plain)
        section["quadrupole_over_monopole"] = ratio(a.quadrupole, a.monopole)
        section["spectra"] |= {"monopole": multipoles.power, "quadrupole": multipoles.quadrupole}
    return section


def _norm(field: np.ndarray) -> float:
    return float(np.sqrt(np.square(field).sum()))  # BLAS would round differently with its threads


def _notes(exact: Measurement, window: Window, sections: dict[str, Any]) -> list[str]:
    """What a reader of the scores should know about how they were taken."""
    notes = []
    if window.margin:
        coarse, stacked = exact.modes
        low, high = window.core
        notes.append(
            f"A full mesh would not fit. Spectra come from a coarser one of {len(coarse.values)} "
            f"cells a side up to k = {coarse.nyquist / 2:.2g} h/Mpc, and beyond from "
            f"{round(coarse.period / stacked.period) ** 3} stacked sub-volumes. Densities and "
            f"haloes come from one sub-volume, {high - low:.4g} Mpc/h a side."
        )
    if any(section["redshift_space_power_ratio"] is None for section in sections.values()):
        notes.append("Redshift space is left out where the files lack velocities or Omega_m.")
    return notes
