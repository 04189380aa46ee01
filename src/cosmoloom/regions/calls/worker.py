"""The child process that calls a likelihood: ``python -m cosmoloom.regions.calls.worker SOCKET``.

It receives a function that loads the likelihood and answers None, or the reason why it could not.
Then it answers each point with an `Evaluation`, until the socket closes or memory runs out.
"""

import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from cosmoloom.regions.calls.evaluations import failure, from_outcome
from cosmoloom.runtime.errors import one_line


def serve(parent: Connection) -> None:
    """Load the likelihood and answer calls."""
    try:
        likelihood = parent.recv()()
    except Exception as error:
        parent.send(one_line(error))
        return
    parent.send(None)
    while True:
        point = parent.recv()
        try:
            evaluation = from_outcome(point, likelihood(point.copy()))
        except MemoryError as error:  # it may have leaked, so a new process tries the point again
            parent.send(f"ran out of memory: {one_line(error)}")
            return
        except Exception as error:
            evaluation = failure(point, one_line(error))
        parent.send(evaluation)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
