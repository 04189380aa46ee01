"""Cuts act as walls: those that are stated, and those beyond which a likelihood refuses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmoloom import InputError, map_region
from cosmoloom.regions.surrogate.cut_fitting import fit_cuts, joined
from cosmoloom.regions.surrogate.ellipsoid import Ellipsoid
from cosmoloom.regions.surrogate.separating import centred, widest

BOX = np.array([[-9.0, 7.0], [-6.0, 11.0]])
FRAME = Ellipsoid(np.full(3, 0.5), np.eye(3) / 4, 1.0)

SHAPES = {
    "plane": lambda z: z[:, 0] - 0.5 * z[:, 1] < 0.4,
    "corner": lambda z: (z[:, 0] < 0.5) & (z[:, 1] + z[:, 2] < 0.3),
    "hole": lambda z: np.hypot(z[:, 0] - 0.9, z[:, 1]) > 0.7,
    "wedge": lambda z: (z[:, 0] < 0.2) | (z[:, 1] < -0.1),
    "waves": lambda z: z[:, 0] < 0.4 + 0.4 * np.sin(3 * z[:, 1]),
}
# With a unit Gaussian at the origin: what is allowed, the least chi2, and the ends 4 above that.
EXACT = {
    "through the region": (lambda x, y: x > -1, 0, [[-1, 2], [-2, 2]]),
    "best fit on it": (lambda x, y: x > 1.5, 2.25, [[1.5, 2.5], [-2, 2]]),
    "corner": (lambda x, y: (x > 1) & (y > 2), 5, [[1, 5**0.5], [2, 8**0.5]]),
    "circle": (lambda x, y: np.hypot(x - 3, y) < 4, 0, [[-1, 2], [-2, 2]]),
    "wedge": (lambda x, y: (x < 1.2) | (y < -1.2), 0, [[-2, 1.6], [-2, 2]]),
    "band": (lambda x, y: (x < 0.5) | (x > 1.2), 0, [[-2, 2], [-2, 2]]),
}


def bowl(x):
    return x @ x


@settings(max_examples=15)
@given(st.sampled_from(sorted(SHAPES)), st.integers(0, 10**6))
def test_fitted_cuts_divide_the_points_and_foresee_others(shape, seed):
    known, fresh = np.random.default_rng(seed).uniform(0.1, 0.9, (2, 200, 3))
    allowed = SHAPES[shape](FRAME.whiten(known))
    cuts = joined(FRAME.centre, fit_cuts(FRAME, known[allowed], known[~allowed]))
    assert np.array_equal(cuts.excess(known) < 0, allowed)
    assert np.mean((cuts.excess(fresh) < 0) == SHAPES[shape](FRAME.whiten(fresh))) > 0.9
    slopes = [(cuts.linearised(fresh + h)[0] - cuts.linearised(fresh)[0]) for h in 1e-8 * np.eye(3)]
    assert np.allclose(np.stack(slopes, axis=2) / 1e-8, cuts.linearised(fresh)[1], atol=1e-3)


def test_a_cut_lies_midway_in_a_wide_gap_although_another_gap_is_narrow():
    """A line must pass x = 0 between y = ±0.001, and x = 1 between y = 0.2 and 0.6."""
    points = np.array([[1, 0, 1e-3], [1, 1, 0.6], [1, 0, -1e-3], [1, 1, 0.2]])
    signed = points * [[1], [1], [-1], [-1]]
    offset, along_x, along_y = centred(signed, widest(signed)[0])
    assert -(offset + along_x) / along_y == pytest.approx(0.4, abs=0.05)
    assert widest(np.vstack([signed, -signed[0]])) is None


@pytest.mark.parametrize("stated", [False, True], ids=["found", "stated"])
@pytest.mark.parametrize("shape", EXACT)
def test_the_region_and_its_samples_end_at_a_cut(shape, stated):
    allows, least, ends = EXACT[shape]
    region = map_region(
        lambda x: bowl(x) if allows(*x) else np.nan,
        BOX,
        allows=(lambda points: allows(*points.T)) if stated else None,
    )
    assert region.converged and (region.n_failed == 0) == stated
    assert region.chi2_min == pytest.approx(least, abs=0.02)
    assert region.intervals(4) == pytest.approx(np.array(ends), abs=0.02)
    assert allows(*region.posterior_samples(2000).points.T).all()


@pytest.mark.parametrize(
    "refusal",
    [
        lambda chi2: np.inf,
        lambda chi2: 1e30,
        lambda chi2: 1e10,
        lambda chi2: chi2 + 1e5,
        lambda chi2: 1e4 * (1 + chi2),
        lambda chi2: 1 / 0,
    ],
    ids=["inf", "1e30", "1e10", "added", "sloping", "raises"],
)
def test_every_way_to_refuse_a_point_is_a_marked_wall(refusal):
    region = map_region(lambda x: bowl(x) if x[0] < 1 else refusal(bowl(x)), BOX)
    extent = region.extent(4)
    assert region.converged
    assert extent.ends == pytest.approx(np.array([[-2, 1], [-2, 2]]), abs=0.02)
    assert extent.at_failure.tolist() == [[False, True], [False, False]]
    assert not region.extent(0.5).at_failure.any()


def test_a_penalty_over_most_of_the_box_is_not_taken_for_the_likelihood():
    region = map_region(lambda x: bowl(x - [5, 0]) if x[0] > 4 else 1e10, BOX)
    assert region.converged
    assert region.intervals(3)[0] == pytest.approx([4, 5 + 3**0.5], abs=0.02)


@pytest.mark.parametrize("stated", [False, True], ids=["found", "stated"])
def test_a_better_fit_beyond_a_wide_band_is_found(stated):
    def allows(points):
        return (points[..., 0] > 6) | (points[..., 0] < 1)

    region = map_region(
        lambda x: bowl(x) if allows(x) else np.nan,
        10 * BOX,
        start=[20, 0],
        steps=[1, 1],
        n_probes=0,
        allows=allows if stated else None,
    )
    assert region.converged
    assert region.intervals(4) == pytest.approx(np.array([[-2, 1], [-2, 2]]), abs=0.02)


def test_residuals_are_cut_too():
    region = map_region(lambda x: x if x.sum() > 2 else x * np.nan, BOX)
    assert region.converged and region.best_fit == pytest.approx([1, 1], abs=0.05)
    assert region.intervals(2) == pytest.approx(np.array([[0, 2], [0, 2]]), abs=0.02)


def test_profiles_are_infinite_beyond_a_cut():
    region = map_region(lambda x: bowl(x) if x.sum() < 0 else np.nan, BOX)
    x, rise = region.profile(0)
    assert rise == pytest.approx(x**2 * np.where(x > 0, 2, 1), abs=0.08)
    x, y, rise = region.profile_2d(0, 1)
    assert np.isinf(rise[x + y[:, None] > 0.05]).all()
    assert np.isfinite(rise[x + y[:, None] < -0.05]).all()


def test_accidents_are_told_from_a_cut():
    rng = np.random.default_rng(0)
    region = map_region(lambda x: np.nan if x[0] > 1 or rng.random() < 0.15 else bowl(x), BOX)
    assert region.converged
    assert region.intervals(4) == pytest.approx(np.array([[-2, 1], [-2, 2]]), abs=0.02)


@pytest.mark.parametrize(
    ("allows", "message"),
    [
        (lambda points: points[:, 0], "True or False for each row"),
        (lambda points: points[:, 0] > 99, "exclude all"),
        ("x > 0", "expected a callable"),
    ],
)
def test_a_bad_rule_is_refused(allows, message):
    with pytest.raises(InputError, match=message):
        map_region(bowl, BOX, allows=allows)
