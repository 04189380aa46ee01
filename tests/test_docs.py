import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name", ["config", "api"])
def test_the_references_are_current(name):
    printed = subprocess.check_output([sys.executable, ROOT / f"docs/{name}_reference.py"])
    assert printed == (ROOT / f"docs/{name}.md").read_bytes()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(python|yaml)", page.read_text())],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, run_workflow):
    """Configs that need snapshots, downloads or minutes of CAMB are planned, the others run."""
    for language, text in re.findall(r"```(python|yaml)\n(.*?)```", page.read_text(), re.DOTALL):
        if named := re.match(r"# (\w+\.(?:py|yaml))\n", text):
            (tmp_path / named[1]).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        else:
            for name in re.findall(r"[\w/]+\.hdf5", text):
                (tmp_path / name).parent.mkdir(exist_ok=True)
                (tmp_path / name).touch()
            planned = [] if "likelihood: python" in text else ["--dry-run"]
            assert "write_report" in run_workflow(tmp_path, yaml.safe_load(text), *planned).stdout
