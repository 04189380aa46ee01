import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PIPELINE = "Snakefile", "workflow", "config", "profiles"


def test_a_wheel_holds_the_workflow_the_templates_and_the_shipped_model(tmp_path):
    copy = tmp_path / "copy"
    for name in "src", *PIPELINE[1:]:
        built = shutil.ignore_patterns("__pycache__", "*.egg-info", ".*")
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=built)
    for name in "Snakefile", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, copy)
    files = {file.relative_to(copy) for file in copy.rglob("*") if file.is_file()}
    expected = {file.relative_to("src") for file in files if file.parts[0] == "src"}
    expected |= {"cosmoloom/pipeline" / file for file in files if file.parts[0] in PIPELINE}

    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", copy]
    subprocess.run(command, cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected - set(map(Path, wheel.namelist())) == set()
