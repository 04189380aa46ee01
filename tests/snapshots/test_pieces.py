"""A damaged or unsuitable file gets one line that names it and the cause."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import sample_files as samples
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.ids import IdSummary
from cosmoloom.snapshots.reading import open_snapshot, read_snapshot
from cosmoloom.snapshots.uniqueness import check_unique_ids

PARTICLES = samples.random_particles(500)


def save_npy(path, particles):
    with path.open("wb") as file:
        np.save(file, np.hstack([particles.positions, particles.velocities]))
    return path


def save_labelled(path, particles):
    return samples.save_gadget_binary(path, particles, labelled=True)


SAVERS = [
    samples.save_gadget_hdf5,
    samples.save_gadget_binary,
    save_labelled,
    samples.save_tipsy,
    save_npy,
]


def refusal(path):
    with pytest.raises(InputError) as raised:
        read_snapshot(path, box_size=100)
    message = str(raised.value)
    assert str(path) in message
    assert "\n" not in message
    return message


@pytest.mark.parametrize("save", SAVERS)
@given(share=st.floats(0.01, 1, exclude_max=True) | st.just(0))
def test_truncation_anywhere(tmp_path_factory, save, share):
    path = save(tmp_path_factory.mktemp("cut") / "snapshot", PARTICLES)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "truncated" in refusal(path)


def test_truncation_between_blocks(tmp_path):
    path = samples.save_gadget_binary(tmp_path / "snapshot", PARTICLES)
    path.write_bytes(path.read_bytes()[: -(4 * 500 + 8)])
    assert "no ID block" in refusal(path)


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize(
    ("column", "value", "name"),
    [
        ("positions", np.nan, "coordinates"),
        ("positions", -np.inf, "coordinates"),
        ("velocities", np.nan, "velocities"),
    ],
)
def test_numbers_that_are_not_finite(tmp_path, save, column, value, name):
    values = getattr(PARTICLES, column).copy()
    values[41, 2] = value
    path = save(tmp_path / "snapshot", PARTICLES._replace(**{column: values}))
    assert f"NaN or infinite {name}, first at particle 42" in refusal(path)


@pytest.mark.parametrize("stride", [1, 1000])
def test_duplicate_ids_whole_and_streamed(tmp_path, stride):
    ids = stride * PARTICLES.ids
    path = samples.save_gadget_hdf5(tmp_path / "s.hdf5", PARTICLES._replace(ids=ids))
    assert check_unique_ids(open_snapshot(path), tmp_path).n_ids == 500
    ids[ids == 200 * stride] = 100 * stride
    samples.save_gadget_hdf5(path, PARTICLES._replace(ids=ids))
    assert f"duplicate particle IDs, such as {100 * stride}" in refusal(path)
    with pytest.raises(InputError, match="duplicate particle IDs"):
        check_unique_ids(open_snapshot(path), tmp_path)
    assert list(tmp_path.iterdir()) == [path]


@given(
    st.integers(-(2**62), 2**62), st.dictionaries(st.integers(0, 9), st.integers(0, 9), max_size=2)
)
def test_a_full_range_is_recognised_at_any_offset(lowest, replacements):
    steps = [replacements.get(step, step) for step in range(10)]
    parts = np.split(lowest + np.array(steps), [4])
    summary = IdSummary.merged(map(IdSummary.of, parts))
    assert summary.is_a_full_range == (len(set(steps)) == 10)


def with_species(path, kind, count, mass_ratio):
    samples.save_gadget_hdf5(path, PARTICLES)
    with h5py.File(path, "r+") as file:
        file[f"PartType{kind}/Coordinates"] = np.zeros((count, 3))
        file[f"PartType{kind}/Masses"] = np.full(count, mass_ratio * PARTICLES.mass)
    return path


@pytest.mark.parametrize("kind", [2, 3, 5])
def test_a_zoom_run_by_its_heavy_types(tmp_path, kind):
    assert "zoom run" in refusal(with_species(tmp_path / "s.hdf5", kind, 20, 8))


def test_a_zoom_run_by_its_unequal_masses(tmp_path):
    masses = np.where(np.arange(500) == 333, 8.0, 1.0)
    assert "zoom run" in refusal(
        samples.save_gadget_binary(tmp_path / "s", PARTICLES, masses=masses)
    )


@pytest.mark.parametrize(
    ("kind", "count", "mass_ratio", "name"), [(2, 500, 0.01, "neutrinos"), (5, 1, 2, "black holes")]
)
def test_other_species_are_no_zoom(tmp_path, kind, count, mass_ratio, name):
    path = with_species(tmp_path / "s.hdf5", kind, count, mass_ratio)
    assert read_snapshot(path).header.other_species == (name,)


def test_files_that_are_no_snapshot(tmp_path):
    assert "does not exist" in refusal(tmp_path / "absent")
    (tmp_path / "noise").write_bytes(bytes(range(256)))
    assert "no known format" in refusal(tmp_path / "noise")
    h5py.File(tmp_path / "other.h5", "w").close()
    assert "no Header" in refusal(tmp_path / "other.h5")
    np.save(tmp_path / "wide.npy", np.zeros((10, 5)))
    assert "shape (10, 5)" in refusal(tmp_path / "wide.npy")
    oblong = samples.save_gadget_hdf5(tmp_path / "oblong", PARTICLES, BoxSize=[100, 100, 50])
    assert "expected a cube" in refusal(oblong)
