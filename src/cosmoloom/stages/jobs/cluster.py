"""A cluster's site settings, which stand among the profile's ``default-resources``."""

import atexit
import math
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from cosmoloom.config.settings import Settings
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.settings import Section

UNSAFE_IN_JOB_NAMES = set("\"'`$,=%")
"""Snakemake's SLURM plugin puts names into a shell command and a file pattern without escaping."""

SINFO_SECONDS = 20

_SBATCH = """#!/bin/sh
answer=$({sbatch} "$@") || exit
echo "$answer" | sed -n 's/^\\([0-9][0-9]*\\)\\(;.*\\)\\{{0,1\\}}$/\\1/p' >> {submitted}
echo "$answer"
"""
_SQUEUE = """#!/bin/sh
case "$*" in *--states=all*--name*) ;; *) exec {squeue} "$@" ;; esac
submitted=$(cat {submitted})
listed=$({squeue} "$@") || exit
printf '%s\\n' "$listed" "$submitted" | awk '
    /[|]/ {{ print; sub(/[_|].*/, ""); known[$0]; next }}
    NF && !($0 in known) {{ print $0 "|COMPLETED" }}'
"""


class Site(Section):
    """How jobs are placed on a cluster."""

    mpi_launcher: str = Field(
        "env MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1 srun --mpi=pmi2 --kill-on-bad-exit",
        description="Starts one MPI world across a job's nodes; `-n RANKS` is added to it.",
    )
    mpi_nodes: int = Field(2, ge=1, description="Nodes of each MPI job.")
    mpi_ranks: int = Field(4, ge=2, description="Its ranks, over all nodes.")
    solver_threads: int = Field(2, ge=1, description="Threads in each rank of the solver.")
    max_runtime: int = Field(1440, ge=1, description="Minutes that no time request passes.")
    node_memory_gb: float | None = Field(
        None, gt=0, description="Of one node, to refuse a box that cannot fit; else `sinfo` tells."
    )

    @property
    def solver_ranks(self) -> int:
        """Fewer than `mpi_ranks`, so that with their threads they take as many cores."""
        return max(self.mpi_ranks // self.solver_threads, self.mpi_nodes, 2)

    @cached_property
    def node_bytes(self) -> float:
        """The memory of the largest node; infinite if SLURM does not answer."""
        if self.node_memory_gb:
            return 1e9 * self.node_memory_gb
        try:
            listed = subprocess.check_output(["sinfo", "-hNo", "%m"], timeout=SINFO_SECONDS)
            return 2**20 * max(map(int, listed.split()))
        except (OSError, ValueError, subprocess.SubprocessError):
            return math.inf

    @model_validator(mode="after")
    def _fills_its_nodes(self) -> Self:
        if self.mpi_ranks < self.mpi_nodes:
            raise ValueError(f"mpi_ranks is {self.mpi_ranks}; expected at least mpi_nodes")
        return self


def read_site(default_resources: Mapping[str, Any], settings: Settings) -> Site | None:
    """The site settings of a run on a cluster, or None for a run on one machine."""
    given = {
        key: value
        for key, value in default_resources.items()
        if key in Site.model_fields or key.startswith("mpi_")
    }
    if not given and not any(key.startswith("slurm_") for key in default_resources):
        return None
    for name in (*settings.simulations, *settings.constraints):
        if unsafe := sorted(set(name) & UNSAFE_IN_JOB_NAMES):
            raise InputError(
                f"the name {name} holds {' and '.join(unsafe)}, which SLURM jobs cannot carry; "
                "rename it"
            )
    return Site.of(**given)


def remember_slurm_jobs(folder: Path = Path(".snakemake", "cosmoloom", "slurm")) -> None:
    """Put an ``sbatch`` and an ``squeue`` in front of SLURM's, which never lose sight of a job.

    SLURM forgets a job `MinJobAge` after its end. Snakemake's plugin looks as seldom as every
    180 s, and would wait for such a job for ever. It is reported as completed instead, upon which
    Snakemake looks for its outputs: they appear only if it succeeded.
    """
    commands = {name: shutil.which(name) for name in ("sbatch", "squeue")}
    if None in commands.values():
        return
    folder = folder.absolute() / str(os.getpid())
    folder.mkdir(parents=True, exist_ok=True)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "submitted").write_text("")
    words = commands | {"submitted": folder / "submitted"}
    for name, script in ("sbatch", _SBATCH), ("squeue", _SQUEUE):
        (folder / name).write_text(
            script.format(**{k: shlex.quote(str(v)) for k, v in words.items()})
        )
        (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
