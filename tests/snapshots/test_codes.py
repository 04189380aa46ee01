"""Files as each code writes them, by its own source."""

import math

import h5py
import numpy as np
import pytest

from benchmarks import sample_files as samples
from benchmarks.sample_files import H
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.reading import read_snapshot

PARTICLES = samples.random_particles(2000, box_size=64.0)._replace(a=0.02)
MPC, ROOT_A = 3.085678e24, math.sqrt(0.02)
SWIFT_UNITS = {
    "Unit length in cgs (U_L)": 3.08567758e24,
    "Unit time in cgs (U_t)": 3.08567758e19,
    "Unit mass in cgs (U_M)": 1.98841e43,
}


def assert_is_right(snapshot):
    assert (snapshot.box_size, snapshot.redshift) == pytest.approx((64, 49), rel=1e-5)
    np.testing.assert_allclose(snapshot.positions, PARTICLES.positions, atol=1e-3)
    np.testing.assert_allclose(snapshot.velocities, PARTICLES.velocities, rtol=1e-3)
    assert snapshot.ids.tolist() == PARTICLES.ids.tolist()
    return snapshot.header


def save(path, per_mpc, per_speed, *, without=(), groups=None, **header):
    """`per_speed` is on top of GADGET's 1 / sqrt(a)."""
    particles = PARTICLES._replace(velocities=PARTICLES.velocities * per_speed)
    samples.save_gadget_hdf5(path, particles, per_mpc=per_mpc, **header)
    with h5py.File(path, "r+") as file:
        for name in without:
            del file["Header"].attrs[name]
        for name, attributes in (groups or {}).items():
            file.create_group(name).attrs.update(attributes)
    return path


def save_swift(path, cosmology=None, **keywords):
    masses = np.array([0, PARTICLES.mass / H, 0, 0, 0, 0])
    groups = {"Units": SWIFT_UNITS, "Cosmology": cosmology or {}}
    return save(path, 1 / H, ROOT_A, groups=groups, MassTable=masses, **keywords)


@pytest.mark.parametrize(("length", "speed"), [(1e-3, 1), (1, 1e-3)])
def test_gizmo_divides_h_out_of_its_units(tmp_path, length, speed):
    units = {"UnitLength_In_CGS": length * MPC / H, "UnitVelocity_In_CGS": 1e5 * speed}
    path = save(tmp_path / "s", 1 / length, 1 / speed, Omega_Radiation=8.53e-5, **units)
    assert pytest.approx(2.7255, rel=1e-3) == assert_is_right(read_snapshot(path)).cosmology.TCMB


def test_music_calls_the_redshift_the_scale_factor(tmp_path):
    assert_is_right(read_snapshot(save_swift(tmp_path / "s", **{"Scale-factor": 49.0})))


def test_monofonic_records_no_cosmology_for_swift(tmp_path):
    path = save_swift(tmp_path / "s", without=["Omega0", "OmegaLambda", "HubbleParam"])
    with pytest.raises(InputError, match="give a cosmology with h"):
        read_snapshot(path)
    header = assert_is_right(read_snapshot(path, cosmology={"h": H}))
    assert header.particle_mass == pytest.approx(PARTICLES.mass, rel=1e-3)
    assert_is_right(read_snapshot(path, cosmology={"h": H, "omega_m": 0.3}))
    assert_is_right(read_snapshot(path, box_size=64))
    with pytest.raises(InputError, match="by its masses"):
        read_snapshot(path, cosmology="planck18")


def test_swift_leaves_the_neutrinos_out_of_omega_m(tmp_path):
    recorded = {"Omega_m": 0.297, "Omega_cdm": 0.247, "Omega_b": 0.05, "Omega_nu_0": 0.003}
    recorded |= {"M_nu_eV": [0.045], "deg_nu": [3.0], "T_CMB_0 [K]": 2.7255, "N_eff": 3.044}
    path = save_swift(tmp_path / "s", recorded | {"w": -0.4, "w_0": -0.9, "w_a": 0.5})
    found = assert_is_right(read_snapshot(path)).cosmology
    assert (found.omega_m, found.mnu, found.num_massive_neutrinos) == pytest.approx((0.3, 0.135, 3))
    assert (found.w0, found.wa, found.TCMB, found.nnu) == (-0.9, 0.5, 2.7255, 3.044)


def test_pkdgrav_has_the_units_of_tipsy(tmp_path):
    speed = 0.02 * 6400 * math.sqrt(3 / (8 * math.pi))
    units = {"Units": {"KpcUnit": 64_000 / H}}
    path = save(tmp_path / "s", 1 / 64, ROOT_A / speed, groups=units, BoxSize=64.0)
    with h5py.File(path, "r+") as file:
        file["PartType1/Coordinates"][...] -= 0.5
    assert_is_right(read_snapshot(path))


@pytest.mark.parametrize("per_mpc", [1, 1000])
def test_gadget4_free_of_h_shows_it_in_the_masses(tmp_path, per_mpc):
    masses = np.array([0, PARTICLES.mass / H * 27.7475 / 27.7537, 0, 0, 0, 0])
    path = save(tmp_path / "s", per_mpc / H, 1, HubbleParam=1.0, MassTable=masses)
    assert assert_is_right(read_snapshot(path)).cosmology.h == H


