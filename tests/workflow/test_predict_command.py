import subprocess

import numpy as np
import pytest

from cosmoloom import read_snapshot

UNSEEN = "b <B> & c"


def predict(run, snapshot, output, *launcher):
    command = [*launcher, "cosmoloom", "predict", "emulation/model.h5", snapshot, "-o", output]
    return subprocess.run(command, cwd=run.results, capture_output=True, text=True)


@pytest.mark.parametrize("launcher", [[], ["mpiexec", "-n", "3"]], ids=["alone", "three ranks"])
def test_the_command_gives_the_workflows_particles(finished, tmp_path, launcher):
    done = predict(finished, f"simulations/{UNSEEN}/initial.hdf5", tmp_path / "out.hdf5", *launcher)
    assert done.returncode == 0, done.stderr
    ours = read_snapshot(tmp_path / "out.hdf5")
    theirs = read_snapshot(finished.results / f"emulation/{UNSEEN}/predicted.hdf5")
    own, other = np.argsort(ours.ids), np.argsort(theirs.ids)
    np.testing.assert_array_equal(ours.ids[own], theirs.ids[other])
    np.testing.assert_allclose(ours.positions[own], theirs.positions[other], atol=1e-4)


@pytest.mark.parametrize(
    ("snapshot", "output", "cause"),
    [
        ("simulations/a/initial.hdf5", "emulation/model.h5", "is one of the inputs"),
        ("simulations/a/reference.hdf5", "out.hdf5", "initial conditions"),
        ("nowhere.hdf5", "out.hdf5", "does not exist"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(run, snapshot, output, cause):
    model = (run.results / "emulation/model.h5").read_bytes()
    done = predict(run, snapshot, output)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert (run.results / "emulation/model.h5").read_bytes() == model
    assert not (run.results / "out.hdf5").exists()
