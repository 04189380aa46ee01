"""Starting work on the ranks that a launcher gave, so that one rank's failure ends them all."""

import logging
import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import LAUNCH_ADVICE, SERIAL, MpiWorld, World, allowed_cores
from cosmoloom.runtime.progress import AboveTheBars
from cosmoloom.runtime.usage import collect_garbage_seldom

logger = logging.getLogger("cosmoloom")

ABORT_GRACE_SECONDS = 0.5
"""Time for the launcher to pass on a rank's last words before the abort ends it too."""

# The innermost launcher comes first, since mpiexec may itself run under srun.
SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "JSM_NAMESPACE_SIZE",
    "FLUX_JOB_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
RANK_VARIABLES = "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"


def launched_ranks() -> int:
    """How many copies of this command a launcher says that it has started."""
    environment = dict(os.environ)
    if environment.get("COSMOLOOM_SERIAL") == "1":
        return 1
    if "SLURM_PTY_PORT" in environment and os.isatty(0):
        # Typed into the shell of 'srun --pty', which only the first task runs.
        environment.pop("SLURM_STEP_NUM_TASKS", None)
    for name in SIZE_VARIABLES:
        if environment.get(name, "").isdigit():
            return int(environment[name])
    for name in RANK_VARIABLES:
        if environment.get(name, "0") != "0":
            raise InputError(
                f"This is copy {environment[name]} of several ({name}), from a launcher that "
                f"does not say how many. {LAUNCH_ADVICE}"
            )
    return 1


def share_of_cores(own: set[int], on_node: Sequence[set[int]]) -> int:
    """A rank's threads, given the cores that it and all ranks `on_node` may run on."""
    sharers = Counter(core for cores in on_node for core in cores)
    return max(1, int(sum(Fraction(1, sharers[core]) for core in own)))


def _join_ranks(n_ranks: int) -> World:
    """The world of `n_ranks`, with each node's cores shared out unless OMP_NUM_THREADS is set."""
    from importlib.metadata import distributions

    from threadpoolctl import threadpool_limits

    named = os.environ.keys()
    only_pmix = "PMIX_RANK" in named and not named & {"PMI_FD", "PMI_PORT"}
    if only_pmix and "MPI4PY_LIBMPI" not in named and any(distributions(name="mpich")):
        raise InputError(
            f"The launcher offers its {n_ranks} ranks only PMIx, which the bundled MPI lacks. "
            f"{LAUNCH_ADVICE} To use the site's MPI, name its library in MPI4PY_LIBMPI."
        )
    world = MpiWorld(n_ranks)
    host, own = socket.gethostname(), allowed_cores()
    on_node = [cores for name, cores in world.allgather((host, own)) if name == host]
    if not os.environ.get("OMP_NUM_THREADS"):
        os.environ["OMP_NUM_THREADS"] = str(share := share_of_cores(own, on_node))
        threadpool_limits(share)  # for libraries that have read the variable already
    return world


def run_on_ranks(n_ranks: int | None, work: Callable[[World], None]) -> int:
    """Do `work` and return the exit status. Only a fault of the program gets a traceback.

    With `n_ranks` None, the launcher is asked.
    """
    collect_garbage_seldom()
    logging.basicConfig(format="%(message)s", handlers=[AboveTheBars()])
    world = SERIAL
    try:
        if (n_ranks := n_ranks or launched_ranks()) > 1:
            world = _join_ranks(n_ranks)
        logger.setLevel(logging.INFO if world.is_root else logging.WARNING)
        work(world)
    except (InputError, OSError, MemoryError, KeyboardInterrupt) as error:
        # Most mistakes stop every rank alike; the root gets time to say so once, and to abort.
        time.sleep(2 * ABORT_GRACE_SECONDS * (not world.is_root))
        logger.error("Error: %s", str(error) or type(error).__name__)
    except BaseException:
        logger.exception("Rank %d failed:", world.rank)
    else:
        return 0
    time.sleep(ABORT_GRACE_SECONDS * (world.size > 1))
    world.abort()
    return 1
