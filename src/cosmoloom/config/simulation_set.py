"""The simulations of a run, and where each of their snapshots lies or will be written."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from cosmoloom.config.generation import FittedCosmology, Generation
from cosmoloom.config.settings import Settings
from cosmoloom.config.simulations import ROLES, Role, Simulation, SnapshotSource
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
        self._check_redshifts()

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
        generated = ((name, self.by_name[name].generate) for name in self.train + self.predict)
        by_redshift = {generate.redshift: name for name, generate in generated if generate}
        if len(by_redshift) > 1:
            found = " and ".join(f"{z:g} for '{name}'" for z, name in by_redshift.items())
            raise InputError(f"generate.redshift: found {found}; a model serves one redshift")

    @cached_property
    def paper(self) -> str:
        """The simulation behind the thesis's figures."""
        own = [name for name, simulation in self.by_name.items() if simulation.exact]
        chosen = self._settings.paper.simulation
        return self._members([chosen])[0] if chosen else next(iter(own), PAPER_BOX)

    def generation(self, name: str) -> Generation:
        """A generated simulation's settings, with the defaults that depend on the run filled in."""
        generate = self.by_name[name].generate
        assert generate is not None
        origin, place = self._origins.get(name, (name, 0))
        by_name = zlib.crc32(origin.encode()) ^ self._settings.seed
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

    def boxes(self, name: str) -> list[str]:
        """The folders under `emulation` that hold a simulation's predicted snapshots."""
        return [name]

    def made_snapshots(self, name: str) -> list[Path]:
        """Those that the workflow may write on the way to the prediction and its scores."""
        return [self.source(name, role).path for role in ROLES if not getattr(self[name], role)]

    def has_exact(self, name: str) -> bool:
        """Whether there is an N-body or a reference run to compare with."""
        simulation = self.by_name[name]
        return bool(self.generation(name).reference if simulation.generate else simulation.exact)

    def source(self, name: str, role: Role) -> SnapshotSource:
        """The user's snapshot in this role, or else the one that the workflow makes."""
        made = self._settings.results / "simulations" / name / _MADE[role]
        return self.by_name[name].source(role) or SnapshotSource(path=made)

    def files(self, name: str, role: Role) -> list[str]:
        """All pieces of that snapshot, for a rule's input."""
        return list(map(str, self._own_files.get((name, role), [self.source(name, role).path])))

    def n_particles(self, name: str) -> float:
        """An upper estimate of the particle count, for sizing jobs without opening any file."""
        if generate := self.by_name[name].generate:
            return generate.particles**3
        pieces = self._own_files.get((name, "initial")) or self._own_files[name, "approximate"]
        files = [file for p in pieces for file in (p.rglob("*") if p.is_dir() else [p])]
        return 1 + sum(file.stat().st_size for file in files) / FEWEST_BYTES_PER_PARTICLE
