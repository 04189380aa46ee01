import pickle

import numpy as np
import pytest
from scipy import spatial

from cosmoloom import (
    Cosmology,
    InputError,
    Statistic,
    bias,
    correlation_function,
    covariance,
    power_multipoles,
    power_spectrum,
)
from cosmoloom.snapshots.snapshot import Header, Snapshot
from cosmoloom.statistics import correlation
from cosmoloom.statistics.modes import Meshes, Shells
from cosmoloom.statistics.points import redshift_space
from cosmoloom.statistics.spectra import Reference, equilateral_bispectrum

rng = np.random.default_rng(0)
RANDOM = rng.uniform(0, 64, (32**3, 3)).astype("f4")
CLUMPY = ((np.repeat(RANDOM[:200], 10, axis=0) + rng.normal(0, 1.5, (2000, 3))) % 64).astype("f4")
FUNDAMENTAL = 2 * np.pi / 64


def direct_modes(positions, reach):
    """Integer wavevectors, and the contrast's coefficients by plain sums."""
    waves = np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach
    return waves, np.exp(-1j * FUNDAMENTAL * waves @ positions.T).mean(axis=1)


def test_random_points_have_the_power_of_shot_noise():
    table = power_spectrum(RANDOM, 64, n_mesh=64)
    assert table.notes["shot_noise"] == 8
    assert abs((table.power / 8 - 1) / np.sqrt(2 / table.n_modes)).max() < 3.5
    assert (table.n_modes[0], table.k_high[-1]) == (26, pytest.approx(np.pi / 2))


@pytest.mark.parametrize("axis", [0, 2])
def test_multipoles_equal_plain_sums_over_modes(axis):
    velocities = np.random.default_rng(1).normal(0, 300, CLUMPY.shape).astype("f4")
    snapshot = Snapshot(Header(64, 3.0, 32**3, Cosmology(omega_m=1.0)), CLUMPY, velocities)
    table = power_multipoles(snapshot, axis=axis, k_edges=FUNDAMENTAL * np.arange(6), n_mesh=128)
    waves, modes = direct_modes(CLUMPY + velocities * np.eye(3)[axis] / 200, 5)  # a H = 200
    lengths = np.linalg.norm(waves, axis=1)
    for order, name in (0, "monopole"), (2, "quadrupole"), (4, "hexadecapole"):
        legendre = np.polynomial.Legendre.basis(order)(waves[:, axis] / np.maximum(lengths, 1))
        power = 64**3 * abs(modes) ** 2 * (2 * order + 1) * legendre
        expected = [power[lengths.astype(int) == shell].mean() for shell in range(1, 5)]
        assert table[name] / table.monopole == pytest.approx(expected / table.monopole, abs=1e-3)


def test_redshift_space_follows_dark_energy():
    cosmology = Cosmology(omega_m=0.3, w0=-0.8, wa=-0.5)
    one = Snapshot(Header(64, 1.0, 1, cosmology), np.ones((1, 3)), np.full((1, 3), 400.0))
    rate = np.sqrt(0.3 * 8 + 0.7 * 2 ** (3 * (1 - 0.8 - 0.5)) * np.exp(3 * 0.5 * 0.5))
    assert redshift_space(one)[0] == pytest.approx([1, 1, 1 + 400 / (50 * rate)])


def test_a_shift_keeps_the_power_and_decorrelates_as_a_sinc():
    comparison = Reference(RANDOM, 64, 2).compare(RANDOM + np.array([1.0, 0, 0]))
    assert comparison.power_ratio == pytest.approx(1, abs=1e-5)
    assert comparison.correlation == pytest.approx(np.sinc(comparison.k / np.pi), abs=0.02)


def test_stacked_sub_volumes_give_the_modes_of_the_whole_box():
    stacked = Meshes(64, 64, 32).add(RANDOM).field().long_waves(7, n_folds=2)
    full = Meshes(64, 64, 64).add(RANDOM).field().long_waves(14)
    even = np.r_[:15:2, -14:0:2]
    np.testing.assert_allclose(stacked, full[even][:, even][:, :, ::2], atol=1e-6)


