"""Every format against known values: other codes' files, and files written from the specs."""

import csv

import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import sample_files as samples
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.reading import open_snapshot, read_snapshot
from cosmoloom.snapshots.snapshot import wrap

PARTICLES = samples.random_particles(2000)
NO_BOX = ("gadget2/", "music/ics.tipsy", "text/")
VELOCITY_RMS = {"gadget4": 262.17, "text": 262.17, "swift": 264.89, "music": 31.21}


def assert_matches(snapshot, particles=PARTICLES):
    assert snapshot.box_size == pytest.approx(particles.box_size)
    assert snapshot.redshift == pytest.approx(1 / particles.a - 1)
    np.testing.assert_allclose(
        snapshot.positions, particles.positions, atol=1e-6 * particles.box_size
    )
    np.testing.assert_allclose(snapshot.velocities, particles.velocities, rtol=1e-5)
    assert snapshot.ids is None or snapshot.ids.tolist() == particles.ids.tolist()


def save_split(folder, n_files=3):
    folder.mkdir()
    edges = np.linspace(0, len(PARTICLES.ids), n_files + 1, dtype=int)
    for i in range(n_files):
        path, rows = folder / f"snap_004.{i}.hdf5", slice(edges[i], edges[i + 1])
        samples.save_gadget_hdf5(path, PARTICLES, rows=rows, NumFilesPerSnapshot=n_files)
    return folder


def test_real_files_give_the_expected_values(shared):
    folder = shared / "data/formats"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(rows) >= 16
    for row in rows:
        name, box_size = row["path"], float(row["box_mpc_h"])
        keywords = {"box_size": box_size} if name.startswith(NO_BOX) else {}
        snapshot = read_snapshot(folder / name, **keywords, redshift=1 if "text" in name else None)
        first = 0 if snapshot.ids is None else snapshot.ids.argmin()
        found = {
            "mean": snapshot.positions.mean(axis=0, dtype=float),
            "first": snapshot.positions[first],
        }
        for kind, position in found.items():
            expected = [float(row[f"{kind}_{axis}_mpc_h"]) for axis in "xyz"]
            assert position == pytest.approx(expected, abs=2e-7 * box_size + 1e-5), name
        assert (snapshot.box_size, len(snapshot.positions)) == (box_size, int(row["n_particles"]))
        assert snapshot.redshift == pytest.approx(float(row["redshift"])), name
        if row["id_min"]:
            assert [snapshot.ids.min(), snapshot.ids.max()] == [
                int(row["id_min"]),
                int(row["id_max"]),
            ]
        if rms := VELOCITY_RMS.get(name.partition("/")[0]):
            assert np.sqrt(np.mean(snapshot.velocities**2)) == pytest.approx(rms, abs=0.01), name


@given(
    order=st.sampled_from("<>"),
    float_type=st.sampled_from(["f4", "f8"]),
    id_type=st.sampled_from(["u4", "u8"]),
    labelled=st.booleans(),
    per_mpc=st.sampled_from([1, 1000]),
    n_gas=st.sampled_from([0, 7]),
    masses=st.sampled_from([None, np.full(2000, PARTICLES.mass)]),
)
def test_gadget_binary_in_every_variant(tmp_path_factory, **options):
    path = tmp_path_factory.mktemp("binary") / 'a "snap" shot\'s'
    snapshot = read_snapshot(samples.save_gadget_binary(path, PARTICLES, **options))
    assert_matches(snapshot)
    assert snapshot.positions.dtype == options["float_type"]
    assert snapshot.header.other_species == (("gas",) if options["n_gas"] else ())


@pytest.mark.parametrize("compression", [None, {"compression": "gzip"}, hdf5plugin.Blosc()])
def test_hdf5_with_sparse_64_bit_ids(tmp_path, compression):
    particles = PARTICLES._replace(ids=PARTICLES.ids * 2**33 + 1)
    path = samples.save_gadget_hdf5(
        tmp_path / "s", particles, id_type="u8", compression=compression
    )
    assert_matches(read_snapshot(path), particles)


@pytest.mark.parametrize(("order", "n_gas"), [(">", 0), ("<", 5)])
def test_tipsy(tmp_path, order, n_gas):
    path = samples.save_tipsy(tmp_path / "run.00128", PARTICLES, order=order, n_gas=n_gas)
    assert_matches(read_snapshot(path, box_size=100))


