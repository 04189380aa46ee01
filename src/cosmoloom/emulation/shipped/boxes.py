"""The boxes on which the shipped model is trained and tested, each drawn from its number alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import fft
from scipy.stats import qmc

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.emulation.initial_conditions import Spectrum, displaced_lattice, draw_displacements
from cosmoloom.emulation.settings import STARTING_REDSHIFT
from cosmoloom.snapshots.snapshot import Snapshot

Purpose = Literal["training", "test"]

N_BOXES = {"training": 42, "test": 18}
SIDE = 64  # particles; one cluster rules a smaller box, and sets its steps as in no real one
BOXES_PER_COSMOLOGY = {"training": 3, "test": 2}
CLUSTER_RADIUS = 4.0  # Mpc/h, of the Gaussian in which the highest peak is sought
CLUSTER_CANDIDATES = 12  # seeds, of which a box with a cluster has the one with the highest peak
GIANT_CANDIDATES = 40


class Plan(NamedTuple):
    """One box.

    Attributes
    ----------
    fluid
        As in `simulate`.
    candidates
        The number of seeds from `seed` on, of which that with the highest peak is taken.
    long_waves
        A factor on the power of the box's longest waves, which makes up for those that it lacks.
    listed
        The redshifts of a cheap run that gives several outputs.
    """

    name: str
    cosmology: Cosmology
    side: int
    spacing: float
    redshifts: tuple[float, ...]
    seed: int
    initial_redshift: float = STARTING_REDSHIFT
    fluid: bool = False
    candidates: int = 1
    long_waves: float = 1.0
    listed: tuple[float, ...] = ()

    def initial_conditions(self, linear_power: Callable[..., np.ndarray]) -> Snapshot:
        """`linear_power` takes wavenumbers and a cosmology."""
        box_size = self.side * self.spacing

        def power(k: np.ndarray) -> np.ndarray:
            longest = np.exp(-((k * box_size / (2 * np.pi) / 2.5) ** 2))
            return linear_power(k, self.cosmology) * (1 + (self.long_waves - 1) * longest)

        seed = highest_peak_seed(power, box_size, range(self.seed, self.seed + self.candidates))
        displacements = draw_displacements(power, side=self.side, box_size=box_size, seed=seed)
        initial = displaced_lattice(displacements, self.cosmology, self.initial_redshift)
        return replace(initial, header=replace(initial.header, generated=self.fluid))


def highest_peak_seed(power: Spectrum, box_size: float, seeds: range) -> int:
    """The seed whose box has the highest peak of a cluster's size."""
    n = 24  # a seed has the same long waves at any resolution
    k = np.array(np.meshgrid(*[2 * np.pi * fft.fftfreq(n, box_size / n)] * 3, indexing="ij"))
    smoothing = np.exp(-0.5 * CLUSTER_RADIUS**2 * (k**2).sum(axis=0))

    def peak(seed: int) -> float:
        moves = draw_displacements(power, side=n, box_size=box_size, seed=seed).first
        density = -1j * (k * fft.fftn(moves.T.reshape(3, n, n, n), axes=(1, 2, 3))).sum(axis=0)
        return float(fft.ifftn(density * smoothing).real.max())

    return max(seeds, key=peak)


