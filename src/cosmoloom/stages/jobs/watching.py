"""Run Snakemake behind a short display, which follows its events and the jobs' logs."""

import io
import logging
import os
import re
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosmoloom.report.terminal import RunDisplay, columns_of
from cosmoloom.runtime.progress import SECONDS_VARIABLE, duration
from cosmoloom.runtime.usage import collect_garbage_seldom
from cosmoloom.stages.jobs.description import WARNING

REFRESH_SECONDS = 0.25
MOST_FAILURES = 5
TAIL_BYTES = 2**16
CHATTY_MODULES = "accounts", "__init__"
"""Those of Snakemake's SLURM plugin, which warns on every run that it could guess no account."""

closing_files: list[Path] = []
"""The workflow adds the pages that this run is for. Each has its results in brief beside it."""

REFUSED = "SLURM refused the job"
SITE_ADVICE = "Check the settings in slurm/config.yaml, which 'cosmoloom init' writes."

_JARGON = r"^\w+(Error|Exception):\s*| \(if you use input functions.*?\)"
_KILLED = r"\bKilled\b|signal 9\b|exit status 137|OUT_OF_MEMORY|oom.kill"


def cause_of_failure(text: str) -> str:
    """The line that says most: our own error, else the last exception, else how the job died."""
    if ours := re.search(r"^Error: (.*(\n  .*)*)", text, re.MULTILINE):
        return ours[1]
    if refused := re.search(r"(?s)sbatch failed. The error message was '(.*?)'\.\n", text):
        return f"{REFUSED}: {' '.join(refused[1].split())}. {SITE_ADVICE}"
    if ended := re.search(r"SLURM status is: '(TIMEOUT|CANCELLED|NODE_FAIL|PREEMPTED)", text):
        return f"SLURM ended the job: {ended[1]}"
    if raised := re.findall(r"^[\w.]+(?:Error|Exception)\b.*", text, re.MULTILINE):
        return raised[-1]
    if re.search(_KILLED, text):
        return "the job was killed, perhaps for lack of memory"
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return lines[-1].strip() if lines else "the job ended without a word"


