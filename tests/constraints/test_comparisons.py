"""Comparisons of constraints, on straight-line fits whose answers are known in closed form."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2, norm

from cosmoloom import InputError
from cosmoloom.config.settings import Settings
from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.comparisons.outcome import compare
from cosmoloom.constraints.comparisons.pairs import Finished
from cosmoloom.constraints.comparisons.settings import Comparison
from cosmoloom.constraints.comparisons.table import latex_table
from cosmoloom.constraints.results.samples import read_getdist
from cosmoloom.constraints.settings import Constraint
from cosmoloom.regions.inference.significance import in_sigmas, log_p_value
from cosmoloom.report.comparisons import comparison_chapter
from cosmoloom.stages.comparisons import compare_constraints

# The data measure a = 1 ± 0.5 and b = 3 ± 1, independently; the other survey, a = 3 ± 0.5.
LIKELIHOODS = """
def survey(a, b):
    return [(a - 1) / 0.5, b - 3]

def survey_without_b(a):
    return [(a - 1) / 0.5, -3]

def other_survey(a, b):
    return [(a - 3) / 0.5, b - 3]
"""
A, B = {"a": [-9, 11]}, {"b": [-8, 12]}
CONSTRAINTS = {
    "small": {"bounds": A, "fixed": {"b": 0}},
    "large": {"bounds": A | B},
    "positive": {"bounds": A | {"b": [0, 20]}},
    "other": {"bounds": A | B, "function": "other_survey"},
    "written_apart": {"bounds": A, "function": "survey_without_b"},
    "with_prior": {"bounds": A | B, "priors": {"b": {"mean": 2, "sigma": 2}}},
}
LOG_FACTOR = 9 / 2 + np.log(np.sqrt(2 * np.pi) / 20)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, search_into):
    folder = tmp_path_factory.mktemp("compared")
    (folder / "mine.py").write_text(LIKELIHOODS)
    for name, options in CONSTRAINTS.items():
        function = {"function": f"{folder}/mine.py:{options.get('function', 'survey')}"}
        search_into(folder / name, likelihood="python", n_probes=0, **options | function)
    return folder


def finished(folder, name, **changes):
    summary, profiles = (
        json.loads((folder / name / file).read_bytes())
        for file in ("summary.json", "profiles.json")
    )
    return Finished(
        name,
        summary | changes,
        profiles,
        read_getdist(folder / name / "samples.txt", [*summary["posterior"]]),
    )


def compared(folder, *names, **options):
    outcome = compare(
        [finished(folder, n) for n in names], Comparison(constraints=names, **options)
    )
    return outcome, outcome["against_reference"][names[1]]


def test_nested_models_on_the_same_data(folder):
    outcome, pair = compared(folder, "small", "large")
    assert pair["same_data"] and pair["shifts"] is None
    assert pair["delta_chi2"] == pytest.approx(-9, abs=0.01)
    assert pair["nested"]["sigma"] == pytest.approx(3, abs=0.005)
    assert abs(pair["log_bayes_factor"] - LOG_FACTOR) < pair["log_bayes_factor_error"] < 0.05
    assert outcome["verdict"].startswith("large is preferred to small at 3.0σ")
    _, reverse = compared(folder, "large", "small")
    assert reverse["nested"] == pair["nested"]
    assert reverse["log_bayes_factor"] == -pair["log_bayes_factor"]


def test_a_value_on_a_wall_halves_the_p_value(folder):
    nested = compared(folder, "small", "positive")[1]["nested"]
    assert nested["on_walls"] == ["b"]
    assert nested["p_value"] == pytest.approx(norm.sf(3), rel=0.01)


def test_different_data_give_shifts_and_no_bayes_factor(folder):
    outcome, pair = compared(folder, "large", "other")
    assert pair["same_data"] is False and pair["log_bayes_factor"] is None
    assert pair["shifts"] == pytest.approx({"a": 2 / 0.5**0.5, "b": 0}, abs=0.06)
    assert pair["joint_shift"]["sigma"] == pytest.approx(norm.isf(chi2.sf(8, 2) / 2), abs=0.06)
    assert outcome["verdict"].startswith("other differs from large: a moves most, by 2.")


def test_two_functions_may_be_two_models_or_two_data_sets(folder):
    outcome, pair = compared(folder, "written_apart", "large")
    assert pair["same_data"] is None and pair["shifts"] and pair["nested"]
    assert "If the data are the same" in outcome["verdict"]
    outcome, pair = compared(folder, "written_apart", "large", same_data=True)
    assert pair["nested"]["sigma"] == pytest.approx(3, abs=0.005) and pair["shifts"] is None
    assert "gives no value of b" in outcome["notes"][0]


def test_a_prior_is_data_unless_only_one_model_has_its_parameter(folder):
    outcome, pair = compared(folder, "large", "with_prior")
    assert pair["same_data"] is False and "both use mine.py:survey" in outcome["notes"][0]
    outcome, pair = compared(folder, "small", "with_prior")
    assert pair["nested"] is None and "holds the prior b" in outcome["notes"][0]
    expected = 9 / 2 + np.log(np.sqrt(2 * np.pi)) + norm.logpdf(3, 2, 5**0.5)
    assert pair["log_bayes_factor"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [({"fixed": {"b": -9}}, "outside the other's box"), ({"chi2_min": -1}, "it fits worse")],
)
def test_a_model_that_is_not_contained_gets_no_significance(folder, changes, reason):
    members = [finished(folder, "small", **changes), finished(folder, "large")]
    outcome = compare(members, Comparison(constraints=["small", "large"]))
    assert outcome["against_reference"]["large"]["nested"] is None
    assert reason in outcome["notes"][0]


def test_an_unfinished_search_and_odd_names_reach_the_table(folder):
    rough = finished(folder, "large", converged=False, log_evidence_error=None)
    members = [finished(folder, "small"), rough._replace(name="50%_&$")]
    table = latex_table(compare(members, Comparison(constraints=["small", "large"])))
    assert r"NOT CONVERGED: 50\%\_\&\$." in table and "(untested)" in table
    assert r"Significance &  & $3.0\sigma$ \\" in table


def test_the_stage_writes_numbers_table_and_triangle(folder, tmp_path):
    names, numbers = ["small", "positive", "other"], tmp_path / "comparison.json"
    files = ("summary.json", "profiles.json", "samples.txt")
    inputs = ([folder / name / file for name in names] for file in files)
    outputs = numbers, tmp_path / "comparison.tex", [tmp_path / "triangle.png"]
    compare_constraints(*inputs, *outputs, Comparison(constraints=names), {})
    rows = {row[0]: row[1:] for row in comparison_chapter("all", numbers, []).tables[0].rows}
    assert rows["Δχ²"][:2] == ["", "-9.00"] and rows["b"][0] == "0 (fixed)"
    assert rows["a"][2].endswith(("(+2.8σ)", "(+2.9σ)"))
    assert (tmp_path / "triangle.png").stat().st_size > 20_000
    with pytest.raises(InputError, match="parameters names 'c'; the constraints have a, b"):
        compared(folder, "small", "large", parameters=["c"])


@pytest.mark.parametrize(
    ("comparison", "message"),
    [
        (["one"], "at least 2"),
        (["one", "three"], "'three' is not among the constraints"),
        ({"constraints": ["one", "one"]}, "'one' is repeated"),
        (["one", "two"], "'two' has no posterior"),
    ],
)
def test_mistakes_in_the_config(comparison, message):
    one = {"likelihood": "simulated_tt"}
    constraints = {"one": one, "two": one | {"method": "poster"}}
    with pytest.raises(InputError, match=message):
        Settings.of(constraints=constraints, comparisons={"c": comparison})


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0.1, 300), st.integers(1, 9))
def test_away_from_walls_the_p_value_is_wilks(fall, n_extra):
    assert log_p_value(fall, n_extra, np.eye(0)) == pytest.approx(
        chi2.logsf(fall, n_extra), abs=1e-9
    )


@pytest.mark.parametrize("correlation", [-0.8, 0.0, 0.6])
def test_two_parameters_on_walls(correlation):
    both_free = 1 / 4 + np.arcsin(correlation) / (2 * np.pi)
    expected = chi2.sf(5, 1) / 2 + both_free * chi2.sf(5, 2)
    found = log_p_value(5, 2, np.array([[1, correlation], [correlation, 1]]))
    assert np.exp(found) == pytest.approx(expected, rel=0.02)


def test_a_huge_fall_has_a_finite_significance():
    assert in_sigmas(log_p_value(1e6, 1, np.eye(0))) == pytest.approx(1000)
    assert in_sigmas(log_p_value(0, 1, np.eye(1))) == 0


def test_cobaya_inputs_share_data_whatever_their_parameters(here):
    def ids(likelihood, **params):
        (here / "model.yaml").write_text(json.dumps({"likelihood": likelihood, "params": params}))
        problem = assemble(
            Constraint(likelihood="cobaya", yaml="model.yaml"), downloads=here, seed=0
        )
        return [each.definition for each in problem.terms[0].data]

    def gaussian(mean):
        return {"gaussian_mixture": {"means": [mean, 0], "covs": np.eye(2).tolist()}}

    free = {"prior": {"min": -9, "max": 9}}
    assert ids(gaussian(1), a=free, b=0) == ids(gaussian(1), a=free, b=free)
    assert ids(gaussian(1), a=free, b=free) != ids(gaussian(2), a=free, b=free)
