import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from cosmoloom.cli import main
from cosmoloom.config.loading import checked
from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.settings import Constraint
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
SAMPLER = "cosmoloom.constraints.cobaya_sampler.Search"


def with_a(**keys):
    return {"params": MODEL["params"] | {"a": MODEL["params"]["a"] | keys}}


def describe(**settings):
    constraint = checked(Constraint, {"likelihood": "cobaya", "yaml": "model.yaml", **settings})
    return assemble(constraint, downloads=Path(), seed=0)


@pytest.fixture
def search(here, search_into):
    def run(model, **settings):
        (here / "model.yaml").write_text(yaml.safe_dump(model, sort_keys=False))
        return search_into("out", likelihood="cobaya", yaml="model.yaml", **settings)

    return run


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
    assert any(note.endswith("play no part here: sampler.") for note in summary["notes"])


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
        ({}, {"priors": {"H0": {"mean": 70, "sigma": 1}}}, "samples no 'H0'"),
        ({}, {"fixed": {"c": 9}}, "fixes c at 10"),
        ({"priors": {"p": "lambda a: 0"}}, {}, "'priors', unknown to Cobaya; expected prior"),
        ({"post": {"add": {"prior": {"p": "lambda a: 0"}}}}, {}, "'post'"),
        ({"sampler": {"minimize": {"ignore_prior": True}}}, {}, "ignore_prior"),
        ({"sampler": {SAMPLER: {"budget": 9}}}, {}, "'budget'"),
        (with_a(min=0), {}, "a has min or max beside its prior"),
        (with_a(ref=7), {}, "ref of a, 7, lies outside"),
        (with_a(proposal=-1), {}, "proposal of a"),
        (with_a(propsal=1), {}, "propsal"),
    ],
)
def test_a_faulty_input_is_named_in_one_line(here, change, settings, cause):
    (here / "model.yaml").write_text(yaml.safe_dump(MODEL | change))
    with pytest.raises(InputError, match=cause) as refusal:
        describe(**settings)
    assert "\n" not in str(refusal.value)


def test_a_cut_is_a_wall_and_a_log_uniform_prior_weighs_only_the_posterior(search):
    model = {
        "likelihood": {"mine": "lambda a, b: -((a - 1)**2 + (np.log10(b) + 9)**2 / 0.25) / 2"},
        "prior": {"positive": "lambda a: 0 if a >= 0 else -np.inf"},
        "params": {
            "a": {"prior": [-6, 6]},
            "b": {"prior": {"dist": "loguniform", "a": 1e-12, "b": 1e-6}},
            "decades": {"derived": "lambda b: np.log10(b)", "max": 0},
        },
    }
    summary = search(model)
    assert summary["priors"] == {"measurements": [], "posterior_only": ["b"], "cuts": ["positive"]}
    assert summary["intervals"]["profile_95"]["a"] == pytest.approx([0, 2.96], abs=0.02)
    assert summary["intervals"]["profile_68"]["decades"] == pytest.approx([-9.5, -8.5], abs=0.01)
    decades = summary["posterior"]["decades"]
    assert (decades["mean"], decades["std"]) == pytest.approx((-9, 0.5), abs=0.04)
    evidence = np.log(2 * np.pi * 0.8413 / 6 * 0.5 / 6)
    assert summary["log_evidence"] == pytest.approx(evidence, abs=0.05)
    assert summary["posterior"]["a"]["mean"] == pytest.approx(1.2876, abs=0.05)
    assert np.loadtxt("out/samples.txt")[:, 2].min() >= 0
    assert "decades N 0" in Path("out/samples.ranges").read_text()


def test_a_periodic_parameter_has_no_walls(search):
    angle = {"prior": [0, 2 * np.pi], "periodic": True}
    likelihood = "lambda a: (np.cos(a - 0.05) - 1) / 0.04 if 0 <= a <= 2 * np.pi else np.nan"
    summary = search({"likelihood": {"mine": likelihood}, "params": {"a": angle}})
    ends = np.angle(np.exp(1j * np.array(summary["intervals"]["profile_68"]["a"])))
    assert ends == pytest.approx([-0.15, 0.25], abs=0.005)
    assert summary["n_modes"] == 1


def test_ref_and_proposal_give_the_start_and_the_steps(here):
    params = {"a": [-3, 3, 1, 0.1], "b": {"prior": [0, 9], "ref": 2, "proposal": 0.5}, "c": [0, 1]}
    model = "shared: &wide [0, 1]\n" + yaml.safe_dump(MODEL | {"params": params | {"c": "WIDE"}})
    (here / "model.yaml").write_text(model.replace("WIDE", "*wide"))
    found = [(each.start, each.step) for each in describe().space.parameters.values()]
    assert found == [(1, pytest.approx(0.1)), (2, 0.5), (None, None)]


