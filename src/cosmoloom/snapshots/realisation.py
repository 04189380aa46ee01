"""Statistics that tell whether two snapshots, particle by particle, are one realisation."""

import numpy as np

from cosmoloom.snapshots.snapshot import nearest_image

PHASE_MESH = 8  # cells a side
HIGHEST_MODE = 3  # in fundamental modes; up to here there are 61 independent ones
# Unrelated fields agree to 0 +- 0.09; one realisation, to 0.6 in a box of 16 Mpc/h and 0.9 in 64.
MIN_PHASE_AGREEMENT = 0.5
# A random pairing concentrates to about 1 / sqrt(n); displacements of a fifth of the box, to 0.45.
MIN_CONCENTRATION = 0.3
# Densities are compared in a corner of the box, in waves long enough for any approximation to
# follow. Its side is no round number, so that it holds such waves even if the box is a tiling.
WINDOW_MPC, WINDOW_SPACINGS, WINDOW_SHARE = 57.0, 29.0, 0.9


def window_side(box_size: float, spacing: float) -> float:
    """The side in Mpc/h of the cube in which two densities are compared."""
    return min(max(WINDOW_MPC, WINDOW_SPACINGS * spacing), WINDOW_SHARE * box_size)


def concentration(separations: np.ndarray, box_size: float) -> float:
    """How closely periodic separations cluster on the worst axis: 1 if equal, 0 if uniform."""
    return float(abs(_mean_phasor(separations, box_size)).min())


def mean_shift(separations: np.ndarray, box_size: float) -> np.ndarray:
    """The mean of periodic separations, shape ``(3,)``. Gravity alone leaves it at zero."""
    centre = np.angle(_mean_phasor(separations, box_size)) * box_size / (2 * np.pi)
    return centre + nearest_image(separations - centre, box_size).mean(axis=0)


def _mean_phasor(separations: np.ndarray, box_size: float) -> np.ndarray:
    return np.exp(2j * np.pi * separations / box_size).mean(axis=0)


def cell_means(positions: np.ndarray, vectors: np.ndarray, box_size: float) -> np.ndarray:
    """Average `vectors` in the cells of the phase mesh; the result is ``(3, n, n, n)``."""
    shape = (PHASE_MESH,) * 3
    indices = (positions * (PHASE_MESH / box_size)).astype(int)
    cells = np.ravel_multi_index(tuple(indices.T), shape, mode="wrap")
    counts = np.maximum(np.bincount(cells, minlength=PHASE_MESH**3), 1)
    sums = np.array([np.bincount(cells, component, len(counts)) for component in vectors.T])
    return (sums / counts).reshape(3, *shape)


def phase_agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Mean cosine of the phase difference between the longest waves of two periodic fields.

    Fields have shape ``(n, n, n)``, or ``(3, n, n, n)`` for vectors. Every wave counts the same,
    so neither the few strongest nor the beats of a lattice with the mesh can decide.
    """
    a, b = (
        np.fft.fftn(field.reshape(-1, *field.shape[-3:]), axes=(1, 2, 3))
        for field in (first, second)
    )
    norms = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    cosines = (a * b.conj()).real.sum(axis=0) / np.where(norms > 0, norms, 1)
    squares = np.fft.fftfreq(len(cosines), 1 / len(cosines)) ** 2
    radii = np.sqrt(squares[:, None, None] + squares[:, None] + squares)
    return float(cosines[(radii > 0) & (radii <= HIGHEST_MODE)].mean())
