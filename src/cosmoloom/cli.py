"""The ``cosmoloom`` command."""

import argparse
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cosmoloom import __version__
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.launch import launched_ranks, run_on_ranks
from cosmoloom.runtime.parallel import LAUNCH_ADVICE, World
from cosmoloom.runtime.progress import waiting

PIPELINE = Path(__file__).parent / "pipeline"
PLACEMENT_FLAGS = "--cores", "-c", "--jobs", "-j", "--executor", "-e"
YAML_FLAGS = "--workflow-profile", "--report-metadata"
STARTERS = {
    "mocks": ("mock catalogues from a cosmology", "mocks.yaml"),
    "pairs": ("a model of your own cheap and exact runs", "cosmoloom.yaml"),
    "cobaya": ("constraints from a Cobaya input", "cobaya.yaml", "lcdm.yaml"),
    "function": ("constraints from a Python function", "function.yaml", "decay.py"),
}
"""Each job of ``init``: its purpose, its config, and the files that this names."""
TEMPLATES = {
    "cosmoloom.yaml": "config/own_simulations.yaml",
    "slurm/config.yaml": "profiles/slurm/config.yaml",
}
"""Those that do not lie in ``config/starters``."""


def snakemake_arguments(arguments: Sequence[str]) -> list[str]:
    """Complete a user's Snakemake arguments with the packaged workflow, and all cores by default.

    ``--profile slurm`` means the working directory's ``slurm`` folder, or else the packaged one.
    Config files are only named to the workflow, whose reader takes more than Snakemake's does.
    One named ``*.yaml`` needs no ``--configfile``.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", action="append", default=[])
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    given, others = parser.parse_known_args(arguments)
    if stray := [word for word in given.config if "=" not in word]:
        raise InputError(f"--config takes KEY=VALUE, and found {stray[0]}; put that in front of it")
    configs = [
        word
        for flag, word in pairwise(["", *others])
        if re.match(r"[^-].*\.ya?ml$", word) and flag not in YAML_FLAGS
    ]
    others = [word for word in others if word not in configs]

    completed = ["--snakefile", str((PIPELINE / "Snakefile").resolve())]
    for profile in given.profile:
        is_packaged = profile == "slurm" and not Path(profile).is_dir()
        completed += ["--profile", str(PIPELINE / "profiles/slurm") if is_packaged else profile]
    if not given.profile and not any(word.startswith(PLACEMENT_FLAGS) for word in others):
        completed = ["--cores", "all", *completed]
    if configs := configs + given.configfile:
        # Percent-encoded, to pass unharmed through the shells that start a cluster's jobs.
        files = (quote(str(Path(file).absolute())) for file in configs)
        given.config.append(f"config_files={','.join(files)}")
    if given.config:
        completed = ["--config", *given.config, *completed]
    return completed + others


def run(arguments: list[str]) -> int:
    """Run the workflow behind a short display, or with ``--verbose`` as Snakemake shows it."""
    from cosmoloom.stages.jobs.watching import run_watched

    if (n_copies := launched_ranks()) > 1:
        raise InputError(
            f"The launcher started {n_copies} copies of 'cosmoloom run', which starts its own "
            "jobs and ranks; run it once, without mpiexec or srun."
        )
    if "--verbose" in arguments:
        arguments.remove("--verbose")  # a second one reaches Snakemake, for its debugging output
        command = [sys.executable, "-m", "snakemake", *snakemake_arguments(arguments)]
        os.execv(sys.executable, command)
    return run_watched(snakemake_arguments(arguments))


def initialise(options: argparse.Namespace, world: World) -> None:
    if not world.is_root:
        return
    starters = [STARTERS[job] for job in options.job or STARTERS]
    for name in [*(name for _, *names in starters for name in names), "slurm/config.yaml"]:
        path, template = options.folder / name, TEMPLATES.get(name, f"config/starters/{name}")
        if os.path.lexists(path):
            print(f"Kept {path}, which exists.")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes((PIPELINE / template).read_bytes())
    print("These run as they stand. Try one, then edit it:")
    if not options.folder.samefile("."):
        print(f"  cd {shlex.quote(str(options.folder))}")
    for purpose, config, *_ in starters:
        print(f"  cosmoloom run {config:16}# {purpose}")
    print("On a cluster, edit slurm/config.yaml and add --profile slurm.")


def predict(options: argparse.Namespace, world: World) -> None:
    from cosmoloom.emulation.predicting import predict_file

    files = options.model, options.snapshot, options.output
    unit, keywords = options.output_length_unit, _reader_keywords(options)
    predict_file(*files, world, output_length_unit=unit, rewind=options.rewind, **keywords)
    if world.is_root:
        print(f"Wrote {options.output}.")


def simulate(options: argparse.Namespace, world: World) -> None:
    from cosmoloom.emulation.settings import Method
    from cosmoloom.emulation.simulation import simulate_file

    method = Method.of(
        accuracy=options.accuracy, corrected=not options.uncorrected, fluid=options.fluid
    )
    written = simulate_file(
        *(options.initial, options.redshifts or [0.0], options.output, method, world),
        checkpoint_seconds=options.checkpoint_seconds,
        output_length_unit=options.output_length_unit,
        **_reader_keywords(options),
    )
    if world.is_root:
        print(f"Wrote {', '.join(map(str, written))}: {method.label}.")


def haloes(options: argparse.Namespace, world: World) -> None:
    from cosmoloom.catalogues.finding import find_in_file

    names = "linking_length", "min_members", "member_ids"
    search = {name: value for name in names if (value := getattr(options, name)) is not None}
    summary = find_in_file(
        options.snapshot, options.output, world, search, _reader_keywords(options)
    )
    if world.is_root:
        print(f"{summary}\nWrote {options.output}.")


def _cosmology(text: str) -> dict[str, str]:
    """Split ``planck18,w=-0.9`` or ``omega_m=0.3 h=0.7`` into a config's keys and values."""
    stated: dict[str, str] = {}
    for entry in re.sub(r"\s*[=:]\s*", "=", text).strip("{} ").replace(",", " ").split():
        key, value = entry.split("=", 1) if "=" in entry else ("name", entry)
        if key in stated:
            raise argparse.ArgumentTypeError(f"found {key} twice; expected each key once")
        stated[key] = value
    return stated


