"""Check that initial conditions move as their displacements from the lattice, or glass, say."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Header, Snapshot

N_PLANES = 2**14 + 1  # far more than the lattice's, and no multiple of them
MOST_WAVES = 8  # along each axis
BLOCK_ROWS = 2**16
TOLERANCE = 0.08  # neutrinos and second-order terms change the ratio by a few per cent
SIGNIFICANCE = 4.0
LEAST_ORDER = 0.9  # of particles that have been moved back: 1 on a lattice, 0 in a glass


def check_velocities(initial: Snapshot | SnapshotReader, world: World = SERIAL) -> float | None:
    """Refuse initial conditions whose velocities are not those of the growing mode. Collective.

    By the continuity equation, a long wave's density gives its displacement, and its velocity must
    be a H f times that. This needs neither IDs nor a lattice, and one pass in constant memory.

    Parameters
    ----------
    initial
        An open file, or the particles that this rank holds.

    Returns
    -------
    ratio
        Velocity over displacement in km/s per Mpc/h, from each particle's offset on a cubic
        lattice. Second-order terms move it by about 0.1% at z = 49 in a box of 64 Mpc/h. None for
        any other load, and if the velocities or omega_m are unknown.
    """
    header = initial.header
    if not header.has_velocities or header.cosmology.omega_m is None:
        return None
    expected = float(header.cosmology.velocity_per_displacement(header.scale_factor))
    chunks = initial.chunks(world, ids=False) if isinstance(initial, SnapshotReader) else [initial]
    sums, phasors = (
        world.total(each) / header.n_particles for each in _sums(chunks, header, expected)
    )
    n_waves = int(np.clip(np.cbrt(header.n_particles) / 8, 1, MOST_WAVES))
    density, measured = np.fft.rfft(sums)[..., 1 : n_waves + 1]
    k = 2 * np.pi / header.box_size * np.arange(1, n_waves + 1)
    implied = (expected * 1j * density / k).ravel().view(float)
    measured = measured.ravel().view(float)
    # What unrelated velocities of this size, or rounding of the positions, would give in a wave.
    squares = phasors[2].real.sum()
    noise = squares / 3 / header.n_particles + (1e-7 * expected * header.box_size) ** 2

    ratio = None
    if np.mean(measured**2) > SIGNIFICANCE * noise:
        slope = implied @ measured / (measured @ measured)
        error = np.std(implied - slope * measured, ddof=1) / np.linalg.norm(measured)
        if abs(slope - 1) < TOLERANCE + SIGNIFICANCE * error:
            if abs(phasors[0]).min() < LEAST_ORDER:
                return None
            offsets = (phasors[1] / phasors[0]).imag.sum() * header.spacing / (2 * np.pi)
            return float(1 / (1 / expected + offsets / squares))
        ratio = 1 / slope if abs(slope) > SIGNIFICANCE * error else None
    elif np.mean(implied**2) < SIGNIFICANCE**2 * noise:
        return None
    found = "do not follow their displacements" if squares else "are all zero"
    if ratio:
        found = f"are {ratio:.3g} times those that their displacements imply"
    raise InputError(
        f"The velocities of {getattr(initial, 'path', 'the initial conditions')} "
        f"{found}; expected the growing mode, {expected:.4g} km/s per Mpc/h at z = "
        f"{header.redshift:g}. GADGET files hold peculiar km/s over sqrt(a) = "
        f"{header.scale_factor**0.5:.3g}, and tables peculiar km/s; check that, the redshift and "
        "the cosmology."
    )


def _sums(chunks: Iterable[Snapshot], header: Header, ratio: float) -> list[np.ndarray]:
    """For each axis, with v the velocity along it, two sets of sums.

    In planes across it: of 1 and v. Over the box: of e, v e and v^2, where e is the phasor, with
    the lattice's period, of a particle moved back by v / `ratio`.
    """
    planes, phasors = np.zeros((2, 3, N_PLANES)), np.zeros((3, 3), complex)
    for chunk in chunks:
        assert chunk.velocities is not None
        for start, axis in product(range(0, len(chunk.positions), BLOCK_ROWS), range(3)):
            rows = slice(start, start + BLOCK_ROWS), axis
            x, v = chunk.positions[rows].astype(float), chunk.velocities[rows].astype(float)
            place = x * (N_PLANES / header.box_size)
            plane = (below := np.floor(place)).astype(np.int32) % N_PLANES
            # Displacements may be finer than the planes, so a count is shared with the next.
            passed = np.bincount(plane, place - below, N_PLANES)
            planes[0, axis] += np.bincount(plane, None, N_PLANES) - passed + np.roll(passed, 1)
            planes[1, axis] += np.bincount(plane, v, N_PLANES)
            site = (x - v / ratio) / header.spacing
            angle = (2 * np.pi * (site - np.rint(site))).astype(np.float32)
            for part, wave in (1, np.cos(angle)), (1j, np.sin(angle)):
                phasors[:2, axis] += part * np.array([wave.sum(dtype=float), v @ wave])
            phasors[2, axis] += v @ v
    return [planes, phasors]
