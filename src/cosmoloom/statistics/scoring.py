"""Score a prediction, and the input that it was made from, against the exact run."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Snapshot
from cosmoloom.statistics.counts import size_edges
from cosmoloom.statistics.groups import MIN_MEMBERS
from cosmoloom.statistics.measurement import (
    HALO_SIZES,
    LARGEST_SEARCH,
    Measurement,
    Window,
    measure,
)
from cosmoloom.statistics.modes import Field, ModeSums, ratio
from cosmoloom.statistics.points import Points
from cosmoloom.statistics.spectra import (
    LARGEST_MESH,
    WAVENUMBERS,
    Comparison,
    equilateral_bispectrum,
    shells_for_curves,
    shells_for_scores,
)
from cosmoloom.statistics.storage import MEASURES, Slices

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
    """Compare three snapshots of one box, each in a file or in the ranks' memory. Collective.

    Rows may be in any order, and files give the same result on any number of ranks. No mesh has
    more than `largest_mesh` cells a side. Haloes are compared at equal number density: that of
    the exact run's groups of 20 particles or more.
    """
    cosmology = exact.header.cosmology
    for other in prediction, untouched:
        cosmology = cosmology.filled_from(other.header.cosmology)
    header = replace(exact.header, cosmology=cosmology)
    window = Window.of(header, largest_mesh)

    def measured(snapshot: Snapshot | SnapshotReader) -> Measurement:
        return measure(replace(Points.of(snapshot, world), header=header), largest_mesh)

    truth, n_haloes, sizes = measured(exact), 0, None
    if truth.groups is not None:
        members = truth.groups.n_members
        n_haloes = world.broadcast(int((members >= MIN_MEMBERS).sum()))
        sizes = size_edges(MIN_MEMBERS, 2 * world.broadcast(members.max(initial=MIN_MEMBERS)))
    sections: dict[str, dict[str, Any]] = {}
    images, close_ups = {}, {}
    for name, snapshot in ("exact", exact), ("prediction", prediction), ("input", untouched):
        own = truth if name == "exact" else measured(snapshot)
        sections[name] = dict.fromkeys(MEASURES) | _matter_scores(own, truth)
        if own.groups is not None and sizes is not None:
            counts = np.histogram(own.groups.n_members, sizes)[0]
            sections[name]["mass_function"] = world.broadcast(counts)
        if n_haloes and truth.groups is not None:
            sections[name] |= _halo_scores(own, n_haloes, largest_mesh)
            close_ups[name] = own.close_up(world.broadcast(truth.groups.positions[:1])[0])
        images[name] = own.density_slice
        del own  # before the next one's meshes are made
    for section in sections.values():
        for key in "bispectrum", "halo_power", "halo_monopole":
            if key in section and key in sections["exact"]:
                section[f"{key}_ratio"] = ratio(section[key], sections["exact"][key])
    numbers = {
        "box_size": header.box_size,
        "redshift": header.redshift,
        "n_particles": header.n_particles,
        "k": WAVENUMBERS / header.spacing,
        "halo_sizes": HALO_SIZES,
        "mass_function_edges": sizes,
        "n_haloes_compared": n_haloes,
        "density_edges": DENSITY_EDGES,
        "notes": _notes(truth, window, sections),
    }
    return Scores(numbers | sections, Slices(images, window.core, window.slab, close_ups))


def _matter_scores(own: Measurement, exact: Measurement) -> dict[str, Any]:
    header = own.points.header
    shells = shells_for_scores(header.spacing)
    bins = shells_for_curves(header.box_size, header.spacing)
    (a, a_distorted), (b, b_distorted) = own.matter, exact.matter
    headline = Comparison.of(shells, a.cross(a, shells), b.cross(b, shells), a.cross(b, shells))
    spectrum = a.cross(a, bins)
    curve = Comparison.of(bins, spectrum, b.cross(b, bins), a.cross(b, bins))
    clipped = own.density.clip(DENSITY_EDGES[0], DENSITY_EDGES[-1])
    spectra = {
        "k": spectrum.mean("wavenumber"),
        "power": spectrum.mean("monopole"),
        "power_ratio": curve.power_ratio,
        "correlation": curve.correlation,
    }
    section = {
        "power_ratio": headline.power_ratio,
        "correlation": headline.correlation,
        "bispectrum": equilateral_bispectrum(a, shells),
        "density_l2": _norm(own.density - exact.density) / _norm(exact.density - 1),
        "halos": own.halo_counts,
        "density_histogram": np.histogram(clipped, DENSITY_EDGES)[0] / clipped.size,
        "spectra": spectra,
    }
    if a_distorted and b_distorted:
        ours, true = (field.cross(field, shells) for field in (a_distorted, b_distorted))
        multipoles = a_distorted.cross(a_distorted, bins)
        section["redshift_space_power_ratio"] = ratio(ours.plain, true.plain)
        section["quadrupole_over_monopole"] = ratio(ours.quadrupole, ours.monopole)
        spectra |= {name: multipoles.mean(name) for name in ("monopole", "quadrupole")}
    return section


def _halo_scores(own: Measurement, n_haloes: int, largest_mesh: int) -> dict[str, Any]:
    def sums(a: Field, b: Field) -> ModeSums:
        return a.cross(b, shells_for_scores(own.points.header.spacing))

    (haloes, distorted), matter = own.haloes(n_haloes, largest_mesh), own.matter.real
    section = {
        "halo_power": sums(haloes, haloes).mean("monopole"),
        "halo_bias": ratio(sums(haloes, matter).plain, sums(matter, matter).plain),
    }
    if distorted:
        multipoles = sums(distorted, distorted)
        section["halo_monopole"] = multipoles.mean("monopole")
        for name in "quadrupole", "hexadecapole":
            section[f"halo_{name}_over_monopole"] = ratio(
                getattr(multipoles, name), multipoles.monopole
            )
    return section


def _norm(field: np.ndarray) -> float:
    return float(np.sqrt(np.square(field).sum()))  # BLAS would round differently with its threads


def _notes(exact: Measurement, window: Window, sections: dict[str, Any]) -> list[str]:
    """What a reader of the scores should know about how they were taken."""
    notes = []
    if window.margin:
        field = exact.matter.real
        half_nyquist = np.pi * field.n_cells / field.box_size / 2
        low, high = window.core
        notes.append(
            f"A full mesh would not fit. Spectra come from a coarser one of {field.n_cells} "
            f"cells a side up to k = {half_nyquist:.2g} h/Mpc, and beyond from "
            f"{max(field.blocks) ** 3} stacked sub-volumes. Densities and "
            f"halo counts come from one sub-volume, {high - low:.4g} Mpc/h a side."
        )
    if exact.groups is None:
        notes.append(
            "The mass function and the clustering of haloes are left out above "
            f"{LARGEST_SEARCH:,} particles; `catalogues` measures them at any size."
        )
    if any(section["redshift_space_power_ratio"] is None for section in sections.values()):
        notes.append("Redshift space is left out where the files lack velocities or Omega_m.")
    return notes
