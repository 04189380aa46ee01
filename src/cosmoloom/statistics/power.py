"""The power spectrum, its multipoles in redshift space, and bias, as tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.statistics.modes import Field, Meshes, Shells, ratio, wave_numbers
from cosmoloom.statistics.points import Points, Source
from cosmoloom.statistics.tables import Statistic

LARGEST_MESH = 512  # cells a side, unless a user asks for more; 0.5 GB among all ranks
MESH_LIMIT = 8192
MOST_WAVES = 2**14  # across the box, at the highest wavenumber
BIAS_WAVES = 16  # bias is measured in modes of up to so many waves across the box
LINEAR_K = 0.1  # h/Mpc; the large-scale bias is the mean below it
POWER = "(Mpc/h)^3"
SHOT_NOISE = "not subtracted; a Poisson sample's is shot_noise = V / N, in (Mpc/h)^3"


def power_spectrum(
    points: Source,
    box_size: float | None = None,
    *,
    k_edges: Sequence[float] | np.ndarray | None = None,
    n_mesh: int | None = None,
    world: World = SERIAL,
) -> Statistic:
    """The power spectrum of particles, haloes or galaxies, in real space.

    The cloud-in-cell window is divided out. Shot noise is not subtracted: the table's
    ``notes["shot_noise"]`` is V / N. A snapshot in a file is read in pieces.

    Parameters
    ----------
    points
        A snapshot or its path, a catalogue, or positions of shape ``(n, 3)`` with a `box_size`,
        both in Mpc/h.
    k_edges
        In h/Mpc. By default the bins are 2π / `box_size` wide, and end at half the mesh's Nyquist
        wavenumber. Bins without a mode are left out.
    n_mesh
        Cells a side. By default, two for each particle spacing, or as many as `k_edges` need; a
        pair of meshes of 512 then stands in for a larger one.

    Returns
    -------
    table
        With ``k`` (the mean in h/Mpc), ``power`` in (Mpc/h)³, ``n_modes``, ``k_low``, ``k_high``.
    """
    sample = Points.of(points, world, box_size=box_size)
    shells, n_cells, largest = _binning(sample, k_edges, n_mesh)
    return power_table(transform(sample, n_cells, largest), shells)


def power_multipoles(
    points: Source,
    *,
    axis: int = 2,
    k_edges: Sequence[float] | np.ndarray | None = None,
    n_mesh: int | None = None,
    world: World = SERIAL,
) -> Statistic:
    """The ``monopole``, ``quadrupole`` and ``hexadecapole`` of the power in redshift space.

    The observer is far away along `axis`, and the expansion rate is that of the points' own
    cosmology. The rest is as for `power_spectrum`.
    """
    sample = Points.of(points, world)
    shells, n_cells, largest = _binning(sample, k_edges, n_mesh)
    return multipole_table(transform(sample, n_cells, largest, axis), shells, axis)


def bias(tracers: Source, matter: Source, *, world: World = SERIAL) -> Statistic:
    """The ``bias`` of haloes or galaxies: their cross-spectrum with matter over matter's own.

    It has no shot noise, and is given at ``k`` up to 16 waves across the box. The table's
    ``notes["large_scale_bias"]`` is the mean over the modes below 0.1 h/Mpc, or in the first bin.
    """
    particles = Points.of(matter, world)
    sample = Points.of(tracers, world, box_size=particles.header.box_size)
    field, reference = (transform(each, 8 * BIAS_WAVES) for each in (sample, particles))
    return bias_table(field, reference.long_waves(BIAS_WAVES))


def transform(
    points: Points, n_cells: int, largest: int = LARGEST_MESH, line_of_sight: int | None = None
) -> Field:
    """The modes in real space, or in redshift space along an axis. Collective."""
    chunks = points.positions(line_of_sight)
    meshes = Meshes(points.header.box_size, n_cells, largest, points.world)
    for positions in chunks:
        meshes.add(positions)
    return meshes.field()


def cells_for(k_max: float, box_size: float) -> int:
    """The side of a mesh whose Nyquist wavenumber is twice `k_max`."""
    waves = k_max * box_size / (2 * np.pi)
    if waves > MOST_WAVES:
        raise InputError(
            f"The bins reach k = {k_max:g}; expected at most "
            f"{k_max * MOST_WAVES / waves:.4g} in this box, in h/Mpc"
        )
    return int(fft.next_fast_len(max(8, math.ceil(4 * waves - 1e-6)), real=True))


def checked_edges(name: str, edges: Sequence[float] | np.ndarray) -> np.ndarray:
    """A user's bin edges as an array."""
    array = np.asarray(edges, float)
    rising = array.ndim == 1 and len(array) > 1 and (np.diff(array) > 0).all()
    if not (rising and array[0] >= 0 and np.isfinite(array[-1])):
        raise InputError(f"{name} is {edges}; expected two or more rising numbers, none negative")
    return array


