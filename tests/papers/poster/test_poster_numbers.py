import numpy as np
import pandas as pd
import pytest

from cosmoloom.papers.poster.accuracy import accuracy_curves
from cosmoloom.papers.poster.chains import in_box, metropolis
from cosmoloom.papers.poster.constraints import credible_outline
from cosmoloom.papers.poster.reference import BOUNDS, draw_test_points, linearise
from cosmoloom.regions.calls.evaluations import in_process


def test_a_chain_samples_a_gaussian_cut_by_a_wall_and_repeats_with_its_seed():
    bounds = np.array([[0.0, 10], [-20, 20]])
    evaluate = in_process(lambda x: x[0] ** 2 + (x[1] / 2) ** 2)
    options = {"centre": np.array([1.0, 0]), "axes": np.diag([1.0, 2]), "seed": [0, 1]}
    run = metropolis(evaluate, bounds, n_calls=10_000, **options)
    assert len(run["chi2"]) == 10_000 < len(run["chain"])
    assert in_box(run["points"], bounds).all()
    np.testing.assert_allclose(run["chain"].mean(axis=0), [np.sqrt(2 / np.pi), 0], atol=0.12)
    np.testing.assert_allclose(run["chain"].std(axis=0), [np.sqrt(1 - 2 / np.pi), 2], rtol=0.06)
    shorter = metropolis(evaluate, bounds, n_calls=50, **options)
    np.testing.assert_array_equal(shorter["points"], run["points"][:50])


def test_the_credible_outline_of_a_gaussian_is_its_95_percent_ellipse():
    samples = np.random.default_rng(0).normal(size=(200_000, 2)) * [1, 5]
    radii = np.linalg.norm(credible_outline(samples) / [1, 5], axis=1)
    np.testing.assert_allclose(radii[:-1], np.sqrt(5.991), rtol=0.03)


def test_linearising_a_linear_model_gives_its_posterior():
    slopes, best = np.array([[3.0, 1], [0, 2], [1, -1]]), np.array([0.3, -0.2])
    bounds = np.array([[-1e3, 1e3]] * 2)
    centre, axes = linearise(in_process(lambda x: slopes @ (x - best)), np.ones(2), bounds)
    np.testing.assert_allclose(centre, best, atol=1e-4)
    np.testing.assert_allclose(axes.T @ axes, np.linalg.inv(slopes.T @ slopes), atol=1e-6)


def test_test_points_cover_both_the_box_and_a_tiny_region():
    centre, sigma = BOUNDS.mean(axis=1), 1e-3 * np.ptp(BOUNDS, axis=1)
    points = draw_test_points(centre, np.diag(sigma), 4000, seed=0)
    radii = np.linalg.norm((points - centre) / sigma, axis=1)
    assert in_box(points, BOUNDS).all()
    np.testing.assert_allclose([np.mean(radii < 10), np.mean(radii > 100)], [0.25, 0.5], atol=0.02)


def test_errors_are_the_posters_and_skip_failed_test_points():
    true = np.array([104, 108, 120, 400, np.nan])
    predicted = np.array([104, 113.4, 108, 600, 1])
    centre = BOUNDS.mean(axis=1)
    reference = {
        "chi2_min": 100,
        "limit": 110,
        "centre": centre,
        "test_points": np.tile(centre + 1e-4, (5, 1)),
    }
    curves = accuracy_curves(reference, true, iter([("Method", 7, predicted)]))
    summary = pd.concat(curves["summary"])
    assert summary["n_points"].tolist() == [2, 1, 1]
    assert summary["mischaracterised"].tolist() == [0.5, 1, 0]
    assert summary["inaccuracy"].tolist() == pytest.approx([0.025, 0.1, 0.5])
    assert curves["mischaracterised_chi2"][0]["delta_chi2"].tolist() == [4, 8, 20, 300]
    assert curves["mischaracterised_distance"][0]["mischaracterised"].tolist() == [0.5]
