"""Cobaya inputs with a theory code, and the store of its calls."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from cosmoloom.config.loading import checked
from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.searching import Session, search
from cosmoloom.constraints.settings import Constraint
from cosmoloom.constraints.theory_search import theory_notes

cobaya = pytest.importorskip("cobaya")

# The curve is exp(a) + b x, and its data say exp(a) = 2 +- 0.1 and b = 1 +- 0.2 at x = 0 and 1.
CODE = """
import os
import numpy as np
from cobaya import Likelihood, Theory

class Line:
    def __init__(self, a, b):
        self.height, self.slope = np.exp(a), b
    def at(self, x):
        return self.height + self.slope * x

class Code(Theory):
    params = {"a": None, "b": None, "height": {"derived": True}}
    def calculate(self, state, want_derived=True, a=0, b=0):
        with open("calls.txt", "a") as file:
            file.write(f"{os.getpid()} {a} {b}\\n")
            if os.path.exists("stop") and file.tell() > 500:
                raise KeyboardInterrupt
        state["line"], state["derived"] = Line(a, b), {"height": np.exp(a)}
    def get_line(self):
        return self.current_state["line"]

class Data(Likelihood):
    def get_requirements(self):
        return {"line": None}
    def logp(self, **values):
        line = self.provider.get_line()
        return -((line.at(0) - 2) ** 2 / 0.01 + (line.at(1) - line.height - 1) ** 2 / 0.04) / 2

class Offset(Data):
    params = {"x": None}
    def logp(self, x, **values):
        return -((self.provider.get_line().at(0) - 1.5 - x) ** 2) / 0.01 / 2

class Moving(Data):
    params = {"x": None}
    def logp(self, x, **values):
        line = self.provider.get_line()
        return -(((line.at(x) - line.height) / line.slope - 0.5) ** 2) / 0.01 / 2

class Branching(Data):
    params = {"x": None}
    def logp(self, x, **values):
        line = self.provider.get_line()
        return -((x - 0.5) ** 2) / 0.01 / 2 + (0 * line.at(7) if x > 0.82 else 0)
