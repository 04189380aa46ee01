"""Run one workflow job: ``python -m cosmoloom.stages.jobs.runner RANKS LOG``.

The job's `Task` and `Files` stand in a file beside the log, for they can outgrow a command line.
"""

import logging
import socket
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from cosmoloom.runtime.launch import run_on_ranks
from cosmoloom.runtime.parallel import World
from cosmoloom.runtime.usage import cpu_seconds, peak_megabytes
from cosmoloom.stages.jobs.description import WARNING, Files, Task, call_by_name, fingerprint
from cosmoloom.stages.jobs.receipts import (
    describe_outputs,
    receipt_path,
    trace_inputs,
    write_receipt,
)

logger = logging.getLogger("cosmoloom")


def _usage(cpu_before: float) -> dict[str, Any]:
    return {
        "host": socket.gethostname(),
        "cpu_seconds": round(cpu_seconds() - cpu_before, 3),
        "peak_mb": round(peak_megabytes()),
    }


def run_job(log: Path, world: World, *, shares_process: bool = False) -> None:
    start, cpu_before = time.monotonic(), cpu_seconds() * shares_process
    # Only the root reads files here: on a network file system the others may see them late.
    order = Path(f"{log}.job")
    task_json, files_json = world.broadcast(
        order.read_bytes().splitlines() if world.is_root else []
    )
    task, files = Task.model_validate_json(task_json), Files.model_validate_json(files_json)
    hosts = world.allgather(socket.gethostname())
    if world.size > 1:
        logger.info("# %s: %d ranks on %s", task.stage, world.size, ", ".join(sorted(set(hosts))))
    if world.is_root:
        order.unlink()
        receipt_path(log).unlink(missing_ok=True)
    digests, provenance = trace_inputs(task, files) if world.is_root else ([], {})
    offered = {"world": world, "provenance": world.broadcast(provenance)}
    tended = call_by_name(f"cosmoloom.stages.{task.stage}", files.named | task.settings, **offered)
    outputs = describe_outputs(files, tended or [], world)
    ranks = world.allgather(_usage(cpu_before))
    if world.is_root:
        write_receipt(
            log,
            seconds=round(time.monotonic() - start, 3),
            ranks=ranks,
            task=fingerprint(task_json.decode(), files.results),
            inputs=digests,
            outputs=outputs,
            provenance=provenance,
        )


class _MarkingWarnings(logging.Formatter):
    """The display of a run picks these lines out of the log."""

    def format(self, record: logging.LogRecord) -> str:
        return WARNING * (record.levelno == logging.WARNING) + super().format(record)


if __name__ == "__main__":
    handler = logging.StreamHandler()
    handler.setFormatter(_MarkingWarnings())
    logging.basicConfig(handlers=[handler])
    sys.exit(run_on_ranks(int(sys.argv[1]), partial(run_job, Path(sys.argv[2]))))
