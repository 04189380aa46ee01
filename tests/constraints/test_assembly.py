import sys
from pathlib import Path

import numpy as np
import pytest

from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.settings import Constraint
from cosmoloom.runtime.errors import InputError

BOUNDS = {"y": [0, 9], "x": [0, 9]}
POINT = {"y": 2.0, "x": 3.0}
SUM = "def f(x): return x - 1\ndef g(y): return [y / 4, 0]\ndef h(x, y): return x * y"
G = {"likelihood": "python", "function": "mine.py:g"}
PRIOR = {"x": {"mean": 1, "sigma": 0.5}}


@pytest.fixture
def assembled(here, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def build(source, seed=0, **settings):
        (here / "mine.py").write_text(source)
        own = {"likelihood": "python", "function": "mine.py:f", "bounds": BOUNDS}
        return assemble(Constraint(**own | settings), downloads=Path(), seed=seed)

    return build


@pytest.mark.parametrize(
    ("source", "fixed"),
    [
        ("def f(x): return 10 * x[0] + x[1]", {}),
        ("def f(theta, scale=10): return scale * theta[0] + theta[1]", {}),
        ("def f(x, scale): return scale * x[0] + x[1]", {"scale": 10}),
        ("def f(*point): return 10 * point[0][0] + point[0][1]", {}),
        ("def f(x, y): return 10 * y + x", {}),
        ("def f(*, scale, x, y): return scale * y + x", {"scale": 10}),
        ("def f(**p): return 10 * p['y'] + p['x']", {}),
        ("\ufeffclass F:\r\n  def __call__(self, p): return 10 * p[0] + p[1]\r\nf = F()", {}),
    ],
)
def test_a_function_takes_the_vector_in_the_order_of_bounds_or_names(assembled, source, fixed):
    assert assembled(source, fixed=fixed).load()(POINT).chi2 == 23


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        ("f = 3", {}, "expected a function"),
        ("def f(x, y, z): return 0", {}, "'z'"),
        ("def f(x, y): return 0", {"fixed": {"typo": 1}}, "argument 'typo'"),
        ("def f(x): return x**2", {"bounds": {"x": [0, 1]}}, "chi2 or a residual"),
        ("def f(x, y): return [x * y]", {}, "chi2 or a residual"),
        ("def f(x, y): return [[x, y]]", {}, r"shape \(1, 2\)"),
        (SUM, {"plus": [G], "function": "mine.py:h", "priors": {"H0": PRIOR["x"]}}, "priors.*'H0'"),
        (SUM, {"plus": [G], "function": "mine.py:h", "fixed": {"H0": 1}}, "fixed names 'H0'"),
        (SUM, {"plus": [G], "function": "mine.py:g"}, "bounds names 'x'"),
        (SUM, {"theory": "mine.py:g", "function": "mine.py:h"}, "result of `theory`"),
        ("def f(p, x, typo): 0\ndef t(y): 0", {"theory": "mine.py:t"}, "'typo'"),
        ("def f(p, x): 0\ndef t(y): 0", {"theory": "mine.py:t"}, "NoneType that is not real"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(assembled, source, settings, cause):
    problem = assembled(source, **settings)
    with pytest.raises(InputError, match=cause):
        problem.load()(POINT)


def test_a_function_imports_its_neighbours(assembled, here):
    (here / "beside_mine.py").write_text("VALUE = 7")
    assert assembled("import beside_mine\nf = lambda x: beside_mine.VALUE").load()(POINT).chi2 == 7


def test_sums_keep_their_residuals_unless_a_term_has_none(assembled):
    problem = assembled(SUM, plus=[G], priors=PRIOR)
    assert problem.load()(POINT).residuals.tolist() == [1, 2, 0.5, 0, 4]
    assert problem.prior_chi2(POINT) == 16
    fit = assembled(SUM, plus=[G, G, G | {"function": "mine.py:h"}], priors=PRIOR).load()(POINT)
    assert fit.residuals is None
    assert fit.chi2_by_term == {"f": 5, "g": 0.25, "g_3": 0.25, "h": 6, "prior": 16}


@pytest.mark.parametrize(
    ("returned", "function"),
    [
        ("np.array([y, 1])", "f(model, x): return 10 * model[0] + x"),
        ("[y, 1]", "f(x, model): return 10 * model[0] + x"),
        ("y", "f(model, **others): return 10 * model + others['x']"),
        ("np.ones(3), y", "f(model, x, scale=10): return scale * model[1] + x"),
        ("{'k': np.ones(3), 'p': y}", "f(model, *, x): return 10 * model['p'] + x"),
        ("namedtuple('T', 'k p')([1, 2], y)", "f(model, x): return 10 * model.p + x"),
    ],
)
def test_a_function_gets_its_theorys_result_as_that_returned_it(assembled, returned, function):
    imports = "import numpy as np\nfrom collections import namedtuple"
    source = f"{imports}\ndef t(y): return {returned}\ndef {function}"
    likelihood = assembled(source, theory="mine.py:t").load()
    assert likelihood.theory.parameters == ("y",)
    assert likelihood(POINT).chi2 == 23


def test_a_number_that_a_theory_names_is_derived_and_can_have_a_prior(assembled):
    source = "def t(y): return {'p': [y, y], 's8': y / 4}\ndef f(model, x): return x"
    problem = assembled(source, theory="mine.py:t", priors={"s8": {"mean": 1, "sigma": 0.25}})
    fit = problem.load()(POINT)
    assert (problem.names, fit.derived, fit.chi2) == (["y", "x"], {"s8": 0.5}, 3 + 4)


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({"max_evaluations": 9, "delta_chi2": 1, "timeout": 5, "batch_size": 8}, True),
        ({"bounds": {"y": [-5, 5], "x": [1, 2]}}, True),
        ({"bounds": {"x": [0, 9], "y": [0, 9]}}, False),
        ({"function": "mine.py:h"}, False),
        ({"source": SUM.replace("1", "2")}, False),
        ({"priors": PRIOR}, False),
        ({"fixed": {"z": 1}}, False),
        ({"start": {"x": 1}, "log_scale": [], "method": "direct"}, True),
    ],
)
def test_only_another_likelihood_has_another_identity(assembled, change, is_same):
    original = assembled(SUM).identity
    assert (assembled(**{"source": SUM} | change).identity == original) == is_same


