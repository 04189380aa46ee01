from pathlib import Path

import pytest

from cosmoloom.config.loading import checked
from cosmoloom.config.settings import Settings
from cosmoloom.constraints.assembly import assemble, definitions
from cosmoloom.constraints.settings import Constraint
from cosmoloom.likelihoods.cmb.published import WIDE_BOX
from cosmoloom.runtime.errors import InputError

WMAP, PLANCK = {"likelihood": "wmap7_tt"}, {"likelihood": "planck2018_lite"}
OWN = {"likelihood": "python", "function": "mine.py:chi2", "bounds": {"x": [0, 1]}}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"likelihood": "wmap9"}, "wmap9"),
        (WMAP | {"data": "nowhere"}, "'nowhere' does not exist"),
        (WMAP | {"data": "."}, "no file 'wmap_tt_spectrum_7yr_v4p1.txt'"),
        (WMAP | {"bounds": {"h": [50, 80]}}, "h = 50 is impossible"),
        (WMAP | {"bounds": {"h": [0.8, 0.5]}}, r"bounds.h: found \[0.8, 0.5\]"),
        (WMAP | {"bounds": {"H0": [50, 80]}}, "no parameter 'H0'"),
        (WMAP | {"bounds": {"h": [0.5, float("inf")]}}, "finite"),
        (WMAP | {"fixed": {"mnu": -1}}, "mnu = -1 is impossible"),
        (WMAP | {"fixed": {"h": 0.7}, "bounds": {"h": [0.5, 0.8]}}, "h is fixed and also"),
        (WMAP | {"priors": {"h": {"mean": 0.7, "sigma": 0}}}, "priors.h.sigma"),
        (WMAP | {"spectra": "TT"}, "spectra does not apply"),
        (WMAP | {"delta_chi2": 4, "chi2_limit": 1280}, "both delta_chi2 and chi2_limit"),
        (WMAP | {"max_evaluations": 0}, "max_evaluations"),
        (WMAP | {"contours": ["mnu"]}, "contours names 'mnu'"),
        (WMAP | {"start": {"h": 3}}, "h = 3, outside its bounds"),
        (WMAP | {"steps": {"H0": 3}}, "steps names 'H0'"),
        (WMAP | {"method": "poster", "time_limit": 9}, "time_limit does not apply"),
        (WMAP | {"n_candidates": 9}, "n_candidates does not apply"),
        (WMAP | {"theory": "mine.py:chi2"}, "theory does not apply"),
        (
            WMAP
            | {
                "plus": [{"likelihood": "python", "function": "mine.py:chi2"}],
                "bounds": {"H0": [60, 80]},
            },
            "derives H0",
        ),
        (OWN | {"log_scale": ["x"]}, "'x', which reaches 0"),
        (PLANCK | {"accuracy": "fast"}, "too coarse"),
        ({"likelihood": "python"}, "needs the key 'function'"),
        (OWN | {"function": "mine.py"}, "as in 'mine.py:chi2'"),
        (OWN | {"function": "gone.py:chi2"}, "'gone.py' does not exist"),
        (OWN | {"function": "mine.py:chi3"}, "defines no 'chi3'"),
        (OWN | {"function": "torn.py:chi2"}, "not valid Python.*line 1"),
        (OWN | {"bounds": {}}, "0 parameters are free"),
        (OWN | {"bounds": {f"p{n}": [0, 1] for n in range(41)}}, "41 parameters"),
        (OWN | {"bounds": {"chi2": [0, 1]}}, "'chi2' cannot name"),
        ({"likelihood": "cobaya", "yaml": "large.yaml"}, "41 parameters are free"),
        ({"likelihood": "cobaya", "yaml": "other.yaml"}, "no 'likelihood' block"),
    ],
)
def test_a_mistake_is_named_in_one_line(here, settings, cause):
    (here / "mine.py").write_text("def chi2(x): return 0")
    (here / "torn.py").write_text("def chi2(x: return 0")
    (here / "other.yaml").write_text("seed: 1")
    params = "".join(f"  p{n}: {{prior: [0, 1]}}\n" for n in range(41))
    (here / "large.yaml").write_text(f"likelihood: {{one: }}\nparams:\n{params}")
    with pytest.raises(InputError, match=cause) as refusal:
        definitions(checked(Settings, {"constraints": {"mine": settings}}).constraints, here)
    assert str(refusal.value).startswith("constraints.mine")
    assert "\n" not in str(refusal.value)


def test_bounds_priors_and_fixed_values_adjust_the_default_box():
    constraint = Constraint(
        likelihood="simulated_tt",
        bounds={"h": [0.5, 0.8], "w": [-2, -0.5]},
        fixed={"tau": 0.06},
        priors={"mnu": {"mean": 0.25, "sigma": 0.25}, "ns": {"mean": 1, "sigma": 0.01}}
        | {"S8": {"mean": 0.76, "sigma": 0.02}},
    )
    expected = WIDE_BOX | {"h": (0.5, 0.8), "w": (-2, -0.5), "mnu": (0, 1.5)}
    del expected["tau"]
    space = assemble(constraint, downloads=Path(), seed=0).space
    assert space.names == list(expected)
    assert space.bounds.tolist() == list(map(list, expected.values()))


@pytest.mark.parametrize(
    ("settings", "means"),
    [
        ({}, [0.0506]),
        ({"tau_prior": None}, []),
        ({"fixed": {"tau": 0.05}}, []),
        ({"priors": {"tau": {"mean": 0.07, "sigma": 0.02}}}, [0.07]),
    ],
)
def test_plancks_prior_on_tau_gives_way(settings, means):
    constraint = Constraint(**PLANCK, **settings)
    assert [prior.mean for prior in constraint.all_priors.values()] == means
    assert Constraint.model_validate_json(constraint.model_dump_json()) == constraint


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("mine.py", OWN),
        ("named.yaml", {"likelihood": "cobaya", "yaml": "named.yaml"}),
        ("external.yaml", {"likelihood": "cobaya", "yaml": "external.yaml"}),
    ],
)
def test_local_modules_and_declared_data_define_a_likelihood_too(here, source, settings):
    contents = {
        "mine.py": "import numpy\nfrom model import chi2",
        "named.yaml": "likelihood: {model.Mine: {python_path: .}}",
        "external.yaml": "likelihood: {mine: import_module('model').chi2}",
        "model.py": "import tables",
        "tables.py": "import model",
        "unused.py": "",
        "data.txt": "",
    }
    for name, content in contents.items():
        (here / name).write_text(content)
    files = Constraint(**settings, depends_on=["data.txt"]).local_files
    assert list(map(str, files)) == [source, "model.py", "tables.py", "data.txt"]
