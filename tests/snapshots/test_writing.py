import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

from benchmarks.sample_files import random_particles
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import read_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Header, Snapshot
from cosmoloom.snapshots.writing import check_output, write_piecewise, write_snapshot

PARTICLES = random_particles(1000)
HEADER = Header(100.0, 3.0, 1000, Cosmology(0.3, 0.7, 0.68, 0.05), generated=True)
SNAPSHOT = Snapshot(HEADER, PARTICLES.positions, PARTICLES.velocities, PARTICLES.ids + 2**40)


def assert_is_the_snapshot(path):
    read = read_snapshot(path)
    assert read.header == HEADER
    assert read.ids.tolist() == SNAPSHOT.ids.tolist()
    np.testing.assert_allclose(read.positions, SNAPSHOT.positions, rtol=1e-6)
    np.testing.assert_allclose(read.velocities, SNAPSHOT.velocities, rtol=1e-6)


@pytest.fixture(params=[(1000, "Mpc/h"), (300, "kpc/h")], ids=["one file", "four parts in kpc"])
def written(request, tmp_path):
    path = tmp_path / "predicted.hdf5"
    size, unit = request.param
    write_snapshot(
        path, SNAPSHOT, length_unit=unit, provenance={"seed": 5}, particles_per_file=size
    )
    return path


def test_round_trip_with_provenance(written):
    assert_is_the_snapshot(written)
    with h5py.File(written) as file:
        assert json.loads(file.attrs["provenance"]) == {"seed": 5}


@pytest.mark.filterwarnings("ignore:Masses are either")
def test_pynbody_finds_the_units(written):
    opened = pytest.importorskip("pynbody").load(str(written))
    np.testing.assert_allclose(opened["pos"].in_units("Mpc a h**-1"), SNAPSHOT.positions, rtol=1e-5)
    np.testing.assert_allclose(opened["vel"].in_units("km s**-1"), SNAPSHOT.velocities, rtol=1e-5)
    assert float(opened["mass"].in_units("1e10 Msol h**-1")[0]) == pytest.approx(
        PARTICLES.mass, rel=1e-3
    )


def test_yt_finds_the_units(written):
    opened = pytest.importorskip("yt").load(written)
    particles = opened.all_data()
    order = np.argsort(particles["PartType1", "particle_index"].value)[PARTICLES.ids - 1]
    positions = particles["PartType1", "particle_position"].to_value("Mpccm/h")[order]
    velocities = particles["PartType1", "particle_velocity"].to_value("km/s")[order]
    np.testing.assert_allclose(positions, SNAPSHOT.positions, rtol=1e-5)
    np.testing.assert_allclose(velocities, SNAPSHOT.velocities, rtol=1e-5)
    assert opened.current_redshift == 3


def test_pieces_are_ordered_and_can_be_moved(tmp_path):
    path = tmp_path / "here" / "100% done.hdf5"
    with write_piecewise(path, HEADER, particles_per_file=300) as writer:
        for order, rows in (1, slice(450, None)), (0, slice(450)):
            columns = SNAPSHOT.positions[rows], SNAPSHOT.velocities[rows], SNAPSHOT.ids[rows]
            writer.append(*columns, order=order)
    moved = path.parent.rename(tmp_path / "there")
    assert sorted(file.name for file in moved.iterdir()) == ["100% done.hdf5", "100% done.parts"]
    assert len(snapshot_files(moved / path.name)) == 5
    assert_is_the_snapshot(moved / path.name)
    assert_is_the_snapshot(moved / "100% done.parts")


@pytest.mark.parametrize("delete", [True, False])
def test_a_lost_part_is_an_error_and_rewriting_mends_it(tmp_path, delete):
    path, part = tmp_path / "out.hdf5", tmp_path / "out.parts/part.2.hdf5"
    write_snapshot(path, SNAPSHOT, particles_per_file=300)
    part.write_bytes(part.read_bytes()[:-100])
    if delete:
        part.unlink()
    with pytest.raises(InputError, match=r"part\.2\.hdf5"):
        read_snapshot(path)
    write_snapshot(path, SNAPSHOT)
    assert_is_the_snapshot(path)
    assert list(tmp_path.iterdir()) == [path]


def test_too_few_particles_leave_nothing_behind(tmp_path):
    with (
        pytest.raises(ValueError, match="got 10"),
        write_piecewise(tmp_path / "s.hdf5", HEADER) as writer,
    ):
        writer.append(SNAPSHOT.positions[:10], SNAPSHOT.velocities[:10], SNAPSHOT.ids[:10])
    assert not list(tmp_path.iterdir())


