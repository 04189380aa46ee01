"""The first thing that a new user sees."""

import json
import subprocess

import pytest

from cosmoloom import read_haloes
from cosmoloom.likelihoods.cmb.wmap import FIDUCIAL


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(["cosmoloom", "run", "--cores", "2"], cwd=folder, **output)
    assert done.returncode == 0, done.stdout
    return folder / "results", done.stdout.splitlines()


def test_it_is_brief_and_ends_with_what_it_found(demo):
    _, lines = demo
    assert len(lines) <= 40
    assert {"Emulation:", "Prediction", "Constraints:", "ns"} <= {line.split()[0] for line in lines}
    assert "results/report.html" in lines[-1]


def test_the_correction_mends_a_cheap_run(demo):
    box = demo[0] / "emulation/box"
    scores = json.loads((box / "scores.json").read_text())
    assert scores["input"]["power_ratio"][-1] < 0.8
    assert scores["prediction"]["power_ratio"] == pytest.approx([1] * len(scores["k"]), abs=0.08)
    assert len(read_haloes(box / "haloes.hdf5")) == pytest.approx(
        sum(scores["exact"]["halos"]), 0.2
    )


def test_profile_and_posterior_hold_the_true_cosmology(demo):
    summary = json.loads((demo[0] / "constraints/simulated_sky/summary.json").read_text())
    assert summary["converged"]
    for name in "ombh2", "omch2", "h", "ns":
        low, high = summary["intervals"]["profile_95"][name]
        assert low < FIDUCIAL[name] < high
        assert summary["posterior"][name]["std"] == pytest.approx((high - low) / 3.92, rel=0.15)
