"""Simulated spectra against EuclidEmulator2 (Euclid Collaboration 2021), which needs GSL.

    python -m benchmarks.solver_emulator [--uncorrected] [--side 256] [--response-side 128]

EUCLID_PYTHON names a Python that has ``euclidemu2``, if this one lacks it.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.solver_accuracy import per_cent
from benchmarks.solver_scale import COSMOLOGY, SPACING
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


def over_emulator(cosmology: Cosmology, side: int, phases: list[str], corrected: bool) -> Any:
    """The power of all matter over the emulator's, by redshift and bin. Neutrinos stay linear."""
    box_size, measured = SPACING * side, []
    for each in phases:
        initial = generate(side, box_size, cosmology, seed=1, amplitudes="fixed", phases=each)
        boxes = simulate(initial, REDSHIFTS, corrected=corrected)
        measured.append([power_spectrum(box, k_edges=EDGES).power for box in boxes])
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
    ours = in_bins(total) + share**2 * (np.mean(measured, axis=0) - in_bins(cold))
    return ours / in_bins(total * boosts(cosmology, k))


def rows(side: int, response_side: int, corrected: bool) -> Iterator[tuple[object, ...]]:
    def listed(name: str, ratios: np.ndarray) -> Iterator[tuple[object, ...]]:
        return ((name, z, per_cent(row)) for z, row in zip(REDSHIFTS, ratios, strict=True))

    if response_side:
        unchanged = over_emulator(COSMOLOGY, response_side, ["drawn"], corrected)
        for name, change in CHANGES.items():
            found = over_emulator(replace(COSMOLOGY, **change), response_side, ["drawn"], corrected)
            yield from listed(f"Response to {name}, {response_side}³", found / unchanged)
    if side:
        paired = over_emulator(COSMOLOGY, side, ["drawn", "inverted"], corrected)
        yield from listed(f"A fixed pair of {side}³", paired)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--response-side", type=int, default=128)
    parser.add_argument("--uncorrected", action="store_true")
    options = parser.parse_args()
    header = ["", "z", "Power over the emulator's, %, in seven bins of k = 0.1 to 1 h/Mpc"]
    found = rows(options.side, options.response_side, not options.uncorrected)
    print_table("Against EuclidEmulator2", header, found)


if __name__ == "__main__":
    main()
