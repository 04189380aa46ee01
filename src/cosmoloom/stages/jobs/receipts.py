"""The receipt that each finished job leaves beside its log.

Receipts give the report its times and later jobs their provenance. They also reveal results that
were truncated or lost a part, which Snakemake cannot see.
"""

import shutil
from pathlib import Path
from typing import Any

from cosmoloom import __version__
from cosmoloom.runtime.files import describe_file, read_json, write_json
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.snapshots.locating import parts_folder
from cosmoloom.stages.jobs.description import Files, Task

RECEIPT = Format("cosmoloom receipt", 1)


def read_receipts(results: Path) -> dict[str, dict[str, Any]]:
    """The receipts of all finished jobs, by the name of the job's log."""
    logs, receipts = results / "logs", {}
    for path in sorted(logs.rglob("[!.]*.json")):
        try:
            receipt = read_json(path)
        except ValueError:  # itself truncated: the job counts as unaccounted for
            continue
        RECEIPT.check(receipt, path)
        receipts[path.relative_to(logs).as_posix().removesuffix(".json")] = receipt
    return receipts


def provenance_of(task: Task, files: Files) -> Provenance:
    """What makes this job's results, traced back through earlier jobs to the user's own files."""
    makers = {
        files.results / output: (job, receipt["provenance"])
        for job, receipt in read_receipts(files.results).items()
        for output in receipt["outputs"]
    }
    inputs: dict[str, Any] = {}
    upstream: dict[str, Any] = {}
    for path in files.inputs:
        if path in makers:
            job, made = makers[path]
            inputs |= made["inputs"]
            upstream |= made["upstream"] | {job: made["settings"]}
        else:
            inputs[str(path)] = describe_file(path)
    record = {"version": __version__, **task.model_dump(), "seed": files.seed}
    return record | {"inputs": inputs, "upstream": upstream}


def _places(output: Path) -> tuple[Path, Path]:
    """An output, and the folder that holds its parts if it is stored in several files."""
    return output, parts_folder(output)


def write_receipt(
    path: Path, files: Files, provenance: Provenance, *, seconds: float, ranks: list[dict[str, Any]]
) -> None:
    sizes = {
        str(file.relative_to(files.results)): file.stat().st_size
        for output in files.outputs
        for place in _places(output)
        for file in ([place] if place.is_file() else sorted(place.rglob("[!.]*")))
        if file.is_file()
    }
    outputs = [str(output.relative_to(files.results)) for output in files.outputs]
    cost = {"seconds": round(seconds, 3), "ranks": ranks}
    written = {"outputs": outputs, "bytes": sizes, "provenance": provenance}
    write_json(path, RECEIPT.tag() | cost | written)


def damaged_outputs(results: Path) -> list[Path]:
    """Outputs that still exist, but are shorter than their job left them or lack a part."""
    damaged = set()
    for receipt in read_receipts(results).values():
        for name, size in receipt["bytes"].items():
            file = results / name
            if not file.is_file() or file.stat().st_size < size:
                outputs = (results / output for output in receipt["outputs"])
                damaged |= {o for o in outputs if any(map(file.is_relative_to, _places(o)))}
    return sorted(output for output in damaged if output.exists())


def discard(output: Path) -> None:
    if output.is_dir():
        shutil.rmtree(output)
    else:
        output.unlink()
