"""Which jobs must run again, from their receipts and from what files hold. Nothing is written."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cosmoloom.stages.jobs.contents import LARGE_BYTES, digest, is_truncated
from cosmoloom.stages.jobs.description import fingerprint
from cosmoloom.stages.jobs.receipts import (
    Receipt,
    input_digest,
    job_name,
    read_receipts,
    written_files,
)


@dataclass(frozen=True)
class Job:
    """A rule with its wildcards filled in. Its parts are worked out only when asked for."""

    log: Path
    outputs: Callable[[], list[Path]]
    inputs: Callable[[], list[Path]]
    task: Callable[[], str]
    files: Callable[[], str]


@dataclass
class Reruns:
    results: Path
    maker_of: Callable[[Path], Job | None]
    """The job that makes a file, or None for a file of the user's."""
    logger: logging.Logger
    _decided: dict[Path, bool] = field(default_factory=dict)
    _digests: dict[Path, str] = field(default_factory=dict)

    @cached_property
    def receipts(self) -> dict[str, Receipt]:
        return read_receipts(self.results)

    @cached_property
    def _last_writers(self) -> dict[Path, Receipt]:
        return {self.results / name: r for r in self.receipts.values() for name in r["outputs"]}

    def last_writer(self, path: Path) -> Receipt | None:
        """Two rules can share a path, as both emulators do `model.h5`: the later job has it."""
        return self._last_writers.get(path)

    def is_due(self, job: Job) -> bool:
        """Whether what `job` has left, if anything, is not what it would make now."""
        if job.log not in self._decided:
            self._decided[job.log] = self._decide(job)
        return self._decided[job.log]

    def _decide(self, job: Job) -> bool:
        name = job_name(job.log, self.results)
        receipt = self.receipts.get(name)
        if receipt is None:
            return any(map(os.path.lexists, job.outputs()))
        cause = self._change(job, receipt) or self._damage(job, receipt)
        if cause and not name.endswith("_report"):  # which follows from any other change
            self.logger.warning(f"{name} must be made again: {cause}.")
        return bool(cause)

    def _change(self, job: Job, receipt: Receipt) -> str:
        if receipt["format_version"] < 2:
            return f"it is from release {receipt['provenance']['version']}"
        if receipt["task"] != fingerprint(job.task(), self.results):
            return "its settings, its stage or a library have changed"
        if any(self.last_writer(output) is not receipt for output in job.outputs()):
            return "its files are another job's"
        if len(job.inputs()) != len(receipt["inputs"]):
            return "it has other inputs"
        for path, before in zip(job.inputs(), receipt["inputs"], strict=True):
            if path not in self._digests:
                made = self.last_writer(path) if self.maker_of(path) else None
                self._digests[path] = input_digest(path, made, self.results)
            if self._digests[path] != before:
                return f"{path} has changed"
        return ""

    def _damage(self, job: Job, receipt: Receipt) -> str:
        for output in job.outputs():
            if not os.path.lexists(output):
                continue  # cleared away: Snakemake has it made when it is needed
            for file, written in written_files(receipt, output, self.results).items():
                if not file.is_file():
                    return f"{file} is missing"
                if is_truncated(file, written):
                    return f"{file} is truncated"
                size = file.stat().st_size
                if size != written["bytes"] or (
                    size < LARGE_BYTES and digest(file) != written["digest"]
                ):
                    self.logger.warning(
                        f"{file} was changed after it was made. Delete it to have it made again."
                    )
        return ""
