import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import chi2 as chi2_distribution
from scipy.stats import norm

from cosmoloom.constraints.cosmologies import read_cosmologies
from cosmoloom.constraints.results.tables import interval_rows, mark_legends
from cosmoloom.runtime.errors import InputError
from cosmoloom.stages.constraints import plot_corner

FUNCTIONS = """
import numpy as np

def cosmology(ombh2, omch2, h, ns, lnA):
    return [(ombh2 - 0.02) / 0.001, (omch2 - 0.1) / 0.004, (h - 0.7) / 0.03, 1.0, 2.0, 0.0]

def bowl(x):
    return 10 + float(x @ x)

def pair(x):
    return min((x[0] - 5) ** 2, 2 + (x[0] + 5) ** 2) + x[1] ** 2

def bounded(mass, y):
    return (mass + 1) ** 2 + y**2

def funnel(x, y):
    return [x, y * np.exp(-x / 2)]

def cliff(x):
    return np.sqrt(1.5 - x[0]) * 0 + x @ x
"""
SQUARE = {"x": [-10, 10], "y": [-10, 10]}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    file = tmp_path_factory.mktemp("functions") / "mine.py"
    file.write_text(FUNCTIONS)
    return lambda name, **more: {"likelihood": "python", "function": f"{file}:{name}", **more}


@pytest.fixture(scope="module")
def fit(tmp_path_factory, search_into, own):
    """Independent Gaussians; the prior moves h to 0.73 +- 0.03 / sqrt(2), at a cost of 2."""
    folder = tmp_path_factory.mktemp("fit")
    bounds = {"ombh2": [0.0185, 0.04], "omch2": [0.05, 0.2], "h": [0.4, 1]}
    priors = {"h": {"mean": 0.76, "sigma": 0.03}}
    settings = own("cosmology", bounds=bounds, priors=priors, fixed={"ns": 0.96, "lnA": 3})
    return folder, search_into(folder, **settings)


def test_the_summary_has_the_closed_form_answers(fit):
    _, summary = fit
    assert (summary["converged"], summary["n_modes"]) == (True, 1)
    assert summary["chi2_min"] == pytest.approx(7, abs=0.01)
    assert summary["chi2_prior"] == pytest.approx(1, abs=0.05)
    best = {"ombh2": 0.02, "omch2": 0.1, "h": 0.73, "Omega_m": 0.12 / 0.73**2}
    assert summary["best_fit"] == pytest.approx(best, rel=2e-3)
    assert summary["chi2_by_likelihood"] == {"cosmology": pytest.approx(6, abs=0.05)}
    assert summary["priors"]["measurements"] == ["h"]
    for level, delta in {"profile_68": 1, "profile_95": 3.841, "joint_95": 7.815}.items():
        expected = 0.73 + np.array([-1, 1]) * 0.03 * np.sqrt(delta / 2)
        assert summary["intervals"][level]["h"] == pytest.approx(expected, abs=2e-4)
    p_value = pytest.approx(chi2_distribution.sf(7, 4), rel=0.01)
    assert summary["goodness_of_fit"] == {"n_data": 6, "degrees_of_freedom": 4, "p_value": p_value}


def test_the_posterior_and_the_evidence_are_those_of_the_gaussians(fit):
    summary = fit[1]
    h, sigma = summary["posterior"]["h"], 0.03 / np.sqrt(2)
    assert (h["mean"], h["std"]) == pytest.approx((0.73, sigma), abs=1e-3)
    assert h["credible_95"] == pytest.approx(norm.interval(0.95, 0.73, sigma), abs=2e-3)
    assert all(abs(each["profile_shift"]) < 0.15 for each in summary["posterior"].values())
    flat = 2 * np.pi * 0.001 * norm.cdf(1.5) / 0.0215 * 0.004 / 0.15
    exact = np.log(flat) + np.log(np.exp(-1) / np.sqrt(2)) - 5 / 2
    assert abs(summary["log_evidence"] - exact) < summary["log_evidence_error"] < 0.1


