import numpy as np

from cosmoloom.runtime.compiling import kernel


def double(x):
    return 2 * x


def hits(argument):
    compiled = kernel(double)
    assert compiled(argument) == 2 * argument
    return sum(compiled.stats.cache_hits.values())


def test_each_signature_has_its_own_file_and_damage_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert [hits(1), hits(0.25), hits(1), hits(0.25)] == [0, 0, 1, 1]
    files = list(tmp_path.rglob("*.kernel"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(file.read_bytes()[:-50] + bytes(50))
    assert [hits(1), hits(1)] == [0, 1]


def test_kernels_are_cached_without_a_writable_home_or_install(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # nothing can be made below a file, even by root
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert [hits(np.float32(1)), hits(np.float32(1))] == [0, 1]
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "file"))
    assert hits(np.float32(1)) == 0
