"""Run the timing benchmarks: ``python -m benchmarks [TOPIC ...]``."""

import os
import subprocess
import sys

from benchmarks.timing import ROOT

TIMINGS = [
    "workflow",
    "routes",
    "transport",
    "solver",
    "scores",
    "catalogues",
    "snapshots",
    "coefficients",
    "neighbours",
    "regions",
    "poster",
    "constraints",
    "inference",
]


def main(topics: list[str]) -> int:
    # Each in a process of its own, with the peers' linear algebra on one thread like ours.
    threads = {"OPENBLAS_NUM_THREADS": "1"}
    runs = [
        subprocess.run(
            [sys.executable, "-m", f"benchmarks.{topic}"], cwd=ROOT, env=os.environ | threads
        )
        for topic in topics or TIMINGS
    ]
    return max(run.returncode for run in runs)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
