import json

import h5py
import numpy as np
import pytest

from benchmarks.sample_files import random_particles
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import read_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Header, Snapshot
from cosmoloom.snapshots.writing import write_piecewise, write_snapshot

PARTICLES = random_particles(1000)
HEADER = Header(100.0, 3.0, 1000, Cosmology(0.3, 0.7, 0.68, 0.05))
SNAPSHOT = Snapshot(HEADER, PARTICLES.positions, PARTICLES.velocities, PARTICLES.ids + 2**40)


def assert_is_the_snapshot(path):
    read = read_snapshot(path)
    assert read.header == HEADER
    assert read.ids.tolist() == SNAPSHOT.ids.tolist()
    np.testing.assert_allclose(read.positions, SNAPSHOT.positions, rtol=1e-6)
    np.testing.assert_allclose(read.velocities, SNAPSHOT.velocities, rtol=1e-6)


@pytest.fixture(params=[1000, 300], ids=["one file", "four parts"])
def written(request, tmp_path):
    path = tmp_path / "predicted.hdf5"
    write_snapshot(path, SNAPSHOT, provenance={"seed": 5}, particles_per_file=request.param)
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
