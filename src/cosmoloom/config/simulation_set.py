"""The simulations of a run, and where each of their snapshots lies or will be written."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from cosmoloom.config.generation import FittedCosmology, Generation
from cosmoloom.config.settings import Settings
from cosmoloom.config.simulations import ROLES, Role, Simulation, SnapshotSource
from cosmoloom.emulation.own_spectrum import check_range, read_spectrum
from cosmoloom.emulation.settings import redshift_folder
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.locating import snapshot_files
from cosmoloom.snapshots.units import parse_length_unit

PAPER_BOX = "paper_box"
PAPER_GENERATION = {
    "quick": Generation(particles=64, seed=1, reference="cheap"),
    "full": Generation(particles=256, seed=1, reference="best"),
}
FEWEST_BYTES_PER_PARTICLE = 12
"""Bare single-precision positions; compressed snapshots with velocities take about as much."""
LARGEST_GUESS = 2**26
"""Particles, beyond which a rough count could ask for more memory than a node has."""
_MADE = {"initial": "initial.hdf5", "approximate": "approximate.hdf5", "exact": "reference.hdf5"}


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


class SimulationSet:
    """The configured simulations, with each ensemble spelt out as its members."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.ensembles: dict[str, list[str]] = {}
        self.realisations: dict[str, list[str]] = {}  # the ensembles of seeds
        self._origins: dict[str, tuple[str, int]] = {}  # configured name, and place in an ensemble
        for name, simulation in settings.simulations.items():
            cosmology = simulation.generate and simulation.generate.cosmology
            if isinstance(cosmology, FittedCosmology) and cosmology.members:
                self.ensembles[name] = [f"{name}_{i}" for i in range(cosmology.members)]
            if simulation.generate and simulation.generate.seeds:
                self.realisations[name] = [f"{name}_{i}" for i in range(simulation.generate.seeds)]
            for index, member in enumerate(self._members([name])):
                if member in self._origins:
                    raise InputError(f"simulations.{name}: '{member}' is named twice; rename one")
                self._origins[member] = name, index
        if twice := self.realisations.keys() & self._origins.keys():
            raise InputError(f"simulations: '{min(twice)}' is named twice; rename one")
        self.by_name = {
            member: settings.simulations[name] for member, (name, _) in self._origins.items()
        }
        self.configured = list(self.by_name)
        self.generated = [name for name, each in self.by_name.items() if each.generate]
        self.train = self._members(settings.emulation.train if settings.emulation else [])
        self.predict = self._members(settings.emulation.predict if settings.emulation else [])
        paper_box = Simulation(generate=PAPER_GENERATION[settings.paper.scale])
        self.by_name.setdefault(PAPER_BOX, paper_box)
        self._own_files = self._locate()
        self._counts: dict[str, float] = {}
        self._check_redshifts()
        self._check_spectra()

    def __getitem__(self, name: str) -> Simulation:
        return self.by_name[name]

    def _members(self, names: list[str]) -> list[str]:
        spelt_out = self.ensembles | self.realisations
        return [member for name in names for member in spelt_out.get(name, [name])]

    def _locate(self) -> dict[tuple[str, Role], list[Path]]:
        located = {}
        for name, simulation in self.by_name.items():
            for role in ROLES:
                if path := getattr(simulation, role):
                    with _naming(f"simulations.{name}.{role}"):
                        located[name, role] = snapshot_files(path)
            if simulation.length_unit:
                with _naming(f"simulations.{name}"):
                    parse_length_unit(simulation.length_unit)
        return located

    def _check_redshifts(self) -> None:
        if self._settings.paper.simulation and self.epochs(self.paper) != [""]:
            raise InputError(f"paper.simulation: '{self.paper}' lists redshifts; give it one")
        if getattr(self._settings.emulation, "method", None) == "thesis":
            return self._check_one_redshift(self.train + self.predict)
        trained = [self.redshifts(name) for name in self.train]
        if known := all(trained) and [z for redshifts in trained for z in redshifts or ()]:
            low, high = min(known), max(known)
            span = f"{low:g}" + f" to {high:g}" * (high > low)
            for name in self.predict:
                if beyond := [z for z in self.redshifts(name) or () if not low <= z <= high]:
                    raise InputError(
                        f"simulations.{name}: found the redshift {beyond[0]:g}; expected "
                        f"{span}, as in emulation.train. Train at that redshift too."
                    )
        return None

    def _check_one_redshift(self, names: list[str]) -> None:
        serves = "the thesis's method serves one redshift"
        by_redshift = {z: name for name in names for z in self.redshifts(name) or ()}
        if len(by_redshift) > 1:
            found = " and ".join(f"{z:g} for '{name}'" for z, name in by_redshift.items())
            raise InputError(f"generate.redshift: found {found}; {serves}")
        if listing := [name for name in names if self.epochs(name) != [""]]:
            raise InputError(f"simulations.{listing[0]}: {serves}; give no list")

    def _check_spectra(self) -> None:
        for name, simulation in self._settings.simulations.items():
            if (box := simulation.generate) and box.linear_power:
                with _naming(f"simulations.{name}.generate.linear_power"):
                    k, _ = read_spectrum(box.linear_power)
                    check_range(box.linear_power, k, box_size=box.side, side=box.particles)

    @cached_property
    def paper(self) -> str:
        """The simulation behind the thesis's figures."""
        own = [name for name, simulation in self.by_name.items() if simulation.exact]
        chosen = self._settings.paper.simulation
        return self._members([chosen])[0] if chosen else next(iter(own), PAPER_BOX)

    @cached_property
    def _partners(self) -> dict[str, str]:
        """For each box with inverted phases, the first that is alike but has them as drawn."""
        boxes = {
            n: each.generate for n, each in self._settings.simulations.items() if each.generate
        }
        return {
            name: other
            for name, box in boxes.items()
            if box.phases == "inverted"
            for other, drawn in reversed(boxes.items())
            if (drawn.phases, drawn.seed, drawn.side) == ("drawn", None, box.side)
            and (drawn.particles, drawn.cosmology) == (box.particles, box.cosmology)
        }

    def generation(self, name: str) -> Generation:
        """A generated simulation's settings, with the defaults that depend on the run filled in."""
        generate = self.by_name[name].generate
        assert generate is not None
        origin, place = self._origins.get(name, (name, 0))
        by_name = zlib.crc32(self._partners.get(origin, origin).encode()) ^ self._settings.seed
        first_seed = by_name if generate.seed is None else generate.seed
        needed = name in self.train or name == self.paper
        filled = {
            "seed": first_seed + place * (origin in self.realisations),
            "reference": generate.reference or ("best" if needed else None),
        }
        return generate.model_copy(update=filled)

    def member(self, name: str) -> int:
        """A simulation's place in its ensemble; 0 is the best fit."""
        return self._origins.get(name, (name, 0))[1]

    def linear_theory(self, name: str) -> Path:
        """Where a generated simulation's spectrum lies. An ensemble of seeds has one for all."""
        origin, _ = self._origins.get(name, (name, 0))
        folder = origin if origin in self.realisations else name
        return self._settings.results / "simulations" / folder / "linear_theory.json"

    def redshifts(self, name: str) -> list[float] | None:
        """Those that its settings ask for, earliest first."""
        outputs = self.by_name[name].outputs
        return [outputs] if isinstance(outputs, float) else outputs

    def epochs(self, name: str) -> list[str]:
        """What follows its name in the folder of each output: nothing, or such as ``/z0.5``."""
        outputs = self.by_name[name].outputs
        return [f"/{redshift_folder(z)}" for z in outputs] if isinstance(outputs, list) else [""]

    def boxes(self, name: str) -> list[str]:
        """The folders under `emulation` that hold a simulation's predicted snapshots."""
        return [name + epoch for epoch in self.epochs(name)]

    def made_snapshots(self, name: str) -> list[Path]:
        """Those that the workflow may write on the way to the prediction and its scores."""
        made = (role for role in ROLES if not getattr(self[name], role))
        paths = (self.source(name, role, e).path for role in made for e in self.epochs(name))
        return list(dict.fromkeys(paths))

    def has_exact(self, name: str) -> bool:
        """Whether there is an N-body or a reference run to compare with."""
        simulation = self.by_name[name]
        return bool(self.generation(name).reference if simulation.generate else simulation.exact)

    def source(self, name: str, role: Role, epoch: str = "") -> SnapshotSource:
        """The user's snapshot in this role, or else the one that the workflow makes."""
        folder = name if role == "initial" else name + epoch
        made = self._settings.results / "simulations" / folder / _MADE[role]
        return self.by_name[name].source(role) or SnapshotSource(path=made)

    def files(self, name: str, role: Role, epoch: str = "") -> list[str]:
        """All pieces of that snapshot, for a rule's input."""
        own = self._own_files.get((name, role))
        return list(map(str, own or [self.source(name, role, epoch).path]))

    def n_particles(self, name: str) -> float:
        """An upper estimate of the particle count, for sizing jobs. Only large files are opened."""
        if generate := self.by_name[name].generate:
            return generate.particles**3
        if name not in self._counts:
            self._counts[name] = self._count(name)
        return self._counts[name]

    def _count(self, name: str) -> float:
        pieces = self._own_files.get((name, "initial")) or self._own_files[name, "approximate"]
        files = [file for p in pieces for file in (p.rglob("*") if p.is_dir() else [p])]
        guess = 1 + sum(file.stat().st_size for file in files) / FEWEST_BYTES_PER_PARTICLE
        if guess > LARGEST_GUESS and (initial := self[name].source("initial")):
            from cosmoloom.snapshots.reading import open_snapshot

            with suppress(InputError):  # its job says why
                return open_snapshot(initial.path, **initial.keywords).header.n_particles
        return guess
