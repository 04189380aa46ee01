"""Velocities of initial conditions against their displacements."""

from dataclasses import replace

import numpy as np
import pytest

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.lattice import check_velocities
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Header, Snapshot

SIDE, BOX = 24, 48.0
RATIO = 100 * 50**0.5  # a H f at z = 49 with omega_m = 1
LATTICE = np.indices((SIDE,) * 3).reshape(3, -1).T * (BOX / SIDE)
RNG = np.random.default_rng(0)
# Pairs of particles are moved apart, which leaves the k^4 spectrum of a glass.
GLASS = LATTICE + np.kron(RNG.uniform(-1, 1, (SIDE**3 // 2, 3)), [[1], [-1]])


def zeldovich(load):
    waves = (np.indices((5,) * 3).reshape(3, -1).T - 2)[:62] * (2 * np.pi / BOX)
    phases = np.random.default_rng(1).uniform(0, 2 * np.pi, len(waves))
    shifts = (
        1e-3 * np.sin(load @ waves.T + phases) @ (waves / (waves**2).sum(1, keepdims=True) ** 1.5)
    )
    header = Header(BOX, 49.0, SIDE**3, Cosmology(1.0, 0.0), has_ids=False)
    order = RNG.permutation(SIDE**3)
    return Snapshot(header, ((load + shifts) % BOX)[order], RATIO * shifts[order])


INITIAL = zeldovich(LATTICE)


@pytest.mark.parametrize("offset", [0, 1, 0.37])
def test_the_growing_mode_is_measured_on_any_lattice(offset):
    initial = zeldovich(LATTICE + offset)
    faster = replace(initial, velocities=1.0024 * initial.velocities)
    assert check_velocities(faster) == pytest.approx(1.0024 * RATIO, rel=1e-5)


def test_a_glass_passes_and_is_checked():
    glass = zeldovich(GLASS)
    assert check_velocities(glass) is None
    with pytest.raises(InputError, match="velocities"):
        check_velocities(replace(glass, velocities=glass.velocities / 50**0.5))


@pytest.mark.parametrize("factor", [50**-0.5, 50**0.5, 0.7, 1 / 0.7, 1e-3, -1])
def test_another_convention_is_refused_with_its_factor(factor):
    with pytest.raises(InputError, match="times those") as raised:
        check_velocities(replace(INITIAL, velocities=factor * INITIAL.velocities))
    assert float(str(raised.value).split(" are ")[1].split()[0]) == pytest.approx(factor, rel=0.02)


@pytest.mark.parametrize(
    ("velocities", "cause"),
    [
        (0 * INITIAL.velocities, "all zero"),
        (INITIAL.velocities[::-1], "do not follow"),
        (np.roll(INITIAL.velocities, 1, axis=1), "do not follow"),
    ],
)
def test_unrelated_velocities_are_refused(velocities, cause):
    with pytest.raises(InputError, match=cause):
        check_velocities(replace(INITIAL, velocities=velocities))


def test_a_lattice_at_rest_tells_nothing():
    assert check_velocities(Snapshot(INITIAL.header, LATTICE, 0 * LATTICE)) is None


@pytest.mark.parametrize("name", ["nbody/seed1/ics.hdf5", "formats/music/snapdir_binary"])
def test_files_of_gadget4_and_music(shared, name):
    ratio = check_velocities(open_snapshot(shared / "data" / name))
    assert ratio == pytest.approx(100 * (0.27 * 50) ** 0.5, rel=1e-3)
