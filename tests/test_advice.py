"""Messages and the manual name only flags and keys that exist."""

import ast
import re
from pathlib import Path

from snakemake.cli import get_argument_parser

from cosmoloom.config.settings import Settings
from cosmoloom.runtime.mistakes import sections_within

ROOT = Path(__file__).parents[1]
OTHER_PROGRAMS = {"--mpi", "--kill-on-bad-exit", "--states", "--name", "--packages-path", "--time"}
SECTIONS = "emulation|simulations|constraints|catalogues|comparisons|paper|generate"
FILE_ENDINGS = {"md", "py", "smk", "html", "txt", "yaml", "png"}


def texts(module):
    """Its strings. Each stands alone, with NAME for whatever is filled in."""
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(p.value if isinstance(p, ast.Constant) else "NAME" for p in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


SENTENCES = [text for file in ROOT.glob("src/**/*.py") for text in texts(file) if " " in text]


def test_every_flag_exists():
    ours = {text for text in texts(ROOT / "src/cosmoloom/cli.py") if text.startswith("--")}
    known = ours | OTHER_PROGRAMS | set(get_argument_parser()._option_string_actions)
    named = {flag for text in SENTENCES for flag in re.findall(r"(?<![\w-])--[a-z][\w-]+", text)}
    assert "--configfile" in named
    assert named - known == set()


def test_every_key_exists():
    known = {key for section in sections_within(Settings) for key in section.model_fields}
    manual = [page.read_text() for page in ROOT.glob("docs/*.md") if page.stem != "architecture"]
    pattern = rf"(?<![\w./])(?:{SECTIONS})(?:\.\w+)+"
    named = {key for text in SENTENCES + manual for key in re.findall(pattern, text)}
    assert "emulation.method" in named
    assert {key for key in named if set(key.split(".")) - known - FILE_ENDINGS - {"NAME"}} == set()
