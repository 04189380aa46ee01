import json
import re
from pathlib import Path

import numpy as np
import pytest

from cosmoloom.cli import main

# The data say a = 1 +- 0.1 through the theory, and b = 2 +- 0.5.
SOURCE = """
import time

def theory(a):
    with open("theory.log", "a") as log:
        print(a, file=log)
    return {"curve": [a, a * a], "twice": 2 * a}

def fit(model, b):
    return [(model["curve"][0] - 1) / 0.1, (b - 2) / 0.5]

def slow(model, b):
    time.sleep(0.02)
    with open("slow.log", "a") as log:
        print(b, file=log)
    return fit(model, b)
"""
OWN = {"likelihood": "python", "theory": "mine.py:theory", "bounds": {"a": [0.1, 3], "b": [-9, 9]}}


def count(log):
    return len(Path(log).read_text().splitlines())


def test_a_changed_function_or_prior_reuses_the_calls_of_the_theory(here, search_into):
    (here / "mine.py").write_text(SOURCE)
    summary = search_into("out", **OWN, function="mine.py:fit")
    assert summary["converged"] and summary["nuisance"] == ["b"]
    assert summary["n_theory_calls"] == count("theory.log") < 30
    assert summary["intervals"]["profile_68"]["twice"] == pytest.approx([1.8, 2.2], abs=0.005)
    (here / "mine.py").write_text(SOURCE.replace("b - 2", "b - 3"))
    priors = {"twice": {"mean": 2, "sigma": 0.2}}
    again = search_into("other", **OWN, function="mine.py:fit", priors=priors)
    assert again["best_fit"]["b"] == pytest.approx(3, abs=0.01)
    assert again["posterior"]["a"]["std"] == pytest.approx(0.1 / np.sqrt(2), rel=0.04)
    assert any("made for earlier searches" in note for note in again["notes"])


def test_a_dear_function_is_not_replayed(here, search_into, monkeypatch):
    monkeypatch.setattr("cosmoloom.constraints.theory_search.DEAR_SECONDS", 0.001)
    (here / "mine.py").write_text(SOURCE)
    summary = search_into("out", **OWN, function="mine.py:slow")
    assert summary["converged"] and count("slow.log") < 100
    assert summary["intervals"]["profile_68"]["b"] == pytest.approx([1.5, 2.5], abs=0.01)


def test_the_manuals_cobaya_input_gives_desis_published_result(here, shared, monkeypatch):
    pytest.importorskip("cobaya")
    monkeypatch.setenv("COBAYA_PACKAGES_PATH", str(shared / "data/cobaya"))
    manual = (Path(__file__).parents[2] / "docs/likelihoods.md").read_text()
    (here / "desi.yaml").write_text(re.search("# desi.yaml.*?(?=```)", manual, re.DOTALL)[0])
    assert main(["constrain", "desi.yaml", "-o", "desi"]) == 0
    summary = json.loads((here / "desi/summary.json").read_bytes())
    assert summary["converged"] and summary["n_theory_calls"] < 40
    for name, published in {"omegam": (0.2975, 0.0086), "hrd": (101.54, 0.73)}.items():
        found = summary["posterior"][name]
        assert (found["mean"], found["std"]) == pytest.approx(published, abs=published[1] / 10)


def test_the_budget_holds_while_a_box_widens(here, search_into):
    (here / "mine.py").write_text(SOURCE)
    settings = OWN | {"bounds": {"b": [-9, 9]}, "priors": {"a": {"mean": -1, "sigma": 0.1}}}
    summary = search_into("out", **settings, function="mine.py:fit", max_evaluations=30)
    assert summary["bounds"]["a"][1] > -0.5 and count("theory.log") <= 32  # two calls are checked