def test_cobayas_own_copy_of_an_input_is_an_input(here):
    model = MODEL | {"sampler": {SAMPLER: {"seed": 7, "max_evaluations": 50}}}
    cobaya.yaml.yaml_dump_file("model.yaml", cobaya.input.update_info(model))
    assert describe().identity["seed"] == 7


def test_a_model_that_cannot_start_is_refused_in_one_line(here):
    (here / "model.yaml").write_text(yaml.safe_dump(MODEL | {"likelihood": {"l": "lambda a: a"}}))
    with pytest.raises(InputError, match=r"model.yaml: Could not find anything to use"):
        describe().load()


@pytest.mark.parametrize(
    ("params", "extra_args", "mass"),
    [
        ({}, {}, 0.06),
        ({}, {"mnu": 0.3}, 0.3),
        ({"mnu": 0}, {}, 0),
        ({"m": {"value": 0.2, "drop": True}, "mnu": "lambda m: 3 * m"}, {}, 0.6),
        ({"mnu": {"value": "lambda H0: max(H0, 0) / 100", "derived": False}}, {}, 0.5),
    ],
)
def test_omega_m_holds_the_neutrinos_that_camb_is_given(here, params, extra_args, mass):
    params = {"H0": [40, 90], "ombh2": 0.02, "omch2": 0.1} | params
    model = {"likelihood": {"one": None}, "theory": {"camb": {"extra_args": extra_args}}}
    (here / "model.yaml").write_text(yaml.safe_dump(model | {"params": params}))
    found = describe().values(np.array([[50.0], [50.0]]))["Omega_m"]
    assert found == pytest.approx([(0.12 + mass / 93.1) / 0.25] * 2, abs=1e-4)


def test_the_defaults_of_a_likelihood_and_the_files_that_it_names_define_it(here, monkeypatch):
    monkeypatch.syspath_prepend(here)
    (package := here / "own_bowl").mkdir()
    (package / "__init__.py").touch()
    (package / "bowl.py").write_text("import cobaya\nclass Bowl(cobaya.Likelihood): pass")
    (here / "model.yaml").write_text("likelihood: {own_bowl.bowl.Bowl: }\nparams: {a: [0, 1]}")
    digests = []
    for centre, data in (1, "1"), (1, "1"), (3, "1"), (3, "2"):
        (package / "Bowl.yaml").write_text(f"centre: {centre}\nfile: data.txt")
        (here / "data.txt").write_text(data)
        digests.append(describe().terms[0].digest)
    assert digests[0] == digests[1] and len(set(digests)) == 3


def test_the_command_writes_all_results_and_replaces_only_its_own(here, capsys, caplog):
    (here / "model.yaml").write_text(yaml.safe_dump(MODEL))
    command = ["constrain", "model.yaml", "-o", "out", "--seed", "3"]
    assert main([*command, "--max-evaluations", "9"]) == main(command) == 0
    assert_is_the_models_answer(json.loads((here / "out/summary.json").read_bytes()))
    assert "0.800 to 1.200" in capsys.readouterr().out and (here / "out/corner.png").exists()
    shutil.copy("model.yaml", "out/intervals.tex")
    assert main(command) == 1 and "intervals.tex is not as this command wrote it" in caplog.text
    assert (here / "out/intervals.tex").read_text() == (here / "model.yaml").read_text()


def run_sampler(model, **options):
    sampler = {SAMPLER: options}
    return cobaya.run(model | {"sampler": sampler}, no_mpi=True)[1].products()


def test_the_search_is_a_cobaya_sampler(here):
    products = run_sampler(MODEL)
    assert_is_the_models_answer(products["summary"])
    assert products["region"].predict([[1, 0]]) == pytest.approx([14], abs=0.01)
    assert not list(here.iterdir())


def test_the_sampler_resumes_under_a_larger_budget(here):
    model = MODEL | {"output": "chains/mine", "resume": True}
    assert not run_sampler(model, max_evaluations=12)["summary"]["converged"]
    (here / "chains/mine_cosmoloom/intervals.tex").write_text("edited")
    run_sampler(model, max_evaluations=500)
    assert [file.read_text() for file in here.glob("chains/*/earlier_*/*")] == ["edited"]
    summary = json.loads((here / "chains/mine_cosmoloom/summary.json").read_bytes())
    assert_is_the_models_answer(summary)
    journals = here.glob("chains/mine_cosmoloom/calls/*/*.journal")
    assert sum(path.read_bytes().count(b"\n") for path in journals) == summary["n_evaluations"]
