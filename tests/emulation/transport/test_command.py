"""``cosmoloom predict`` loses no file, and uses or refuses each flag."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from cosmoloom import predict, read_snapshot, write_snapshot
from cosmoloom.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, lpt_model, simulate):
    monkeypatch.chdir(tmp_path)
    lpt_model.save("model.h5")
    write_snapshot("in.hdf5", simulate(2).lpt, particles_per_file=8000)


def run(*flags, model="model.h5", snapshot="in.hdf5", output="out.hdf5"):
    return main(["predict", model, snapshot, "-o", output, *flags])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def positions(path):
    snapshot = read_snapshot(path)
    return snapshot.positions[np.argsort(snapshot.ids)]


@pytest.mark.parametrize(
    "output",
    ["new/../model.h5", "link", "in.parts/part.1.hdf5", "in.parts", "notes.txt", "other_model.h5"],
)
def test_no_file_of_the_users_is_replaced(output):
    Path("link").hardlink_to("in.hdf5")
    Path("notes.txt").write_text("mine")
    shutil.copy("model.h5", "other_model.h5")
    before = contents()
    assert run(output=output) == 1
    assert contents() == before


@pytest.mark.parametrize("output", ["out.hdf5", "in.h5"])
def test_parts_that_are_not_the_outputs_own_stay(output):
    Path("out.parts").mkdir()
    for name in "notes.txt", "part.0.hdf5":
        Path("out.parts", name).write_text("mine")
    before = contents()
    assert run(output=output) == 0
    assert before.items() <= contents().items()


def test_simultaneous_runs_keep_apart(lpt_model, simulate):
    write_snapshot("other.hdf5", simulate(1).lpt)
    jobs = ("in.hdf5", "out.1"), ("other.hdf5", "out.2"), ("other.hdf5", "out.2")
    with ThreadPoolExecutor(3) as pool:
        assert not any(pool.map(lambda job: run(snapshot=job[0], output=job[1]), jobs))
    for snapshot, output in jobs[:2]:
        shutil.move(output, "moved.hdf5")
        expected = predict(lpt_model, read_snapshot(snapshot)).positions
        # Threads of one process share their BLAS settings, and so may round otherwise.
        np.testing.assert_allclose(positions("moved.hdf5"), expected, atol=1e-3)
    assert not list(Path().glob(".scratch*"))


def test_a_redshift_is_honoured_or_refused(solver_model, simulate, caplog):
    solver_model.save("solver.h5")
    write_snapshot("ics.hdf5", simulate(2).initial)
    assert run("--redshift", "0.5") == 1
    assert run("--redshift", "0.5", model="solver.h5", snapshot="ics.hdf5") == 1
    assert "evolves initial conditions to z = 0" in caplog.text
    assert not Path("out.hdf5").exists()
    assert run("--redshift", "0", model="solver.h5", snapshot="ics.hdf5") == 0


def test_a_bare_array_takes_a_cosmology_and_gives_kiloparsecs(lpt_model, simulate, caplog):
    box = simulate(2).lpt
    np.save("in.npy", np.hstack([box.positions, box.velocities]))
    flags = "--box-size", "24", "--redshift", "0", "--output-length-unit", "kpc/h", "--cosmology"
    assert run(*flags, "omega_m=0.28, hh=0.7", snapshot="in.npy") == 1
    assert "hh" in caplog.text
    assert run(*flags, "omega_m = 0.28, h=0.71", snapshot="in.npy") == 0
    with h5py.File("out.hdf5") as file:
        header = file["Header"].attrs
        assert [header[key] for key in ("BoxSize", "Omega0", "HubbleParam")] == [24000, 0.28, 0.71]
    stated = replace(box, header=read_snapshot("out.hdf5").header, ids=None)
    apart = positions("out.hdf5") - predict(lpt_model, stated).positions
    assert abs((apart + 12) % 24 - 12).max() < 1e-3
