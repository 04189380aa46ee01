"""White noise in which each wave has its own random number, whatever the mesh and the ranks.

The number is a hash of the seed and the wavevector, so a finer box adds short waves to those of a
coarser one and changes none.
"""

import numpy as np

from cosmoloom.runtime.compiling import kernel
from cosmoloom.runtime.mesh.fourier import Modes


def draw_modes(modes: Modes, amplitudes: np.ndarray, *, seed: int, fixed: bool) -> None:
    """Fill `modes` with those of a real field.

    Parameters
    ----------
    amplitudes
        The rms of a coefficient, by the square of its whole-number wavevector. Beyond them it is
        left as it is. A negative one inverts the phase.
    fixed
        Whether each coefficient has just that modulus (Angulo & Pontzen 2016).
    """
    keys = np.random.SeedSequence(seed).generate_state(2, np.uint64)
    _draw(modes.values, *(axis.ravel() for axis in modes.wavenumbers()), amplitudes, keys, fixed)


@kernel(inline="always")
def _mixed(word: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea & Flood 2014; constants by Stafford)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _draw(
    values: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    amplitudes: np.ndarray,
    keys: np.ndarray,
    fixed: bool,
) -> None:
    for i, x in enumerate(xs):
        for j, y in enumerate(ys):
            for k, z in enumerate(zs):
                square = x * x + y * y + z * z
                if square >= len(amplitudes):
                    break
                # Opposite wavevectors have opposite labels, and conjugate coefficients.
                label = (z << 42) + (y << 21) + x
                word = _mixed(_mixed(np.uint64(abs(label)) ^ keys[0]) + keys[1])
                phase = np.float32(np.sign(label) * 2 * np.pi * (word >> np.uint64(40)) / 2**24)
                modulus = amplitudes[square]
                if not fixed:
                    modulus *= np.sqrt(-np.log(((word & np.uint64(2**40 - 1)) + 0.5) / 2**40))
                values[i, j, k] = modulus * complex(np.cos(phase), np.sin(phase))
