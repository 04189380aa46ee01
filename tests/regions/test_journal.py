import errno
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmoloom.regions.calls.evaluations import Evaluation, Outcome, failure, from_outcome
from cosmoloom.regions.calls.journal import Journal, read_journals

numbers = st.floats(-1e100, 1e100)
vectors = st.lists(numbers, min_size=1, max_size=5).map(np.array)
calls = st.builds(from_outcome, vectors, numbers | vectors) | st.builds(failure, vectors, st.text())


def exactly(call):
    residuals = None if call.residuals is None else call.residuals.tobytes()
    return call.point.tobytes(), repr(call.chi2), residuals, call.error


def write(folder, evaluations):
    journal = Journal(folder)
    for serial, call in enumerate(evaluations):
        journal.append(serial, call)
    return journal


@given(st.lists(calls, min_size=1, max_size=4))
def test_calls_come_back_bit_for_bit(evaluations):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), evaluations)
        read = dict(read_journals(Path(folder)))
    assert [exactly(read[n]) for n in range(len(read))] == list(map(exactly, evaluations))


THREE = [Evaluation(np.array([n, 0.1]), float(n)) for n in range(3)]


def test_a_file_cut_at_any_byte_keeps_every_whole_line(tmp_path):
    write(tmp_path, THREE)
    (path,) = tmp_path.iterdir()
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        n_whole = content[: length + 1].count(b"\n")
        assert [serial for serial, _ in read_journals(tmp_path)] == list(range(n_whole))


def test_a_changed_digit_costs_its_own_line_alone(tmp_path):
    write(tmp_path, THREE)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace(b'"chi2": 1.0', b'"chi2": 7.0'))
    assert [call.chi2 for _, call in read_journals(tmp_path)] == [0, 2]


def test_a_full_disk_is_named_and_spares_earlier_calls(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    journal = write(tmp_path, THREE[:2])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*earlier calls are safe"):
        journal.append(2, THREE[2])
    assert {0, 1} <= dict(read_journals(tmp_path)).keys()


def test_extras_are_kept_and_a_stored_stand_in_for_infinity_is_a_failure(tmp_path):
    point = np.ones(2)
    write(tmp_path, [from_outcome(point, Outcome(3.0, {"S8": 0.8})), Evaluation(point, 1e30)])
    (_, first), (_, second) = read_journals(tmp_path)
    assert (first.chi2, first.extras) == (3, {"S8": 0.8})
    assert second.error == from_outcome(point, 1e30).error
