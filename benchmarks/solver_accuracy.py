"""The solver alone against GADGET-4, and coarse generated boxes against perturbation theory."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import SHARED, best_cpu_time, print_table
from cosmoloom import Cosmology, generate, read_snapshot, simulate, write_snapshot
from cosmoloom.cosmology.boltzmann import WAVENUMBERS, matter_spectra
from cosmoloom.snapshots.snapshot import Snapshot

RUNS = SHARED / "data/nbody"
REDSHIFTS = {"seed1": 0.0, "seed2": 0.0, "z1_seed11": 1.0, "z1_seed12": 1.0}
ACCURACIES = "reference", "fast"
COSMOLOGIES = {
    "ΛCDM": Cosmology(0.31, h=0.68, omega_b=0.049, ns=0.965, lnA=3.04),
    "0.6 eV, w0wa": Cosmology(
        0.31, h=0.68, omega_b=0.049, ns=0.965, lnA=3.04, mnu=0.6, w0=-0.8, wa=-0.5, TCMB=2.7255
    ),
}
SIDE, N_PAIRS = 32, 3
EDGES = np.array([0.5, 2.5, 4.5, 6.5, 8.01])  # waves across the box, to half the Nyquist frequency

Rows = Iterator[tuple[object, ...]]


def against_gadget(evolved: Snapshot | Path, run: str) -> Any:
    """The outside yardstick's scores, against the finer of GADGET-4's runs."""
    exact = max((RUNS / run).glob("nbody*.hdf5"))
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(evolved, Snapshot):
            write_snapshot(path := Path(folder, "evolved.hdf5"), evolved)
            evolved = path
        command = [sys.executable, SHARED / "tools/score-snapshot", evolved, exact]
        return json.loads(subprocess.check_output(command))


def per_cent(ratios: Any) -> str:
    return " ".join(f"{100 * (ratio - 1):+.1f}" for ratio in ratios)


def gadget_rows() -> Rows:
    simulate(RUNS / "seed1/ics.hdf5", 48.0, accuracy="reference")  # compiles
    for accuracy, (run, redshift) in product(ACCURACIES, REDSHIFTS.items()):
        initial = read_snapshot(RUNS / run / "ics.hdf5")
        work = partial(simulate, initial, redshift, accuracy=accuracy, corrected=False)
        seconds, evolved = best_cpu_time(work)
        scores = against_gadget(evolved, run)
        yield (
            *(accuracy, run, per_cent(scores["power_ratio"]), f"{scores['correlation'][-1]:.3f}"),
            per_cent(scores["redshift_space_power_ratio"][:4]),
            f"{sum(scores['halos'][1:])} / {sum(scores['halos_exact'][1:])}",
            seconds,
        )


def long_waves(box: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """The length in waves across the box, and the power, of each long mode: by direct sums."""
    waves = np.arange(-int(EDGES[-1]), EDGES[-1])
    x, y, z = np.exp(-2j * np.pi * box.positions.T[:, None] / box.box_size * waves[:, None])
    density = np.array([(plane * y) @ z.T for plane in x]) / len(box.positions)
    lengths = np.sqrt(sum(np.meshgrid(*[waves**2] * 3, sparse=True)))
    kept = (lengths > 0) & (lengths < EDGES[-1])
    return lengths[kept], box.box_size**3 * np.abs(density[kept]) ** 2


def one_loop(k: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """P + P22 + P13 of standard perturbation theory, from `linear` at CAMB's `WAVENUMBERS`."""
    power = partial(np.interp, xp=WAVENUMBERS, fp=linear)
    r, (x, weights) = np.geomspace(1e-3, 100, 1000), np.polynomial.legendre.leggauss(96)
    column = r[:, None]
    apart = 1 + column**2 - 2 * column * x
    coupling = (3 * column + 7 * x - 10 * column * x**2) ** 2 / apart**2 / 98
    logarithm = (r**2 - 1) ** 3 * (7 * r**2 + 2) * np.log(np.abs((1 + r) / (1 - r)))
    damping = (12 / r**2 - 158 + 100 * r**2 - 42 * r**4 + 3 / r**3 * logarithm) / 252
    loops = [
        np.trapezoid(power(q * r) * ((coupling * power(q * apart**0.5)) @ weights), r)
        + np.trapezoid(power(q * r) * damping, r) * power(q)
        for q in k
    ]
    return power(k) + k**3 / (4 * np.pi**2) * np.array(loops)


def linear_rows(redshifts: tuple[float, ...] = (3.0, 1.0, 0.0), **method: Any) -> Rows:
    for (name, cosmology), spacing in product(COSMOLOGIES.items(), (16, 32)):
        measured = []
        for seed, phases in product(range(N_PAIRS), ("drawn", "inverted")):
            options = {"seed": seed, "amplitudes": "fixed", "phases": phases}
            initial = generate(SIDE, SIDE * spacing, cosmology, **options)
            measured.append([long_waves(box) for box in simulate(initial, redshifts, **method)])
        lengths, powers = np.mean(measured, axis=0).transpose(1, 0, 2)
        distinct, of_mode = np.unique(lengths[0].round(6), return_inverse=True)
        k, bins = 2 * np.pi / (SIDE * spacing) * distinct, np.digitize(lengths[0], EDGES) - 1
        theory = matter_spectra(cosmology, redshifts).cold
        for redshift, power, linear in zip(redshifts, powers, theory, strict=True):
            expected = np.interp(k, WAVENUMBERS, linear), one_loop(k, linear)
            ratios = (np.bincount(bins, power / e[of_mode]) / np.bincount(bins) for e in expected)
            yield name, spacing, redshift, *map(per_cent, ratios)


def main() -> None:
    header = ["Accuracy", "Run", "Power, %, k = 0.2 0.5 1 2 3", "r, k = 3"]
    header += ["Redshift space, %, k = 0.2 0.5 1 2", "Haloes of 50+ / exact", "CPU s"]
    print_table("The solver alone against GADGET-4; k per spacing", header, gadget_rows())
    header = ["Cosmology", "Spacing", "z", "Against linear theory, %", "Against one loop, %"]
    for accuracy in ACCURACIES:
        title = f"Coarse boxes, {accuracy}: four bins to half the Nyquist frequency"
        print_table(title, header, linear_rows(accuracy=accuracy, corrected=False))


if __name__ == "__main__":
    main()
