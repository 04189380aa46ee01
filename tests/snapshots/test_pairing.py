"""Pairs are Zel'dovich runs made here: one field of displacements at two amplitudes."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.tiling import write_tiling
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.matching import check_realisation, match_pair
from cosmoloom.snapshots.pairing import join_pair
from cosmoloom.snapshots.reading import open_snapshot, read_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Header, Snapshot, nearest_image
from cosmoloom.snapshots.writing import write_snapshot

SIDE = 20
SHUFFLE = np.random.default_rng(0).permutation(SIDE**3)


def zeldovich(*, seed=1, growth=1.0, redshift=0.0, box_size=80.0):
    noise = np.fft.fftn(np.random.default_rng(seed).normal(size=(SIDE,) * 3))
    k = np.array(np.meshgrid(*[np.fft.fftfreq(SIDE)] * 3, indexing="ij"))
    waves = 1j * k * noise / np.maximum((k**2).sum(axis=0), 1e-9) ** 1.25
    moves = np.fft.ifftn(waves, axes=(1, 2, 3)).real.reshape(3, -1).T
    moves *= 3 * growth / moves.std()
    lattice = np.indices((SIDE,) * 3).reshape(3, -1).T * (box_size / SIDE)
    header = Header(box_size, redshift, SIDE**3, Cosmology(0.3, 0.7, 0.7))
    return Snapshot(header, (lattice + moves) % box_size, 50 * moves, np.arange(SIDE**3) + 1)


def rows(snapshot, order):
    columns = snapshot.positions, snapshot.velocities, snapshot.ids
    return Snapshot(replace(snapshot.header, n_particles=len(order)), *(c[order] for c in columns))


CHEAP, EXACT, INITIAL = zeldovich(growth=0.9), zeldovich(), zeldovich(growth=0.02, redshift=49)
SHUFFLED = rows(EXACT, SHUFFLE)


@pytest.fixture
def saved(tmp_path):
    def save(snapshot, *, ids=True):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{'hdf5' if ids else 'npy'}"
        if ids:
            write_snapshot(path, snapshot)
        else:
            np.save(path, np.hstack([snapshot.positions, snapshot.velocities]))
        return open_snapshot(path, box_size=snapshot.box_size, redshift=snapshot.redshift)

    return save


def assert_joined(first, exact, scratch):
    with join_pair(first, exact, scratch, particles_per_part=3000) as pair:
        parts = [pair.read(part) for part in range(pair.n_parts)]
    assert len(parts) == 3
    assert len(np.unique(np.concatenate([cheap.ids for cheap, _ in parts]))) == SIDE**3
    for cheap, twin in parts:
        np.testing.assert_allclose(cheap.velocities, 0.9 * twin.velocities, rtol=1e-5)
        moves = nearest_image(twin.positions - cheap.positions, 80)
        np.testing.assert_allclose(moves, twin.velocities / 500, atol=1e-4)
    assert not list(scratch.glob(".scratch*"))


@pytest.mark.parametrize("offset", [0, -1, 2**40])
@pytest.mark.parametrize("stride", [1, 2**20])
def test_ids_join_in_any_order_and_at_any_offset(saved, tmp_path, offset, stride):
    cheap = replace(CHEAP, ids=CHEAP.ids * stride)
    assert_joined(
        saved(cheap), saved(replace(SHUFFLED, ids=SHUFFLED.ids * stride + offset)), tmp_path
    )


def test_snapshots_without_ids_join_by_row(saved, tmp_path):
    assert_joined(saved(CHEAP, ids=False), saved(EXACT, ids=False), tmp_path)
    assert_joined(saved(rows(CHEAP, SHUFFLE), ids=False), saved(SHUFFLED), tmp_path)
    assert_joined(saved(CHEAP, ids=False), saved(SHUFFLED), tmp_path)  # rows in the order of IDs


def test_unrelated_rows_serve_for_densities_only(saved, tmp_path):
    cheap = saved(CHEAP, ids=False)
    check_realisation(cheap, saved(SHUFFLED, ids=False), tmp_path)
    with pytest.raises(InputError, match="row order"):
        match_pair(cheap, saved(SHUFFLED, ids=False), tmp_path)
    with pytest.raises(InputError, match="different realisations"):
        check_realisation(cheap, saved(zeldovich(seed=2), ids=False), tmp_path)


def test_rows_that_are_only_sorted_alike_are_refused(saved, tmp_path):
    def by_cell(snapshot):
        cells = (snapshot.positions // 10).T
        return saved(rows(snapshot, np.lexsort([SHUFFLE, *cells])), ids=False)

    with pytest.raises(InputError, match="row order"):
        match_pair(by_cell(CHEAP), by_cell(EXACT), tmp_path)


MISMATCHES = {
    "different realisations": zeldovich(seed=2),
    r"shifted by \(0, 2, 0\)": replace(EXACT, positions=EXACT.positions + np.array([0, 2, 0])),
    r"shifted by \(35, 35, 35\)": replace(EXACT, positions=EXACT.positions + 35),
    "box sizes are 80 and 90": zeldovich(box_size=90),
    "redshifts are .* and 60": zeldovich(redshift=60),
    "counts are 8000 and 7999": rows(EXACT, SHUFFLE[1:]),
    "omega_m = 0.3 and 0.25": replace(
        EXACT, header=replace(EXACT.header, cosmology=Cosmology(0.25))
    ),
    "unrelated particles": replace(EXACT, ids=SHUFFLED.ids),
    "more than an offset": replace(EXACT, ids=2 * EXACT.ids),
}


@pytest.mark.parametrize("cause", MISMATCHES)
@pytest.mark.parametrize("initial", [False, True])
def test_what_is_not_one_realisation_is_refused(saved, tmp_path, cause, initial):
    first = saved(INITIAL if initial else CHEAP)
    match_pair(first, saved(SHUFFLED), tmp_path, initial=initial)
    with pytest.raises(InputError, match=f"not a matched pair: .*{cause}"):
        match_pair(first, saved(MISMATCHES[cause]), tmp_path, initial=initial)


@pytest.mark.parametrize("box_size", [1000.0, 2345.0])
def test_a_shared_lattice_does_not_pass_for_a_shared_seed(saved, tmp_path, box_size):
    cheap = saved(zeldovich(growth=0.9, box_size=box_size))
    match_pair(cheap, saved(zeldovich(box_size=box_size)), tmp_path)
    for seed in range(2, 8):
        with pytest.raises(InputError, match="different realisations"):
            match_pair(cheap, saved(zeldovich(seed=seed, box_size=box_size)), tmp_path)


@pytest.mark.parametrize("initial", [False, True])
def test_a_tiling_is_a_pair_though_it_lacks_long_waves(tmp_path, initial):
    for name, snapshot in {
        "first": INITIAL if initial else CHEAP,
        "exact": EXACT,
        "other": zeldovich(seed=2),
    }.items():
        write_tiling(tmp_path / f"{name}.hdf5", snapshot, 4)
    first, exact, other = (open_snapshot(tmp_path / name) for name in ("first", "exact", "other"))
    match_pair(first, exact, tmp_path, initial=initial)
    with pytest.raises(InputError, match="different realisations"):
        match_pair(first, other, tmp_path, initial=initial)


@pytest.mark.parametrize("name", ["ics", "lpt"])
def test_real_runs_pair_with_their_own_seed_only(shared, tmp_path, name):
    runs = shared / "data/nbody"
    first, exact = open_snapshot(runs / "seed2" / name), open_snapshot(runs / "seed2/nbody")
    with join_pair(first, exact, tmp_path, initial=name == "ics") as pair:
        _, twin = pair.read(0)
    whole = read_snapshot(runs / "seed2/nbody")
    assert np.array_equal(twin.positions, whole.positions[np.argsort(whole.ids)][twin.ids - 1])
    with pytest.raises(InputError, match="different realisations"):
        match_pair(first, open_snapshot(runs / "seed1/nbody"), tmp_path, initial=name == "ics")


@pytest.mark.parametrize("factor", [2**-0.5, 2**0.5])
def test_velocities_of_another_convention_are_refused(saved, tmp_path, factor):
    exact = saved(replace(EXACT, velocities=factor * EXACT.velocities))
    for first, initial in (EXACT, False), (INITIAL, True):
        with pytest.raises(InputError, match=r"velocities are [\d.]+ times"):
            match_pair(saved(first), exact, tmp_path, initial=initial)
        match_pair(saved(first), exact, tmp_path, initial=initial, velocities=False)
