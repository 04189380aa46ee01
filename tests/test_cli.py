import subprocess
import sys

import pytest
import yaml

import cosmoloom
from cosmoloom.cli import PIPELINE, main, snakemake_arguments


def test_help_loads_no_numerical_library():
    code = "import sys, cosmoloom.cli; print({'numpy', 'pydantic', 'snakemake'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", cosmoloom.__all__)
def test_public_names_load(name):
    assert getattr(cosmoloom, name).__name__ == name


def test_init_writes_files_to_edit_and_keeps_edits(tmp_path):
    assert main(["init", str(tmp_path)]) == 0
    assert yaml.safe_load((tmp_path / "slurm/config.yaml").read_text())["executor"] == "slurm"
    (tmp_path / "cosmoloom.yaml").write_text("edited")
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "cosmoloom.yaml").read_text() == "edited"


def test_run_takes_all_cores_unless_told_otherwise():
    assert snakemake_arguments(["paper"])[:2] == ["--cores", "all"]
    for told in ["-c1"], ["--cores", "3"], ["--profile", "mine"]:
        assert "all" not in snakemake_arguments(told)


def test_the_packaged_profile_gives_way_to_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    packaged = str(PIPELINE / "profiles/slurm")
    assert snakemake_arguments(["--profile", "slurm"])[-1] == packaged
    assert snakemake_arguments(["--profile=slurm"])[-1] == packaged
    (tmp_path / "slurm").mkdir()
    assert snakemake_arguments(["--profile", "slurm"])[-1] == "slurm"


def test_run_takes_a_config_indented_with_tabs(tmp_path):
    (tmp_path / "my config's.yaml").write_text("simulations:\n\ttabbed:\n\t\tgenerate:\t{}\n")
    command = ["cosmoloom", "run", "--configfile", "my config's.yaml", "--dry-run"]
    assert "simulation=tabbed" in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "does not exist"), (b"seed: 1\nx: y: z", "line 2"), ("a: 1".encode("utf-16"), "UTF-8")],
)
def test_run_names_what_is_wrong_with_a_config_file(tmp_path, capsys, content, cause):
    if content:
        (tmp_path / "config.yaml").write_bytes(content)
    assert main(["run", "--configfile", str(tmp_path / "config.yaml")]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"emulaton": {}}, "did you mean 'emulation'?"), ({"seed": 3}, "found nothing to do")],
)
def test_a_mistake_in_the_config_ends_in_one_line(tmp_path, run_workflow, config, cause):
    done = run_workflow(tmp_path, config, check=False)
    assert done.returncode == 1
    assert cause in done.stdout.splitlines()[-1]
    assert "Traceback" not in done.stdout
    assert not (tmp_path / "results").exists()
