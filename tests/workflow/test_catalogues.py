import re

import numpy as np
import pytest

from cosmoloom import Statistic, read_galaxies, read_haloes


def dates(run):
    files = (run.results / "emulation").rglob("*")
    return {file: file.stat().st_mtime_ns for file in files if file.is_file()}


def rewritten(run, before):
    """By folder under `emulation`, the files that are new since `before`."""
    found = {}
    for file, date in dates(run).items():
        if before.get(file) != date:
            box = file.relative_to(run.results / "emulation").parts[0]
            found.setdefault(box, set()).add(file.name)
    return found


@pytest.fixture(scope="module")
def ensemble(finished, tmp_path_factory):
    run = finished.copied_to(tmp_path_factory.mktemp("seeds") / "run")
    run.config["simulations"]["many"] = {"generate": {"particles": 16, "seed": 5, "seeds": 3}}
    run.config["emulation"]["predict"] = ["many"]
    run.config["catalogues"] = {"galaxies": {"log_m_min": 12.7}, "keep_particles": False}
    del run.config["constraints"]
    run.printed = run().stdout
    return run


def test_boxes_share_a_job_and_a_camb_call_and_give_their_covariance(ensemble):
    rules = re.findall(r"^(?:local)?rule (\w+):", ensemble.printed, re.MULTILINE)
    assert (rules.count("solve_linear_theory"), rules.count("run_seeds")) == (1, 1)
    assert "find_haloes" not in rules
    boxes = [ensemble.results / f"emulation/many_{i}" for i in range(3)]
    assert not [
        file for file in ensemble.results.glob("*/many_*/*.hdf5") if file.stat().st_size > 1e5
    ]
    spectra = np.array([Statistic.read(box / "statistics/matter_power.csv").power for box in boxes])
    assert len(set(spectra[:, 0])) == 3
    mean = Statistic.read(ensemble.results / "ensembles/many/matter_power.csv")
    matrix = Statistic.read(ensemble.results / "ensembles/many/matter_power_covariance.csv")
    assert mean.power == pytest.approx(spectra.mean(axis=0))
    assert matrix.power_1 == pytest.approx(np.cov(spectra.T)[1])
    assert (matrix.notes["n_realisations"], matrix.notes["hartlap_factor"]) == (3, None)
    assert "Covariance: many" in (ensemble.results / "report.html").read_text()
    assert ensemble.pending() == set()


def test_only_new_failed_and_lost_boxes_run_and_new_galaxies_need_no_particles(
    ensemble, tmp_path, sabotage_of_many_3
):
    run = ensemble.copied_to(tmp_path / "run")
    run.config["simulations"]["many"]["generate"]["seeds"] = 5
    before = dates(run)
    failed = run(check=False)
    assert failed.returncode and "1 of 5 boxes failed: many_3." in failed.stdout
    assert rewritten(run, before).keys() == {"many_3", "many_4"}

    sabotage_of_many_3.unlink()
    (run.results / "emulation/many_1/statistics/halo_power.csv").unlink()
    run.config["catalogues"]["galaxies"]["log_m_min"] = 12.5
    before = dates(run)
    run("--until", "run_seeds")
    of_galaxies = {"galaxies.hdf5", *(file.name for file in before if "galaxy_" in file.name)}
    changed = rewritten(run, before)
    assert changed["many_0"] == changed["many_2"] == changed["many_4"] == of_galaxies
    assert "halo_power.csv" in changed["many_1"] and "haloes.hdf5" not in changed["many_1"]
    assert "haloes.hdf5" in changed["many_3"]
    assert read_galaxies(run.results / "emulation/many_0/galaxies.hdf5").model["log_m_min"] == 12.5


@pytest.fixture
def sabotage_of_many_3(tmp_path, monkeypatch):
    """While the returned file exists, the disk is full when one box writes its haloes."""
    (armed := tmp_path / "armed").touch()
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, sys

def hook(event, arguments):
    if event == "os.rename" and "many_3/haloes" in str(arguments[1]):
        if os.path.exists({str(armed)!r}):
            raise OSError("No space left on device")

sys.addaudithook(hook)
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    return armed


def test_a_box_alone_is_the_same_as_in_its_group_which_then_checks_it(ensemble, tmp_path):
    run, box = ensemble.copied_to(tmp_path / "run"), "emulation/many_2"
    run.config["catalogues"]["haloes"] = {"min_members": 10}
    run(f"results/{box}/haloes.hdf5")
    alone, grouped = (read_haloes(each.results / box / "haloes.hdf5") for each in (run, ensemble))
    assert np.array_equal(alone.positions[: len(grouped)], grouped.positions)
    assert len(alone) > len(grouped) > 0

    del run.config["catalogues"]["haloes"]
    assert "run_seeds" in run.pending()


def test_a_snapshot_that_the_config_names_is_not_discarded(run):
    predicted = run.results / "emulation/b <B> & c/predicted.hdf5"
    run.config["simulations"]["mine"] = {"approximate": "results/emulation/b <B> & c/predicted"}
    run.config["catalogues"] = {"keep_particles": False}
    run("results/simulations/b <B> & c/discarded.json")
    assert predicted.exists()
    assert not list(run.results.glob("simulations/b*/*.hdf5"))


@pytest.mark.parametrize(
    ("catalogues", "predict", "message"),
    [
        ({"haloes": True}, [], "found no predicted particles"),
        ({"haloes": True, "statistics": {"r_edges": [1, 30]}}, ["a"], "half the box, 16"),
    ],
)
def test_what_cannot_be_measured_is_refused_before_any_job(run, catalogues, predict, message):
    run.config["catalogues"], run.config["emulation"]["predict"] = catalogues, predict
    assert message in run("--dry-run", check=False).stdout
