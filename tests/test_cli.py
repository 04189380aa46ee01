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
    assert main(["init", str(tmp_path), "--job", "pairs"]) == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["cosmoloom.yaml", "slurm"]
    assert yaml.safe_load((tmp_path / "slurm/config.yaml").read_text())["executor"] == "slurm"
    (tmp_path / "cosmoloom.yaml").write_text("edited")
    (tmp_path / "mocks.yaml").symlink_to("elsewhere")
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "cosmoloom.yaml").read_text() == "edited"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("job", "result"),
    [
        ("mocks", "emulation/mock/galaxies.hdf5"),
        ("pairs", "emulation/model.h5"),
        ("cobaya", "constraints/lcdm/summary.json"),
        ("function", "constraints/decay/summary.json"),
    ],
)
def test_the_command_that_init_prints_plans_its_job(tmp_path, capsys, job, result):
    main(["init", str(tmp_path / "my jobs"), "--job", job])
    _, move, command, _ = capsys.readouterr().out.splitlines()
    typed = f"{move} && {command.partition('#')[0]} --dry-run"
    assert result in subprocess.check_output(typed, shell=True, text=True)


def test_configs_need_no_flag_and_each_flag_adds_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = "a.yaml paper --configfile c.yaml --configfile d.json -n b.yml"
    completed = snakemake_arguments(typed.split())
    files = completed[1].removeprefix("config_files=").split(",")
    assert files == [str(tmp_path / name) for name in ("a.yaml", "b.yml", "c.yaml", "d.json")]
    assert completed[-2:] == ["paper", "-n"]


def test_a_target_after_config_is_refused_by_name(capsys):
    assert main(["run", "--config", "seed=1", "paper"]) == 1
    assert "found paper; put that in front" in capsys.readouterr().err


@pytest.mark.parametrize("typed", ["", "run --help", "run a.yaml -h"])
def test_help_is_short(typed, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(typed.split())
    assert 10 < len(capsys.readouterr().out.splitlines()) < 30


@pytest.mark.parametrize("command", ["simulate", "haloes", "constrain"])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(command, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert main([command, "unread", "-o", str(tmp_path / "file/folder/out")]) == 1
    assert "cannot write" in caplog.text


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


def test_run_takes_tabs_and_names_that_snakemake_would_misread(tmp_path):
    names = ["007", "2024-13-45", "1.10", "no"]
    boxes = "".join(f"\t{name}:\n\t\tgenerate:\t{{}}\n" for name in names)
    text = f"simulations:\n{boxes}emulation: {{train: [no], predict: [{', '.join(names)}]}}"
    (tmp_path / "my config's.yaml").write_text(text)
    command = ["cosmoloom", "run", "--configfile", "my config's.yaml", "-C", "results=out", "-n"]
    plan = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert [name for name in names if f"out/emulation/{name}/predicted.hdf5" in plan] == names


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
