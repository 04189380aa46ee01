import json

import numpy as np
import pytest
import yaml

from cosmoloom.runtime.errors import InputError

cobaya = pytest.importorskip("cobaya")

# The data say a = 1 +- 0.2 and b = 2 +- 1; the prior on b moves it to 1 +- 1 / sqrt(2).
MODEL = {
    "likelihood": {"mine": "lambda a, b, c: -((a - 1)**2 / 0.04 + (b - 2)**2 + c) / 2"},
    "params": {
        "a": {"prior": {"min": -3, "max": 3}, "latex": r"\alpha"},
        "b": {"prior": {"dist": "norm", "loc": 0, "scale": 1}},
        "c": 10,
    },
}


def assert_is_the_models_answer(summary):
    assert summary["converged"]
    assert summary["chi2_min"] == pytest.approx(12, abs=0.01)
    assert summary["chi2_prior"] == pytest.approx(1, abs=0.1)
    assert summary["bounds"] == {"a": [-3, 3], "b": pytest.approx([-5, 5])}
    assert summary["intervals"]["profile_68"] == {
        "a": pytest.approx([0.8, 1.2], abs=0.01),
        "b": pytest.approx(1 + np.array([-1, 1]) / np.sqrt(2), abs=0.01),
    }


def test_a_cobaya_input_is_a_likelihood_with_its_priors_apart(here, search_into):
    (here / "model.yaml").write_text(yaml.safe_dump(MODEL | {"sampler": {"mcmc": None}}))
    summary = search_into("out", likelihood="cobaya", yaml="model.yaml")
    assert_is_the_models_answer(summary)
    assert (summary["fixed"], summary["latex"]) == ({"c": 10}, {"a": r"\alpha"})


def test_an_external_prior_counts_and_a_sampled_parameter_can_be_fixed(here, search_into):
    prior = {"prior": {"more": "lambda a: -3 / 2"}}
    (here / "model.yaml").write_text(yaml.safe_dump(MODEL | prior))
    summary = search_into("out", likelihood="cobaya", yaml="model.yaml", fixed={"b": 2})
    assert list(summary["best_fit"]) == ["a"]
    assert (summary["chi2_min"], summary["chi2_prior"]) == pytest.approx((17, 7), abs=0.01)


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        ({"likelihood": {"no_such_likelihood": None}}, {}, "no_such_likelihood"),
        ({}, {"bounds": {"typo": [0, 1]}}, "samples no 'typo'"),
    ],
)
def test_a_faulty_input_is_named_in_one_line(here, search_into, change, settings, cause):
    (here / "model.yaml").write_text(yaml.safe_dump(MODEL | change))
    with pytest.raises(InputError, match=cause) as refusal:
        search_into("out", likelihood="cobaya", yaml="model.yaml", **settings)
    assert "\n" not in str(refusal.value)


def run_sampler(model, **options):
    sampler = {"cosmoloom.constraints.cobaya_sampler.Search": options}
    return cobaya.run(model | {"sampler": sampler}, no_mpi=True)[1].products()


def test_the_search_is_a_cobaya_sampler(here):
    products = run_sampler(MODEL)
    assert_is_the_models_answer(products["summary"])
    assert products["region"].predict([[1, 0]]) == pytest.approx([14], abs=0.01)
    assert not list(here.iterdir())


def test_the_sampler_resumes_under_a_larger_budget(here):
    model = MODEL | {"output": "chains/mine", "resume": True}
    assert not run_sampler(model, max_evaluations=12)["summary"]["converged"]
    run_sampler(model, max_evaluations=500)
    summary = json.loads((here / "chains/mine_cosmoloom/summary.json").read_bytes())
    assert_is_the_models_answer(summary)
    journals = here.glob("chains/mine_cosmoloom/calls/*/*.journal")
    assert sum(path.read_bytes().count(b"\n") for path in journals) == summary["n_evaluations"]