def test_kpc_reaches_readers_that_assume_it(tmp_path):
    write_snapshot(tmp_path / "s.hdf5", SNAPSHOT, length_unit="kpc/h")
    with h5py.File(tmp_path / "s.hdf5") as file:
        assert file["Header"].attrs["BoxSize"] == 100_000
        np.testing.assert_allclose(file["PartType1/Coordinates"], 1000 * SNAPSHOT.positions, 1e-6)
    with pytest.raises(InputError, match="expected Mpc/h or kpc/h"):
        write_snapshot(tmp_path / "s.hdf5", SNAPSHOT, length_unit="Mpc")


WHOLE = Cosmology(0.3, 0.69, 0.68, 0.05, -0.9, 0.1, 0.01, 0.15, 3, 3.2, 2.7, 0.25, 0.96, 0.01, 3.0)


@pytest.mark.parametrize(
    "known",
    [
        {"cosmology": WHOLE},
        {"cosmology": Cosmology(0.3, h=1.0, mnu=0.0, sigma8=0.8)},
        {"cosmology": Cosmology()},
        {"cosmology": Cosmology(), "omega_in_particles": 0.25},
    ],
)
def test_what_is_known_comes_back_and_the_rest_stays_unknown(tmp_path, known):
    header = replace(HEADER, **known)
    write_snapshot(tmp_path / "s.hdf5", replace(SNAPSHOT, header=header))
    read = read_snapshot(tmp_path / "s.hdf5").header
    assert read.cosmology == header.cosmology
    assert read.particle_mass == pytest.approx(header.particle_mass)
    with h5py.File(tmp_path / "s.hdf5") as file:
        assert file["Header"].attrs["MassTable"][1] > 0


@pytest.mark.parametrize("column", ["positions", "velocities"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_what_is_not_finite_is_not_written(written, column, value):
    vectors = getattr(SNAPSHOT, column).copy()
    vectors[900, 1] = value
    with pytest.raises(InputError, match=f"particle {SNAPSHOT.ids[900]} has no finite"):
        write_snapshot(written, replace(SNAPSHOT, **{column: vectors}), particles_per_file=300)
    assert_is_the_snapshot(written)


def test_a_flipped_bit_is_found(tmp_path):
    write_snapshot(path := tmp_path / "s.hdf5", SNAPSHOT)
    contents = bytearray(path.read_bytes())
    contents[contents.index(SNAPSHOT.positions[500].astype("f4").tobytes())] ^= 1
    path.write_bytes(contents)
    with pytest.raises(InputError, match="damaged"):
        read_snapshot(path)


OTHER = replace(SNAPSHOT, positions=SNAPSHOT.positions[::-1])


def test_similar_names_keep_their_own_parts(tmp_path):
    write_snapshot(tmp_path / "z0.hdf5", SNAPSHOT, particles_per_file=300)
    for name in "z0.h5", "z0.5", "z0", "z0.5.hdf5":
        write_snapshot(tmp_path / name, OTHER, particles_per_file=300)
    assert_is_the_snapshot(tmp_path / "z0.hdf5")
    assert len(list(tmp_path.glob("*parts"))) == 5


def test_only_our_own_parts_are_removed(tmp_path):
    path, folder = tmp_path / "out.hdf5", tmp_path / "out.parts"
    write_snapshot(path, SNAPSHOT, particles_per_file=300)
    with pytest.raises(InputError, match="one of the inputs"):
        check_output(path, snapshot_files(folder))
    for name in "notes.txt", "part.4.hdf5":
        (folder / name).write_text("mine")
    with pytest.raises(InputError, match=r"would replace .*part\.4\.hdf5"):
        write_snapshot(path, OTHER, particles_per_file=200)
    assert_is_the_snapshot(path)
    write_snapshot(path, SNAPSHOT)
    assert [file.read_text() for file in folder.iterdir()] == ["mine", "mine"]


def test_a_renamed_snapshot_never_gets_another_ones_particles(tmp_path):
    path = tmp_path / "out.hdf5"
    write_snapshot(path, SNAPSHOT, particles_per_file=300)
    kept = path.rename(tmp_path / "kept.hdf5")
    with pytest.raises(InputError, match="would replace"):
        write_snapshot(path, OTHER, particles_per_file=300)
    assert_is_the_snapshot(kept)
    write_snapshot(tmp_path / "new/out.hdf5", OTHER, particles_per_file=300)
    shutil.copy(tmp_path / "new/out.parts/part.1.hdf5", tmp_path / "out.parts")
    with pytest.raises(InputError, match="belongs to another snapshot"):
        read_snapshot(kept)
