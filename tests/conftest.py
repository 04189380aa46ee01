import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

from cosmoloom.runtime.parallel import allowed_cores
from tests.stage_outputs import compare

ROOT = Path(__file__).parents[1]
LONGEST_FILES = "test_slurm.py", "test_demo.py", "test_docs.py"
"""These start first, so that no worker is left alone with one at the end."""

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and yardsticks that stands beside the checkout."""
    folder = Path(os.environ.get("COSMOLOOM_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip("needs the folder of real data: set COSMOLOOM_SHARED")
    return folder


@pytest.fixture(scope="session")
def run_workflow():
    """Run Snakemake on `config` in `folder`; `.stdout` of the result holds all that it printed."""

    def run(folder, config, *arguments, cores=2, check=True):
        (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        command = ["snakemake", *map(str, arguments), "--snakefile", ROOT / "Snakefile"]
        command += ["--configfile", "config.yaml", "--cores", str(cores)]
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0 or not check, done.stdout
        return done

    return run


def pytest_addoption(parser):
    parser.addoption(
        "--record", action="store_true", help="record what stages of new versions give"
    )


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the cluster's tests mostly wait."""
    return len(allowed_cores()) + 1


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)
    if config.option.record:
        items[:] = [item for item in items if "assert_as_recorded" in item.fixturenames]


@pytest.fixture(scope="session")
def assert_as_recorded(pytestconfig):
    """Hold a stage's files against those of its version; see stage_outputs.py."""
    return partial(compare, record=pytestconfig.option.record)
