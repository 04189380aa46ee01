"""The report, as a browser shows it."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from cosmoloom.report.emulation import snapshot_chapter
from cosmoloom.report.page import render

UNSEEN = "b <B> & c"
NAME = """<img src=x onerror="document.title='hit'"> & 'co'"""
PROBE = """<iframe src="page.html" width="360"></iframe><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = "PROBE" + encodeURIComponent(JSON.stringify({
    title: page.title,
    headings: all("h2").map(heading => heading.textContent),
    first: all("h1 + .verdict").map(verdict => verdict.innerText),
    pictures: all("img:not([loading])").map(image => image.naturalWidth),
    linked: all("img[loading]").map(image => image.getAttribute("src")),
    fetched: frames[0].performance.getEntriesByType("resource").length,
    width: page.documentElement.scrollWidth,
    height: page.documentElement.scrollHeight,
    text: page.body.innerText,
  }))
}</script>"""


def seen_on_a_phone(page, folder):
    browser = shutil.which("chromium") or pytest.skip("needs Chromium")
    (folder / "page.html").write_text(page)
    (folder / "probe.html").write_text(PROBE)
    options = "--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom"
    command = [browser, *options.split(), "--disable-component-update", f"--user-data-dir={folder}"]
    command += ["--allow-file-access-from-files"] + ["--no-sandbox"] * (os.geteuid() == 0)
    command += [(folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(unquote(re.search(r"PROBE([^<]+)", dom)[1]))
    assert seen["width"] <= 360
    assert seen["fetched"] == 0
    assert min(seen["pictures"]) > 500
    return seen


def test_verdicts_come_first_and_every_picture_is_inside(finished, tmp_path):
    seen = seen_on_a_phone((finished.results / "report.html").read_text(), tmp_path)
    assert seen["first"][0].startswith(f"Emulation: {UNSEEN}")
    assert {f"Emulation: {UNSEEN}", "Constraints: sky"} <= set(seen["headings"])
    assert len(seen["pictures"]) == len(list(finished.results.glob("figures/*.png")))
    assert "Reference (built-in solver)" in seen["text"]


def test_200_boxes_make_a_short_page_on_which_names_are_text(finished, tmp_path):
    scores = finished.results / "emulation" / UNSEEN / "scores.json"
    pictures = sorted(finished.results.glob("figures/emulation_*.png"))
    chapters = [
        snapshot_chapter(NAME if i == 150 else f"box {i}", scores, pictures)._replace(
            doubtful=i == 150
        )
        for i in range(200)
    ]
    page = render("Many", chapters, appendix=[], folder=finished.results)
    seen = seen_on_a_phone(page, tmp_path)
    assert seen["title"] == "Many"
    assert f"200 results, 1 in doubt ({NAME})" in seen["first"][0]
    assert seen["headings"] == ["Emulation: all 200", f"Emulation: {NAME}"]
    assert seen["height"] < 6000
    assert len(page) < 1e7
    assert {finished.results / unquote(link) for link in seen["linked"]} == set(pictures)
