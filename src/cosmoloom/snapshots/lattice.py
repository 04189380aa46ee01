"""Check that initial conditions move as their displacements from the lattice, or glass, say."""

from collections.abc import Iterable

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, World
from cosmoloom.snapshots.reading import SnapshotReader
from cosmoloom.snapshots.snapshot import Snapshot

N_PLANES = 2**14 + 1  # far more than the lattice's, and no multiple of them
MOST_WAVES = 8  # along each axis
BLOCK_ROWS = 2**17
TOLERANCE = 0.08  # neutrinos and second-order terms change the ratio by a few per cent
SIGNIFICANCE = 4.0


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
        Velocity over displacement in km/s per Mpc/h, good to about 1%; None if too few waves show
        it, or if the velocities or omega_m are unknown.
    """
    header = initial.header
    if not header.has_velocities or header.cosmology.omega_m is None:
        return None
    expected = float(header.cosmology.velocity_per_displacement(header.scale_factor))
    chunks = initial.chunks(world, ids=False) if isinstance(initial, SnapshotReader) else [initial]
    sums = world.total(_along_axes(chunks, header.box_size)) / header.n_particles
    n_waves = int(np.clip(np.cbrt(header.n_particles) / 8, 1, MOST_WAVES))
    density, measured = np.fft.rfft(sums[:2])[..., 1 : n_waves + 1]
    k = 2 * np.pi / header.box_size * np.arange(1, n_waves + 1)
    implied = (expected * 1j * density / k).ravel().view(float)
    measured = measured.ravel().view(float)
    # What unrelated velocities of this size, or rounding of the positions, would give in a wave.
    noise = sums[2].sum() / 3 / header.n_particles + (1e-7 * expected * header.box_size) ** 2

    ratio = None
    if np.mean(measured**2) > SIGNIFICANCE * noise:
        slope = implied @ measured / (measured @ measured)
        error = np.std(implied - slope * measured, ddof=1) / np.linalg.norm(measured)
        if abs(slope - 1) < TOLERANCE + SIGNIFICANCE * error:
            return float(expected / slope) if error < TOLERANCE / 2 else None
        ratio = 1 / slope if abs(slope) > SIGNIFICANCE * error else None
    elif np.mean(implied**2) < SIGNIFICANCE**2 * noise:
        return None
    found = "do not follow their displacements" if sums[2].any() else "are all zero"
    if ratio:
        found = f"are {ratio:.3g} times those that their displacements imply"
    raise InputError(
        f"The velocities of {getattr(initial, 'path', 'the initial conditions')} "
        f"{found}; expected the growing mode, {expected:.4g} km/s per Mpc/h at z = "
        f"{header.redshift:g}. GADGET files hold peculiar km/s over sqrt(a) = "
        f"{header.scale_factor**0.5:.3g}, and tables peculiar km/s; check that, the redshift and "
        "the cosmology."
    )


def _along_axes(chunks: Iterable[Snapshot], box_size: float) -> np.ndarray:
    """In planes across each axis: the count, the velocity along that axis, and its square."""
    sums = np.zeros((3, 3, N_PLANES))
    for chunk in chunks:
        assert chunk.velocities is not None
        for start in range(0, len(chunk.positions), BLOCK_ROWS):
            for axis in range(3):
                rows = slice(start, start + BLOCK_ROWS), axis
                place = np.multiply(chunk.positions[rows], N_PLANES / box_size, dtype=float)
                speed, below = chunk.velocities[rows].astype(float), np.floor(place)
                plane = below.astype(np.int32) % N_PLANES
                # Displacements may be finer than the planes, so a count is shared with the next.
                passed = np.bincount(plane, place - below, N_PLANES)
                sums[0, axis] += np.bincount(plane, None, N_PLANES) - passed + np.roll(passed, 1)
                sums[1, axis] += np.bincount(plane, speed, N_PLANES)
                sums[2, axis, 0] += speed @ speed
    return sums
