"""Many small boxes in one job, since starting a process would take longer than their work.

Each box still goes through its ordinary rules and leaves their receipts, so its files are the same
and are as well guarded in a group as alone. The run decides at its start which of those jobs are
due, and leaves an `Order` for each box. The group's ranks then carry out a share of them each.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import json_text, read_json
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.stages.jobs.description import Files
from cosmoloom.stages.jobs.ownership import LOG_MARK
from cosmoloom.stages.jobs.reruns import Job

logger = logging.getLogger("cosmoloom")

OwnMaker = Callable[[Path], Job | None]
"""The job that makes a file, if it is one of this box's own jobs."""


def jobs_behind(files: list[Path], own_maker: OwnMaker) -> list[Job]:
    """The box's jobs that lead to these files, each after those that it needs."""
    ordered: dict[Job, None] = {}

    def visit(paths: list[Path]) -> None:
        for job in filter(None, map(own_maker, paths)):
            if job not in ordered:
                visit(job.inputs())
                ordered[job] = None

    visit(files)
    return list(ordered)


def jobs_to_run(
    results: list[Path], own_maker: OwnMaker, is_due: Callable[[Job], bool], remade: set[Path]
) -> list[Job]:
    """Those of `jobs_behind` that Snakemake would run, if other jobs write `remade` anew."""
    jobs = jobs_behind(results, own_maker)
    running = set(filter(is_due, jobs))
    while True:
        needed = {*results, *(path for job in running for path in job.inputs())}
        missing = {path for path in needed if not path.exists()}
        new = {path for job in running for path in job.outputs()}
        more = {
            job
            for job in set(jobs) - running
            if missing.intersection(job.outputs())
            or any(path in new or path in remade for path in job.inputs())
        }
        if not more:
            return [job for job in jobs if job in running]
        running |= more


class Order(NamedTuple):
    """The log, `Task` and `Files` of each job that a box needs, and the files that it then has."""

    jobs: list[tuple[str, str, str]]
    results: list[str]

    @classmethod
    def of(cls, jobs: list[Job], results: list[Path]) -> Self:
        return cls(
            [(str(job.log), job.task(), job.files()) for job in jobs], list(map(str, results))
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(*read_json(path))

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json_text(list(self)), encoding="utf-8")

    def carry_out(self) -> str | None:
        """Run the jobs in this process until one fails, and say why it did."""
        from cosmoloom.stages.jobs.runner import run_job

        for name, task, files in self.jobs:
            log, outputs = Path(name), Files.model_validate_json(files).outputs
            with _logging_to(log):
                Path(f"{log}.job").write_text(f"{task}\n{files}\n", encoding="utf-8")
                _clear(outputs)
                try:
                    run_job(log, SERIAL, shares_process=True)
                except Exception as error:
                    logger.error(
                        "%s failed: %s", log, error, exc_info=not isinstance(error, InputError)
                    )
                    _clear(outputs)
                    return f"{str(error) or type(error).__name__} ({log})"
        return None


def _clear(outputs: list[Path]) -> None:
    """As Snakemake does before a job, and after one that failed."""
    for output in outputs:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.unlink(missing_ok=True)


@contextmanager
def _logging_to(log: Path) -> Iterator[None]:
    """Only warnings and errors also reach the group's log, where its progress would drown."""
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(f"{LOG_MARK}in a group\n", encoding="utf-8")
    logger.addHandler(own := logging.FileHandler(log, encoding="utf-8", errors="replace"))
    for handler in logging.root.handlers:
        handler.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for handler in logging.root.handlers:
            handler.setLevel(logging.NOTSET)
        logger.removeHandler(own)
        own.close()
