"""Lengths are never silently off by 1000 or h, nor velocities by a power of a."""

import h5py
import numpy as np
import pytest

from benchmarks.sample_files import H, random_particles, save_gadget_hdf5, save_tipsy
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


def test_what_a_file_records_outranks_the_keywords(tmp_path, caplog):
    path = save_gadget_hdf5(tmp_path / "s", random_particles(64), UnitLength_in_cm=MPC)
    snapshot = read_snapshot(path, length_unit="kpc/h", box_size=50, redshift=0)
    assert (snapshot.box_size, snapshot.redshift) == (100, 3)
    assert caplog.text.count("is ignored") == 3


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
