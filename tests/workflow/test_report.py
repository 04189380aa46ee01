import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

NAME = """<img src=x onerror="document.title='hit'"> & 'co'"""
PROBE = """<script>
onload = () => document.body.textContent = "PROBE" + encodeURIComponent(JSON.stringify({
    title: document.title,
    headings: [...document.querySelectorAll("h2")].map(h => h.textContent),
    first: document.querySelector("h1 + *").className,
    pictures: [...document.images].map(image => image.naturalWidth),
    fetched: performance.getEntriesByType("resource").length,
    text: document.body.innerText,
}))</script>"""


def seen_by_browser(page, folder):
    browser = shutil.which("chromium") or pytest.skip("needs Chromium")
    (folder / "page.html").write_text(page.read_text() + PROBE)
    options = "--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom"
    command = [browser, *options.split(), "--disable-component-update", f"--user-data-dir={folder}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [(folder / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(unquote(re.search(r"PROBE([^<]+)", dom)[1]))


def test_a_browser_shows_verdicts_first_every_picture_and_names_as_text(run, tmp_path):
    run.config["constraints"][NAME] = run.config["constraints"].pop("sky") | {"max_evaluations": 20}
    run()
    seen = seen_by_browser(run.results / "report.html", tmp_path)
    assert seen["title"] == "Cosmoloom report"
    assert seen["first"] == "verdict"
    assert seen["headings"] == [
        "Emulation: b <B> & c",
        "Held-out check of the model trained on a",
        f"Constraints: {NAME}",
    ]
    assert len(seen["pictures"]) == 4
    assert min(seen["pictures"]) > 500
    assert seen["fetched"] == 0
    assert "hit its budget of 20 calls" in seen["text"]
    assert "Reference (built-in solver)" in seen["text"]