@pytest.mark.parametrize("mp_gadget", [False, True])
def test_bigfile(tmp_path, mp_gadget):
    pytest.importorskip("bigfile")
    folder = samples.save_bigfile(tmp_path / "fastpm_0.2500", PARTICLES, mp_gadget=mp_gadget)
    assert_matches(read_snapshot(folder))
    part = folder / "1/Position/000001"
    assert part in snapshot_files(folder)
    part.write_bytes(part.read_bytes()[:-12])
    with pytest.raises(InputError, match="Position is truncated"):
        read_snapshot(folder)
    part.unlink()
    with pytest.raises(InputError, match="000001 is missing"):
        read_snapshot(folder)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asarray,
        np.asfortranarray,
        lambda a: a.T.copy(),
        lambda a: a.reshape(20, 10, 10, 6).astype(">f4"),
    ],
)
def test_npy(tmp_path, arrange):
    np.save(tmp_path / "p.npy", arrange(np.hstack([PARTICLES.positions, PARTICLES.velocities])))
    assert_matches(read_snapshot(tmp_path / "p.npy", box_size=100, redshift=3))


def test_bare_positions_need_a_redshift_only_for_the_workflow(tmp_path):
    np.save(tmp_path / "p.npy", PARTICLES.positions)
    snapshot = read_snapshot(tmp_path / "p.npy", box_size=100)
    assert np.array_equal(snapshot.positions, PARTICLES.positions)
    assert (snapshot.velocities, snapshot.ids, np.isnan(snapshot.redshift)) == (None, None, True)
    with pytest.raises(InputError, match="give redshift"):
        open_snapshot(tmp_path / "p.npy", box_size=100)


@pytest.mark.parametrize(
    "name", ["", "snap_004", "snap_004.hdf5", "snap_004.0.hdf5", "snap_004.11.hdf5"]
)
def test_a_split_snapshot_by_any_name(tmp_path, name):
    folder = save_split(tmp_path / "snapdir 004", n_files=12)
    assert_matches(read_snapshot(folder / name))
    assert snapshot_files(folder / name) == [folder / f"snap_004.{i}.hdf5" for i in range(12)]


def test_chunks_cover_the_rows_once(tmp_path):
    reader = open_snapshot(save_split(tmp_path / "snapdir"))
    chunks = list(reader.chunks(size=300, velocities=False))
    assert np.concatenate([chunk.ids for chunk in chunks]).tolist() == PARTICLES.ids.tolist()
    assert all(len(chunk.ids) <= 300 and chunk.velocities is None for chunk in chunks)


def test_a_missing_or_foreign_piece_is_named(tmp_path):
    folder = save_split(tmp_path / "snapdir")
    with h5py.File(folder / "snap_004.1.hdf5", "r+") as file:
        file["Header"].attrs.update(Time=0.5, Redshift=1.0)
    with pytest.raises(InputError, match=r"snap_004\.1\.hdf5 has redshift 1"):
        read_snapshot(folder)
    (folder / "snap_004.0.hdf5").unlink()
    with pytest.raises(InputError, match=r"snap_004\.0\.hdf5 is missing"):
        read_snapshot(folder)


def test_a_folder_of_several_snapshots_is_not_guessed_at(tmp_path):
    for name in "snap_000.hdf5", "snap_001.hdf5":
        samples.save_gadget_hdf5(tmp_path / name, PARTICLES)
    with pytest.raises(InputError, match="more than one snapshot"):
        read_snapshot(tmp_path)


def test_coordinates_outside_the_box_wrap(tmp_path):
    shifts = 100 * np.random.default_rng(1).integers(-1, 2, PARTICLES.positions.shape)
    outside = PARTICLES._replace(positions=PARTICLES.positions + shifts)
    assert_matches(read_snapshot(samples.save_gadget_hdf5(tmp_path / "s.hdf5", outside)))


@given(st.floats(-1e4, 1e4, width=32), st.floats(0.5, 3000))
def test_wrapping_never_reaches_the_far_wall(coordinate, box_size):
    wrapped = wrap(np.array([coordinate, -1e-30, box_size], np.float32), box_size).astype(float)
    assert ((wrapped >= 0) & (wrapped < box_size)).all()


@pytest.mark.parametrize("compression", [None, {"compression": "gzip"}])
def test_a_file_that_the_user_has_open(tmp_path, compression):
    path = samples.save_gadget_hdf5(tmp_path / "s.hdf5", PARTICLES, compression=compression)
    with h5py.File(path) as file:
        assert_matches(read_snapshot(path))
        assert len(file["PartType1/Coordinates"][:]) == 2000
