import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from cosmoloom.cosmology.boltzmann import linear_power
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.linear_universe import WAVENUMBERS, LinearUniverse
from cosmoloom.snapshots.snapshot import Cosmology

THESIS = {"omega_m": 0.27, "omega_b": 0.045, "h": 0.7, "ns": 0.96, "sigma8": 0.8}
GROWTH_SINCE_Z49 = 38.0006  # D(1) / D(0.02) in the GADGET-4 runs


@pytest.fixture(scope="module")
def universe():
    return LinearUniverse(THESIS, linear_power(WAVENUMBERS, Cosmology(**THESIS)))


def wavevectors(side, box):
    axis = 2 * np.pi * np.fft.fftfreq(side, box / side)
    return np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1)


def transformed(vectors):
    side = round(len(vectors) ** (1 / 3))
    return np.fft.fftn(vectors.reshape(side, side, side, 3), axes=(0, 1, 2))


def from_lattice(positions, side, box):
    sites = np.indices((side,) * 3).reshape(3, -1).T * box / side
    return (positions - sites + box / 2) % box - box / 2


def test_tabulated_spectrum_is_that_of_the_gadget_runs(universe, shared):
    k, power = np.loadtxt(shared / "data/nbody/linear_pk.txt").T
    used = (k > 0.005) & (k < 10)
    np.testing.assert_allclose(universe.power_at(k[used]), power[used], rtol=0.01)
    assert universe.sigma8 == pytest.approx(0.8, rel=2e-3)


def test_initial_power_follows_linear_theory(universe):
    drawn = draw_displacements(universe.power_at, side=48, box_size=96, seed=3)
    snapshot = displaced_lattice(drawn, universe.cosmology, 49)
    vectors = wavevectors(48, 96)
    delta = (vectors * transformed(from_lattice(snapshot.positions, 48, 96))).sum(axis=-1)
    k = np.linalg.norm(vectors, axis=-1)
    for low, high in [(0.2, 0.7), (0.7, 1.2), (1.2, 1.55)]:
        shell = (k > low) & (k < high)
        ratio = abs(delta[shell]) ** 2 * 96**3 / 48**6 / universe.power_at(k[shell])
        sample_error = np.sqrt(2 / shell.sum())
        assert ratio.mean() * GROWTH_SINCE_Z49**2 == pytest.approx(1, abs=3 * sample_error)


def test_second_order_and_velocities_match_gadget_for_its_own_field(shared, monkeypatch):
    def read(name):
        with h5py.File(shared / "data/nbody/seed1" / name) as file:
            order = np.argsort(file["PartType1/ParticleIDs"])
            return [file[f"PartType1/{key}"][:][order] for key in ("Coordinates", "Velocities")]

    (early, early_velocity), (late, late_velocity) = read("ics.hdf5"), read("lpt.hdf5")
    # Two epochs of x = q + D ψ1 + D² ψ2 give ψ1, and so the density field that GADGET drew.
    d = 1 / GROWTH_SINCE_Z49
    first = (from_lattice(early, 64, 64) - d**2 * from_lattice(late, 64, 64)) / (d - d**2)
    field = np.fft.ifftn(-1j * (wavevectors(64, 64) * transformed(first)).sum(axis=-1)).real

    def resolved(vectors):
        """The norm inside the Nyquist sphere; GADGET keeps aliased second-order modes outside."""
        inside = np.linalg.norm(wavevectors(64, 64), axis=-1) < 0.999 * np.pi
        return np.linalg.norm(transformed(vectors)[inside])

    def replay(modes, amplitudes, **_):
        squares = sum(axis**2 for axis in modes.wavenumbers())
        gains = np.append(amplitudes, 0).take(squares, mode="clip") / 64**1.5
        modes.values[...] = np.fft.rfftn(field)[:, modes.y] * gains

    monkeypatch.setattr("cosmoloom.emulation.initial_conditions.draw_modes", replay)
    drawn = draw_displacements(np.ones_like, side=64, box_size=64, seed=0)
    for redshift, positions, velocities in [
        (49, early, early_velocity * 0.02**0.5),
        (0, late, late_velocity),
    ]:
        ours = displaced_lattice(drawn, Cosmology(omega_m=0.27), redshift)
        miss = (ours.positions - positions + 32) % 64 - 32
        assert resolved(miss) < 0.003 * resolved(from_lattice(positions, 64, 64))
        assert resolved(ours.velocities - velocities) < 0.01 * resolved(velocities)


