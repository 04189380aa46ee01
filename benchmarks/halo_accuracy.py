"""The default run's haloes against N-body: ``python -m benchmarks.halo_accuracy [SNAPSHOT ...]``.

The mass function is that of a new 256³ box, or of these snapshots, joined at each redshift.
"""

import sys
from collections.abc import Iterator

import numpy as np
from scipy import integrate

from benchmarks.solver_accuracy import per_cent
from benchmarks.timing import SHARED, print_table
from cosmoloom import Haloes, find_haloes, generate, mass_function, power_spectrum, simulate
from cosmoloom.cosmology.boltzmann import WAVENUMBERS, linear_power

RUNS = "seed1", "seed2", "z1_seed11", "z1_seed12"
K_EDGES = np.array([0, 0.25, 0.5])  # per particle spacing
PARTICLES, BOX_SIZE = 256, 384
SIZE_EDGES = np.array([50, 100, 200, 400, 800, 1600, 3200, 12800]) - 0.5

Rows = Iterator[tuple[object, ...]]


def clustering() -> Rows:
    """Power at equal number density. GADGET-4's own coarser steps show what chance alone does."""
    for run in RUNS:
        folder = SHARED / "data/nbody" / run
        coarse, *fine = (
            find_haloes(path, min_members=10) for path in sorted(folder.glob("nbody*"))
        )
        exact = fine[0] if fine else coarse
        number, edges = (exact.n_members >= 20).sum(), K_EDGES / exact.header.spacing
        ours = find_haloes(simulate(folder / "ics.hdf5", exact.header.redshift), min_members=10)
        true, *others = (
            power_spectrum(haloes[:number], k_edges=edges).power for haloes in (exact, ours, coarse)
        )
        errors = (", ".join(f"{error:+.1%}" for error in power / true - 1) for power in others)
        yield run, number, next(errors), next(errors) if fine else ""


def beside_reference() -> Rows:
    """In a box with enough haloes to tell a bias from chance."""
    initial = generate(128, 192, "quijote", seed=2)
    methods = {"Default": {}, "--uncorrected": {"corrected": False}}
    exact = find_haloes(simulate(initial, accuracy="reference"), min_members=10)
    k_edges, mass_edges = K_EDGES / exact.header.spacing, SIZE_EDGES * exact.particle_mass
    number = (exact.n_members >= 20).sum()

    def measures(haloes: Haloes) -> list[np.ndarray]:
        counts = (mass_function(haloes, m, mass_edges=mass_edges).count for m in ("fof", "m200m"))
        return [power_spectrum(haloes[:number], k_edges=k_edges).power, *counts]

    for name, method in methods.items():
        found = measures(find_haloes(simulate(initial, **method), min_members=10))
        yield name, number, *map(per_cent, map(np.divide, found, measures(exact)))


def tinker_counts(haloes: Haloes, mass_edges: np.ndarray) -> np.ndarray:
    """The number of haloes between these M200m, by Tinker et al. (2008), equations 2 to 8."""
    header, k = haloes.header, WAVENUMBERS
    power = linear_power(k, header.cosmology) * header.cosmology.growth(header.scale_factor)[0] ** 2
    masses = np.geomspace(mass_edges[0], mass_edges[-1], 400)
    density = haloes.particle_mass / header.spacing**3
    x = np.outer(np.cbrt(masses / (4 / 3 * np.pi * density)), k)
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    sigma = np.sqrt(np.trapezoid(k**3 * power * window**2, np.log(k)) / (2 * np.pi**2))
    later, alpha = 1 + header.redshift, 10 ** -((0.75 / np.log10(200 / 75)) ** 1.2)
    height, a, b, c = 0.186 * later**-0.14, 1.47 * later**-0.06, 2.57 * later**-alpha, 1.19
    f = height * ((sigma / b) ** -a + 1) * np.exp(-c / sigma**2)
    below = integrate.cumulative_trapezoid(f * density / masses, -np.log(sigma), initial=0)
    return header.box_size**3 * np.diff(np.interp(np.log(mass_edges), np.log(masses), below))


def abundance(boxes: list[Haloes]) -> Rows:
    """Of like boxes together."""
    edges = SIZE_EDGES * boxes[0].particle_mass
    counts = sum(mass_function(haloes, "m200m", mass_edges=edges).count for haloes in boxes)
    expected = len(boxes) * tinker_counts(boxes[0], edges)
    for low, count, mean in zip(SIZE_EDGES, counts, expected, strict=False):
        if mean > 5:
            error, poisson = f"{count / mean - 1:+.1%}", f"{mean**-0.5:.1%}"
            yield round(boxes[0].header.redshift, 3), int(low + 0.5), count, error, poisson


def main(paths: list[str]) -> None:
    heads = ["Run", "Haloes", "Error at k < 0.25, and to 0.5", "GADGET-4's coarser steps"]
    print_table("Halo power against GADGET-4", heads, clustering())
    heads = ["Run", "Haloes", "Their power, %", "Counts by FoF mass, %", "By M200m, %"]
    print_table("128³ against the reference, in the bins of the others", heads, beside_reference())
    box = {"seed": 1, "amplitudes": "fixed"}
    by_redshift: dict[float, list[Haloes]] = {}
    for snapshot in paths or simulate(generate(PARTICLES, BOX_SIZE, "quijote", **box), [0, 1]):
        haloes = find_haloes(snapshot)
        by_redshift.setdefault(haloes.header.redshift, []).append(haloes)
    heads = ["z", "Particles from", "Haloes", "Over Tinker et al.", "Poisson error"]
    rows = (row for boxes in by_redshift.values() for row in abundance(boxes))
    print_table("Mass function of M200m", heads, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
