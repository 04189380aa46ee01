import numpy as np
import pytest

from cosmoloom.runtime.errors import InputError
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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4 5 6\n10 20 30 4 5 6\n7 8", "the row '7 8'.*truncated"),
        ("1 two 3\n40 50 60\n", "the row '1 two 3'"),
        ("1 2 3\n#N/A 5 6\n40 50 60\n", "NaN"),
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