def _tail(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            stream.seek(max(0, file.stat().st_size - TAIL_BYTES))
            return stream.read().decode(errors="replace")
    except OSError:
        return ""


def _stamp(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return None


@dataclass
class _Running:
    rule: str
    log: Path
    earlier: int | None
    """The date of the log that an earlier run left, which stays until a queue starts this job."""
    bytes_seen: int = 0

    @property
    def has_begun(self) -> bool:
        return _stamp(self.log) not in (None, self.earlier)


class _Watcher(logging.Filter):
    """Sees each of Snakemake's records. Once jobs are at hand, Snakemake's own output is hidden."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup, self._lock = cleanup, threading.RLock()
        self._running: dict[int, _Running] = {}
        self.display: RunDisplay | None = None
        self.failures: dict[Path, str] = {}
        self.errors: list[str] = []
        self.n_finished = 0
        self.interrupted = False

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        raise KeyboardInterrupt

    def _take_over(self) -> None:
        sys.stdout.flush()
        terminal = self._cleanup.enter_context(os.fdopen(os.dup(2), "w", errors="replace"))
        self._hidden = self._cleanup.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        for descriptor in 1, 2:
            self._cleanup.callback(os.dup2, os.dup(descriptor), descriptor)
            os.dup2(self._hidden.fileno(), descriptor)
        self._cleanup.callback(sys.stdout.flush)
        signal.signal(signal.SIGINT, self._interrupt)
        os.environ["COLUMNS"] = str(columns_of(terminal))  # the report's job fits its brief to them
        if terminal.isatty():
            os.environ[SECONDS_VARIABLE] = "1"
        self.display = RunDisplay(terminal)
        self._cleanup.callback(self.display.close)
        ended = threading.Event()
        follower = threading.Thread(target=self._follow, args=[ended], daemon=True)
        follower.start()
        self._cleanup.callback(follower.join)
        self._cleanup.callback(ended.set)

    def _follow(self, ended: threading.Event) -> None:
        while self.display and not ended.wait(REFRESH_SECONDS):
            with self._lock:
                for job in self._running.values():
                    self._read_log(job)
                self.display.refresh()

    def _read_log(self, job: _Running) -> None:
        if not job.has_begun:
            return
        try:
            with job.log.open("rb") as stream:
                stream.seek(job.bytes_seen)
                lines, end, _ = stream.read().rpartition(b"\n")
        except OSError:
            return
        job.bytes_seen += len(lines + end)
        assert self.display is not None
        for line in lines.decode(errors="replace").splitlines():
            if line.startswith((WARNING, "Reusing ")):
                self.display.notice(line)
            elif line.isprintable() and line[:1] not in "# ":
                self.display.note(job.rule, line)

    def filter(self, record: logging.LogRecord) -> bool:
        event = getattr(record, "event", None)
        with self._lock:
            if event == "workflow_started":
                self._take_over()
            if self.display is None:
                return not record.getMessage().startswith("Assuming unrestricted")
            self._show(self.display, event, record)
        return True

    def _show(self, display: RunDisplay, event: str | None, record: Any) -> None:
        if event == "run_info":
            display.plan(
                {k: n for k, n in record.stats.items() if k not in ("all", "paper", "total")}
            )
        elif event == "job_info" and record.log:
            log = Path(record.log[0])
            job = self._running[record.jobid] = _Running(record.rule_name, log, _stamp(log))
            if self.failures.pop(log, None):
                display.notice(f"Trying again, with twice the memory and time: {log}")
            display.start(job.rule)
        elif event == "job_finished" and record.job_id in self._running:
            self._read_log(job := self._running.pop(record.job_id))
            self.n_finished += 1
            display.finish(job.rule)
        elif event == "job_error" and record.jobid in self._running:
            job = self._running.pop(record.jobid)
            display.finish(job.rule, failed=True)
            logged = _tail(job.log) * job.has_begun
            said = "\n".join([*self.errors[-1:], record.rule_msg or "", logged])
            if not logged:  # perhaps the shell could not write it
                said += "".join(re.findall(r".*bash: .*\n", _tail(Path(self._hidden.name)))[-1:])
            self.failures[job.log] = cause_of_failure(said)
            self.errors.clear()
        elif record.levelno >= logging.ERROR and event != "job_error":
            self.errors.append(record.getMessage().strip())
        elif record.levelno == logging.WARNING and record.module not in CHATTY_MODULES:
            display.notice(record.getMessage())


def _tell_failure(watcher: _Watcher) -> None:
    logs_by_cause: dict[str, list[Path]] = {}
    for log, cause in watcher.failures.items():
        logs_by_cause.setdefault(cause, []).append(log)
    lines = [
        f"Error: {cause}"
        + f"\n  Log: {logs[0]}" * (not cause.startswith(REFUSED))
        + f" (and {len(logs) - 1} more jobs)" * (len(logs) > 1)
        for cause, logs in logs_by_cause.items()
    ]
    if len(lines) > MOST_FAILURES:
        lines[MOST_FAILURES:] = [f"{len(lines) - MOST_FAILURES} more failed; see the logs."]
    others = [error for error in watcher.errors if "At least one job did not" not in error]
    lines = lines or [f"Error: {re.sub(_JARGON, '', error)}" for error in others[:1]]
    if watcher.interrupted or not lines:  # the interrupt itself makes jobs fail
        lines = ["Stopped. The same command carries on from here."]
    print("\n".join(lines), file=sys.stderr)


def run_watched(arguments: list[str]) -> int:
    """Run Snakemake. What runs no job, such as a dry run, prints as Snakemake has it."""
    collect_garbage_seldom()
    from snakemake import cli

    try:
        with redirect_stderr(io.StringIO()) as said:
            parser, options = cli.parse_args(arguments)
    except SystemExit:
        sys.stderr.write("".join(said.getvalue().splitlines(keepends=True)[-1:]))
        raise
    if options.dryrun:
        return int(not cli.args_to_api(options, parser))

    start = time.monotonic()
    with ExitStack() as cleanup:
        logging.getLogger("snakemake.logging").addFilter(watcher := _Watcher(cleanup))
        succeeded = cli.args_to_api(options, parser)
    if watcher.display is None:
        return int(not succeeded)
    if not succeeded:
        _tell_failure(watcher)
        return 1
    pages = [] if options.until or options.omit_from else [*dict.fromkeys(closing_files)]
    for brief in filter(Path.exists, (page.with_suffix(".txt") for page in pages)):
        sys.stdout.buffer.write(brief.read_bytes())
    took = duration(time.monotonic() - start)
    state = f"Done in {took}." if watcher.n_finished else "Nothing to be done: all is up to date."
    print(state, *(f"See {os.path.relpath(page)}, and the results beside it." for page in pages))
    return 0
