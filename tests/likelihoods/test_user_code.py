from pathlib import Path

import pytest

from cosmoloom.likelihoods.user_code import files_read, function_digest

SOURCE = """
import numpy as np
import growth

K = np.loadtxt("k.txt")
TILT = {"ns": 0.96}
TILT["running"] = 0
measured = np.loadtxt("data.txt") * 1

def shape(k):
    return k ** TILT["ns"]

def spectrum(a):
    return a * shape(K) * growth.D  # the dear part

def chi2(power):
    return np.sum((power - measured) ** 2) / 4
"""
FILES = {"mine.py": SOURCE, "growth.py": "D = 1", "k.txt": "1", "data.txt": "2", "other.txt": "3"}


@pytest.mark.parametrize(
    ("file", "old", "new", "is_same"),
    [
        ("mine.py", "/ 4", "/ 9", True),
        ("mine.py", ") * 1", ") * 2", True),
        ("mine.py", "the dear part", "slow", True),
        ("mine.py", "import growth", "import growth\nimport scipy", True),
        ("data.txt", "2", "5", True),
        ("mine.py", "a * shape", "a + shape", False),
        ("mine.py", "k **", "k *", False),
        ("mine.py", "0.96", "0.97", False),
        ("mine.py", '"] = 0', '"] = 1', False),
        ("growth.py", "1", "2", False),
        ("k.txt", "1", "2", False),
        ("other.txt", "3", "4", False),
    ],
)
def test_a_theory_is_known_by_what_it_can_reach(tmp_path, monkeypatch, file, old, new, is_same):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    data = sorted(Path().glob("*.txt"))
    before = function_digest("mine.py:spectrum", data)
    Path(file).write_text(FILES[file].replace(old, new))
    assert (function_digest("mine.py:spectrum", data) == before) == is_same


@pytest.mark.parametrize(
    ("source", "is_read"),
    [
        ("y = np.loadtxt('data/y.txt')", True),
        ("HERE = Path(__file__).parent / 'data'\ndef f(x): pd.read_csv(HERE / 'y.txt')", True),
        ("with open('data/y.txt', 'rb') as file: pass", True),
        ("log = open('data/y.txt', 'a')", False),
        ("def f(x): return len(Path('data/y.txt').read_text())", False),
        ("np.savetxt('data/y.txt', y)", False),
    ],
)
def test_data_that_a_file_reads_are_found_and_its_own_logs_are_not(tmp_path, source, is_read):
    (data := tmp_path / "data/y.txt").parent.mkdir()
    data.touch()
    (tmp_path / "mine.py").write_text(source)
    assert files_read([tmp_path / "mine.py"]) == [data] * is_read