def test_gadget4_free_of_h_and_of_any_cosmology_asks(tmp_path):
    masses = np.array([0, PARTICLES.mass / H, 0, 0, 0, 0])
    without = ["Omega0", "OmegaLambda", "HubbleParam"]
    path = save(tmp_path / "s", 1 / H, 1, MassTable=masses, without=without)
    with pytest.raises(InputError, match="give length_unit"):
        read_snapshot(path)
    assert_is_right(read_snapshot(path, length_unit="Mpc", cosmology={"h": H, "omega_m": 0.3}))


@pytest.mark.parametrize("bits", [32, 64, 128])
def test_gadget4_with_integer_coordinates_short_ids_and_half_precision(tmp_path, bits):
    path = save(tmp_path / "s", 1, 1, UnitLength_in_cm=MPC)
    with h5py.File(path, "r+") as file:
        del file["PartType1"]
        group = file.create_group("PartType1")
        group["Velocities"] = (PARTICLES.velocities / ROOT_A).astype("f2")
        columns = {
            b"ParticleIDs": (48, PARTICLES.ids),
            b"IntCoordinates": (bits, PARTICLES.positions / 64 * 2.0**bits),
        }
        for name, (precision, values) in columns.items():
            kind = h5py.h5t.STD_U32LE.copy()
            kind.set_precision(precision)
            raw = b"".join(int(each).to_bytes(precision // 8, "little") for each in values.flat)
            dataset = h5py.h5d.create(group.id, name, kind, h5py.h5s.create_simple(values.shape))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.frombuffer(raw, "u1"), kind)
        group["IntCoordinates"].attrs.update(to_cgs=MPC * 64 / 2.0**bits, h_scaling=-1)
    assert_is_right(read_snapshot(path))


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("size", [4, 8])
def test_integer_coordinates_in_binary_files(tmp_path, labelled, size):
    path = samples.save_gadget_binary(
        tmp_path / "s", PARTICLES, labelled=labelled, float_type=f"f{size}"
    )
    integers = (PARTICLES.positions / 64 * 256.0**size).astype(f"u{size}").tobytes()
    contents = path.read_bytes().replace(b"POS ", b"IPOS")
    path.write_bytes(contents.replace(PARTICLES.positions.astype(f"f{size}").tobytes(), integers))
    assert_is_right(read_snapshot(path))


def test_the_high_word_counts(tmp_path):
    path = save(tmp_path / "s", 1, 1, NumPart_Total_HighWord=[0, 1, 0, 0, 0, 0])
    with pytest.raises(InputError, match=f"2000 of the {2**32 + 2000} particles"):
        read_snapshot(path)


def save_bigfile(path, per_speed, **header):
    bigfile = pytest.importorskip("bigfile")
    usual = {"BoxSize": 64_000.0, "Time": 0.02, "Omega0": 0.3, "OmegaLambda": 0.7, "HubbleParam": H}
    usual |= {"UnitLength_in_cm": MPC / 1000, "MassTable": [0, PARTICLES.mass, 0, 0, 0, 0]}
    with bigfile.File(str(path), create=True) as file:
        with file.create("Header") as block:
            for name, value in (usual | header).items():
                block.attrs[name] = value
        file.create_from_array("1/Position", 1000 * PARTICLES.positions)
        file.create_from_array("1/Velocity", PARTICLES.velocities * per_speed)
        file.create_from_array("1/ID", PARTICLES.ids)
        file.create_from_array("1/Mass", np.full(2000, (usual | header)["MassTable"][1]))
    return path


@pytest.mark.parametrize(
    ("per_speed", "header"),
    [
        (1 / ROOT_A, {"UsePeculiarVelocity": 0, "Seed": 1}),
        (1, {"UsePeculiarVelocity": 1, "Seed": 1}),
        (0.02, {"UsePeculiarVelocity": 0, "TimeIC": 0.02}),
        (0.02, {"DensityKernel": 1}),
    ],
)
def test_mp_genic_and_mp_gadget_differ_in_their_velocities(tmp_path, per_speed, header):
    found = assert_is_right(read_snapshot(save_bigfile(tmp_path / "s", per_speed, **header)))
    assert found.cosmology.stated() == {"omega_m": 0.3, "omega_lambda": 0.7, "h": H}


def test_mp_genic_with_dark_energy_and_neutrinos(tmp_path):
    cold = PARTICLES.mass * (1 - 0.3 / 93.14 / H**2 / 0.3)
    header = {"OmegaLambda": 0.0, "OmegaFld": 0.7, "W0_Fld": -0.7, "WA_Fld": 0.1, "Seed": 1}
    path = save_bigfile(tmp_path / "s", 1 / ROOT_A, MassTable=[0, cold, 0, 0, 0, 0], **header)
    found = read_snapshot(path).header.cosmology
    assert (found.omega_lambda, found.w0, found.wa, found.mnu) == (0.7, -0.7, 0.1, 0.3)


def test_fastpm_keeps_its_physics_in_its_parameter_file(tmp_path):
    lua = '{ ["w0"] = -0.9, wa = 0.2, T_cmb = 2.725, m_ncdm = {[1] = 0.1, [2] = 0.05}, nc = 8 }'
    header = {"ScalingFactor": 0.02, "OmegaM": 0.3033, "ParamFile": lua}
    found = assert_is_right(read_snapshot(save_bigfile(tmp_path / "s", 1, **header))).cosmology
    assert (found.omega_m, found.w0, found.wa, found.TCMB) == (0.3033, -0.9, 0.2, 2.725)
    assert (found.mnu, found.num_massive_neutrinos) == (pytest.approx(0.15), 2)