def test_a_wall_at_zero_gets_feldman_cousins_intervals_and_an_upper_limit(
    tmp_path, search_into, own
):
    settings = own("bounded", bounds={"mass": [0, 9], "y": [-9, 9]}, feldman_cousins=["y"])
    summary = search_into(tmp_path, **settings)
    unified = summary["intervals"]["feldman_cousins_95"]
    assert unified["mass"] == pytest.approx([0, 1.10], abs=0.02)  # their table X, at x = -1
    assert unified["y"] == pytest.approx([-1.96, 1.96], abs=0.02)
    assert summary["ends"]["feldman_cousins_68"]["mass"] == ["physical", "measured"]
    assert summary["feldman_cousins"] == {"mass": "gaussian", "y": "gaussian"}
    limit = norm.isf(0.05 * norm.sf(1)) - 1
    assert summary["posterior"]["mass"]["upper_95"] == pytest.approx(limit, abs=0.06)
    rows = interval_rows(summary)
    assert rows[0].posterior.startswith("< 1.") and "±" in rows[1].posterior
    assert (rows[2].group, rows[2].intervals[1][:12]) == ("Feldman-Cousins", "0.000 to 1.1")
    table = pd.read_csv(tmp_path / "intervals.csv").set_index(["parameter", "level"])
    assert table.high["mass", "feldman_cousins_95"] == pytest.approx(unified["mass"][1])
    settings |= {"physical_walls": {"mass": "neither"}, "feldman_cousins": []}
    assert not search_into(tmp_path, **settings)["feldman_cousins"]


def test_a_prior_volume_effect_is_noted(tmp_path, search_into, own):
    summary = search_into(tmp_path, **own("funnel", bounds={"x": [-5, 5], "y": [-30, 30]}))
    assert summary["posterior"]["x"]["mean"] == pytest.approx(0.5, abs=0.06)
    assert any("away from the profile for x (+0." in note for note in summary["notes"])


def test_omega_m_has_its_own_profile(fit):
    derived = fit[1]["derived"]
    best = 0.12 / 0.73**2
    error = best * np.hypot(np.hypot(0.001, 0.004) / 0.12, 2 * 0.03 / np.sqrt(2) / 0.73)
    assert derived["best_fit"] == {"Omega_m": pytest.approx(best, rel=5e-3)}
    assert np.ptp(derived["intervals"]["profile_68"]["Omega_m"]) == pytest.approx(2 * error, 0.02)


def test_a_wall_is_marked_at_the_levels_that_reach_it(fit):
    folder, summary = fit
    assert [summary["ends"][n]["ombh2"][0] for n in summary["levels"]] == [
        "measured",
        *["wall"] * 2,
    ]
    assert not summary["feldman_cousins"]
    assert any("wall of ombh2 is a physical limit" in note for note in summary["notes"])
    assert interval_rows(summary)[0].intervals[:2] == ["0.01900 to 0.02100", "0.01850* to 0.02196"]
    assert "wall of the box" in (folder / "intervals.tex").read_text()
    table = pd.read_csv(folder / "intervals.csv").set_index(["parameter", "level"])
    assert table.loc[("ombh2", "joint_95"), ["low", "low_end"]].tolist() == [0.0185, "wall"]


def test_every_call_is_listed_with_its_true_value(fit):
    folder, summary = fit
    calls = pd.read_csv(folder / "evaluations.csv")
    assert len(calls) == summary["n_evaluations"]
    pulls = (calls[["ombh2", "omch2", "h"]] - [0.02, 0.1, 0.7]) / [0.001, 0.004, 0.03]
    np.testing.assert_allclose(calls.chi2_prior, ((calls.h - 0.76) / 0.03) ** 2, atol=1e-9)
    np.testing.assert_allclose(calls.chi2 - calls.chi2_prior, 5 + (pulls**2).sum(axis=1))


def test_getdist_reads_the_samples(fit):
    getdist = pytest.importorskip("getdist")
    samples = getdist.loadMCSamples(str(fit[0] / "samples"), no_cache=True)
    assert samples.getParamNames().getDerivedNames() == ["Omega_m", "chi2__cosmology"]
    assert samples.mean("h") == pytest.approx(0.73, abs=0.002)
    assert samples.std("omch2") == pytest.approx(0.004, rel=0.05)
    assert samples.getLower("ombh2") == 0.0185


def test_cosmologies_start_at_the_best_fit_and_spread_over_the_region(fit):
    cosmologies = read_cosmologies(fit[0] / "region_points.json", 256)
    cosmologies = pd.DataFrame([cosmology.stated() for cosmology in cosmologies])
    best = {"omega_m": 0.12 / 0.73**2, "omega_b": 0.02 / 0.73**2, "h": 0.73, "ns": 0.96, "lnA": 3}
    assert dict(cosmologies.iloc[0]) == pytest.approx(best, rel=5e-3)
    h, baryons, matter = cosmologies.h, cosmologies.omega_b, cosmologies.omega_m
    physical = np.column_stack([baryons * h**2, (matter - baryons) * h**2, h])
    pulls = (physical - [0.02, 0.1, 0.73]) / [0.001, 0.004, 0.03 / np.sqrt(2)]
    assert np.sum(pulls**2, axis=1).max() < 7.815 + 0.05
    assert pdist(pulls[:6]).min() > 1.5


