"""Gaussian random fields, and the particles that second-order (2LPT) theory makes of them."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import fft

from cosmoloom.runtime.parallel import n_threads
from cosmoloom.snapshots.snapshot import Cosmology, Header, Snapshot, wrap

STARTING_REDSHIFT = 49.0
"""Late enough for small discreteness errors, and early enough for second order."""


class Displacements(NamedTuple):
    """Ψ1 and Ψ2 at the lattice sites, in C order: shape ``(n**3, 3)``, Mpc/h, for D1 = D2 = 1."""

    first: np.ndarray
    second: np.ndarray
    box_size: float


def draw_displacements(
    linear_power: Callable[[np.ndarray], np.ndarray], *, side: int, box_size: float, seed: int
) -> Displacements:
    """Draw a Gaussian density field and solve for its displacements (Scoccimarro 1998).

    With ∇²φ1 = δ and ∇²φ2 = Σ_{i<j} (φ1,ii φ1,jj − φ1,ij²), Ψ1 = −∇φ1 and Ψ2 = ∇φ2. Modes on and
    beyond the Nyquist sphere are zero. The phases depend on `seed` and `side` alone.

    Parameters
    ----------
    linear_power
        P(k) today in (Mpc/h)³, for k in h/Mpc.
    side
        Particles per side.
    """
    fundamental = 2 * np.pi / box_size
    modes = np.rint(fft.fftfreq(side) * side).astype(np.int32)
    axes = modes[:, None, None], modes[:, None], np.abs(modes[: side // 2 + 1])
    k = [np.float32(fundamental) * axis.astype(np.float32) for axis in axes]

    # Whatever depends on |k| alone is tabulated against the integer |k / fundamental|².
    shell = np.minimum(sum(axis**2 for axis in axes), (side**2 + 3) // 4)
    k_shell = fundamental * np.sqrt(np.arange(1, (side**2 + 3) // 4))
    amplitude = np.pad(np.sqrt(linear_power(k_shell) * (side / box_size) ** 3), 1)
    inverse_laplacian = np.pad(-(k_shell**-2), 1).astype(np.float32)[shell]

    def to_real(field: np.ndarray) -> np.ndarray:
        return fft.irfftn(field, (side,) * 3)

    def gradient(potential: np.ndarray) -> np.ndarray:
        return np.stack([to_real(1j * k_i * potential).ravel() for k_i in k], axis=1)

    with fft.set_workers(n_threads()):
        noise = np.random.default_rng(seed).standard_normal((side,) * 3, dtype=np.float32)
        potential = fft.rfftn(noise) * amplitude.astype(np.float32)[shell] * inverse_laplacian
        diagonal = [to_real(k_i**2 * potential) for k_i in k]
        source = sum(
            diagonal[i] * diagonal[j] - to_real(k[i] * k[j] * potential) ** 2
            for i, j in combinations(range(3), 2)
        )
        second = gradient(fft.rfftn(source) * inverse_laplacian)
        return Displacements(-gradient(potential), second, box_size)


def displaced_lattice(
    displacements: Displacements, cosmology: Cosmology, redshift: float
) -> Snapshot:
    """Particles at x = q + D1 Ψ1 + D2 Ψ2, with the growing modes' velocities and IDs from 1."""
    first, second, box_size = displacements
    a = 1 / (1 + redshift)
    d1, rate, d2, second_rate = cosmology.growth(a)
    rate_ratio = second_rate / rate

    side = round(len(first) ** (1 / 3))
    lattice = np.indices((side,) * 3, dtype=np.float32).reshape(3, -1).T * (box_size / side)
    positions = wrap(lattice + d1 * first + d2 * second, box_size)
    velocities = float(cosmology.velocity_per_displacement(a)) * (
        d1 * first + d2 * rate_ratio * second
    )
    header = Header(box_size, redshift, len(first), cosmology)
    return Snapshot(header, positions, velocities, np.arange(1, len(first) + 1))