@given(side=st.integers(8, 15), box=st.floats(5, 500), seed=st.integers(0, 2**32))
def test_any_box_has_no_curl_no_drift_and_its_particles_inside(side, box, seed):
    drawn = draw_displacements(lambda k: 1 / k, side=side, box_size=box, seed=seed)
    for displacement in drawn[:2]:
        modes, vectors = transformed(displacement), wavevectors(side, box)
        assert abs(np.cross(vectors, modes)).max() < 1e-4 * abs(vectors * modes).max()
        assert abs(displacement.mean(axis=0)).max() < 1e-4 * displacement.std()
    snapshot = displaced_lattice(drawn, Cosmology(omega_m=0.3), 9)
    assert ((snapshot.positions >= 0) & (snapshot.positions < box)).all()
    assert len(set(snapshot.ids)) == side**3


def density_modes(side, **options):
    """The linear density's coefficients in a box of 2π, to three waves along each axis."""
    drawn = draw_displacements(lambda k: 1 / k, side=side, box_size=2 * np.pi, **options)
    modes = (-1j * wavevectors(side, 2 * np.pi) * transformed(drawn.first)).sum(axis=-1) / side**3
    return modes[np.ix_(*[range(-3, 4)] * 3)]


@given(side=st.integers(11, 20), seed=st.integers(0, 2**64))
def test_a_seed_gives_the_same_waves_at_any_resolution_fixed_or_inverted(side, seed):
    drawn, k = density_modes(12, seed=seed), np.linalg.norm(np.indices((7,) * 3) - 3, axis=0)
    np.testing.assert_allclose(density_modes(side, seed=seed), drawn, atol=1e-6)
    paired = density_modes(side, seed=seed, amplitudes="fixed", phases="inverted")[k > 0]
    expected = -np.exp(1j * np.angle(drawn[k > 0])) / np.sqrt(k[k > 0] * (2 * np.pi) ** 3)
    np.testing.assert_allclose(paired, expected, rtol=2e-3)


def test_amplitudes_are_gaussian_and_seeds_independent():
    k = np.linalg.norm(np.indices((7,) * 3) - 3, axis=0)
    modes = np.array([density_modes(12, seed=seed) * np.sqrt(k) for seed in np.arange(40)])
    unit = modes.reshape(40, -1)[:, : 7**3 // 2] * np.sqrt(2 * (2 * np.pi) ** 3)
    for part in unit.real, unit.imag:
        assert stats.kstest(part.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(unit.real) - np.eye(40)).max() < 4.5 / np.sqrt(unit.shape[1])


def test_dark_energy_sets_the_growth():
    drawn = draw_displacements(lambda k: 1e-3 / k, side=8, box_size=8, seed=0)
    w, a = -0.7, 0.02
    box = displaced_lattice(drawn, Cosmology(0.3, w0=w), 1 / a - 1)
    today = special.hyp2f1(-1 / (3 * w), (w - 1) / (2 * w), 1 - 5 / (6 * w), -0.7 / 0.3)
    found = np.sum(from_lattice(box.positions, 8, 8) * drawn.first) / np.sum(drawn.first**2)
    assert found == pytest.approx(a / today, rel=2e-3)
    assert box.header.cosmology == Cosmology(0.3, 0.7, w0=w)


ON_RANKS = """
import numpy as np
from cosmoloom import Cosmology
from cosmoloom.emulation.initial_conditions import generated_box
from cosmoloom.emulation.settings import Box
from cosmoloom.runtime.parallel import MpiWorld

world, stated = MpiWorld(3), (Box(particles=44, seed=5), lambda k: 1 / k, Cosmology(0.3))
share, whole = generated_box(*stated, world), generated_box(*stated)
np.testing.assert_array_equal(np.concatenate(world.allgather(share.ids)), whole.ids)
np.testing.assert_array_equal(share.positions, whole.positions[share.ids - 1])
np.testing.assert_array_equal(share.velocities, whole.velocities[share.ids - 1])
"""


def test_ranks_draw_the_box_that_one_would():
    command = ["mpiexec", "-n", "3", sys.executable, "-m", "mpi4py", "-c", ON_RANKS]
    subprocess.run(command, check=True, timeout=600)