def test_a_cosmology_keeps_all_that_was_fixed_or_refuses_it(fit, tmp_path):
    content = json.loads((fit[0] / "region_points.json").read_bytes())
    del content["checksum"]

    def read(**fixed):
        (tmp_path / "points.json").write_text(json.dumps(content | {"fixed": fixed}))
        return read_cosmologies(tmp_path / "points.json")[0].stated()

    same = {"nnu": 4, "YHe": 0.3, "TCMB": 2.8, "mnu": 0.3, "wa": 0.1, "nrun": 0.01, "ns": 1}
    renamed = {"w0": -0.9, "omega_k": 0.01, "lnA": np.log(20)}
    found = read(**same, w=-0.9, omk=0.01, As=2e-9, tau=0.05)
    assert {name: found[name] for name in same | renamed} == pytest.approx(same | renamed)
    with pytest.raises(InputError, match="nrunrun"):
        read(ns=1, lnA=3, nrunrun=0.1)
    with pytest.raises(InputError, match=r"needs .* lnA"):
        read(ns=1)


def test_an_automatic_box_widens_to_data_far_beyond_it(tmp_path, search_into, own):
    # The data say 0 +- 1, and the priors 30 +- 1 and 0 +- 1.
    priors = {"x": {"mean": 30, "sigma": 1}, "y": {"mean": 0, "sigma": 1}}
    for _ in range(2):
        summary = search_into(tmp_path, **own("bowl", priors=priors))
        n_paid = sum(path.read_bytes().count(b"\n") for path in tmp_path.rglob("*.journal"))
        assert summary["converged"] and n_paid == summary["n_evaluations"]
    expected = 15 + np.array([-1, 1]) * np.sqrt(3.841 / 2)
    assert summary["intervals"]["profile_95"]["x"] == pytest.approx(expected, abs=0.02)
    assert summary["bounds"]["y"] == [-5, 5]


def test_a_prior_on_a_derived_parameter_constrains_it(tmp_path, search_into, own):
    bounds, fixed = {"omch2": [0.05, 0.2]}, {"ombh2": 0.02, "h": 0.5, "ns": 1, "lnA": 3}
    priors = {"Omega_m": {"mean": 0.52, "sigma": 0.016}}  # omch2 = 0.11 +- 0.004
    summary = search_into(tmp_path, **own("cosmology", bounds=bounds, fixed=fixed, priors=priors))
    expected = 0.105 + np.array([-1, 1]) * 0.004 / np.sqrt(2)
    assert summary["intervals"]["profile_68"]["omch2"] == pytest.approx(expected, abs=1e-4)
    assert summary["chi2_prior"] == pytest.approx(1.5625, abs=0.05)


def test_each_mode_has_its_own_intervals_and_a_plot(tmp_path, search_into, own):
    summary = search_into(tmp_path, **own("pair", bounds=SQUARE))
    first, second = summary["modes"]
    assert summary["intervals"]["profile_95"]["x"] == pytest.approx([-6.357, 6.96], abs=0.03)
    assert first["intervals"]["profile_68"]["x"] == pytest.approx([4, 6], abs=0.03)
    assert second["intervals"]["profile_68"]["x"] == [None, None]
    assert interval_rows(summary)[-1].intervals[0] == "none"
    figures = [tmp_path / "corner.png", tmp_path / "marginals.png"]
    plot_corner(tmp_path / "summary.json", tmp_path / "profiles.json", figures[:1], figures[1:])
    assert all(figure.read_bytes().startswith(b"\x89PNG") for figure in figures)


@pytest.mark.parametrize("method", ["surrogate", "poster_lingering"])
def test_an_interval_that_ends_on_failed_ground_is_marked(tmp_path, search_into, own, method):
    box = {"x": [-4, 4], "y": [-4, 4]}
    summary = search_into(tmp_path, **own("cliff", bounds=box, method=method, max_evaluations=200))
    assert summary["ends"]["joint_95"]["x"] == ["measured", "failure"]
    assert summary["n_failed"] == pd.read_csv(tmp_path / "evaluations.csv").error.count() > 0
    assert any("fails" in legend for legend in mark_legends(interval_rows(summary)))


