"""Each main job in Python, as a command, on its first run, and in the workflow, in CPU seconds."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import cosmoloom
from benchmarks.timing import best_time, print_table
from cosmoloom.runtime.usage import cpu_seconds

SIDES, SPACING = (32, 96), 1.5
timed = partial(best_time, repeats=1, clock=cpu_seconds)


def command(typed: str, **environment: str) -> float:
    words = [sys.executable, "-m", "cosmoloom", *typed.split()]
    options = {"env": os.environ | environment, "check": True, "capture_output": True}
    return timed(lambda: subprocess.run(words, **options))


def first_run(typed: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return command(typed, NUMBA_CACHE_DIR=empty, XDG_CACHE_HOME=empty)


def workflow(config: dict[str, object], target: str) -> float:
    Path("config.yaml").write_text(json.dumps(config))
    return command(f"run config.yaml {config['results']}/{target} --cores 1")


def initial(side: int, seed: int) -> str:
    box = cosmoloom.generate(side, SPACING * side, "planck15", seed=seed)
    cosmoloom.write_snapshot(path := f"initial_{side}_{seed}.hdf5", box)
    return path


def simulate(path: str) -> None:
    cosmoloom.write_snapshot("box.hdf5", cosmoloom.simulate(cosmoloom.read_snapshot(path), 0))


def haloes(_: str) -> None:
    cosmoloom.find_haloes("box.hdf5").write("haloes.hdf5")


def predict(path: str) -> None:
    model, snapshot = cosmoloom.load_model("model.h5"), cosmoloom.read_snapshot(path)
    cosmoloom.write_snapshot("predicted.hdf5", cosmoloom.predict(model, snapshot))


def boxes() -> Iterator[tuple[object, ...]]:
    simulate(training := initial(SIDES[0], seed=1))
    cosmoloom.train([(training, "box.hdf5")]).save("model.h5")
    for side in SIDES:
        path, is_small = initial(side, seed=2), side == SIDES[0]
        config = {"simulations": {"a": {"initial": path}}, "catalogues": {"haloes": True}}
        shipped = config | {"results": f"shipped_{side}"}
        own = config | {"results": f"own_{side}", "emulation": {"model": "model.h5"}}
        jobs: list[tuple[Callable[[str], None], str, dict[str, object], str]] = [
            (simulate, path, shipped, "predicted"),
            (haloes, "box.hdf5", shipped, "haloes"),
            (predict, f"model.h5 {path}", own, "predicted"),
        ]
        for job, inputs, settings, result in jobs:
            typed = f"{job.__name__} {inputs} -o {job.__name__}_command.hdf5"
            if is_small:  # so that all is imported and compiled
                job(path), command(typed)
            yield (
                f"`{job.__name__}`, {side}³",
                timed(partial(job, path)),
                command(typed),
                first_run(typed) if is_small else "",
                workflow(settings, f"emulation/a/{result}.hdf5"),
            )


def constraints() -> Iterator[tuple[object, ...]]:
    """The starters of ``cosmoloom init``. In Python nothing is drawn; a function stores nothing."""
    import cobaya
    from cobaya.yaml import yaml_load_file

    command("init")
    residuals = runpy.run_path("decay.py")["residuals"]

    def function() -> None:
        cosmoloom.map_region(lambda x: residuals(*x), [[0, 10], [0, 5]]).log_evidence()

    def sampler() -> None:
        search = {"sampler": {"cosmoloom.constraints.cobaya_sampler.Search": None}, "debug": 40}
        cobaya.run(yaml_load_file("lcdm.yaml") | search)

    yield "A function", timed(function, repeats=2), "", "", command("run function.yaml -c1")
    constrain = "constrain lcdm.yaml -o "
    by_command = command(constrain + "a"), first_run(constrain + "b")
    yield "A Cobaya input", timed(sampler, repeats=2), *by_command, command("run cobaya.yaml -c1")


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print_table(
            "From file to file on one thread, in CPU seconds",
            ["", "Python, a second call", "Command", "Its first run", "Workflow"],
            (row for rows in (boxes, constraints) for row in rows()),
        )


if __name__ == "__main__":
    main()
