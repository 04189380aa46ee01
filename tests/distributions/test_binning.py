import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.distributions.binning import cell_indices, default_bins_per_side, grid_coordinates
from cosmoloom.distributions.octree import finest_cells, grow_leaves, within_leaves


def test_the_default_gives_the_bins_of_the_thesis():
    assert default_bins_per_side(2**30) == 32
    assert default_bins_per_side(10**4, 1) == 100


def test_cells_agree_with_a_histogram_walls_included():
    positions = np.vstack([np.random.default_rng(0).random((5000, 3)) * 7, [0, 7, 7]])
    expected = np.histogramdd(positions, 5, range=[(0, 7)] * 3)[0].ravel()
    assert np.array_equal(np.bincount(cell_indices(positions, 5, box_size=7)), expected)
    assert grid_coordinates(positions, 5, box_size=7).max() < 5


@given(st.integers(1, 3), st.integers(0, 4), st.integers(5, 300))
def test_adaptive_bins_tile_space_and_split_only_when_crowded(n_dimensions, max_depth, max_count):
    rng = np.random.default_rng(1)
    points, roots = rng.random((900, n_dimensions)) ** 3, rng.integers(3, size=900)
    cells = finest_cells(roots, points, max_depth)
    counts = np.bincount(cells, minlength=3 * 2 ** (n_dimensions * max_depth))
    leaves = grow_leaves(
        counts, max_count=max_count, max_depth=max_depth, n_dimensions=n_dimensions
    )
    bins, sides = leaves.of_cell[cells], 0.5**leaves.depths

    assert (sides**n_dimensions).sum() == 3
    assert np.array_equal(leaves.roots[bins], roots)
    inner = within_leaves(points, leaves.depths[bins])
    np.testing.assert_allclose(leaves.corners[bins] + inner * sides[bins, None], points)
    is_crowded = np.bincount(bins, minlength=len(sides)) > max_count
    assert (leaves.depths[is_crowded] == max_depth).all()
    for root, corner, side in zip(leaves.roots, leaves.corners, sides, strict=True):
        in_parent = (points // (2 * side) == corner // (2 * side)).all(axis=1) & (roots == root)
        assert side == 1 or in_parent.sum() > max_count
