"""What every rule shares: how a job is described, sized and started."""

import inspect
import json
import math
import shlex
import shutil
import sys
from pathlib import Path

from pydantic_core import to_json

from cosmoloom.stages.jobs.ownership import LOG_MARK
from cosmoloom.stages.jobs.versions import versions_of

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"

# For `threads:`: RANKS in an MPI rule, THREADS in a threaded one.
RANKS = 1 if site else workflow.cores
THREADS = site.solver_threads if site else workflow.cores
if THREADS < 1:
    raise SystemExit(f"Error: --cores is {THREADS}; expected 1 or more, or all")

# For `shell:`. The shell's own printf knows no limit on a command's length.
PYTHON = sys.executable
_ORDER = (
    "printf '%s\\n' {params.task:q} {params.files:q} > {log:q}.job; "
    f"echo '{LOG_MARK}'{{rule}} > {{log:q}}; "
)
_RUNNER = "{PYTHON:q} -m cosmoloom.stages.jobs.runner "
_LOG = " {log:q} 2>&1 | tee -a {log:q}"
RUN = _ORDER + "NUMBA_NUM_THREADS={threads} " + _RUNNER + "1" + _LOG

# Each rank keeps to one thread. On one machine Snakemake shares out the CPUs, so Open MPI must
# neither count only physical cores nor bind the first ranks of all jobs to the same ones.
_ONE_THREAD = "OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1 "
_UNBOUND = (
    "OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none "
    "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe "
    "PRTE_MCA_hwloc_default_binding_policy=none "
)
_LAUNCH = _ONE_THREAD + ("" if site else _UNBOUND) + "{resources.mpi} -n {resources.tasks} "
RUN_MPI = _ORDER + _LAUNCH + _RUNNER + "{resources.tasks}" + _LOG

# For `threaded_mpi_resources`. srun does not pass a job's CPUs per task on by itself.
_THREADED = f"OMP_NUM_THREADS={THREADS} SRUN_CPUS_PER_TASK={THREADS} "
RUN_THREADED_MPI = RUN_MPI.replace("OMP_NUM_THREADS=1 ", _THREADED) if site else RUN

# Every request allows for starting Python and compiling, and for a machine slower than ours.
START_MB, START_SECONDS, TIME_MARGIN = 600, 180, 3


def _at(wildcards, value):
    return value(wildcards) if callable(value) else value


def _signed(function):
    """Snakemake asks for a function's signature several times a job: have it at hand."""
    function.__signature__ = inspect.signature(function)
    return function


def job(stage, settings=None, /, **more):
    """The `params` of a rule that calls `cosmoloom.stages.<stage>`.

    The stage's arguments are the rule's named inputs and outputs, and these settings: a dict or
    keywords, either of which may be functions of the wildcards. Unnamed inputs are dependencies.
    """

    def task(wildcards):
        values = _at(wildcards, settings or {}) | {k: _at(wildcards, v) for k, v in more.items()}
        return to_json({"stage": stage, **versions_of(stage), "settings": values}).decode()

    def files(wildcards, input, output):
        named = dict(input.items()) | dict(output.items())
        makers = {path: str(maker.log) for path in input if (maker := maker_of(Path(path)))}
        paths = {"inputs": list(input), "outputs": list(output), "makers": makers}
        return json.dumps({"results": str(RESULTS), "named": named, "seed": SEED, **paths})

    return {"task": _signed(task), "files": _signed(files)}


def _requests(mem_mb, seconds):
    """Memory and minutes, doubled at each retry. On one machine nothing is rationed by them."""

    def memory(wildcards, attempt):
        return math.ceil(START_MB + _at(wildcards, mem_mb)) * 2 ** (attempt - 1)

    def minutes(wildcards, attempt):
        allowed = START_SECONDS + TIME_MARGIN * _at(wildcards, seconds)
        wanted = math.ceil(allowed / 60) * 2 ** (attempt - 1)
        return min(wanted, site.max_runtime) if site else wanted

    return _signed(memory), _signed(minutes)


def serial_resources(mem_mb=0, seconds=0):
    """The `resources` of a job of one process, from estimates or functions of the wildcards."""
    memory, minutes = _requests(mem_mb, seconds)
    return {"mem_mb": memory, "runtime": minutes}


def mpi_resources(mem_mb=0, cpu_seconds=0):
    """The `resources` of an MPI job, from its memory per rank and CPU time over all ranks."""
    ranks = site.mpi_ranks if site else workflow.cores
    memory, minutes = _requests(mem_mb, lambda wildcards: _at(wildcards, cpu_seconds) / ranks)
    requests = {"mem_mb_per_cpu": memory, "runtime": minutes}
    if site:
        return requests | {"mpi": site.mpi_launcher, "tasks": ranks, "nodes": site.mpi_nodes}
    return requests | {"mpi": shlex.quote(MPIEXEC), "tasks": lambda wildcards, threads: threads}


def threaded_mpi_resources(mem_mb, cpu_seconds):
    """The `resources` of a job that has threads on one machine, and threaded ranks on a cluster.

    The estimates are for the whole job. A retry asks for no more memory than the nodes have.
    """
    if not site:
        return serial_resources(mem_mb, lambda wildcards: _at(wildcards, cpu_seconds) / THREADS)
    cores = site.solver_ranks * THREADS
    _, minutes = _requests(0, lambda wildcards: _at(wildcards, cpu_seconds) / cores)

    def memory(wildcards, attempt):
        first = math.ceil(_at(wildcards, mem_mb) / cores + START_MB / 2 / THREADS)
        if attempt == 1:
            return first
        most = site.node_bytes / 2**20 // (THREADS * math.ceil(site.solver_ranks / site.mpi_nodes))
        return int(max(first, min(first * 2 ** (attempt - 1), most)))

    placed = {"tasks": site.solver_ranks, "cpus_per_task": THREADS, "nodes": site.mpi_nodes}
    return placed | {"mpi": site.mpi_launcher, "mem_mb_per_cpu": memory, "runtime": minutes}
