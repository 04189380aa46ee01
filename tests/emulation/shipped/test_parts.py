"""The pair force, the gradient and the fits, against answers known otherwise."""

import re

import numpy as np
import pytest

from cosmoloom import simulate
from cosmoloom.emulation.shipped.boxes import plans
from cosmoloom.emulation.shipped.card import card_text
from cosmoloom.emulation.shipped.cheap_run import Force
from cosmoloom.emulation.shipped.close_pairs import PairLaw, close_kick
from cosmoloom.emulation.shipped.fitting import Case, Lesson, fit_finish
from cosmoloom.emulation.shipped.mismatch import REAL_SPACE, REDSHIFT_SPACE, Measures
from cosmoloom.emulation.shipped.model import FOLDER, ShippedModel, shipped_model
from cosmoloom.emulation.shipped.training import compared
from cosmoloom.runtime.mesh.columns import sort_into_columns
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.threads import Threads


@pytest.mark.parametrize("seed", range(3))
def test_close_pairs_follow_their_formula_across_the_walls(seed):
    rng, n = np.random.default_rng(seed), 6
    rows = np.zeros((n**3, 8), np.float32)
    # One particle in each unit cube about the corner, so that none merge.
    rows[:, :3] = np.indices((n,) * 3).reshape(3, -1).T - 3 + rng.uniform(0.3, 0.7, (n**3, 3))
    rows[:, 3:6] = rng.standard_normal((n**3, 3))
    law, factor, drift = PairLaw(*rng.uniform(0.2, 0.6, 6)), 0.7, 0.4
    with Threads(1) as threads:
        columns = sort_into_columns([rows], Slabs.even(8), threads, period=16, n_layers=16)
        before = columns.own.astype(float)
        close_kick(columns, factor, drift, law, threads)

    r = (before[None, :, :3] - before[:, None, :3] + 8) % 16 - 8
    s = drift * (before[None, :, 3:6] - before[:, None, 3:6])
    r2, s2, rs = (np.sum(a * b, axis=2) for a, b in ((r, r), (s, s), (r, s)))
    t = 1 / (r2 + law.softening**2 + law.blur * s2)
    pull = law.attraction + law.core * t + rs * (law.friction + law.fast_friction * s2 * t)
    pull *= t * np.maximum(1 - r2 / 4, 0) ** 2 * factor / (4 * np.pi)
    expected = (pull[..., None] * r).sum(axis=1)
    found = columns.own[:, 3:6] - before[:, 3:6]
    crowded = found.any(axis=1)
    assert crowded.mean() > 0.6
    np.testing.assert_allclose(found[crowded], expected[crowded], atol=2e-6)


@pytest.mark.parametrize("weights", [REAL_SPACE, REDSHIFT_SPACE])
def test_the_gradient_of_the_mismatch_is_its_slope(weights):
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 16, (40, 3)).repeat(100, axis=0)
    exact, points = (
        (centres + rng.normal(0, width, centres.shape)).astype("f4") for width in (0.3, 0.4)
    )
    target = Measures(exact, 16, weights)
    gradient = Measures(points, 16, weights).gradient(target)
    step = 0.003 / abs(gradient).max() * gradient
    up, down = (
        np.square(Measures(x, 16, weights).residuals(target), dtype=float).sum()
        for x in (points + step, points - step)
    )
    assert (up - down) / 2 == pytest.approx(np.sum(gradient * step), rel=0.02)


def test_a_finish_learns_and_survives_its_file(box, tmp_path):
    initial = box(side=16, power=2)
    exact = simulate(initial, corrected=False)
    case = Case(initial, [exact])
    ((cheap, conditions),) = case.cheap_run(Force())
    finish = fit_finish([Lesson(cheap, conditions, exact)], np.random.default_rng(0), n_steps=120)
    ShippedModel(Force(), finish).save(tmp_path / "model.json", {})
    ((finished, _),) = case.outputs(ShippedModel.load(tmp_path / "model.json"))

    before, after = (
        np.abs(compared(run, exact, "", 0).redshift_space_power[1:4]).max()
        for run in (cheap, finished)
    )
    assert after < min(before / 2, 0.05)


def test_no_test_box_shares_a_seed_or_a_cosmology_with_training():
    seeds, cosmologies = (
        [{key for plan in plans(purpose) for key in keys(plan)} for purpose in ("training", "test")]
        for keys in (lambda p: range(p.seed, p.seed + p.candidates), lambda p: [p.cosmology])
    )
    assert set.isdisjoint(*seeds)
    assert set.isdisjoint(*cosmologies)


def test_the_training_is_a_target_of_the_workflow(run_workflow, tmp_path):
    planned = run_workflow(tmp_path, {}, "shipped_model", "--dry-run").stdout
    n_boxes = len(plans("training") + plans("test"))
    assert re.search(rf"run_model_box +{n_boxes}\n", planned)
    assert "learn_finish" in planned


def test_the_card_is_that_of_the_model_beside_it():
    model = shipped_model()
    assert (FOLDER / "CARD.md").read_text(encoding="utf-8") == card_text(model, model.held_out)
    assert {output.box for output in model.held_out} == {plan.name for plan in plans("test")}
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) < 1e6