def test_data_and_camb_are_part_of_the_identity_and_altered_data_is_noted(here, monkeypatch):
    def build(content):
        (here / "wmap_tt_spectrum_7yr_v4p1.txt").write_text(content)
        return assemble(Constraint(likelihood="wmap7_tt", data=here), downloads=Path(), seed=0)

    first = build("one")
    assert "differs from the published file" in first.terms[0].notes[-1]
    assert build("one").identity == first.identity != build("two").identity
    monkeypatch.setattr("cosmoloom.constraints.assembly.version", lambda package: "99")
    assert build("one").identity != first.identity


def test_a_local_package_is_part_of_the_identity(assembled, here):
    (here / "model").mkdir()
    (here / "model/__init__.py").write_text("from .inner import f")
    identities = []
    for value in 1, 2:
        (here / "model/inner.py").write_text(f"f = lambda x: {value}")
        identities.append(assembled("from model import f").identity)
    assert identities[0] != identities[1]


def test_omega_m_counts_massive_neutrinos():
    constraint = Constraint(likelihood="simulated_tt", fixed={"mnu": 0.9314, "tau": 0, "lnA": 3})
    problem = assemble(constraint, downloads=Path(), seed=0)
    assert problem.names == ["ombh2", "omch2", "h", "ns"]
    assert problem.values(np.array([0.02, 0.12, 0.5, 1]))["Omega_m"] == pytest.approx(0.6, 1e-3)
    assert "simulated" in problem.label


def test_an_automatic_box_holds_the_joint_region_of_many_parameters(assembled):
    priors = {f"z{n}": {"mean": 1, "sigma": 2} for n in range(30)}
    space = assembled("def f(x): 0", priors=priors).space
    assert space.bounds[0].tolist() == [0, 9]
    assert np.mean(space.bounds[-1]) == pytest.approx(1) and space.bounds[-1, 1] > 1 + 2 * 46.2**0.5
