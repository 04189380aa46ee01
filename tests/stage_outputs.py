"""What each stage gave on a fixed small input, at its version.

A job reruns only when its stage's version changes, so a stage whose numbers change must get a new
one. After raising it, run ``pytest --record``, which runs just the tests that compare with these.

An array is recorded as its size, its spread and a few of its values. Most of those must agree, so
another CPU's rounding passes, even where it sends a particle on another orbit.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from cosmoloom.stages.jobs.versions import versions_of

RECORDS = Path(__file__).with_suffix("")
N_SAMPLES = 7
TOLERANCE = 1e-3
"""In units of an array's root mean square."""

# Orbits, training and searches amplify rounding, so they are held to their conclusions:
# the arrays that count, and their tolerance.
LOOSER = {
    "simulations.evolve_box": {"": 0.02},
    "constraints.map_constraint": {"summary.json:/(best_fit|intervals)": 0.003, "/posterior": 0.03},
    "transport.train_transport": {
        "/prediction/power_ratio": 0.08,
        "/prediction/correlation|/covers": 0.01,
    },
    "paper_poster.map_reference": {"centre|chi2_min|joint_95|limit": 0.003},
    "paper_poster.measure_accuracy": {"n_points|inaccuracy": 0.02},
    "paper_poster.tabulate_constraints": {":(low|high)$": 0.003},
}


def _leaves(value, key=""):
    if isinstance(value, dict):
        for name in value.keys() - {"provenance"}:
            yield from _leaves(value[name], f"{key}/{name}")
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _leaves(inner, f"{key}/{index}")
    elif isinstance(value, int | float):
        yield key, value


def _arrays(file):
    """The numbers in a result, by name."""
    if h5py.is_hdf5(file):
        with h5py.File(file) as opened:
            opened.visit((names := []).append)
            return {n: opened[n][()] for n in names if isinstance(opened[n], h5py.Dataset)}
    if file.suffix == ".csv":
        return dict(pd.read_csv(file, comment="#").items())
    arrays = defaultdict(list)
    if file.suffix == ".json":
        for key, value in sorted(_leaves(json.loads(file.read_bytes()))):
            arrays["/".join(re.sub(r"/\d+\b", "", key).split("/")[:3])].append(value)
    return arrays


def _sketch(array):
    values = np.ravel(array).astype(float)
    values = values[np.isfinite(values)]
    if not len(values):
        return [0, 0]
    places = np.unique((np.arange(1, N_SAMPLES + 1) * 0.618034 % 1 * len(values)).astype(int))
    numbers = [np.sqrt(np.mean(values**2)), *values[places]]
    return [len(values), *(float(f"{number:.6g}") for number in numbers)]


def _agree(then, now, tolerance):
    if not (then and now and then[0] == now[0]):
        return False
    spread, *samples = np.abs(np.subtract(then[1:], now[1:]))
    return max(spread, np.median(samples or 0)) <= tolerance * then[1] + 1e-9


def compare(stage, files, *, case="", after=(), record=False):
    """Fail if `files`, by name, differ from their record. `after` are the stages that led there."""
    numbers, tolerances = {}, {}
    for name, file in files.items():
        for key, array in _arrays(file).items():
            for pattern, tolerance in LOOSER.get(stage, {"": TOLERANCE}).items():
                if np.asarray(array).dtype.kind in "biuf" and re.search(pattern, f"{name}:{key}"):
                    numbers[f"{name}:{key}"], tolerances[f"{name}:{key}"] = (
                        _sketch(array),
                        tolerance,
                    )
    assert numbers, f"{stage} left no numbers to compare"
    marks = {name: versions_of(name) for name in sorted({stage, *after})}
    versions = {name: mark["stage_version"] for name, mark in marks.items()}

    path = RECORDS / f"{stage}{case and '.'}{case}.json"
    then = json.loads(path.read_text()) if path.exists() else {}
    if then.pop("versions", None) == versions:
        changed = [
            f"{key}: {then.get(key)} is now {numbers.get(key)}"
            for key in sorted(then | numbers)
            if not _agree(then.get(key), numbers.get(key), tolerances.get(key))
        ]
        advice = f"Raise the version of {stage}; if only the test's input changed, delete {path}."
        assert not changed, "\n".join([*changed, advice, "Then run pytest --record."])
    else:
        assert record, f"{path.name} is not of today's versions; run pytest --record"
        entries = ({"versions": versions} | dict(sorted(numbers.items()))).items()
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
