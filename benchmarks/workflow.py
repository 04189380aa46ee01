"""What a user waits for: start-up, the demo from cold, a run with nothing to do, a plan."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import best_time, print_table
from cosmoloom.runtime.usage import cpu_seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "compiled"))}

        def seconds(*arguments: str, repeats: int = 3) -> tuple[float, float]:
            command = [sys.executable, *arguments]
            options = {"cwd": folder, "env": cold, "check": True, "capture_output": True}
            before = cpu_seconds()
            elapsed = best_time(lambda: subprocess.run(command, **options), repeats=repeats)
            return elapsed, (cpu_seconds() - before) / repeats

        demo = "-m", "cosmoloom", "run", "--cores", "2"
        boxes = {f"box{i}": {"generate": {}} for i in range(1000)}
        many = {"simulations": boxes, "emulation": {"train": ["box0"], "predict": list(boxes)}}
        Path(folder, "many.yaml").write_text(json.dumps(many))
        rows = [
            ("`import cosmoloom`", seconds("-c", "import cosmoloom")),
            ("`cosmoloom --help`", seconds("-m", "cosmoloom", "--help")),
            ("The demo, compiling every kernel", seconds(*demo, repeats=1)),
            ("A run with nothing to do", seconds(*demo)),
            ("The demo, compiled", seconds(*demo, "--config", "results=again", repeats=1)),
            ("A dry run of 1,000 simulations", seconds(*demo, "-n", "many.yaml", repeats=1)),
        ]
    print_table(
        "Workflow, on two cores", ["", "Seconds", "CPU"], [(n, *times) for n, times in rows]
    )


if __name__ == "__main__":
    main()
