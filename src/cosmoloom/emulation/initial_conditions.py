"""Gaussian random fields, and the particles that second-order (2LPT) theory makes of them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cosmoloom.cosmology.background import HUBBLE, Cosmology
from cosmoloom.cosmology.neutrinos import neutrino_field
from cosmoloom.emulation.gaussian_field import draw_modes
from cosmoloom.emulation.potential import Potential, filtered, resolved_squares
from cosmoloom.emulation.settings import Box
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.mesh.fourier import Mesh
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import SERIAL, World, n_threads
from cosmoloom.runtime.threads import Threads
from cosmoloom.snapshots.snapshot import Header, Snapshot, wrap

Spectrum = Callable[[np.ndarray], np.ndarray]
"""The linear power of cold matter today in (Mpc/h)³, at k in h/Mpc."""


class Displacements(NamedTuple):
    """Ψ1 and Ψ2 for D1 = D2 = 1, in Mpc/h, at the lattice sites in this rank's `slabs`.

    Each has a row for each site, in C order: on one rank, shape ``(n**3, 3)``.
    """

    first: np.ndarray
    second: np.ndarray
    box_size: float
    slabs: Slabs


def draw_displacements(
    linear_power: Spectrum,
    *,
    side: int,
    box_size: float,
    seed: int,
    amplitudes: str = "gaussian",
    phases: str = "drawn",
    world: World = SERIAL,
) -> Displacements:
    """Draw a Gaussian density field and solve for its displacements (Scoccimarro 1998).

    Modes on and beyond the Nyquist sphere are zero. A wave's phase depends on `seed` alone.
    Collective.

    Parameters
    ----------
    linear_power
        P(k) of cold matter today in (Mpc/h)³, for k in h/Mpc.
    side
        Particles per side.
    amplitudes, phases
        "fixed" gives each wave the mean power, and "inverted" the other box of a pair.
    """
    Box.of(amplitudes=amplitudes, phases=phases, seed=seed)
    squares = resolved_squares(side)
    power = np.asarray(linear_power(2 * np.pi / box_size * np.sqrt(squares)), float)
    if not np.all((power >= 0) & np.isfinite(power)):
        raise InputError("The linear power is negative or not finite within the box's wavenumbers.")
    rms = (1 if phases == "drawn" else -1) * side**3 * np.sqrt(power / box_size**3)
    sizes, fixed = np.pad(rms / squares, (1, 0)), amplitudes == "fixed"
    with Threads(n_threads()) as threads:
        mesh = Mesh(Slabs.even(side, world), threads)
        potential = Potential(
            mesh, box_size, lambda modes: draw_modes(modes, sizes, seed=seed, fixed=fixed)
        )
        first = potential.first_order()
        return Displacements(first, potential.second_order(), box_size, mesh.slabs)


def displaced_lattice(
    displacements: Displacements, cosmology: Cosmology, redshift: float
) -> Snapshot:
    """Particles at x = q + D1 Ψ1 + D2 Ψ2, with the growing modes' velocities and IDs from 1.

    The growth is that of the whole `cosmology`, and depends on scale if it has massive neutrinos.
    Under MPI the call is collective, and gives this rank's share.
    """
    first, second, box_size, slabs = displacements
    side, a = slabs.n_slices, 1 / (1 + redshift)
    cosmology = cosmology.with_dark_energy()
    d1, f1, d2, f2 = cosmology.growth(a)
    if neutrinos := neutrino_field(cosmology, slabs.world):
        factor, rate = neutrinos.growth(2 * np.pi / box_size * np.sqrt(resolved_squares(side)), a)
        positions, velocities = (filtered(first, g, slabs) for g in (factor, factor * rate))
    else:
        positions, velocities = first * np.float32(d1), first * np.float32(d1 * f1)
    sites = np.indices((1, side, side), np.float32).reshape(3, -1).T
    for number, plane in enumerate(slabs.own):
        rows = slice(number * side**2, (number + 1) * side**2)
        sites[:, 0] = plane
        positions[rows] += np.float32(d2) * second[rows] + sites * np.float32(box_size / side)
        wrap(positions[rows], box_size)
        velocities[rows] += np.float32(d2 * f2) * second[rows]
    velocities *= np.float32(HUBBLE * a * cosmology.expansion_rate(a))
    ids = np.arange(slabs.own.start * side**2 + 1, slabs.own.stop * side**2 + 1)
    header = Header(box_size, redshift, side**3, cosmology, generated=True)
    return Snapshot(header, positions, velocities, ids)


def generated_box(
    box: Box, linear_power: Spectrum, cosmology: Cosmology, world: World = SERIAL
) -> Snapshot:
    """This rank's share of the initial conditions that `box` describes. Collective."""
    displacements = draw_displacements(
        linear_power,
        side=box.particles,
        box_size=box.side,
        seed=box.seed or 0,
        amplitudes=box.amplitudes,
        phases=box.phases,
        world=world,
    )
    return displaced_lattice(displacements, cosmology, box.initial_redshift)


def generate(
    particles: int,
    box_size: float,
    cosmology: Cosmology | dict[str, float] | str = "planck18",
    *,
    seed: int = 0,
    linear_power: Spectrum | None = None,
    **options: Any,
) -> Snapshot:
    """Draw second-order (2LPT) initial conditions, for `simulate` or any N-body code.

    A seed gives the same waves at any resolution.

    Parameters
    ----------
    particles, box_size
        Particles per side, and the side in Mpc/h.
    cosmology
        A name such as "planck18", a `Cosmology`, or its parameters.
    linear_power
        Your own P(k) of cold matter today in (Mpc/h)³, for k in h/Mpc; by default CAMB's.
    options
        ``amplitudes="fixed"`` gives each wave the mean power, ``phases="inverted"`` the other box
        of a pair, and `initial_redshift` is 49 unless given.
    """
    from cosmoloom.emulation.particle_mesh.limits import check_fit
    from cosmoloom.emulation.particle_mesh.settings import FAST
    from cosmoloom.snapshots.reading import as_cosmology

    box = Box.of(particles=particles, box_size=box_size, seed=seed, **options)
    check_fit(box.particles**3, FAST)
    resolved = as_cosmology(cosmology)
    if linear_power is None:
        from cosmoloom.cosmology import boltzmann

        linear_power = partial(boltzmann.linear_power, cosmology=resolved)
    return generated_box(box, linear_power, resolved)
