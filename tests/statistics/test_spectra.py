import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.snapshots.density import PARTICLE_WEIGHT, deposit, new_mesh
from cosmoloom.snapshots.reading import read_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Header
from cosmoloom.statistics.spectra import Meshes, Reference, power_spectrum, redshift_space

RANDOM = np.random.default_rng(0).uniform(0, 64, (32**3, 3))


@given(st.lists(st.tuples(*[st.floats(-100, 100)] * 3), min_size=1, max_size=20))
def test_deposit_conserves_mass_exactly(positions):
    mesh = deposit(new_mesh(5), np.array(positions), 7.0)
    assert (mesh.sum(), mesh.min() >= 0) == (len(positions) * PARTICLE_WEIGHT, True)


def test_deposit_shares_a_particle_across_the_edge():
    mesh = deposit(new_mesh(4), np.array([[-0.25, 1.0, 2.0]]), 4.0) / PARTICLE_WEIGHT
    assert (mesh[0, 1, 2], mesh[3, 1, 2]) == (0.75, 0.25)


def test_random_particles_have_the_power_of_shot_noise():
    spectrum = power_spectrum(np.split(RANDOM, 4), 64, 2)
    deviations = (spectrum.power / (64**3 / len(RANDOM)) - 1) / np.sqrt(2 / spectrum.n_modes)
    assert abs(deviations).max() < 3


@pytest.mark.parametrize(("axis", "legendre"), [(2, 1), (0, -0.5)])
def test_a_plane_wave_has_its_amplitude_and_direction(axis, legendre):
    positions = np.indices((32,) * 3).reshape(3, -1).T * 2.0 + 0.5
    k, amplitude = 2 * np.pi / 64, 0.4
    positions[:, axis] += amplitude * np.sin(k * positions[:, axis])
    spectrum = power_spectrum([positions], 64, 2)
    total = spectrum.power[0] * spectrum.n_modes[0]
    assert total == pytest.approx(64**3 * (k * amplitude) ** 2 / 2, rel=0.01)
    assert spectrum.quadrupole[0] / spectrum.power[0] == pytest.approx(5 * legendre)


def test_a_shift_keeps_the_power_and_decorrelates_as_a_sinc():
    comparison = Reference(RANDOM, 64, 2).compare(RANDOM + np.array([1.0, 0, 0]))
    assert comparison.power_ratio == pytest.approx(1, abs=1e-5)
    assert comparison.correlation == pytest.approx(np.sinc(comparison.k / np.pi), abs=0.02)


def test_stacked_sub_volumes_give_the_modes_of_the_whole_box():
    _, stacked = Meshes(64, 2, largest=32).add(RANDOM).modes()
    (full,) = Meshes(64, 2).add(RANDOM).modes()
    np.testing.assert_allclose(stacked.values, full.values[::2, ::2, ::2], atol=1e-6)


def test_redshift_space_follows_the_expansion_rate():
    header = Header(64, 3.0, 1, Cosmology(omega_m=1.0))  # a H = 200 km/s per Mpc/h
    assert redshift_space(np.ones((1, 3)), np.full((1, 3), 400.0), header).tolist() == [[1, 1, 3]]


def test_power_of_a_real_run(shared):
    snapshot = read_snapshot(shared / "data/nbody/seed1/nbody.hdf5")
    spectrum = power_spectrum([snapshot.positions], 64, 1)
    assert spectrum.power[1] == pytest.approx(1271.7, rel=1e-3)
    assert np.interp(2, spectrum.k, spectrum.power) == pytest.approx(128.7, rel=0.03)
