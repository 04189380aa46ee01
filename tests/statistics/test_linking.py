import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, spatial

from cosmoloom.statistics.linking import find_groups
from cosmoloom.statistics.measurement import Window


@given(
    seed=st.integers(0, 999),
    length=st.floats(0.02, 1.2) | st.sampled_from([3.0, 5.0]),
    period=st.sampled_from([8.0, None]),
)
def test_groups_are_the_connected_components(seed, length, period):
    rng = np.random.default_rng(seed)
    clumps = rng.choice([0, 4], (300, 3)) + rng.normal(0, length, (300, 3))
    positions = np.float32(np.vstack([rng.uniform(0, 8, (500, 3)), clumps]) % 8) % 8
    positions = positions[: 800 if length < 2 else 6]
    tree = spatial.KDTree(positions, boxsize=period)
    links = tree.sparse_distance_matrix(tree, length)
    n_groups, expected = sparse.csgraph.connected_components(links, directed=False)
    found = find_groups(positions, length, period)
    assert len(set(found)) == len(set(zip(found, expected, strict=True))) == n_groups


def test_a_halo_on_the_corner_counts_once_and_one_in_the_margin_not_at_all():
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0, 0], [10, 10, 10], [10, 10, 5]], [200, 50, 19], axis=0)
    positions = (centres + rng.uniform(-0.05, 0.05, centres.shape)) % 20
    assert Window(20, 0, 1.0).halo_counts(positions, 1).tolist() == [0, 1, 1, 0]
    assert Window(20, 2, 1.0).halo_counts(positions, 1).tolist() == [0, 1, 0, 0]