"""
PARAMS = {
    "a": {"prior": {"min": -1, "max": 2}, "ref": 0.5, "proposal": 0.05},
    "b": {"prior": {"min": 0.1, "max": 3}},
    "twice": {"derived": "lambda height: 2 * height"},
    "kinked": {"derived": "lambda height: abs(height - 2.1)"},
}
X = {"x": {"prior": {"min": -1, "max": 2}}}
INTERVALS = [np.log([1.8, 2.2]), [0.6, 1.4]]


def write_input(folder, *likelihoods, **params):
    (folder / "line_code.py").write_text(CODE)
    model = {
        "theory": {"line_code.Code": {"python_path": "."}},
        "likelihood": {f"line_code.{name}": {"python_path": "."} for name in likelihoods},
        "params": PARAMS | params,
    }
    (folder / "model.yaml").write_text(yaml.safe_dump(model, sort_keys=False))
    return model


def assembled(**settings):
    constraint = checked(Constraint, {"likelihood": "cobaya", "yaml": "model.yaml", **settings})
    return assemble(constraint, downloads=Path(), seed=0), constraint


@pytest.fixture
def run(here, monkeypatch):
    """Search an input; return its region, and the number of times that the theory ran."""
    monkeypatch.delitem(sys.modules, "line_code", raising=False)

    def run(*likelihoods, name="first", store="store", **params):
        write_input(here, *likelihoods, **params)
        (here / "calls.txt").write_text("")
        session = Session(theory_calls=here / store, name=name, n_processes=None)
        region = search(*assembled(), session, seed=0)
        assert region.converged, region.stop_reason
        return region, len((here / "calls.txt").read_text().splitlines())

    return run


def test_an_object_is_modelled_and_its_calls_serve_other_data(run):
    region, n_calls = run("Data")
    assert n_calls == region.n_theory_calls <= 35 and not theory_notes(region)
    np.testing.assert_allclose(region.intervals(4), INTERVALS, atol=0.002)
    points = region.posterior_samples(200).points
    extras, heights = region.extras(points, ["twice", "kinked"]), np.exp(points[:, 0])
    np.testing.assert_allclose(extras["twice"], 2 * heights, atol=0.004)
    np.testing.assert_allclose(extras["kinked"], abs(heights - 2.1), atol=0.002)

    again, n_calls = run("Data")
    assert n_calls == 1  # to see that the theory has not changed
    np.testing.assert_array_equal(again.best_fit, region.best_fit)

    more, n_calls = run("Data", "Offset", name="second", **X)
    assert more.n_reused > region.n_theory_calls - 2 and n_calls <= 6
    assert more.theory_parameters == [0, 1]
    expected = [*INTERVALS, 0.5 + 0.2 * np.sqrt(2) * np.array([-1, 1])]
    np.testing.assert_allclose(more.intervals(4), expected, atol=0.003)


def test_a_question_that_moves_with_a_parameter_has_its_term_modelled(run):
    region, _ = run("Data", "Moving", **X)
    np.testing.assert_allclose(region.intervals(4), [*INTERVALS, [0.3, 0.7]], atol=0.004)
    (note,) = theory_notes(region)
    assert note.startswith("line_code.Moving asks")


def test_a_question_that_is_seldom_asked_makes_no_wall(run):
    region, _ = run("Data", "Branching", **X)
    np.testing.assert_allclose(region.intervals(12.25)[2], [0.15, 0.85], atol=0.004)


def test_an_interrupted_search_loses_no_call(run, here):
    whole, n_calls = run("Data", store="unbroken")
    (here / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        run("Data")
    n_before = len((here / "calls.txt").read_text().splitlines()) - 1
    (here / "stop").unlink()
    resumed, n_after = run("Data")
    assert n_before > 5 and n_before + n_after == n_calls + 1
    np.testing.assert_array_equal(resumed.best_fit, whole.best_fit)


def test_the_sampler_shares_theory_calls_among_ranks(here):
    model = write_input(here, "Data")
    model |= {"sampler": {"cosmoloom.constraints.cobaya_sampler.Search": None}, "output": "out/run"}
    (here / "model.yaml").write_text(yaml.safe_dump(model))
    command = ["mpiexec", "-n", "2", sys.executable, "-m", "cobaya", "run", "model.yaml"]
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    summary = json.loads((here / "out/run_cosmoloom/summary.json").read_bytes())
    callers = [line.split()[0] for line in (here / "calls.txt").read_text().splitlines()]
    assert summary["converged"] and summary["n_theory_calls"] == len(callers)
    assert len(set(callers)) == 2
    assert summary["intervals"]["profile_68"]["twice"] == pytest.approx([3.8, 4.2], abs=0.005)


def test_cambs_objects_and_power_spectra_are_replayed(here):
    (here / "probe.py").write_text("""
from cobaya import Likelihood
class Probe(Likelihood):
    def get_requirements(self):
        power = {"z": [0, 0.5, 1, 2], "k_max": 0.5, "nonlinear": False}
        return {"CAMBdata": None, "Pk_interpolator": power, "Hubble": {"z": [1.0]}}
    def logp(self, **values):
        distance = self.provider.get_CAMBdata().angular_diameter_distance(0.7)
        power = self.provider.get_Pk_interpolator(nonlinear=False).P(0.3, 0.11)
        return -distance / 100 - power / 1000 - self.provider.get_Hubble(1.0)[0]
""")
    model = {
        "theory": {"camb": None},
        "likelihood": {"probe.Probe": {"python_path": "."}},
        "params": {"H0": {"prior": [60, 80]}, "ombh2": 0.022, "omch2": 0.12},
    }
    (here / "model.yaml").write_text(yaml.safe_dump(model))
    likelihood = assembled()[0].load()
    products = likelihood.theory.compute({"H0": 70.0})
    assert not any(name.startswith("chi2 of") for name in products)
    true = -2 * cobaya.get_model(model).loglike({"H0": 70.0}, return_derived=False)
    assert likelihood.compare(products, {"H0": 61.0}).chi2 == pytest.approx(true, abs=1e-3)
