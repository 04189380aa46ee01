"""The receipt that each finished job leaves beside its log.

It says what the job computed, from what, and what it wrote. Reruns rest on that, and so does the
right to replace a file. Receipts also give the report its times and later jobs their provenance.
"""

import time
from collections import ChainMap
from functools import cache
from pathlib import Path
from typing import Any

from cosmoloom import __version__
from cosmoloom.runtime.files import describe_file, read_json, write_json
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.parallel import World
from cosmoloom.stages.jobs.contents import Contents, contents, digest, files_of, is_text, joined
from cosmoloom.stages.jobs.description import Files, Task

RECEIPT = Format("cosmoloom receipt", 2)

Receipt = dict[str, Any]


def receipt_path(log: Path) -> Path:
    return log.with_suffix(".json")


def job_name(log: Path, results: Path) -> str:
    """Such as ``map_constraint/planck``."""
    return str(log).removeprefix(f"{results / 'logs'}/").rpartition(".")[0]


def read_receipt(path: Path) -> Receipt | None:
    """None if the file is missing, damaged or something else."""
    try:
        receipt = read_json(path)
    except (OSError, ValueError):
        return None
    if not isinstance(receipt, dict) or receipt.get("format") != RECEIPT.name:
        return None
    RECEIPT.check(receipt, path)
    return receipt


def read_receipts(results: Path) -> dict[str, Receipt]:
    """The receipts of all finished jobs by the job's name, the latest last."""
    found = {job_name(path, results): read_receipt(path) for path in results.glob("logs/**/*.json")}
    receipts = [(name, receipt) for name, receipt in found.items() if receipt]
    return dict(sorted(receipts, key=lambda item: (item[1].get("finished", 0), item[0])))


def written_files(receipt: Receipt | None, output: Path, results: Path) -> dict[Path, Contents]:
    """What the job left at `output`. Receipts of version 1 do not say."""
    if not receipt or receipt["format_version"] < 2:
        return {}
    files = receipt["outputs"].get(str(output.relative_to(results)), {})
    return {results / name: written for name, written in files.items()}


def input_digest(path: Path, maker: Receipt | None, results: Path) -> str:
    """What an input holds. Its `maker` answers for one that is not text, or is gone."""
    if maker and not (is_text(path) and path.exists()):
        return joined(file["digest"] for file in written_files(maker, path, results).values())
    return joined(map(digest, files_of(path)))


def trace_inputs(task: Task, files: Files) -> tuple[list[str], Provenance]:
    """The inputs' digests, and what makes this job's results, back to the user's own files."""
    receipt_of = cache(lambda log: log and read_receipt(receipt_path(log)))
    digests = []
    inputs: dict[str, Any] = {}
    upstream: dict[str, Any] = {}
    for path in files.inputs:
        maker = receipt_of(files.makers.get(path))
        digests.append(input_digest(path, maker, files.results))
        if maker:
            made = maker["provenance"]
            inputs |= made["inputs"]
            upstream |= made["upstream"]
            upstream[job_name(files.makers[path], files.results)] = made["settings"]
        else:
            inputs[str(path)] = describe_file(path)
    record = {"version": __version__, **task.model_dump(), "seed": files.seed}
    return digests, record | {"inputs": inputs, "upstream": upstream}


def describe_outputs(
    files: Files, tended: list[Path], world: World
) -> dict[str, dict[str, Contents]]:
    """The contents of each output's files, which the ranks share out to read. Collective.

    `tended` are files that the stage writes and guards itself. They count as parts of its first
    output, so that the job is run again if one is lost.
    """
    world.barrier()
    found = {}
    if world.is_root:
        found = {output: files_of(output) for output in files.outputs}
        found[files.outputs[0]] += [file for path in tended for file in files_of(path)]
    found = world.broadcast(found)
    own = [file for group in found.values() for file in group][world.rank :: world.size]
    read = ChainMap(*world.allgather({file: contents(file) for file in own}))
    return {
        str(output.relative_to(files.results)): {
            str(file.relative_to(files.results)): read[file] for file in group
        }
        for output, group in found.items()
    }


def write_receipt(log: Path, **entries: Any) -> None:
    write_json(receipt_path(log), RECEIPT.tag() | {"finished": time.time()} | entries)