def plans(purpose: Purpose) -> list[Plan]:
    """Boxes that fill the model's range, with more where haloes are large."""
    n_boxes, shared = N_BOXES[purpose], BOXES_PER_COSMOLOGY[purpose]
    training = purpose == "training"
    rng = np.random.default_rng(1 if training else 4)
    cosmologies = _cosmologies(n_boxes // shared, rng)
    found = []
    for number, (u, v, w) in enumerate(qmc.LatinHypercube(3, rng=rng).random(n_boxes)):
        spacing = round(0.5 * 8 ** max(1.15 * u**1.25 - 0.1, 0) if u < 0.96 else 4.0, 2)
        latest = 1.0 if w < 0.7 else w - 0.1
        scale_factors = max((0.25 + 0.5 * v**2) * latest, 0.25), latest
        redshifts = [round(1 / a - 1, 2) for a in scale_factors]
        starts = [9, 24, 49, 49, 99, 127] if spacing > 1 else [24, 49, 49, 99, 127]
        found.append(
            Plan(
                f"{purpose}_{number}",
                cosmologies[number // shared],
                SIDE,
                float(spacing),
                tuple(sorted(set(map(float, redshifts)), reverse=True)),
                initial_redshift=float(rng.choice(starts)),
                fluid=bool(number % 5 in (1, 3)),
                seed=1000 * (number + (0 if training else 8000)),
                candidates=CLUSTER_CANDIDATES if number % 2 else 1,
            )
        )
    found += _giants(cosmologies) * training
    found = [plan if i % 3 else _with_list(plan, rng) for i, plan in enumerate(found)]
    return found if training else found + _corners()


def _with_list(plan: Plan, rng: np.random.Generator) -> Plan:
    """With a run of all its outputs, and of up to four others."""
    others = rng.uniform(0.25, 1, rng.choice([0, 0, 1, 2, 4])) / (1 + min(plan.redshifts))
    listed = {*plan.redshifts, *(1 / others - 1).round(2).tolist()}
    return plan._replace(listed=tuple(sorted(listed, reverse=True)))


def plan_named(name: str) -> Plan:
    """That of a box in either set."""
    (plan,) = (plan for plan in plans("training") + plans("test") if plan.name == name)
    return plan


def _cosmologies(count: int, rng: np.random.Generator) -> list[Cosmology]:
    """Every third has massive neutrinos, and every third evolving dark energy."""
    ranges = {"omega_m": (0.2, 0.45), "sigma8": (0.65, 1.0), "h": (0.6, 0.8), "ns": (0.92, 1.0)}
    ranges |= {"mnu": (0.06, 0.6), "w0": (-1.3, -0.6), "wa": (-1.2, 0.3)}
    points = qmc.scale(
        qmc.LatinHypercube(len(ranges), rng=rng).random(count), *np.transpose(list(ranges.values()))
    )
    found = []
    for number, point in enumerate(points.round(3).tolist()):
        left_out = [("mnu", "w0", "wa"), ("w0", "wa"), ("mnu",)][number % 3]
        stated = {name: x for name, x in zip(ranges, point, strict=True) if name not in left_out}
        found.append(
            Cosmology.from_parameters(
                stated | {"omega_b": 0.048, "TCMB": 2.7255 if number % 2 else None}
            )
        )
    return found


def _giants(cosmologies: list[Cosmology]) -> list[Plan]:
    """Boxes that are mostly one cluster, as massive as any in a survey."""
    strongest = sorted(cosmologies, key=lambda cosmology: -(cosmology.sigma8 or 0))
    kinds = [(0.5, 3.0), (0.7, 3.0), (1.0, 3.0), (1.0, 2.0)]
    return [
        Plan(
            f"giant_{i}",
            strongest[i],
            48,
            spacing,
            (0.7, 0.3, 0.0),
            seed=500_000 + 1000 * i,
            fluid=bool(i % 2),
            candidates=GIANT_CANDIDATES,
            long_waves=boost,
        )
        for i, (spacing, boost) in enumerate(kinds)
    ]


def _corners() -> list[Plan]:
    """The ends of the range, beyond its coarse end, a larger box, and one with a huge cluster."""
    usual = {"omega_b": 0.048, "h": 0.7, "ns": 0.96}
    strong = Cosmology.from_parameters(usual | {"omega_m": 0.2, "sigma8": 1.0})
    weak = Cosmology.from_parameters(usual | {"omega_m": 0.45, "sigma8": 0.6, "omega_k": 0.05})
    ordinary = Cosmology.from_parameters(usual | {"omega_m": 0.31, "sigma8": 0.81})
    kinds = [
        (strong, 0.5, False, CLUSTER_CANDIDATES),
        (strong, 4.0, False, 1),
        (weak, 0.5, True, 1),
        (weak, 4.0, False, 1),
        (weak, 12.0, True, 1),
    ]
    corners = [
        Plan(
            f"corner_{i}", cosmology, 64, spacing, (3.0, 0.0), 9_000_000 + 1000 * i, 49.0, fluid, n
        )
        for i, (cosmology, spacing, fluid, n) in enumerate(kinds)
    ]
    large = Plan("large", ordinary, 96, 1.0, (0.0,), 10_000_000, candidates=CLUSTER_CANDIDATES)
    huge = Plan("huge_cluster", ordinary, 64, 0.5, (0.0,), 11_000_000, candidates=GIANT_CANDIDATES)
    return [large, huge._replace(long_waves=3.0), *corners]
