import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from cosmoloom.likelihoods.cmb.download import download
from cosmoloom.likelihoods.cmb.published import WMAP7_SPECTRUM, PublishedFile
from cosmoloom.runtime.errors import InputError

CONTENT = b"2 200.8669\n"
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder served over HTTP on this machine."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield SimpleNamespace(folder=folder, url=f"http://127.0.0.1:{http.server_port}")
        http.shutdown()


def test_a_file_with_the_right_checksum_is_kept(server, tmp_path):
    (server.folder / "spectrum.txt").write_bytes(CONTENT)
    download(PublishedFile(server.url, CHECKSUM), tmp_path / "data/spectrum.txt")
    assert (tmp_path / "data/spectrum.txt").read_bytes() == CONTENT


@pytest.mark.parametrize(("served", "cause"), [(None, "404"), (CONTENT[:-1], "SHA-256")])
def test_a_failure_leaves_nothing_and_says_which_file_to_put_where(server, tmp_path, served, cause):
    if served:
        (server.folder / "spectrum.txt").write_bytes(served)
    target = tmp_path / "data/spectrum.txt"
    with pytest.raises(InputError, match=cause) as refusal:
        download(PublishedFile(f"{server.url}/official", CHECKSUM), target, mirror=server.url)
    assert f"Get {server.url}/official/spectrum.txt another way and put it at {target}" in str(
        refusal.value
    )
    assert not list(target.parent.iterdir())


def test_the_workflow_accepts_a_file_put_where_it_said(server, shared, run_workflow, tmp_path):
    config = {"constraints": {"wmap": {"likelihood": "wmap7_tt", "mirror": server.url}}}
    published = shared / "data/cmb/wmap7" / WMAP7_SPECTRUM
    target = tmp_path / "results/data/wmap7_tt" / WMAP7_SPECTRUM
    only_download = "--until", "download_data"

    failed = run_workflow(tmp_path, config, *only_download, check=False)
    assert failed.returncode != 0
    assert f"put it at {target}" in failed.stdout

    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(published.read_bytes())
    plan = run_workflow(tmp_path, config, "--dry-run").stdout
    assert "rule map_constraint" in plan
    assert "rule download_data" not in plan

    target.rename(server.folder / WMAP7_SPECTRUM)
    run_workflow(tmp_path, config, *only_download)
    assert target.read_bytes() == published.read_bytes()
