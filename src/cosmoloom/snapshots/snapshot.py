"""Dark-matter particles in a periodic box, in the units that the whole package uses."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.units import CRITICAL_DENSITY

FASTEST = 30_000.0
"""km/s along an axis: a tenth of the speed of light, far above any cluster's escape speed."""
RECORD = np.dtype([("id", "i8"), ("position", "f4", 3), ("velocity", "f4", 3)])
"""A particle as one row, which is how particles wait on disk."""


@dataclass(frozen=True)
class Header:
    """What is known of a snapshot before its particles are read.

    Attributes
    ----------
    box_size
        Comoving Mpc/h.
    n_particles
        Dark-matter particles in all of the snapshot's files.
    other_species
        What else the files hold and the reader leaves out: "gas", "neutrinos", "stars", ...
    omega_in_particles
        The density that the particles' masses imply, where the cosmology has no omega_m.
    generated
        Whether Cosmoloom drew the initial conditions, as a sample of a fluid.
    """

    box_size: float
    redshift: float
    n_particles: int
    cosmology: Cosmology = field(default_factory=Cosmology)
    has_ids: bool = True
    has_velocities: bool = True
    other_species: tuple[str, ...] = ()
    omega_in_particles: float | None = None
    generated: bool = False

    @property
    def scale_factor(self) -> float:
        """The expansion factor a = 1 / (1 + z)."""
        return 1 / (1 + self.redshift)

    @property
    def spacing(self) -> float:
        """Mean distance between particles, in comoving Mpc/h."""
        return self.box_size / float(np.cbrt(self.n_particles))

    @property
    def particle_mass(self) -> float | None:
        """In 1e10 solar masses/h, for particles that stand for all cold matter; None if unknown."""
        omega = self.cosmology.omega_cold if self.cosmology.omega_m else self.omega_in_particles
        return float(omega * CRITICAL_DENSITY * self.spacing**3) if omega else None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All of a snapshot's particles, or some of them under the header of the whole.

    Attributes
    ----------
    positions
        Comoving Mpc/h in ``[0, box_size)``, shape ``(n, 3)``, in the file's precision.
    velocities
        Peculiar km/s, shape ``(n, 3)``; None if the file has none or they were not asked for.
    ids
        int64, shape ``(n,)``; None likewise.
    expected_error
        Of a prediction, against N-body: at each `k` in h/Mpc, the relative error of `power` and of
        `redshift_space_power`, and the `correlation`; and in words their `basis`.
    """

    header: Header
    positions: np.ndarray
    velocities: np.ndarray | None = None
    ids: np.ndarray | None = None
    expected_error: dict[str, Any] | None = None

    @property
    def box_size(self) -> float:
        """Side of the periodic box, in comoving Mpc/h."""
        return self.header.box_size

    @property
    def redshift(self) -> float:
        """Redshift of the snapshot."""
        return self.header.redshift


def require_physical(
    snapshot: Snapshot, name: object, advice: str = "check its units, or copy or write it again"
) -> None:
    """Refuse coordinates that are not finite, and velocities that no particle has."""
    for kind, vectors, limit, expected in (
        ("position", snapshot.positions, float(np.finfo(np.float32).max), "finite numbers"),
        ("velocity", snapshot.velocities, FASTEST, f"at most {FASTEST:,.0f} km/s"),
    ):
        if vectors is None or -limit <= vectors.min(initial=0) <= vectors.max(initial=0) <= limit:
            continue
        row = int(np.argmin((abs(vectors) <= limit).all(axis=1)))
        particle = "a particle" if snapshot.ids is None else f"particle {snapshot.ids[row]}"
        found = ", ".join(f"{value:.3g}" for value in vectors[row])
        raise InputError(
            f"{name} gives {particle} the {kind} ({found}); expected {expected}: {advice}"
        )


def wrap(positions: np.ndarray, box_size: float) -> np.ndarray:
    """Bring coordinates into ``[0, box_size)``, in place, and return them."""
    limit = positions.dtype.type(box_size)
    outside = (positions < 0) | (positions >= limit)
    wrapped = positions[outside] % limit
    wrapped[wrapped >= limit] = 0  # a tiny negative number rounds up to the limit
    positions[outside] = wrapped
    return positions


def nearest_image(separations: np.ndarray, box_size: float) -> np.ndarray:
    """The shortest of each separation's periodic images."""
    return separations - box_size * np.rint(separations / box_size)


def inside_cube(positions: np.ndarray, side: float) -> np.ndarray:
    """Those of `positions` that lie in the cube from the origin to `side`."""
    slab = positions[positions[:, 0] < side]
    return slab[(slab[:, 1] < side) & (slab[:, 2] < side)]
