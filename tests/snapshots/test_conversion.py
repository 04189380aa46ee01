"""Lengths are never silently off by 1000 or h, nor velocities by a power of a."""

import h5py
import numpy as np
import pytest

from benchmarks.sample_files import H, random_particles, save_gadget_hdf5, save_tipsy
from cosmoloom.config.simulations import Simulation
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.reading import read_snapshot

MPC = 3.085678e24
NO_MASSES = {"MassTable": np.zeros(6)}


@pytest.mark.parametrize("box_size", [1.0, 3.0, 64.0, 1000.0, 3000.0])
@pytest.mark.parametrize("per_mpc", [1, 1000])
def test_masses_settle_the_unit(tmp_path, box_size, per_mpc):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64, box_size), per_mpc=per_mpc)
    assert read_snapshot(path).box_size == box_size


@pytest.mark.parametrize(("side", "box_size"), [(100, 100), (100_000, 100)])
def test_a_side_that_is_credible_in_one_unit_settles_it(tmp_path, side, box_size):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64, side), **NO_MASSES)
    assert read_snapshot(path).box_size == box_size


def test_an_ambiguous_side_asks_for_the_unit(tmp_path):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64, 3000), **NO_MASSES)
    with pytest.raises(InputError, match="give length_unit"):
        read_snapshot(path)
    for unit, box_size in {"kpc/h": 3, "Mpc/h": 3000, "cMpc": 3000 * H, " KPC / h": 3}.items():
        assert read_snapshot(path, length_unit=unit).box_size == pytest.approx(box_size)
    with pytest.raises(InputError, match="'furlong'; expected"):
        read_snapshot(path, length_unit="furlong")


def test_lengths_without_h_are_noticed(tmp_path):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64), per_mpc=1 / H)
    with pytest.raises(InputError, match="give length_unit"):
        read_snapshot(path)
    assert read_snapshot(path, length_unit="Mpc").box_size == 100


def test_gadget4_without_factors_of_h(tmp_path):
    units = {"UnitLength_in_cm": MPC, "HubbleParam": 1.0, "Hubble": 100 * H}
    snapshot = read_snapshot(
        save_gadget_hdf5(tmp_path / "s", random_particles(64), per_mpc=1 / H, **units)
    )
    assert (snapshot.box_size, snapshot.header.cosmology.h) == pytest.approx((100, H))


def test_datasets_may_state_their_own_scalings(tmp_path):
    particles = random_particles(64)
    path = save_gadget_hdf5(tmp_path / "s", particles, per_mpc=1000 / H)
    with h5py.File(path, "r+") as file:
        file["PartType1/Coordinates"].attrs.update(to_cgs=MPC / 1000, h_scaling=0)
        file["PartType1/Velocities"][:] = 1000 * particles.velocities
        file["PartType1/Velocities"].attrs.update(to_cgs=100.0, a_scaling=0)
    snapshot = read_snapshot(path)
    np.testing.assert_allclose(snapshot.positions, particles.positions, rtol=1e-6)
    np.testing.assert_allclose(snapshot.velocities, particles.velocities, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("length_unit", "Mpc/h", "kpc/h"),
        ("box_size", 100, 50),
        ("redshift", 3, 0),
        ("cosmology", {"h": H}, {"h": 0.67}),
        ("cosmology", {"omega_k": 0}, {"omega_k": 0.05}),
    ],
)
@pytest.mark.parametrize("header", [{}, {"UnitLength_in_cm": MPC}])
def test_a_keyword_that_contradicts_the_file_is_refused(tmp_path, header, name, right, wrong):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64), **header)
    assert read_snapshot(path, **{name: right}).box_size == 100
    with pytest.raises(InputError, match=f"has {name}.*was given"):
        read_snapshot(path, **{name: wrong})


def test_a_cosmology_supplies_what_a_file_lacks(tmp_path):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64))
    found = read_snapshot(path, cosmology={"w": -0.9, "mnu": 0.1}).header.cosmology
    assert found.stated() == {"omega_m": 0.3, "omega_lambda": 0.7, "h": H, "w0": -0.9, "mnu": 0.1}
    with pytest.raises(InputError, match=r"cosmology\.omega_matter"):
        read_snapshot(path, cosmology={"omega_matter": 0.3})


def test_a_table_in_mpc_needs_h(tmp_path):
    positions = random_particles(2000).positions
    np.save(tmp_path / "p.npy", positions / 0.6736)
    with pytest.raises(InputError, match="cosmology with h"):
        read_snapshot(tmp_path / "p.npy", box_size=100, length_unit="Mpc")
    snapshot = read_snapshot(tmp_path / "p.npy", box_size=100, cosmology="planck18")
    np.testing.assert_allclose(snapshot.positions, positions)


