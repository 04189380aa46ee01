"""The child process that calls a likelihood: ``python -m cosmoloom.regions.calls.worker SOCKET``.

It receives a function that loads the likelihood and answers None, or the reason why it could not.
Then it answers each point with an `Evaluation`, until the socket closes or memory runs out.
"""

import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from cosmoloom.regions.calls.evaluations import failure, from_outcome
from cosmoloom.runtime.errors import InputError


def _describe(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
    return " ".join(text.split())


def serve(parent: Connection) -> None:
    """Load the likelihood and answer calls."""
    try:
        likelihood = parent.recv()()
    except Exception as error:
        parent.send(_describe(error))
        return
    parent.send(None)
    while True:
        point = parent.recv()
        try:
            evaluation = from_outcome(point, likelihood(point.copy()))
        except MemoryError as error:  # it may have leaked, so a new process tries the point again
            parent.send(f"ran out of memory: {_describe(error)}")
            return
        except Exception as error:
            evaluation = failure(point, _describe(error))
        parent.send(evaluation)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
