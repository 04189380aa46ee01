import numpy as np
import pytest

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.text import read_numbers
from cosmoloom.snapshots.reading import open_snapshot, read_snapshot

TABLE = (
    np.random.default_rng(0)
    .uniform([0] * 3 + [-500] * 3, [63.9] * 3 + [500] * 3, (4000, 6))
    .round(3)
)
PLAIN = "".join(" ".join(map(str, row)) + "\n" for row in TABLE)
CSV = PLAIN.replace(" ", ",")

SPELLINGS = {
    "plain": PLAIN.encode(),
    "no last newline": PLAIN.strip().encode(),
    "tabs and CRLF": PLAIN.replace(" ", "\t").replace("\n", "\r\n").encode(),
    "CR": PLAIN.replace("\n", "\r").encode(),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": ("x\ty\tz\tvx\tvy\tvz\n" + PLAIN.replace(" ", "\t")).encode("utf-16"),
    "title and header": (
        "Run 7 of 12\n\nX [Mpc/h],Y [Mpc/h],Z [Mpc/h],v_x,v_y,v_z\n" + CSV
    ).encode(),
    "numbered header": ("0,1,2,3,4,5\n" + CSV).encode(),
    "count above": ("4000\n" + PLAIN).encode(),
    "blank rows": CSV.replace("\n", "\n\n,,,,,\n  \n").encode(),
    "comments": ("# 1 2 3\n" + PLAIN.replace("\n", " # note\n# 4 5 6\n")).encode(),
    "decimal commas": PLAIN.replace(" ", ";").replace(".", ",").encode(),
    "quotes": ('"' + CSV.replace(",", '","').replace("\n", '"\n"')).removesuffix('"').encode(),
    "Fortran": PLAIN.replace(" ", "D+00 ").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(tmp_path, spelling):
    (tmp_path / "table").write_bytes(SPELLINGS[spelling])
    reader = open_snapshot(tmp_path / "table", box_size=64, redshift=0)
    chunks = [np.hstack([chunk.positions, chunk.velocities]) for chunk in reader.chunks(size=1500)]
    assert np.array_equal(np.concatenate(chunks), TABLE)


def test_a_header_says_which_column_is_which(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(",z,kind,Particle ID,y,x\n0,3,dark,5000000000,2,1\n1,60,dark,7,50,40\n")
    snapshot = read_snapshot(path, box_size=64)
    assert snapshot.positions.tolist() == [[1, 2, 3], [40, 50, 60]]
    assert (snapshot.ids.tolist(), snapshot.velocities) == ([5_000_000_000, 7], None)


def test_any_table_of_numbers(tmp_path):
    (tmp_path / "pk").write_text("Linear power, 2 columns\nk;P\n0,1;5000\n\n1,0;6,5e1")
    numbers, heading = read_numbers(tmp_path / "pk")
    assert (numbers.tolist(), heading[-1]) == ([[0.1, 5000], [1, 65]], "k;P")


def read_under(tmp_path, heading, rows=TABLE, **keywords):
    np.savetxt(tmp_path / "table", rows, "%.9g", header=heading, comments="", encoding="utf-8")
    return read_snapshot(tmp_path / "table", **keywords)


@pytest.mark.parametrize(
    "heading",
    [
        "z[Mpc/h] y[Mpc/h] x[Mpc/h] vz[km/s] vy[km/s] vx[km/s]",
        "z (Mpc/h) y (Mpc/h) x (Mpc/h) v_z (km s^-1) v_y (km s^-1) v_x (km s^-1)",
        "z y x vz vy vx\nMpc/h Mpc/h Mpc/h km/s km/s km/s",
        "# 1:z 2:y 3:x 4:vz 5:vy 6:vx",
        "#z(0) y(1) x(2) vz(3) vy(4) vx(5)",
        "# (1) z (2) y (3) x (4) vz (5) vy (6) vx",
        "# z:1 y:2 x:3 vz:4 vy:5 vx:6",
        "z_Mpch y_Mpch x_Mpch vz_kms vy_kms vx_kms",
        "# fields: z y x vz vy vx",
        "# z y x vz vy vx in Mpc/h and km/s",
        "# the columns are z, y, x, vz, vy and vx",
        "pos[2] pos[1] pos[0] vel[2] vel[1] vel[0]",
        "# z y x in Mpc/h, vz vy vx in km/s",
        "# Positions z, y, x (comoving Mpc/h)\n# Velocities vz, vy, vx (km/s)",
        "z y x vz vy vx\n# x, y and z are comoving",
        "x3 x2 x1 v3 v2 v1",
        "Z Y X W V U",
        "\n".join(f"# Column {i}: {name}" for i, name in enumerate([*"zyx", "vz", "vy", "vx"], 1)),
        "z y x vz vy vx\n# Six words of a plain remark",
    ],
)
def test_columns_are_read_by_name(tmp_path, heading):
    snapshot = read_under(tmp_path, heading, TABLE[:, [2, 1, 0, 5, 4, 3]], box_size=64)
    assert np.array_equal(np.hstack([snapshot.positions, snapshot.velocities]), TABLE)


@pytest.mark.parametrize(
    ("heading", "per_mpc", "per_speed"),
    [
        ("# BoxSize = 64 Mpc/h, z = 0.5, initial redshift 49", 1, 1),
        ("# Box size: 64 h^-1 Mpc\n# Redshift: 0.5\n# softening 20 kpc/h", 1, 1),
        ("# L=64000, a=0.6666666667\n# Units: kpc/h and m/s", 1000, 1000),
        (
            "# box = 64 Mpc/h, H0 = 70 km/s/Mpc, redshift 0.5\nx[Mpc] y[Mpc] z[Mpc] vx vy vz",
            1 / 0.7,
            1,
        ),
        (
            "# box 64 Mpc/h at z=0.5\nx y z vx[km/s/sqrt(a)] vy[km/s/sqrt(a)] vz[km/s/sqrt(a)]",
            1,
            1.5**0.5,
        ),
    ],
)
def test_comments_state_the_box_the_redshift_and_the_units(tmp_path, heading, per_mpc, per_speed):
    snapshot = read_under(tmp_path, heading, TABLE * np.repeat([per_mpc, per_speed], 3))
    assert (snapshot.box_size, snapshot.redshift) == (64, 0.5)
    np.testing.assert_allclose(np.hstack([snapshot.positions, snapshot.velocities]), TABLE)


def test_comments_state_the_cosmology(tmp_path):
    snapshot = read_under(tmp_path, "#Om = 0.3; Ol = 0.7; h = 0.68; w0 = -0.9", box_size=64)
    assert snapshot.header.cosmology == Cosmology(0.3, 0.7, 0.68, w0=-0.9)


@pytest.mark.parametrize(
    ("heading", "cause"),
    [
        ("# z = 1", "redshift = 1"),
        ("# box = 128 Mpc/h", "box_size = 128"),
        ("# N = 4096", "4000 of the 4096"),
        ("x y z vx vy mass", "header row"),
        ("Positions z y x and velocities", "header row"),
        ("id mass ra dec r vr", "header row"),
        ("id x y z vx vy vz", "header row"),
        ("x[pkpc] y[pkpc] z[pkpc] vx vy vz", "comoving"),
        ("x y z vx[Mpc/Gyr] vy vz", "expected km/s"),
        ("x[kpc/h] y[kpc/h] z[kpc/h] vx vy vz", "does not fit"),
    ],
)
def test_a_heading_that_cannot_be_honoured_is_refused(tmp_path, heading, cause):
    with pytest.raises(InputError, match=cause):
        read_under(tmp_path, heading, box_size=64, redshift=0)


@pytest.mark.parametrize("pattern", ["snap.{}.txt", "snap.txt.{}", "snap.{}.npy"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_table_in_pieces(tmp_path, pattern, first):
    for number, rows in enumerate(np.split(TABLE[:1728], 4), first):
        (np.save if "npy" in pattern else np.savetxt)(tmp_path / pattern.format(number), rows)
    for name in "", pattern.replace(".{}", ""), pattern.format(1):
        assert np.array_equal(
            read_snapshot(tmp_path / name, box_size=64).positions, TABLE[:1728, :3]
        )
    (tmp_path / pattern.format(2)).unlink()
    with pytest.raises(InputError, match="is missing"):
        read_snapshot(tmp_path, box_size=64)


def test_numbered_tables_may_be_whole_snapshots(tmp_path):
    for number in range(3):
        np.savetxt(tmp_path / f"cube.{number}.txt", TABLE[:1000])
        np.savetxt(tmp_path / f"odd.{number}.txt", TABLE[:1001])
    assert len(read_snapshot(tmp_path / "cube.1.txt", box_size=64).positions) == 1000
    with pytest.raises(InputError, match="may be whole, or one of the pieces"):
        read_snapshot(tmp_path / "odd.1.txt", box_size=64)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4 5 6\n10 20 30 4 5 6\n7 8", "the row '7 8'.*truncated"),
        ("1 two 3\n40 50 60\n", "the row '1 two 3'"),
        ("1 2 3\n#N/A 5 6\n40 50 60\n", "NaN"),
        ("#N/A\t2.5\t3\n40\t50\t60\n", "NaN"),
        ("1,about 2.5,3\n40,50,60\n", "the row '1,about"),
        ("10 64 0\n" + 5 * "1 2 3\n40 50 60\n", "the number of rows"),
        ("1 1.5 2.5 3.5\n2 40 50 60\n", "4 columns.*header row"),
        ("1,000.5\t2.5\t3.5\n", "thousands"),
        ("id x y z\n1.5 2 3 4\n2 40 50 60\n", "whole numbers"),
        ("x y z\n", "no rows of numbers"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "table").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_snapshot(tmp_path / "table", box_size=64)