def _add_reader_flags(command: argparse.ArgumentParser, redshift: str = "--redshift") -> None:
    lacking = command.add_argument_group("what the snapshot's file does not record")
    lacking.add_argument("--length-unit", "--length_unit", help="such as Mpc/h or kpc/h")
    lacking.add_argument("--box-size", "--box_size", type=float, help="in Mpc/h")
    lacking.add_argument(redshift, dest="redshift", type=float, metavar="Z")
    lacking.add_argument(
        "--cosmology", type=_cosmology, help="such as planck18, or omega_m=0.31,h=0.68"
    )


def _reader_keywords(options: argparse.Namespace) -> dict[str, Any]:
    names = "length_unit", "box_size", "redshift", "cosmology"
    return {name: getattr(options, name) for name in names}


def constrain(options: argparse.Namespace, world: World) -> None:
    from cosmoloom.stages.constrain_command import constrain_input

    keys = "seed", "max_evaluations", "time_limit", "batch_size", "launcher", "feldman_cousins"
    given = {key: value for key in keys if (value := getattr(options, key)) is not None}
    constrain_input(options.input, options.output, world, **given)


def _describe_run(command: argparse.ArgumentParser) -> None:
    """Only for its help: Snakemake parses these."""
    add = command.add_argument
    add("configs", nargs="*", metavar="CONFIG.yaml", help="each adds to the last; or --configfile")
    add("targets", nargs="*", metavar="TARGET", help="a file of the results, or 'paper'")
    add("-n", "--dry-run", action="store_true", help="only say what would run, and why")
    add("-c", "--cores", metavar="N", help="default: all")
    add("--profile", metavar="slurm", help="on a cluster, as set in slurm/config.yaml")
    add("--config", nargs="+", metavar="KEY=VALUE", help="such as results=elsewhere or seed=2")
    add("--verbose", action="store_true", help="show Snakemake's own output")
    command.epilog = "Any other argument is Snakemake's; '--verbose --help' lists those."


def _add_simulate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("initial", type=Path, help="initial conditions, in any format that Cosmoloom reads")
    add(
        "--redshift",
        dest="redshifts",
        type=float,
        nargs="+",
        action="extend",
        metavar="Z",
        help="of the output (default: 0); with several, each goes to a folder such as z0.5/",
    )
    add("-o", "--output", type=Path, required=True, help="GADGET HDF5 to write")
    add(
        "--accuracy",
        choices=["fast", "reference"],
        default="fast",
        help="reference is the solver at its best, uncorrected",
    )
    add("--uncorrected", action="store_true", help="leave the fast run to the solver alone")
    add(
        "--fluid",
        action=argparse.BooleanOptionalAction,
        help="grow linear waves as in a fluid, not as an N-body code does on the initial lattice "
        "(default: for generated boxes, and spacings above 5 Mpc/h)",
    )
    add(
        "--checkpoint-seconds",
        type=float,
        metavar="S",
        help="between checkpoints, from which the same command resumes (default: as often as "
        "costs 3%% of the run)",
    )
    _add_output_unit(command, default="Mpc/h")
    _add_reader_flags(command, redshift="--initial-redshift")
    command.set_defaults(action=simulate)


