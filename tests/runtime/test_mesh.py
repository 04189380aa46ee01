"""Slabs, columns and meshes, against NumPy on the whole box. As a script it is one of the ranks."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import BSpline

from cosmoloom.runtime.mesh.cloud_in_cell import deposit
from cosmoloom.runtime.mesh.columns import sort_into_columns
from cosmoloom.runtime.mesh.cubic_splines import MARGIN, add_slopes
from cosmoloom.runtime.mesh.fourier import Mesh
from cosmoloom.runtime.mesh.slabs import Slabs
from cosmoloom.runtime.parallel import SERIAL, MpiWorld
from cosmoloom.runtime.threads import Threads

PERIOD = 10.0


def counts_by_numpy(positions, n):
    cell, fraction = np.divmod(positions.astype(float) * n / PERIOD, 1)
    mesh = np.zeros((n, n, n))
    for corner in itertools.product((0, 1), repeat=3):
        weights = np.where(corner, fraction, 1 - fraction).prod(axis=1)
        np.add.at(mesh, tuple((cell.astype(int) + corner).T % n), weights)
    return mesh


def splines_by_scipy(positions, n):
    gaps = (positions.astype(float)[..., None] - np.arange(n) + n / 2) % n - n / 2
    weights = np.nan_to_num(BSpline.basis_element(range(-2, 3), extrapolate=False)(gaps))
    return np.einsum("pi,pj,pk->ijk", *weights.transpose(1, 0, 2), optimize=True)


def sorted_and_counted(rows, slabs, n, n_threads):
    world = slabs.world
    with Threads(n_threads) as threads:
        pieces = [piece[world.share(len(piece))] for piece in np.array_split(rows, 2)]
        columns = sort_into_columns(pieces, slabs, threads, period=n, n_layers=7)
        return columns, Mesh.of_columns(columns, threads).values


def check(world, n, n_columns):
    rng = np.random.default_rng(n)
    rows = rng.uniform(-1.2 * n, 2.2 * n, (500, 8)).astype(np.float32)

    alone, counted_alone = sorted_and_counted(rows, Slabs.even(n_columns), n, 1)
    np.testing.assert_allclose(counted_alone, splines_by_scipy(rows[:, :3], n), atol=2e-4)
    cells = (alone.own[:, :3].astype(float) / n * [n_columns, n_columns, 7]).astype(int)
    assert (np.diff(cells @ [7 * n_columns, 7, 1]) >= 0).all()
    assert sorted(alone.own[:, 7]) == sorted(rows[:, 7])
    columns, counted = sorted_and_counted(rows, Slabs.balanced(rng.random(n_columns), world), n, 2)
    np.testing.assert_array_equal(np.concatenate(world.allgather(columns.own)), alone.own)
    np.testing.assert_array_equal(np.concatenate(world.allgather(counted)), counted_alone)
    own = columns.slabs.own
    for i, j in itertools.product(range(len(own) + 2) if own else (), range(n_columns)):
        inside = (cells[:, 0] == (own.start - 1 + i) % n_columns) & (cells[:, 1] == j)
        found = columns.rows[columns.offsets[i, j] : columns.offsets[i, j + 1]]
        np.testing.assert_array_equal(found, alone.own[inside])

    with Threads(2) as threads:
        mesh = Mesh(Slabs.even(n, world), threads)
        mesh.deposit(rows[world.share(len(rows)), :3], PERIOD)

        def move_one_cell(modes):
            modes.values[...] *= np.exp(-2j * np.pi * sum(modes.wavenumbers()) / n)

        mesh.filter(move_one_cell)
        mesh.fill_margins()
        moved, own = np.roll(counts_by_numpy(rows[:, :3], n), 1, (0, 1, 2)), mesh.slabs.own
        x, z = np.arange(own.start - MARGIN, own.stop + MARGIN), np.arange(-MARGIN, n + MARGIN)
        np.testing.assert_allclose(mesh.padded[..., : len(z)], moved[x % n][..., z % n], atol=2e-4)
        blocks = world.joined(mesh.read_modes(lambda modes: modes.values))
        spectrum = np.concatenate(blocks, axis=1)
        np.testing.assert_allclose(spectrum, np.fft.rfftn(moved), atol=0.01)
        mesh.set_modes(lambda modes: np.copyto(modes.values, spectrum[:, modes.y]))
        np.testing.assert_allclose(mesh.values, moved[own], atol=2e-4)

        def keep_long_waves(modes):
            modes.values[sum(axis**2 for axis in modes.wavenumbers()) > (0.3 * n) ** 2] = 0

        mesh.filter(keep_long_waves, highest=0.3 * n)
        waves = np.square(np.meshgrid(*[np.fft.fftfreq(n, 1 / n)] * 3, indexing="ij")).sum(axis=0)
        smooth = np.fft.ifftn(np.fft.fftn(moved) * (waves.round() <= (0.3 * n) ** 2)).real
        np.testing.assert_allclose(mesh.values, smooth[own], atol=2e-4)


SIZES = [(8, 2), (15, 6), (64, 25)]


@pytest.mark.parametrize(("n", "n_columns"), SIZES)
def test_one_rank(n, n_columns):
    check(SERIAL, n, n_columns)


def test_three_ranks():
    command = ["mpiexec", "-n", "3", sys.executable, "-m", "mpi4py", __file__]
    subprocess.run(command, check=True, timeout=240)


def test_slopes_are_those_of_the_splines():
    rng, n = np.random.default_rng(0), 7
    field, rows = rng.normal(size=(n, n, n)), rng.uniform(0, n, (300, 8)).astype(np.float32)

    def value(points):
        return ndimage.map_coordinates(field, points.T, mode="grid-wrap", prefilter=False)

    slopes = [(value(rows[:, :3] + h) - value(rows[:, :3] - h)) / 2e-4 for h in 1e-4 * np.eye(3)]
    expected = 0.5 * rows[:, 3:6] + np.transpose(slopes)
    padded = np.pad(field, [(MARGIN, MARGIN), (0, 0), (MARGIN, MARGIN)], "wrap").astype(np.float32)
    add_slopes(0, len(rows), rows, padded, -MARGIN, np.float32(0.5))
    np.testing.assert_allclose(rows[:, 3:6], expected, atol=1e-5)


def test_a_whole_mesh_takes_particles_from_anywhere():
    positions = np.random.default_rng(0).uniform(-30, 30, (500, 3))
    found = deposit(np.zeros((6, 6, 6)), positions, PERIOD)
    np.testing.assert_allclose(found, counts_by_numpy(positions, 6), atol=1e-5)


if __name__ == "__main__":
    three = MpiWorld(3)
    for size in SIZES:
        check(three, *size)
