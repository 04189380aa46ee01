import numpy as np
import pytest

from cosmoloom import find_haloes, read_haloes, write_snapshot
from cosmoloom.cli import main


@pytest.fixture
def snapshot(clumpy, tmp_path):
    write_snapshot(tmp_path / "snapshot.hdf5", clumpy)
    return str(tmp_path / "snapshot.hdf5")


def test_yt_opens_the_catalogue_with_its_units(clumpy, snapshot, tmp_path, capsys):
    yt = pytest.importorskip("yt")
    assert main(["haloes", snapshot, "-o", str(tmp_path / "out.hdf5"), "--min-members", "30"]) == 0
    haloes = find_haloes(clumpy, min_members=30)
    assert f"Found {len(haloes)} haloes" in capsys.readouterr().out
    groups = yt.load(tmp_path / "out.hdf5").all_data()
    for field, unit, expected in (
        ("particle_mass", "Msun/h", haloes.masses),
        ("particle_position", "Mpccm/h", haloes.positions),
        ("particle_velocity", "km/s", haloes.velocities),
    ):
        assert groups["Group", field].to_value(unit) == pytest.approx(expected, rel=1e-3), field


def test_bare_positions_take_what_they_lack_from_flags(clumpy, tmp_path, caplog):
    np.save(tmp_path / "x.npy", np.hstack([clumpy.positions, clumpy.velocities]))
    command = [
        "haloes",
        str(tmp_path / "x.npy"),
        "-o",
        str(tmp_path / "out.hdf5"),
        "--box-size",
        "48",
    ]
    for flags, missing in ([], "redshift"), (["--redshift", "1"], "omega_m"):
        assert main(command + flags) == 1
        assert missing in caplog.messages[-1]
    assert main([*command, "--redshift", "1", "--cosmology", "omega_m=0.3"]) == 0
    assert read_haloes(tmp_path / "out.hdf5").masses == pytest.approx(find_haloes(clumpy).masses)


def test_only_an_earlier_catalogue_is_replaced(snapshot, tmp_path):
    (tmp_path / "notes.hdf5").write_text("mine")
    statuses = [
        main(["haloes", snapshot, "-o", str(tmp_path / name)])
        for name in ("notes.hdf5", "new/../snapshot.hdf5", "out.hdf5", "out.hdf5")
    ]
    assert statuses == [1, 1, 0, 0]
    assert (tmp_path / "notes.hdf5").read_text() == "mine"
