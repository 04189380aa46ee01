"""Running work on all ranks, so that one rank's failure is told and ends them all."""

import logging
import time
from collections.abc import Callable

from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL, MpiWorld, World

logger = logging.getLogger("cosmoloom")

ABORT_GRACE_SECONDS = 0.5
"""Time for the launcher to pass on a rank's last words before the abort ends it too."""


def run_on_ranks(n_ranks: int, work: Callable[[World], None]) -> int:
    """Do `work` and return the exit status. Only a fault of the program gets a traceback."""
    logging.basicConfig(format="%(message)s")
    world = SERIAL
    try:
        if n_ranks > 1:
            world = MpiWorld(n_ranks)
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
