import json
import runpy
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest

from cosmoloom import Cosmology, InputError, read_snapshot, simulate, write_snapshot
from cosmoloom.cli import main
from cosmoloom.snapshots.snapshot import nearest_image
from cosmoloom.statistics.spectra import Reference


@pytest.mark.parametrize(
    ("run", "exact", "redshift"),
    [("seed2", "nbody_fine.hdf5", 0), ("z1_seed11", "nbody.hdf5", 1)],
)
def test_it_is_as_near_gadget_as_documented(shared, tmp_path, run, exact, redshift):
    folder, tool = shared / "data/nbody" / run, runpy.run_path(shared / "tools/score-snapshot")
    predicted = simulate(folder / "ics.hdf5", redshift)
    write_snapshot(tmp_path / "predicted.hdf5", predicted)
    scores = tool["score"](*map(tool["read"], [tmp_path / "predicted.hdf5", folder / exact]))

    np.testing.assert_allclose(scores["power_ratio"], 1, atol=0.02)
    assert scores["correlation"][-1] >= 0.99
    np.testing.assert_allclose(scores["redshift_space_power_ratio"][:4], 1, atol=0.03)
    found, expected = (sum(scores[key][1:]) for key in ("halos", "halos_exact"))
    assert found == pytest.approx(expected, rel=0.05, abs=7)  # rounding alone moves 73 by 3
    errors = np.abs(np.array(scores["power_ratio"]) - 1)
    assert (errors < predicted.expected_error["power"]).all()


def test_each_of_several_outputs_is_near_the_reference(box):
    initial, redshifts = box(side=32, spacing=2.0), [0, 3, 1]
    alone = simulate(initial, redshifts, accuracy="reference")
    for predicted, exact in zip(simulate(initial, redshifts), alone, strict=True):
        comparison = Reference(exact.positions, 64.0, 2.0).compare(predicted.positions)
        np.testing.assert_allclose(comparison.power_ratio, 1, atol=0.03)
        assert comparison.correlation[-1] > 0.99
        assert exact.expected_error is None


def test_tiles_change_nothing(box, monkeypatch):
    whole = simulate(box(side=30))
    monkeypatch.setattr("cosmoloom.emulation.shipped.finish.WHOLE_BOX", 0)
    monkeypatch.setattr("cosmoloom.emulation.shipped.finish.TILE", 11)
    tiled = simulate(box(side=30))
    assert abs(nearest_image(tiled.positions - whole.positions, 30)).max() < 1e-4
    np.testing.assert_allclose(tiled.velocities, whole.velocities, atol=0.01)


def test_three_ranks_write_what_one_computes_with_its_error(box, tmp_path):
    initial, output = box(side=20), tmp_path / "out.hdf5"
    write_snapshot(tmp_path / "ics.hdf5", initial)
    command = [sys.executable, "-m", "cosmoloom", "simulate", tmp_path / "ics.hdf5", "-o", output]
    subprocess.run(["mpiexec", "-n", "3", *command], check=True, timeout=600)

    found, expected = read_snapshot(output), simulate(tmp_path / "ics.hdf5")
    rows = np.argsort(found.ids)
    assert abs(nearest_image(found.positions[rows] - expected.positions, 20)).max() < 1e-4
    np.testing.assert_allclose(found.velocities[rows], expected.velocities, atol=0.01)
    with h5py.File(output) as file:
        assert json.loads(file.attrs["provenance"])["expected_error"] == expected.expected_error


def test_a_resumed_run_finishes_each_output_as_an_unbroken_one(box, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    write_snapshot("ics.hdf5", box(side=16))
    command = ["simulate", "ics.hdf5", "--redshift", "1", "0.5", "0", "-o", "box.hdf5"]
    (tmp_path / "z0.5").touch()  # in the way of the second output
    assert main(command) == 1
    for path in "z0.5", "z1/box.hdf5":
        (tmp_path / path).unlink()
    assert main(command) == 0
    assert "Resuming" in caplog.text
    for expected in simulate("ics.hdf5", [1, 0.5, 0]):
        found = read_snapshot(f"z{expected.redshift:g}/box.hdf5")
        np.testing.assert_array_equal(found.positions[np.argsort(found.ids)], expected.positions)


@pytest.mark.parametrize(
    ("changes", "redshift", "cause"),
    [
        ({"spacing": 0.2}, 0, "spacing of 0.2"),
        ({"side": 8, "power": 40}, 0, "linear rms"),
        ({"spacing": 4.0, "generated": False}, 12, "linear rms"),
        ({}, -0.3, "redshift -0.3"),
    ],
)
def test_what_it_is_not_measured_to_handle_is_refused(box, changes, redshift, cause):
    with pytest.raises(InputError, match=f"{cause}.*--uncorrected"):
        simulate(box(**changes), redshift)


@pytest.mark.parametrize(
    "stated", [{"omega_m": 0.6}, {"omega_m": 0.3, "w0": -0.2}, {"omega_m": 0.3, "omega_k": 0.2}]
)
def test_a_far_cosmology_is_refused(box, stated):
    initial = box(side=8, cosmology=Cosmology(**stated))
    speed = initial.header.cosmology.velocity_per_displacement(0.02)
    factor = speed / box(side=8).header.cosmology.velocity_per_displacement(0.02)
    with pytest.raises(InputError, match=f"{list(stated)[-1]} = .*--uncorrected"):
        simulate(replace(initial, velocities=initial.velocities * factor))
