"""The passes that a model makes over the particles: any number of approaches, then a finish."""

from typing import NamedTuple

import numpy as np

from cosmoloom.emulation.transport.features import DRAG, LOG_DENSITY, UPHILL, Features, View
from cosmoloom.emulation.transport.network import Network
from cosmoloom.runtime.compiling import kernel

HALO_DENSITY = 10.0  # over the mean at one spacing; terms that reshape haloes fade out below it
TYPICAL_LOG_DENSITY = 3.0  # of a halo at two spacings
TYPICAL_CONCENTRATION = 1.0  # the fall of its log density from one scale to the next
FADING = 0.5  # in log density, from where the terms begin to fade to where they are gone
N_POSITION_TERMS, N_VELOCITY_TERMS = 11, 6


class Approach(NamedTuple):
    """Moves each particle to where it is expected to be."""

    view: View
    network: Network

    def apply(self, particles: np.ndarray, features: Features) -> None:
        """Advance `particles` in place."""
        particles["move"] += self.network.predict(features).mean.T


class Finish(NamedTuple):
    """Gives haloes the right inner structure and velocities, by calibrated sums of terms.

    Expected positions alone would make haloes too compact, and expected velocities too cold.
    Above the log density `densest`, at two spacings, the terms fade and leave a cluster as it is.
    """

    view: View
    position_network: Network
    velocity_network: Network
    position_amplitudes: np.ndarray
    velocity_amplitudes: np.ndarray
    seed: int
    densest: float

    def apply(self, particles: np.ndarray, features: Features) -> None:
        """Give `particles` their final moves and velocities, in place."""
        moves, kicks = self.terms(particles["id"], features)
        particles["move"] += combine(self.position_amplitudes, moves)
        particles["velocity"] += combine(self.velocity_amplitudes, kicks)

    def terms(self, ids: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The terms of the move and of the change in velocity; shapes ``(n_terms, 3, n)``.

        Each begins with the expected value and a random draw about it. The others contract or
        cool haloes according to their mass and concentration, so that an error in either is
        corrected where it occurs. The move's last term lengthens the approaches.
        """
        noise = standard_normals(ids.copy(), self.seed)
        move = self.position_network.predict(features)
        kick = self.velocity_network.predict(features)
        fine, middle, coarse = features.scalar(LOG_DENSITY)
        in_halo = 1 / (1 + HALO_DENSITY * np.exp(-middle))
        traits = in_halo * np.array(
            [
                np.ones_like(coarse),
                coarse - TYPICAL_LOG_DENSITY,
                fine - middle - TYPICAL_CONCENTRATION,
                middle - coarse - TYPICAL_CONCENTRATION,
            ]
        )
        contractions = [up * trait for up in features.vector(UPHILL)[:2] for trait in traits]
        coolings = [drag * trait for drag in features.vector(DRAG)[:2] for trait in traits[:2]]
        moves = np.array([move.mean, move.spread * noise[:3], *contractions, features.vectors[-1]])
        kicks = np.array([kick.mean, kick.spread * noise[3:], *coolings])
        if coarse.max() > self.densest:
            trust = np.clip(1 - (coarse - self.densest) / FADING, 0, 1)
            moves *= trust
            kicks *= trust
        return moves, kicks


Pass = Approach | Finish


def combine(amplitudes: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The weighted sum of terms, shape ``(n, 3)``."""
    return np.tensordot(amplitudes.astype(np.float32), terms, axes=1).T


@kernel
def standard_normals(ids: np.ndarray, seed: int) -> np.ndarray:
    """Six nearly normal numbers for each ID, shape ``(6, n)``, that depend on it and `seed` alone.

    Each is the sum of the four 16-bit words of a SplitMix64 output (Steele, Lea & Flood 2014).
    """
    noise = np.empty((6, len(ids)), np.float32)
    u, word = np.uint64, np.uint64(0xFFFF)
    for draw in range(6):
        stream = u(seed) * u(0xD1342543DE82EF95) + u(draw)
        for p in range(len(ids)):
            z = (u(ids[p]) * u(6) + stream) * u(0x9E3779B97F4A7C15)
            z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
            z ^= z >> u(31)
            total = (z & word) + (z >> u(16) & word) + (z >> u(32) & word) + (z >> u(48))
            noise[draw, p] = (total / 0xFFFF - 2) * 3**0.5
    return noise