def _add_output_unit(command: argparse.ArgumentParser, default: str | None = None) -> None:
    command.add_argument(
        "--output-length-unit",
        choices=["Mpc/h", "kpc/h"],
        default=default,
        help="Rockstar and Pylians assume kpc/h",
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cosmoloom",
        description="Mocks that pass for N-body, and constraints from few calls of the theory.",
        epilog="To begin, try 'cosmoloom run' for the demo, or 'cosmoloom init'.",
    )
    parser.add_argument("--version", action="version", version=f"cosmoloom {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _describe_run(commands.add_parser("run", help="run the workflow; without a config, the demo"))

    command = commands.add_parser("init", help="write a config for each main job, to edit")
    command.add_argument("--job", action="append", choices=STARTERS, help="only for this one")
    command.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")
    command.set_defaults(action=initialise)

    _add_simulate(commands.add_parser("simulate", help="evolve initial conditions, also under MPI"))

    command = commands.add_parser(
        "predict", help="turn one snapshot into one that passes for N-body"
    )
    command.add_argument("model", type=Path, help="model.h5 from a run of the workflow")
    command.add_argument("snapshot", type=Path, help="of the kind that the model was trained on")
    command.add_argument("-o", "--output", type=Path, required=True, help="GADGET HDF5 to write")
    command.add_argument(
        "--rewind",
        action=argparse.BooleanOptionalAction,
        help="evolve the initial conditions behind 2LPT; default: up to 200^3 particles",
    )
    _add_output_unit(command)
    _add_reader_flags(command)
    command.set_defaults(action=predict)

    command = commands.add_parser(
        "constrain", help="give the intervals and the posterior of a Cobaya input"
    )
    command.add_argument("input", type=Path, help="Cobaya's YAML file")
    command.add_argument("-o", "--output", type=Path, required=True, help="folder of results")
    command.add_argument("--seed", type=int, help="default: 0")
    command.add_argument("--max-evaluations", type=int, help="most calls of the theory code")
    command.add_argument("--time-limit", type=float, help="seconds after which no call starts")
    command.add_argument("--batch-size", type=int, help="calls made side by side; default: 4")
    command.add_argument("--launcher", help="starts a job for each call of a batch: 'srun -t 120'")
    command.add_argument(
        "--feldman-cousins", nargs="+", metavar="NAME", help="beside those near a physical wall"
    )
    command.set_defaults(action=constrain)

    command = commands.add_parser(
        "haloes", aliases=["halos"], help="find a snapshot's friends-of-friends haloes"
    )
    command.add_argument("snapshot", type=Path, help="in any format that Cosmoloom reads")
    command.add_argument(
        "-o", "--output", type=Path, required=True, help="GADGET-4 group catalogue to write"
    )
    command.add_argument("--linking-length", type=float, help="in particle spacings; default: 0.2")
    command.add_argument("--min-members", type=int, help="of the smallest halo; default: 20")
    command.add_argument("--member-ids", action="store_true", help="list each halo's particles")
    _add_reader_flags(command)
    command.set_defaults(action=haloes)
    return parser


def _require_writable(output: Path) -> None:
    """Before the work, which would else be lost."""
    folder = next(path for path in (output, *output.absolute().parents) if path.is_dir())
    blocked = [path for path in output.parents if path.is_file()]
    try:
        tempfile.TemporaryFile(dir=[*blocked, folder][0]).close()
    except OSError as error:
        raise InputError(f"cannot write {output} ({error.strerror}); give -o another") from None


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    asks_for_help = {"-h", "--help"} & {*arguments} and "--verbose" not in arguments
    if arguments[:1] == ["run"] and not asks_for_help:
        try:
            return run(arguments[1:])
        except (InputError, OSError, KeyboardInterrupt) as error:
            print(f"Error: {str(error) or type(error).__name__}", file=sys.stderr)
            return 1
    options = _parser().parse_args(arguments or ["--help"])

    def act(world: World) -> None:
        if len(set(world.allgather(tuple(arguments)))) > 1:
            raise InputError(
                f"The ranks of one command were given different arguments. {LAUNCH_ADVICE}"
            )
        if "output" in options:
            _require_writable(options.output)
        with waiting(f"cosmoloom {arguments[0]}") if "output" in options else nullcontext():
            options.action(options, world)

    return run_on_ranks(None, act)