def test_the_bispectrum_is_the_mean_over_triangles():
    waves, modes = direct_modes(CLUMPY, 4)
    lengths = np.linalg.norm(waves, axis=1)
    shell = {tuple(w): m for w, m, k in zip(waves, modes, lengths, strict=True) if 2.5 < k < 3.5}
    thirds = ((a, b, tuple(-np.add(a, b))) for a in shell for b in shell)
    expected = 64**6 * np.mean([shell[a] * shell[b] * shell[c] for a, b, c in thirds if c in shell])
    shells = Shells.between(FUNDAMENTAL * np.array([0.9, 1.1, 2.5, 3.5]))
    found = equilateral_bispectrum(Meshes(64, 128, 128).add(CLUMPY).field(), shells)
    assert np.isnan(found[0])
    assert found[2] == pytest.approx(expected.real, rel=2e-3)


def test_tracers_drawn_with_twice_the_contrast_have_a_bias_of_two():
    lattice = np.indices((48,) * 3, "f4").reshape(3, -1).T * 64 / 48
    wave = 0.05 * np.sin(FUNDAMENTAL * lattice)
    matter = Snapshot(Header(64, 0.0, 48**3), lattice + wave)
    assert bias(lattice + 2 * wave, matter).notes["large_scale_bias"] == pytest.approx(2, rel=1e-3)


def test_the_correlation_function_equals_a_tree_s_pair_counts(monkeypatch):
    edges = np.array([0, 1, 3, 7, 12, 18, 25, 32])
    tree = spatial.KDTree(CLUMPY, boxsize=64)
    random = 2000 * 1999 * np.diff(4 / 3 * np.pi * edges**3) / 64**3
    expected = np.diff(tree.count_neighbors(tree, edges)) / random - 1
    assert correlation_function(CLUMPY, 64, r_edges=edges).correlation == pytest.approx(expected)
    monkeypatch.setattr(correlation, "MOST_PAIRS", 4e4)
    mixed = correlation_function(CLUMPY, 64, r_edges=edges)
    assert 7 < mixed.notes["pairs_counted_to"] < 12
    assert mixed.correlation == pytest.approx(expected, abs=2e-3)
    monkeypatch.setattr(correlation, "MOST_PAIRS", 2e4)
    thinned = correlation_function(CLUMPY, 64, r_edges=edges)
    assert thinned.notes["share_of_points_counted"] < 0.8
    assert thinned.correlation == pytest.approx(expected, rel=0.2, abs=0.02)


def test_the_covariance_of_white_noise_is_gaussian(tmp_path):
    boxes = np.random.default_rng(2).uniform(0, 64, (150, 4096, 3)).astype("f4")
    tables = [power_spectrum(box, 64, n_mesh=24) for box in boxes]
    result = covariance(tables)
    assert (result.n_realisations, result.hartlap) == (150, (150 - 5 - 2) / 149)
    assert np.diag(result.matrix) == pytest.approx(2 * 64**2 / result.mean.n_modes, rel=0.35)
    assert covariance(tables[:7]).hartlap is None
    result.table.write(tmp_path / "matrix.csv")
    matrix = Statistic.read(tmp_path / "matrix.csv")
    assert (matrix.power_2 == result.matrix[2]).all()
    assert (matrix.units["power_2"], matrix.notes["hartlap_factor"]) == (
        "((Mpc/h)^3)^2",
        result.hartlap,
    )
    assert "power [(Mpc/h)^3]" in repr(pickle.loads(pickle.dumps(result.mean)))
    with pytest.raises(InputError, match="other columns or bins"):
        covariance([tables[0], power_spectrum(boxes[0], 64, n_mesh=32)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: power_spectrum(RANDOM), "box_size is None"),
        (lambda: power_spectrum(RANDOM.T, 64), "shape"),
        (lambda: power_spectrum(RANDOM * np.nan, 64), "not finite"),
        (lambda: power_spectrum(RANDOM[:0], 64), "there are none"),
        (lambda: power_spectrum(RANDOM, 64, k_edges=[1, 0.5]), "rising"),
        (lambda: power_spectrum(RANDOM, 64, k_edges=[0, 9], n_mesh=32), "Nyquist"),
        (lambda: power_spectrum(RANDOM, 64, k_edges=[0, 1e9]), "expected at most"),
        (lambda: power_multipoles(Snapshot(Header(64, 0.0, 8), RANDOM)), "needs velocities"),
        (lambda: power_multipoles(Snapshot(Header(64, 1.0, 8), RANDOM, RANDOM)), "omega_m"),
        (lambda: correlation_function(RANDOM, 64, r_edges=[1, 40]), "half the box"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_power_of_a_real_run(shared):
    table = power_spectrum(shared / "data/nbody/seed1/nbody.hdf5", k_edges=[0.15, 0.25, 1.95, 2.05])
    assert table.power[[0, 2]] == pytest.approx([1271.7, 128.7], rel=0.015)
