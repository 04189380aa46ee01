import numpy as np
import pytest

from cosmoloom import Cosmology
from cosmoloom.snapshots.snapshot import Header, Snapshot


@pytest.fixture(scope="session")
def clumpy():
    """24³ particles at z = 1: balls, the largest on the corner, a ring, and a field."""
    rng = np.random.default_rng(0)
    sizes = np.r_[1500, rng.integers(15, 200, 60)]
    centres = np.vstack([np.zeros(3), rng.uniform(4, 44, (60, 3))])
    spread = 0.06 * np.cbrt(np.repeat(sizes, sizes))[:, None]
    balls = np.repeat(centres, sizes, axis=0) + spread * rng.normal(size=(sizes.sum(), 3))
    angle = np.linspace(0, 2 * np.pi, 900)  # it crosses every seam between ranks twice
    ring = np.column_stack([24 + 22 * np.cos(angle), 24 + 22 * np.sin(angle), 0 * angle + 46.5])
    field = rng.uniform(0, 48, (24**3 - len(balls) - len(ring), 3))
    positions = rng.permutation(np.float32(np.vstack([balls, ring, field]) % 48) % 48)
    velocities = np.float32(rng.normal(100, 200, positions.shape))
    header = Header(48.0, 1.0, 24**3, Cosmology(0.3, 0.7, 0.7))
    return Snapshot(header, positions, velocities, np.arange(24**3) + 2**40)