def test_masses_stand_in_for_an_unknown_omega_m_and_check_a_stated_one(tmp_path):
    particles = random_particles(64)
    path = save_tipsy(tmp_path / "s", particles)
    header = read_snapshot(path, box_size=100).header
    assert (header.cosmology.omega_m, header.particle_mass) == (None, pytest.approx(particles.mass))
    assert read_snapshot(path, box_size=100, cosmology={"omega_m": 0.3}).header.cosmology.omega_m
    with pytest.raises(InputError, match=r"omega_m = 0\.3 by its masses"):
        read_snapshot(path, box_size=100, cosmology={"omega_m": 0.25})


@pytest.mark.parametrize(("side", "h"), [(64 / H, H), (100, 1), (100, 0)])
def test_without_unit_or_masses_nothing_is_assumed_to_carry_h(tmp_path, side, h):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64, side), HubbleParam=h, **NO_MASSES)
    with pytest.raises(InputError, match="give length_unit"):
        read_snapshot(path)
    snapshot = read_snapshot(path, length_unit="Mpc", cosmology={"h": H})
    assert snapshot.box_size == pytest.approx(side * H)
    assert read_snapshot(path, box_size=side).box_size == pytest.approx(side)


@pytest.mark.parametrize("factor", [1e-3, H, 1 / H, 1000])
def test_coordinates_in_another_unit_than_the_box_are_refused(tmp_path, factor):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(2000), per_mpc=factor, BoxSize=100)
    with pytest.raises(InputError, match="coordinates span"):
        read_snapshot(path)


def test_velocities_in_another_unit_are_refused(tmp_path):
    particles = random_particles(64)
    path = save_gadget_hdf5(
        tmp_path / "s", particles._replace(velocities=1e3 * particles.velocities)
    )
    with pytest.raises(InputError, match=r"velocities of .* km/s.*units"):
        read_snapshot(path)


def test_a_time_that_is_not_the_scale_factor_asks_for_the_redshift(tmp_path):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64), Redshift=0.0)
    with pytest.raises(InputError, match="give redshift"):
        read_snapshot(path)
    assert read_snapshot(path, redshift=3).redshift == 3


@pytest.mark.parametrize(
    ("per_mpc", "keywords"),
    [
        (1, {"box_size": 100}),
        (1000, {"box_size": 100}),
        (1000, {"box_size": 100, "length_unit": "kpc/h"}),
        (1000, {"box_size": 100_000, "length_unit": "kpc/h"}),
    ],
)
def test_a_table_is_fitted_to_its_box(tmp_path, per_mpc, keywords):
    positions = random_particles(2000).positions
    np.save(tmp_path / "p.npy", positions * per_mpc)
    snapshot = read_snapshot(tmp_path / "p.npy", **keywords)
    assert snapshot.box_size == 100
    np.testing.assert_allclose(snapshot.positions, positions)


@pytest.mark.parametrize(
    ("per_mpc", "keywords"),
    [
        (1, {}),
        (1, {"box_size": -1}),
        (1 / H, {"box_size": 100}),
        (H, {"box_size": 100}),
        (0.9, {"box_size": 100}),
        (1.1, {"box_size": 100}),
        (H, {"box_size": 100, "length_unit": "Mpc/h"}),
        (1 / H, {"box_size": 100, "length_unit": "Mpc/h"}),
        (0.01, {"box_size": 100}),
        (1000, {"box_size": 100_000}),
        (1000, {"box_size": 100, "length_unit": "Mpc/h"}),
    ],
)
def test_a_table_that_does_not_fill_its_box_is_refused(tmp_path, per_mpc, keywords):
    np.save(tmp_path / "p.npy", random_particles(2000).positions * per_mpc)
    with pytest.raises(InputError, match="box_size"):
        read_snapshot(tmp_path / "p.npy", **keywords)


def test_tipsy_in_other_units_is_refused(tmp_path):
    path = save_tipsy(tmp_path / "s", random_particles(64)._replace(box_size=1.0))
    with pytest.raises(InputError, match="cosmological units"):
        read_snapshot(path, box_size=100)


def test_physical_coordinates_are_refused(tmp_path):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64))
    with h5py.File(path, "r+") as file:
        file["PartType1/Coordinates"].attrs["a_scaling"] = 0
    with pytest.raises(InputError, match="expected comoving"):
        read_snapshot(path)


def test_a_simulation_states_only_what_each_of_its_files_lacks(tmp_path):
    particles = random_particles(64)
    np.save(table := tmp_path / "cheap.npy", 1000 * particles.positions)
    exact = save_gadget_hdf5(tmp_path / "exact", particles, UnitLength_in_cm=MPC)
    stated = {"length_unit": "kpc/h", "box_size": 100, "cosmology": {"h": H, "w": -0.9}}
    simulation = Simulation(approximate=table, exact=exact, **stated)
    for source in map(simulation.source, ["approximate", "exact"]):
        snapshot = read_snapshot(source.path, **source.keywords)
        np.testing.assert_allclose(snapshot.positions, particles.positions, rtol=1e-6)
        assert snapshot.header.cosmology.w0 == -0.9
    source = Simulation(approximate=exact, exact=exact, **stated).source("exact")
    with pytest.raises(InputError, match="has length_unit"):
        read_snapshot(source.path, **source.keywords)