def _binning(
    points: Points, k_edges: Sequence[float] | np.ndarray | None, n_mesh: int | None
) -> tuple[Shells, int, int]:
    """The shells, the mesh that they need, and the largest to use."""
    if not points.count:
        raise InputError("A power spectrum needs points, and there are none")
    if n_mesh is not None and n_mesh not in range(8, MESH_LIMIT + 1):
        raise InputError(f"n_mesh is {n_mesh}; expected a whole number from 8 to {MESH_LIMIT}")
    box_size = points.header.box_size
    fundamental, side = 2 * np.pi / box_size, round(box_size / points.header.spacing)
    if k_edges is None:
        k_edges = fundamental * np.arange(1, max((n_mesh or 2 * side) // 4, 2) + 1)
    edges = checked_edges("k_edges", k_edges)
    if n_mesh is None:
        return Shells.between(edges), cells_for(edges[-1], box_size), LARGEST_MESH
    if edges[-1] > (nyquist := fundamental * n_mesh / 2) * (1 + 1e-6):
        raise InputError(
            f"k_edges reach {edges[-1]:g} h/Mpc, beyond the Nyquist wavenumber {nyquist:g}; "
            "raise n_mesh or leave it out"
        )
    return Shells.between(edges), int(n_mesh), int(n_mesh)


def power_table(field: Field, shells: Shells) -> Statistic:
    return _table(field, shells, {"power": "monopole"}, statistic="Power spectrum")


def multipole_table(field: Field, shells: Shells, axis: int) -> Statistic:
    names = {name: name for name in ("monopole", "quadrupole", "hexadecapole")}
    title = "Power spectrum in redshift space"
    return _table(field, shells, names, statistic=title, line_of_sight="xyz"[axis])


def _table(field: Field, shells: Shells, names: dict[str, str], **notes: Any) -> Statistic:
    sums = field.cross(field, shells)
    filled = sums.n_modes > 0
    columns = {
        "k": (sums.mean("wavenumber"), "h/Mpc"),
        **{column: (sums.mean(name), POWER) for column, name in names.items()},
        "n_modes": (sums.n_modes.astype(int), ""),
        "k_low": (shells.lows, "h/Mpc"),
        "k_high": (shells.highs, "h/Mpc"),
    }
    return Statistic.of(
        {name: (values[filled], unit) for name, (values, unit) in columns.items()},
        tuple(names),
        **notes,
        shot_noise_convention=SHOT_NOISE,
        shot_noise=field.box_size**3 / field.n_points if field.n_points else None,
        n_points=field.n_points,
        box_size=field.box_size,
        n_mesh=field.n_cells,
        modes="k and -k both count, so a Gaussian field's variance is 2 P^2 / n_modes",
    )


def bias_table(tracers: Field, matter: np.ndarray) -> Statistic:
    """From the matter's `Field.long_waves`. Collective."""
    reach = len(matter) // 2
    own, waves = tracers.long_waves(reach), wave_numbers(matter)
    copies = np.broadcast_to(np.where(np.arange(reach + 1) > 0, 2.0, 1.0), waves.shape)

    def total(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(waves.astype(int).ravel(), (copies * values).ravel())[1:reach]

    n_modes, cross, auto = total(1.0), total((own * matter.conj()).real), total(abs(matter) ** 2)
    cross *= 1 if tracers.n_points else np.nan
    k, values = 2 * np.pi / tracers.box_size * total(waves) / n_modes, ratio(cross, auto)
    linear = k <= max(LINEAR_K, k[0])
    return Statistic.of(
        {"k": (k, "h/Mpc"), "bias": (values, ""), "n_modes": (n_modes.astype(int), "")},
        ("bias",),
        statistic="Bias",
        definition="the cross-spectrum with matter over the matter's spectrum",
        shot_noise_convention="none is subtracted; a cross-spectrum has none",
        large_scale_bias=float(np.average(values[linear], weights=n_modes[linear])),
        n_points=tracers.n_points,
        box_size=tracers.box_size,
    )
