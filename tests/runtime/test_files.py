import os
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest

from cosmoloom import InputError
from cosmoloom.runtime.files import atomic_path, refuse_overwriting
from cosmoloom.runtime.format_versions import Format
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored
from cosmoloom.runtime.scratch import OWNER, scratch_folder

FORMAT = Format("cosmoloom trial", 1)


@pytest.mark.parametrize(
    "output", ["data/in", "new/../data/in", "soft", "hard", "door/in", "data", "door", "."]
)
def test_an_input_is_no_output_however_spelt(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/in").touch()
    (tmp_path / "soft").symlink_to("data/in")
    (tmp_path / "door").symlink_to("data")
    (tmp_path / "hard").hardlink_to("data/in")
    for given in ("data/in", "soft", tmp_path / "door/in"):
        with pytest.raises(InputError, match="input"):
            refuse_overwriting([output], [given])
        refuse_overwriting(["data/out", "new/in", "data/in.parts"], [given])


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    with atomic_path(tmp_path / "out.a") as first:
        first.write_text("first")
        with atomic_path(tmp_path / "out.a") as second:
            second.write_text("second")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


def test_scratch_goes_after_an_error(tmp_path):
    with pytest.raises(ZeroDivisionError), scratch_folder(tmp_path) as folder:
        (folder / "file").write_text(str(1 / 0))
    assert not list(tmp_path.iterdir())


def test_only_abandoned_scratch_is_removed(tmp_path):
    killed = (
        "import os, pathlib; from cosmoloom.runtime.scratch import scratch_folder\n"
        "with scratch_folder(pathlib.Path()): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], cwd=tmp_path, check=True)
    assert len(list(tmp_path.iterdir())) == 1
    for name in ("users", "remote", "old"):
        (tmp_path / f".scratch-{name}").mkdir()
    for name, days in (("remote", 1), ("old", 30)):
        (owner := tmp_path / f".scratch-{name}" / OWNER).write_text("another host")
        os.utime(owner, (time.time() - days * 86400,) * 2)
    with scratch_folder(tmp_path) as live, scratch_folder(tmp_path):
        assert live.is_dir()
    assert {path.name for path in tmp_path.iterdir()} == {".scratch-users", ".scratch-remote"}


def write(path):
    with new_hdf5(path, FORMAT, {"seed": 1}) as file:
        file["group/values"] = np.arange(300.0)
        file["names"] = ["a", "β"]
        file["group"].attrs.update(scale=2.5, labels=["x", "y"], flag=True, text="Ω")
    return path.read_bytes()


def test_damage_to_hdf5_is_refused_or_harmless(tmp_path):
    path = tmp_path / "file.h5"
    whole = write(path)
    with open_stored(path, FORMAT) as file:
        start = file["group/values"].id.get_offset()
    for at in (start + 20, whole.index(np.float64(2.5).tobytes()) + 7, whole.index(b"seed")):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(InputError, match="damaged"), open_stored(path, FORMAT):
            pass
    path.write_bytes(whole[:-100])
    with pytest.raises(InputError, match="damaged"), open_stored(path, FORMAT):
        pass


def test_hdf5_holds_no_dates_and_opens_without_a_checksum(tmp_path):
    write(path := tmp_path / "file.h5")
    with h5py.File(path, "r+") as file:
        assert not any(
            h5py.h5g.get_objinfo(file[name].id).mtime for name in ("/", "group", "names")
        )
        del file.attrs["checksum"]
    with open_stored(path, FORMAT) as file:
        assert file["group/values"][7] == 7


def test_damage_to_json_is_refused(tmp_path):
    path = tmp_path / "file.json"
    FORMAT.write_json(path, {"values": np.array([0.125, np.nan])})
    assert FORMAT.read_json(path)["values"] == [0.125, None]
    for text in (path.read_text().replace("0.125", "0.126"), path.read_text()[:-9]):
        path.write_text(text)
        with pytest.raises(InputError, match="damaged"):
            FORMAT.read_json(path)
