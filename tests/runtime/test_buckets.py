import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.runtime.buckets import Buckets, group_by_key, write_buckets
from cosmoloom.runtime.errors import InputError

RECORD = np.dtype([("id", "i8"), ("position", "f4", 3)])


@given(
    blocks=st.lists(st.lists(st.integers(0, 4), max_size=30), max_size=5),
    start=st.integers(0, 10),
    length=st.integers(0, 20),
)
def test_a_bucket_holds_its_records_in_the_order_given(tmp_path_factory, blocks, start, length):
    folder = tmp_path_factory.mktemp("buckets")
    keys = np.array([key for block in blocks for key in block], dtype=int)
    records = np.zeros(len(keys), RECORD)
    records["id"], records["position"] = 2**40 + np.arange(len(keys)), keys[:, None]
    with write_buckets(folder, 5, RECORD) as writer:
        for rows in np.split(np.arange(len(keys)), np.cumsum(list(map(len, blocks)), dtype=int)):
            writer.append(keys[rows], records[rows])
    buckets = Buckets(folder)
    assert buckets.counts.tolist() == np.bincount(keys, minlength=5).tolist()
    for key in range(5):
        expected = records[keys == key]
        assert np.array_equal(buckets.read(key), expected)
        assert np.array_equal(buckets.read(key, start, start + length), expected[start:][:length])


def test_order_outranks_the_sequence_of_appending(tmp_path):
    with write_buckets(tmp_path, 2, (np.float32, 2)) as writer:
        for order in 2, 0, 1:
            writer.append(1, np.full((1, 2), order), order=order)
    assert Buckets(tmp_path).read(1).tolist() == [[0, 0], [1, 1], [2, 2]]
    assert Buckets(tmp_path).read(0).shape == (0, 2)


@pytest.mark.parametrize("name", ["rank0.records", "index.h5"])
@pytest.mark.parametrize("delete", [True, False])
def test_a_missing_or_short_file_is_an_error(tmp_path, name, delete):
    with write_buckets(tmp_path, 2, np.int64) as writer:
        writer.append(np.arange(100) % 2, np.arange(100))
    damaged = tmp_path / name
    damaged.write_bytes(damaged.read_bytes()[:400])
    if delete:
        damaged.unlink()
    with pytest.raises(InputError, match=name):
        Buckets(tmp_path)


@pytest.mark.parametrize("key", [-1, 3])
def test_a_key_out_of_range_is_refused(key):
    with pytest.raises(ValueError, match=r"negative|below 3"):
        group_by_key(np.array([0, key]), np.zeros(2), 3)
