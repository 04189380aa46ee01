"""A stage whose numbers change gets a new version."""

import json
from pathlib import Path

import numpy as np
import pytest

from cosmoloom.emulation.particle_mesh.settings import FAST, REFERENCE
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.stages.jobs.description import call_by_name
from cosmoloom.stages.jobs.versions import STAGES, stages_in
from tests import stage_outputs

# Training and orbits amplify rounding, so what follows them starts from stored files.
STORED = Path(__file__).parents[1] / "released/0.1.0"
CHEAP, PREDICTED = ({"path": STORED / f"{name}.hdf5"} for name in ("approximate", "predicted"))
CURVE = """
import numpy as np

t = np.linspace(0, 4, 20)

def curve(amplitude, rate):
    return amplitude * np.exp(-rate * t)

def against_data(curve):
    return (curve - 3 * np.exp(-0.7 * t) - 0.1 * np.sin(40 * t)) / 0.1

def residuals(amplitude, rate):
    return against_data(curve(amplitude, rate))
"""
UNRECORDED = {
    "paper_thesis.run_timing": "measures time",
    "paper_thesis.transport_pair": "is the stages of `transport` in one",
    "paper_poster.train_stand_in": "takes minutes of CAMB",
}


@pytest.fixture
def check(tmp_path, monkeypatch, assert_as_recorded):
    """Run a stage in a new folder, and hold the files that it adds against their record."""
    monkeypatch.chdir(tmp_path)
    earlier = []

    def check(stage, case="", **arguments):
        before = set(tmp_path.iterdir())
        call_by_name(f"cosmoloom.stages.{stage}", arguments, world=SERIAL, provenance={})
        files = {file.name: file for file in set(tmp_path.iterdir()) - before if file.is_file()}
        assert_as_recorded(stage, files, case=case, after=earlier)
        earlier.append(stage)

    return check


def test_simulations(check):
    cosmology = {"omega_m": 0.3, "omega_b": 0.05, "h": 0.7, "ns": 0.96, "sigma8": 0.8, "mnu": 0.1}
    check("simulations.solve_linear_theory", universe="linear.json", cosmology=cosmology)
    box, unit = {"particles": 16, "box_size": 24, "seed": 1}, {"length_unit": "Mpc/h"}
    check(
        "simulations.displace_particles", universe="linear.json", snapshot="i.hdf5", box=box, **unit
    )
    for kind, run in {"method": {}, "reference": REFERENCE, "approximation": FAST}.items():
        ends = {"initial": {"path": "i.hdf5"}, "until": [0.5], "snapshots": [f"{kind}.hdf5"]}
        check("simulations.evolve_box", kind, **ends, **unit, **{kind: run})


def test_training(check):
    files = {"pairs": [(CHEAP, PREDICTED)], "model": "model.h5", "held_out": "scores.json"}
    check("transport.train_transport", **files, solver=None, rewind=None, labels={}, seed=0)


def test_prediction(check):
    files = {"model": STORED / "transport.h5", "approximate": CHEAP, "predicted": "predicted.hdf5"}
    check(
        "transport.predict_particles",
        **files,
        evolved=False,
        rewind=None,
        bin_size=64,
        length_unit="Mpc/h",
    )


def test_scores(check):
    runs = {"predicted": PREDICTED["path"], "approximate": CHEAP, "exact": PREDICTED}
    check("scoring.score_prediction", **runs, labels={}, scores="scores.json", slices="slices.h5")


def test_catalogues(check):
    def tables(tracer, *names):
        files = [f"{tracer}_{name}.csv" for name in names]
        return {"statistics": names, "tables": files, "binning": {}, "long_waves": "waves.h5"}

    snapshot = {"predicted": PREDICTED["path"]}
    check("catalogues.measure_matter", **snapshot, **tables("matter", "power"))
    check("catalogues.find_haloes", **snapshot, search={"min_members": 5}, haloes="haloes.hdf5")
    of_haloes = tables("halo", "power", "multipoles", "correlation", "mass_function")
    check("catalogues.measure_haloes", haloes="haloes.hdf5", min_mass=None, **of_haloes)
    occupation = {"model": {"log_m_min": 11.8, "log_m0": 11, "log_m1": 12}, "seeds": [1]}
    files = {"haloes": "haloes.hdf5", "galaxies": "galaxies.hdf5"}
    check("catalogues.place_galaxies", **occupation, **files, **tables("galaxy", "power"))

    for tracer in "halo", "galaxy":  # stand-ins for two realisations
        Path(tracer).mkdir()
        Path(f"{tracer}_power.csv").rename(f"{tracer}/matter_power.csv")
    Path("matter_power.csv").unlink()
    files = {"means": ["matter_power.csv"], "covariances": ["covariance.csv"]}
    undrawn = {"name": "", "statistics_figures": [], "covariance_figures": []}
    check("seeds.combine_seeds", folders=["halo", "galaxy"], **files, **undrawn)


@pytest.mark.parametrize(
    ("case", "functions"),
    [
        ("direct", {"function": "mine.py:residuals"}),
        ("theory", {"function": "mine.py:against_data", "theory": "mine.py:curve"}),
    ],
)
def test_searches(check, case, functions):
    Path("mine.py").write_text(CURVE)
    bounds = {"amplitude": [0, 10], "rate": [0, 5]}
    constraint = {"likelihood": "python", "bounds": bounds, **functions}
    folders = {"folder": ".", "theory_calls": "theory", "downloads": "."}
    check(
        "constraints.map_constraint", case, constraint=constraint, definition=[], seed=0, **folders
    )


def test_every_stage_that_computes_numbers_has_a_record():
    computing = {
        f"{module.stem}.{name}"
        for module in STAGES.glob("*.py")
        for name, mark in stages_in(module.stem).items()
        if mark.get("libraries")
    }
    recorded = {".".join(file.name.split(".")[:2]) for file in stage_outputs.RECORDS.iterdir()}
    assert recorded == computing - UNRECORDED.keys()


def test_a_change_needs_a_new_version_and_rounding_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(stage_outputs, "RECORDS", tmp_path)
    values, file = np.random.default_rng(0).normal(size=100), tmp_path / "result.json"

    def compare(values, version, record=False):
        monkeypatch.setattr(stage_outputs, "versions_of", lambda _: {"stage_version": version})
        file.write_text(json.dumps({"power": values.tolist()}))
        stage_outputs.compare("a.b", {file.name: file}, record=record)

    compare(values, 1, record=True)
    compare(values * (1 + 1e-5), 1)
    for changed in values * 1.003, values[::-1], values[1:]:
        with pytest.raises(AssertionError, match="Raise the version"):
            compare(changed, 1, record=True)
    with pytest.raises(AssertionError, match="--record"):
        compare(values * 2, 2)
    compare(values * 2, 2, record=True)
    compare(values * 2, 2)
