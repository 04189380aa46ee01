"""The child process that calls a likelihood: ``python -m cosmoloom.regions.calls.worker SOCKET``.

It receives a function that loads the likelihood, and answers with a list: empty, or of the reason
why it could not. Then it answers each point with an `Evaluation`, and each errand with a list of
its result, until the socket closes or memory runs out.
"""

import os
import pickle
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from cosmoloom.regions.calls.evaluations import failure, from_outcome
from cosmoloom.runtime.errors import one_line

STREAMS = "-"
"""In place of a socket: the standard input and output, on which `GREETING` then comes first."""

GREETING = b"cosmoloom worker\n"


def serve(orders: Connection, answers: Connection) -> None:
    """Load the likelihood and answer calls."""

    def answer(message: object) -> None:
        answers.send_bytes(pickle.dumps(message) + b"\n")  # srun holds back an unfinished line

    try:
        likelihood = orders.recv()()
    except Exception as error:
        answer([one_line(error)])
        return
    answer([])
    while True:
        point = orders.recv()
        if callable(point):
            answer([point(likelihood)])
            continue
        try:
            evaluation = from_outcome(point, likelihood(point.copy()))
        except MemoryError as error:  # it may have leaked, so a new process tries the point again
            answer(f"ran out of memory: {one_line(error)}")
            return
        except Exception as error:
            evaluation = failure(point, one_line(error))
        answer(evaluation)


def _take_streams() -> tuple[Connection, Connection]:
    """Keep the standard streams for messages; what a likelihood prints goes with the errors."""
    orders, answers = Connection(os.dup(0)), Connection(os.dup(1))
    os.write(1, GREETING)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, answers


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(*(_take_streams() if sys.argv[1] == STREAMS else [Connection(int(sys.argv[1]))] * 2))