@pytest.mark.parametrize("budget", [1, 7])
def test_a_spent_budget_is_stated_wherever_numbers_appear(tmp_path, search_into, own, budget):
    summary = search_into(tmp_path, **own("bowl", bounds=SQUARE, max_evaluations=budget))
    assert (summary["converged"], summary["n_evaluations"]) == (False, budget)
    for name in (
        "summary.json",
        "intervals.csv",
        "intervals.tex",
        "samples.txt",
        "profiles.json",
        "region_points.json",
    ):
        assert "hit its budget" in (tmp_path / name).read_text(), name


@pytest.mark.parametrize("method", ["surrogate", "poster"])
def test_an_absolute_limit_gives_a_region_or_says_that_it_is_empty(
    tmp_path, search_into, own, method
):
    settings = own("bowl", bounds=SQUARE, method=method, max_evaluations=200)
    empty = search_into(tmp_path / "empty", **settings, chi2_limit=9)
    assert (empty["region"]["empty"], empty["n_modes"]) == (True, 0)
    assert "is empty" in empty["verdict"]
    wide = search_into(tmp_path / "wide", **settings, chi2_limit=35)
    assert wide["region"]["intervals"]["x"] == pytest.approx([-5, 5], abs=0.4)


def test_odd_names_stay_text(tmp_path, search_into, own):
    names = ["=a b", r"$\x_{%&<"]
    summary = search_into(tmp_path, **own("bowl", bounds=dict.fromkeys(names, (-9, 9))))
    assert list(summary["best_fit"]) == names
    assert list(pd.read_csv(tmp_path / "evaluations.csv"))[:2] == ["'=a b", names[1]]
    escaped = r"\$\textbackslash{}x\_\{\%\&\textless{} &"
    assert escaped in (tmp_path / "intervals.tex").read_text()
    assert (tmp_path / "samples.paramnames").read_text().split()[0] == "=a_b"
    plot_corner(tmp_path / "summary.json", tmp_path / "profiles.json", [tmp_path / "corner.png"])


def test_greek_names_become_latex(tmp_path, search_into, own):
    search_into(tmp_path, **own("bowl", bounds=dict.fromkeys(["Ω_Λ", "σ₈"], (-9, 9))))
    table = (tmp_path / "intervals.tex").read_text()
    assert table.isascii() and r"$\Omega$\_$\Lambda$ &" in table
    samples = pytest.importorskip("getdist").loadMCSamples(str(tmp_path / "samples"), no_cache=True)
    labels = [(each.name, each.label) for each in samples.getParamNames().names[:2]]
    assert labels == [("Ω_Λ", r"\Omega _{\Lambda }"), ("σ₈", r"\sigma {}_{8}")]


def test_when_every_call_fails_the_first_error_is_shown(tmp_path, search_into, own):
    with pytest.raises(InputError, match=r"calls failed.*IndexError.*mine\.py, line \d+"):
        search_into(tmp_path, **own("pair", bounds={"x": [0, 1]}))


def test_wmap7_says_that_it_is_approximate_and_quotes_no_p_value(tmp_path, search_into, shared):
    fixed = {"ombh2": 0.02182, "omch2": 0.11332, "h": 0.68761, "tau": 0.01, "ns": 0.95421}
    summary = search_into(
        tmp_path,
        likelihood="wmap7_tt",
        data=shared / "data/cmb/wmap7",
        fixed=fixed,
        bounds={"lnA": [2.9, 2.96]},
        lensed=False,
        accuracy="fast",
        max_evaluations=8,
    )
    assert summary["chi2_min"] == pytest.approx(1259.0, abs=1)
    assert summary["goodness_of_fit"] == {"n_data": 1199, "degrees_of_freedom": 1198}
    assert "approximates the official one" in summary["notes"][0]
    assert "approximate likelihood" in (tmp_path / "intervals.tex").read_text()


def test_a_larger_budget_and_another_level_pay_only_for_new_calls(tmp_path, search_into, own):
    n_before = 0
    for change in ({"max_evaluations": 10}, {}, {"delta_chi2": 30}):
        summary = search_into(tmp_path, **own("bowl", bounds=SQUARE), **change)
        n_paid = sum(path.read_bytes().count(b"\n") for path in tmp_path.rglob("*.journal"))
        assert n_before < n_paid == summary["n_evaluations"]
        n_before = n_paid
    assert summary["converged"]
    assert summary["region"]["intervals"]["y"] == pytest.approx([-5.477, 5.477], abs=0.05)
