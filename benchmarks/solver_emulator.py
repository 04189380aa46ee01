"""Simulated spectra against EuclidEmulator2 (Euclid Collaboration 2021), which needs GSL.

    python -m benchmarks.solver_emulator [--uncorrected] [--side 256] [--response-side 128]

EUCLID_PYTHON names a Python that has ``euclidemu2``, if this one lacks it. The pair's first half
runs on one rank and its second on two, which also times the ranks.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.solver_accuracy import per_cent
from benchmarks.solver_scale import COSMOLOGY, COSTS, SPACING, costs
from benchmarks.timing import print_table
from cosmoloom import Cosmology, generate, power_spectrum, simulate
from cosmoloom.cosmology.boltzmann import WAVENUMBERS, matter_spectra

REDSHIFTS = 1.0, 0.0
EDGES = np.geomspace(0.1, 1, 8)  # h/Mpc
CHANGES: dict[str, dict[str, Any]] = {
    "Σmν = 0.15 eV": {"mnu": 0.15, "num_massive_neutrinos": 3},
    "w0 = −0.8, wa = −0.5": {"w0": -0.8, "wa": -0.5},
}
BOOSTS = """
import json, sys, euclidemu2
k, boosts = euclidemu2.PyEuclidEmulator().get_boost(*json.loads(sys.argv[1]))
print()
print(json.dumps([list(k), *(list(boosts[row]) for row in range(len(boosts)))]))
"""


def boosts(cosmology: Cosmology, k: np.ndarray) -> np.ndarray:
    """The emulator's nonlinear over linear power. Its expansion adds neutrinos to its Ωm."""
    parameters = {
        **{"Omb": cosmology.omega_b, "Omm": cosmology.omega_cold, "h": cosmology.h},
        **{"ns": cosmology.ns, "As": 1e-10 * np.exp(cosmology.lnA), "mnu": cosmology.mnu or 0},
        **{"w": cosmology.w0 or -1, "wa": cosmology.wa or 0},
    }
    python = os.environ.get("EUCLID_PYTHON", sys.executable)
    printed = subprocess.check_output([python, "-c", BOOSTS, json.dumps([parameters, REDSHIFTS])])
    tabulated, *rows = json.loads(printed.splitlines()[-1])
    return np.array([np.interp(k, tabulated, row) for row in rows])


def over_emulator(cosmology: Cosmology, side: int, measured: Any) -> Any:
    """The power of all matter over the emulator's, by redshift and bin. Neutrinos stay linear."""
    box_size = SPACING * side
    most = int(EDGES[-1] * box_size / (2 * np.pi))
    squares = np.arange(-most, most + 1) ** 2
    counts = np.bincount(sum(np.meshgrid(*[squares] * 3, sparse=True)).ravel())
    k = 2 * np.pi / box_size * np.sqrt(np.arange(len(counts)))

    def in_bins(rows: Any) -> np.ndarray:
        sums = [np.histogram(k, EDGES, weights=counts * row)[0] for row in rows]
        return np.array(sums) / np.histogram(k, EDGES, weights=counts)[0]

    spectra = matter_spectra(cosmology, REDSHIFTS)
    cold, total = ([np.interp(k, WAVENUMBERS, row) for row in s] for s in spectra[1:3])
    share = cosmology.omega_cold / cosmology.omega_m
    ours = in_bins(total) + share**2 * (np.array(measured) - in_bins(cold))
    return ours / in_bins(total * boosts(cosmology, k))


def spectra_of(boxes: Iterable[Any]) -> list[np.ndarray]:
    return [power_spectrum(box, k_edges=EDGES).power for box in boxes]


def responses(side: int, corrected: bool) -> Iterator[tuple[object, ...]]:
    def ratios(cosmology: Cosmology) -> Any:
        initial = generate(side, SPACING * side, cosmology, seed=1, amplitudes="fixed")
        boxes = simulate(initial, REDSHIFTS, corrected=corrected)
        return over_emulator(cosmology, side, spectra_of(boxes))

    unchanged = ratios(COSMOLOGY)
    for name, change in CHANGES.items():
        for z, row in zip(REDSHIFTS, ratios(replace(COSMOLOGY, **change)) / unchanged, strict=True):
            yield name, z, per_cent(row)


def pair(side: int, corrected: bool, folder: Path) -> Iterator[tuple[object, ...]]:
    measured, rows = [], []
    for n_ranks, phases in (1, "drawn"), (2, "inverted"):
        rows += costs(
            folder / phases, side, n_ranks, phases, redshifts=REDSHIFTS, corrected=corrected
        )
        measured.append(spectra_of(folder / phases / f"z{z:g}/box.hdf5" for z in REDSHIFTS))
    print_table("cosmoloom simulate to z = 1 and 0", COSTS, rows)
    ratios = over_emulator(COSMOLOGY, side, np.mean(measured, axis=0))
    return (("Fixed and paired", z, per_cent(r)) for z, r in zip(REDSHIFTS, ratios, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--response-side", type=int, default=128)
    parser.add_argument("--uncorrected", action="store_true")
    parser.add_argument("--folder", type=Path, help="in which to keep the pair")
    options = parser.parse_args()
    header = ["", "z", "Power over the emulator's, %, in seven bins of k = 0.1 to 1 h/Mpc"]
    if side := options.response_side:
        print_table(f"Responses, {side}³", header, responses(side, not options.uncorrected))
    if side := options.side:
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.folder or Path(scratch)
            print_table(f"{side}³", header, pair(side, not options.uncorrected, folder))


if __name__ == "__main__":
    main()
