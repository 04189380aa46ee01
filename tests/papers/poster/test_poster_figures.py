"""The steps behind the poster's figures, on a cheap imitation of CAMB and on CAMB itself."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from cosmoloom.likelihoods.cmb.wmap import FIDUCIAL, MULTIPOLES
from cosmoloom.papers.poster.chains import in_box
from cosmoloom.papers.poster.figures import plot_poster_figure
from cosmoloom.papers.poster.likelihood import PosterLikelihood, camb_spectrum
from cosmoloom.papers.poster.records import write_record
from cosmoloom.papers.poster.reference import BOUNDS, NAMES
from cosmoloom.papers.poster.stand_in import StandIn, cosmologies
from cosmoloom.regions.calls.journal import read_journals
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.stages import paper_poster

TRUTH = np.array([FIDUCIAL[name] for name in NAMES])


@pytest.fixture(scope="module")
def imitation():
    """CAMB's spectrum at `TRUTH`, with peaks that move by another law than the stand-in's."""
    shape = CubicSpline(MULTIPOLES, np.log(camb_spectrum(TRUTH)))

    def spectra(points):
        baryons, dark, hubble = np.log(points[:, :3] / TRUTH[:3]).T[..., None]
        tau, tilt, amplitude = (points - TRUTH).T[3:, :, None]
        ell = MULTIPOLES * np.exp(0.11 * dark + 0.19 * hubble - 0.05 * baryons)
        peaks = 0.3 * baryons * np.sin(ell / 100) - 0.5 * dark * np.exp(-ell / 500)
        primordial = amplitude - 2 * tau * ell / (ell + 10) + tilt * np.log(ell / 700)
        return np.exp(shape(np.minimum(ell, 1200)) + peaks + primordial)

    return spectra


def test_the_stand_in_predicts_fresh_spectra_as_well_as_it_says(imitation):
    stand_in = StandIn(imitation(cosmologies()))
    fresh = np.random.default_rng(0).uniform(*BOUNDS.T, (100, 6))
    error = np.sqrt(np.mean((stand_in(fresh) / imitation(fresh) - 1) ** 2))
    assert error < 0.005
    assert 0.4 < stand_in.held_out_errors()["over the poster's box"] / error < 2.5


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("poster")


@pytest.fixture(scope="module")
def tables(imitation, folder):
    spectra = {"spectra": imitation(cosmologies()), "held_out": "0.1% anywhere"}
    write_record(folder / "stand_in.h5", spectra, {})
    job = {
        "likelihood": PosterLikelihood(None, 0, folder / "stand_in.h5"),
        "world": SERIAL,
        "provenance": {},
    }
    files = {name: folder / f"{name}.h5" for name in ("reference", "search", "lingering")}
    chains, shards = ([folder / f"{kind}{i}.h5" for i in range(2)] for kind in ("chain", "shard"))
    paper_poster.map_reference(files["reference"], n_test_points=1001, **job)
    job["reference"] = files["reference"]
    for name in "search", "lingering":
        paper_poster.run_search(
            files[name], n_calls=200, batch_size=8, linger=name != "search", **job
        )
    for index in range(2):
        paper_poster.run_chain(chains[index], n_calls=1600, index=index, **job)
        paper_poster.evaluate_test_points(shards[index], index=index, n_shards=2, **job)
    names = (
        "inaccuracy_chi2",
        "mischaracterised_distance",
        "summary",
        "constraints_ns_lnA",
        "limits",
    )
    *accuracies, plane, limits = paths = [folder / f"poster_{name}.csv" for name in names]
    paper_poster.measure_accuracy(**files, chains=chains, shards=shards, tables=accuracies)
    paper_poster.tabulate_constraints(**files, chains=chains, planes=[plane], limits=limits)
    return dict(zip(names, map(pd.read_csv, paths), strict=True))


def test_the_stages_give_the_numbers_of_their_versions(tables, folder, assert_as_recorded):
    paper_poster.illustrate(folder / "gaussian_process.csv", "gaussian_process", 0)
    after = []
    for stage, file in {
        "illustrate": "gaussian_process.csv",
        "map_reference": "reference.h5",
        "run_search": "search.h5",
        "run_chain": "chain0.h5",
        "evaluate_test_points": "shard0.h5",
        "measure_accuracy": "poster_summary.csv",
        "tabulate_constraints": "poster_limits.csv",
    }.items():
        after.append(f"paper_poster.{stage}")
        assert_as_recorded(after[-1], {file: folder / file}, after=after)


def test_the_chains_agree_with_the_default_method_and_the_region_holds_the_truth(tables):
    limits = tables["limits"].groupby("kind")[["low", "high"]]
    credible, profile, joint = (
        limits.get_group(kind).to_numpy()
        for kind in ("credible interval", "profile interval", "extent of the region")
    )
    assert in_box(credible.T, joint).all()
    np.testing.assert_allclose(np.diff(credible), np.diff(profile), rtol=0.5)
    assert in_box(TRUTH, joint)
    walled = tables["limits"].query("kind == 'extent of the region' and parameter == 'tau'")
    assert walled[["low_at_wall", "high_at_wall"]].all(axis=None)


def test_test_points_meet_their_own_chi2_across_shards(tables):
    default = tables["summary"].query("series == 'Default method'").set_index("zone")
    assert default["n_points"].sum() == 1001
    assert default.loc["under the limit", "inaccuracy"] < 1e-3
    assert set(tables["summary"].query("series == 'MCMC'")["n_calls"]) == {200, 800, 3200}


@pytest.mark.parametrize(
    "name", ["inaccuracy_chi2", "mischaracterised_distance", "constraints_ns_lnA", "limits"]
)
def test_a_figure_says_what_it_was_made_from(tables, name):
    caption = " ".join(plot_poster_figure(name, tables[name]).get_supxlabel().split())
    assert re.search("simulated .* stand-in for CAMB .*0.1% anywhere", caption)


def test_camb_gives_the_known_chi2_of_real_data_and_its_calls_are_kept(shared, tmp_path):
    likelihood = PosterLikelihood(shared / "data/cmb/wmap7", 0, None)
    best = np.array([[0.02204, 0.11353, 0.69050, 0.01, 0.95743, 2.93294]])
    (call,) = likelihood.run(lambda evaluate: evaluate(best), tmp_path, SERIAL)
    assert call.chi2 == pytest.approx(1258.32, abs=1)
    assert [stored.chi2 for _, stored in read_journals(*tmp_path.iterdir())] == [call.chi2]
    assert re.fullmatch(r"real WMAP7 .* from CAMB [\d.]+", likelihood.made_from())


def test_the_toy_can_be_asked_for_alone_and_redrawn_without_recomputing(run_workflow, tmp_path):
    figure, config = tmp_path / "results/figures/poster_toy.pdf", {"paper": {"scale": "quick"}}
    run_workflow(tmp_path, config, figure.relative_to(tmp_path))
    table = pd.read_csv(figure.with_suffix(".csv"))
    centres = np.reshape(table.query("series == '95% boundary'")[["x", "y"]], (2, -1, 2))[
        :, :-2
    ].mean(axis=1)
    for series, n_modes in ("Poster's search", 2), ("MCMC", 1), ("Default method", 2):
        good = table.loc[(table["series"] == series) & (table["chi2"] < 6), ["x", "y"]].to_numpy()
        assert len(set(np.linalg.norm(good[:, None] - centres, axis=2).argmin(axis=1))) == n_modes
    figure.unlink()
    plan = run_workflow(tmp_path, config, figure.relative_to(tmp_path), "--dry-run").stdout
    assert "draw_poster_figure" in plan
    assert "poster_illustration" not in plan


def test_the_full_scale_has_the_posters_sizes_and_no_stand_in(run_workflow, tmp_path):
    target = "results/figures/poster_inaccuracy_chi2.png"
    plan = run_workflow(tmp_path, {"paper": {"scale": "full"}}, target, "-np").stdout
    assert "train_stand_in" not in plan
    assert re.search(r"poster_test_points +150\n", plan)
    assert plan.count('"n_calls":160000') == 4
    assert plan.count('"n_calls":40000') == 2
    assert '"n_test_points":3000000' in plan
