"""Run one workflow job: ``python -m cosmoloom.stages.jobs.runner RANKS LOG TASK FILES``."""

import inspect
import logging
import resource
import socket
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from cosmoloom.runtime.launch import run_on_ranks
from cosmoloom.runtime.parallel import World
from cosmoloom.stages.jobs.description import Files, Task
from cosmoloom.stages.jobs.receipts import provenance_of, write_receipt

logger = logging.getLogger("cosmoloom")


def _call_stage(stage: str, arguments: dict[str, Any], offered: dict[str, Any]) -> None:
    """Call a stage with `arguments` converted to its annotated types, and what else it takes."""
    module, _, name = stage.rpartition(".")
    function = getattr(import_module(f"cosmoloom.stages.{module}"), name)
    types, wanted = get_type_hints(function), inspect.signature(function).parameters
    function(
        **{key: TypeAdapter(types[key]).validate_python(value) for key, value in arguments.items()},
        **{key: value for key, value in offered.items() if key in wanted},
    )


def _usage() -> dict[str, Any]:
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {
        "host": socket.gethostname(),
        "cpu_seconds": round(sum(u.ru_utime + u.ru_stime for u in (own, children)), 3),
        "peak_mb": round(own.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)),
    }


def run_job(task: Task, files: Files, receipt: Path, world: World) -> None:
    start = time.monotonic()
    hosts = world.allgather(socket.gethostname())
    if world.size > 1:
        logger.info("%s: %d ranks on %s", task.stage, world.size, ", ".join(sorted(set(hosts))))
    provenance = {}
    if world.is_root:
        receipt.unlink(missing_ok=True)
        provenance = provenance_of(task, files)
    offered = {"world": world, "provenance": world.broadcast(provenance)}
    _call_stage(task.stage, files.named | task.settings, offered)
    ranks = world.allgather(_usage())
    if world.is_root:
        write_receipt(receipt, files, provenance, seconds=time.monotonic() - start, ranks=ranks)


def main(ranks: str, log: str, task: str, files: str) -> int:
    job = Task.model_validate_json(task), Files.model_validate_json(files)
    return run_on_ranks(int(ranks), partial(run_job, *job, Path(log).with_suffix(".json")))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
