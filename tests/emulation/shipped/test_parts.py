"""The gradient and the fit, against answers known otherwise."""

import re

import numpy as np
import pytest

from cosmoloom import simulate
from cosmoloom.emulation.shipped.boxes import plans
from cosmoloom.emulation.shipped.card import card_text
from cosmoloom.emulation.shipped.fitting import Lesson, fit_finish
from cosmoloom.emulation.shipped.mismatch import REAL_SPACE, REDSHIFT_SPACE, Measures
from cosmoloom.emulation.shipped.model import FOLDER, ShippedModel, shipped_model
from cosmoloom.emulation.shipped.training import cheap_run, compared


def mismatch(own, exact, weights, start):
    """The places' weights, and the groups' mass over that of dense cells, are the `start`'s."""
    correlation = own._in_bands(exact.modes) / np.sqrt(own.power * exact.power)
    total = weights.power @ np.log(own.power / exact.power) ** 2 + weights.phases @ (
        2 - 2 * correlation
    )
    for band, local in own.places.items():
        squares = np.log(local / exact.places[band]) ** 2 / 4
        total += weights.places[band] * np.sum(start._shares(exact, band) * squares)
    if weights.haloes:
        haloes = start.haloes * own._dense / start._dense
        total += weights.haloes * np.mean(np.log(haloes / exact.haloes) ** 2)
    return total


@pytest.mark.parametrize("weights", [REAL_SPACE, REDSHIFT_SPACE])
def test_the_gradient_of_the_mismatch_is_its_slope(weights):
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 16, (40, 3)).repeat(100, axis=0)
    exact, points = (
        (centres + rng.normal(0, width, centres.shape)).astype("f4") for width in (0.3, 0.4)
    )
    target, start = (Measures(x, 16, weights) for x in (exact, points))
    gradient = start.gradient(target)
    step = 0.003 / abs(gradient).max() * gradient
    up, down = (
        mismatch(Measures(x, 16, weights), target, weights, start)
        for x in (points + step, points - step)
    )
    assert (up - down) / 2 == pytest.approx(np.sum(gradient * step), rel=0.02)


def test_a_finish_learns_and_survives_its_file(box, tmp_path):
    initial = box(side=16, power=2)
    exact = simulate(initial, accuracy="reference")
    ((cheap, conditions),) = cheap_run(initial, [0.0])
    finish = fit_finish([Lesson(cheap, conditions, exact)], np.random.default_rng(0), n_steps=120)
    ShippedModel(finish).save(tmp_path / "model.json", {})
    ((finished, _),) = cheap_run(initial, [0.0], ShippedModel.load(tmp_path / "model.json"))

    before, after = (
        np.abs(compared(run, exact, "").redshift_space_power[1:4]).max()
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
