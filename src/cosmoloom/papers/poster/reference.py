"""What every comparison is measured from: the region's centre, its limit and the test points."""

import numpy as np

from cosmoloom.likelihoods.cmb.published import NARROW_BOX
from cosmoloom.likelihoods.cmb.wmap import FIDUCIAL
from cosmoloom.papers.poster.chains import in_box
from cosmoloom.papers.poster.design import PARAMETER_PAIRS
from cosmoloom.papers.poster.records import Record
from cosmoloom.regions.box import from_unit_cube
from cosmoloom.regions.calls.evaluations import Evaluator
from cosmoloom.regions.intervals.levels import standard_levels
from cosmoloom.regions.search.strategy import search_region

NAMES, BOUNDS = list(NARROW_BOX), np.array(list(NARROW_BOX.values()))

_DIFFERENCE_STEP = 0.02  # of the box: about one standard deviation
_TEST_REACH = 100.0  # radii run from one standard deviation to this many, beyond the walls


def linearise(
    evaluate: Evaluator, start: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior's centre and axes, whose ``axes.T @ axes`` is its covariance.

    They come from one Gauss-Newton step from `start`. The box counts as a Gaussian prior of its own
    variance, since nothing else confines tau.
    """
    widths = np.ptp(bounds, axis=1)
    steps = np.diag(_DIFFERENCE_STEP * widths)
    calls = evaluate(np.vstack([start + steps, start - steps]))
    above, below = np.split(np.array([call.residuals for call in calls]), 2)
    slopes = (above - below) / (2 * steps.diagonal()[:, None])
    covariance = np.linalg.inv(slopes @ slopes.T + np.diag(12 / widths**2))
    centre = start - covariance @ slopes @ np.mean(above + below, axis=0) / 2
    return centre, np.linalg.cholesky(covariance).T


def draw_test_points(centre: np.ndarray, axes: np.ndarray, n: int, seed: int) -> np.ndarray:
    """Draw half of `n` points evenly over the box, and half evenly in ln(radius) about `centre`.

    The region fills a few millionths of the box, so even points alone would hardly sample it.
    A point that falls outside the box is drawn again, which favours small radii.
    """
    rng = np.random.default_rng([seed, n])
    points = from_unit_cube(rng.random((n, len(BOUNDS))), BOUNDS)
    pending = np.arange(0, n, 2)
    while len(pending):
        rays = rng.normal(size=(len(pending), len(BOUNDS)))
        radii = _TEST_REACH ** rng.random(len(pending))
        points[pending] = centre + rays * (radii / np.linalg.norm(rays, axis=1))[:, None] @ axes
        pending = pending[~in_box(points[pending], BOUNDS)]
    return points


def reference_record(evaluate: Evaluator, *, n_test_points: int, seed: int) -> Record:
    """Run the default method, whose minimum sets the limit, and record all that is compared.

    The chains and test points rest on `linearise` alone, so that a change to the default method
    leaves their stored calls valid.
    """
    centre, axes = linearise(evaluate, np.array([FIDUCIAL[name] for name in NAMES]), BOUNDS)
    test_points = draw_test_points(centre, axes, n_test_points, seed)
    region = search_region(evaluate, BOUNDS, seed=seed)
    record = {
        "centre": centre,
        "axes": axes,
        "test_points": test_points,
        "predicted": region.predict(test_points),
        "n_calls": region.n_evaluations,
        "chi2_min": region.chi2_min,
        "limit": round(region.chi2_min + region.delta_chi2, 1),
        "joint_95": region.intervals(),
        "profile_95": region.intervals(standard_levels(len(BOUNDS))["profile_95"]),
    }
    for pair in PARAMETER_PAIRS:
        surface = region.profile_2d(*map(NAMES.index, pair.split("_")))
        record |= dict(zip((f"{pair}_x", f"{pair}_y", f"{pair}_rise"), surface, strict=True))
    return record
