import sys
from pathlib import Path

import numpy as np
import pytest

from cosmoloom.constraints.assembly import assemble
from cosmoloom.constraints.settings import Constraint
from cosmoloom.runtime.errors import InputError

BOUNDS = {"y": [0, 9], "x": [0, 9]}
POINT = np.array([2.0, 3.0])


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
    assert assembled(source, fixed=fixed).load()(POINT) == 23


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        ("f = 3", {}, "expected a function"),
        ("def f(x, y, z): return 0", {}, "'z'"),
        ("def f(x, y): return 0", {"fixed": {"typo": 1}}, "argument 'typo'"),
        ("def f(x): return x**2", {"bounds": {"x": [0, 1]}}, "may be chi2 or a residual"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(assembled, source, settings, cause):
    assembly = assembled(source, **settings)
    with pytest.raises(InputError, match=cause):
        assembly.load()(POINT[: len(assembly.problem.names)])


def test_a_function_imports_its_neighbours(assembled, here):
    (here / "beside_mine.py").write_text("VALUE = 7")
    assert assembled("import beside_mine\nf = lambda x: beside_mine.VALUE").load()(POINT) == 7


SUM = "def f(x): return x - 1\ndef g(y): return [y / 4]\ndef h(x, y): return x * y"
PRIOR = {"x": {"mean": 1, "sigma": 0.5}}


def test_sums_keep_their_residuals_unless_a_term_has_none(assembled):
    g, h = ({"likelihood": "python", "function": f"mine.py:{name}"} for name in "gh")
    problem, load, _ = assembled(SUM, plus=[g], priors=PRIOR)
    assert load()(POINT).tolist() == [1, 2, 0.5, 4]
    assert problem.prior_chi2(problem.values(POINT)) == 16
    assert assembled(SUM, plus=[g, h], priors=PRIOR).load()(POINT) == 1 + 4 + 0.25 + 6 + 16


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
    assert "differs from the published file" in first.problem.notes[-1]
    assert build("one").identity == first.identity != build("two").identity
    monkeypatch.setattr("cosmoloom.constraints.assembly.version", lambda package: "99")
    assert build("one").identity != first.identity


def test_omega_m_counts_massive_neutrinos():
    constraint = Constraint(likelihood="simulated_tt", fixed={"mnu": 0.9314, "tau": 0, "lnA": 3})
    problem = assemble(constraint, downloads=Path(), seed=0).problem
    assert problem.names == ["ombh2", "omch2", "h", "ns"]
    assert problem.derived_names == ["Omega_m"]
    assert problem.derived("Omega_m")(np.array([0.02, 0.12, 0.5, 1])) == pytest.approx(0.6)
    assert "simulated" in problem.label
