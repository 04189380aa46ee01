"""Statistics that tell one kind of approximation from another, since headers do not say."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosmoloom.emulation.transport.features import LOG_DENSITY, ROOT_DISPERSION
from cosmoloom.emulation.transport.patches import Cube
from cosmoloom.emulation.transport.views import Surroundings, View

N_SAMPLED = 20_000
# Most statistics are taken at one log density, which cancels most of the scatter between boxes.
LOG_DENSITY_TAKEN, LOG_DENSITY_WIDTH = 1.0, 0.4
LATTICE_FLOOR = 0.02  # keeps the disorder of a perfect lattice positive
TOLERANCES = {"sharpness": 0.06, "dispersion": 0.2, "disorder": 0.35, "clustering": 0.5}
NOISY_SIDE = 24  # spacings; in a volume this small, chance doubles the tolerances


class Signature(NamedTuple):
    """All but `side` are logarithms, so that their differences are ratios.

    Attributes
    ----------
    sharpness
        Density at half a spacing over that at one: high where forces were resolved.
    dispersion
        Of velocities: high where streams have passed through each other unchecked.
    disorder
        Of the particles run back along their velocities: none in the Zel'dovich approximation.
    clustering
        The typical particle's log density at two spacings.
    side
        Of the volume that was examined, in spacings.
    """

    sharpness: float
    dispersion: float
    disorder: float
    clustering: float
    side: float

    def departure(
        self, known: Sequence["Signature"], statistics: Sequence[str] | None = None
    ) -> str | None:
        """Describe how this differs from the closest `known`, if by more than chance allows."""

        def worst(other: Signature) -> tuple[float, str, float, float]:
            widening = 1 + NOISY_SIDE / min(self.side, other.side)
            gaps = [
                (name, getattr(self, name) - getattr(other, name), TOLERANCES[name] * widening)
                for name in statistics or TOLERANCES
            ]
            return max((abs(gap) / allowed, name, gap, allowed) for name, gap, allowed in gaps)

        excess, name, gap, allowed = min(map(worst, known))
        if excess <= 1:
            return None
        return (
            f"its {name} is {math.exp(gap):.2f} times as high, "
            f"expected {math.exp(-allowed):.2f} to {math.exp(allowed):.2f}"
        )


def take_signature(particles: np.ndarray, cube: Cube) -> Signature:
    """Examine the particles of `cube`, whose positions start at its corner."""
    rows = np.flatnonzero(cube.core.holds(particles["position"]))
    rows = rows[np.linspace(0, len(rows) - 1, min(N_SAMPLED, len(rows))).astype(int)]
    features = Surroundings(particles, View(0.0, (0.5, 1.0, 2.0)), cube.side).sample(rows)
    rewound = Surroundings(particles, View(1.0, (1.0,)), cube.side).sample(rows)
    fine, middle, coarse = features.scalar(LOG_DENSITY).astype(float)
    weights = np.exp(-0.5 * ((coarse - LOG_DENSITY_TAKEN) / LOG_DENSITY_WIDTH) ** 2)
    return Signature(
        float(np.average(fine - middle, weights=weights)),
        float(2 * np.log(np.average(features.scalar(ROOT_DISPERSION)[1], weights=weights))),
        float(np.log(np.median(abs(rewound.scalar(LOG_DENSITY))) + LATTICE_FLOOR)),
        float(np.log(abs(coarse.mean()) + LATTICE_FLOOR)),
        cube.core.side,
    )
