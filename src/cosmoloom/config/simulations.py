"""Where each simulation's snapshots come from."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cosmoloom.config.generation import Generation, Redshifts
from cosmoloom.cosmology.settings import CosmologySettings
from cosmoloom.emulation.settings import LATEST_START
from cosmoloom.runtime.settings import Section, UserPath
from cosmoloom.snapshots.locating import snapshot_files

Role = Literal["initial", "approximate", "exact"]
ROLES: tuple[Role, ...] = ("initial", "approximate", "exact")


class SnapshotSource(Section):
    """A snapshot's path, and what its files do not record."""

    path: Path
    length_unit: str | None = None
    box_size: float | None = None
    redshift: float | None = None
    cosmology: dict[str, Any] | None = None
    partner: Path | None = None
    """The simulation's other file, which `length_unit` may be meant for."""

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of `read_snapshot` and `open_snapshot`."""
        from cosmoloom.snapshots.pieces import records_length_unit

        keywords = self.model_dump(exclude={"path", "partner"})
        if self.partner and records_length_unit(self.path) > records_length_unit(self.partner):
            keywords["length_unit"] = None
        return keywords


class Simulation(Section):
    """One realisation: one of `initial`, `approximate` and `generate`, and maybe `exact`."""

    initial: UserPath | None = Field(
        None, description="Initial conditions, which the built-in solver evolves."
    )
    approximate: UserPath | None = Field(
        None, description="A fast approximation of your own, such as 2LPT, COLA or FastPM."
    )
    generate: Generation | None = Field(None, description="Make the initial conditions.")
    exact: UserPath | None = Field(None, description="The N-body run, to train on or to score.")
    length_unit: str | None = Field(
        None, description="Unit of length, such as `Mpc/h` or `kpc/h`, for files that record none."
    )
    box_size: float | None = Field(None, gt=0, description="In Mpc/h, for files that record none.")
    redshift: Redshifts | None = Field(
        None,
        description="Of `approximate` and `exact`, if they record none. With `initial` alone, the "
        "redshift or list to evolve it to; but one of 9 or more is that of `initial`.",
    )
    initial_redshift: float | None = Field(
        None, gt=0, description="The redshift of `initial`, if its file records none."
    )
    cosmology: CosmologySettings | None = Field(
        None, description="A name or parameters, for whatever of it the files do not record."
    )

    @field_validator(*ROLES)
    @classmethod
    def _can_be_found(cls, path: Path | None) -> Path | None:
        if path and not path.exists():
            snapshot_files(path)
        return path

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        given = [key for key in ("initial", "approximate", "generate") if getattr(self, key)]
        if len(given) != 1:
            found = " and ".join(given) or "no input"
            raise ValueError(f"found {found}; give one of initial, approximate and generate")
        if self.generate and (misplaced := sorted(self.model_fields_set - {"generate"})):
            raise ValueError(
                f"{misplaced[0]} describes a file; remove it, or move it into generate"
            )
        if self.initial_redshift and not self.initial:
            raise ValueError("initial_redshift describes `initial`, which is not given; remove it")
        if isinstance(self.redshift, list) and (self.exact or self.approximate):
            raise ValueError("redshift is a list, but a snapshot has one; give it `initial` alone")
        return self

    @property
    def outputs(self) -> float | list[float] | None:
        """The redshift or list to which it is to be evolved, unless a file or a model tells."""
        if self.generate:
            return self.generate.redshift
        is_late = not isinstance(self.redshift, float) or self.redshift < LATEST_START
        is_alone = self.initial and not self.exact
        return self.redshift if is_alone and (is_late or self.initial_redshift) else None

    @property
    def asks_for_a_run(self) -> bool:
        """Whether its settings would have no effect unless it is simulated."""
        if generate := self.generate:
            stated = "redshift" in generate.model_fields_set and not generate.reference
            return stated or bool(generate.seeds)
        return self.outputs is not None

    def source(self, role: Role) -> SnapshotSource | None:
        """The user's own snapshot in this role, if there is one."""
        if (path := getattr(self, role)) is None:
            return None
        redshift: Any = self.redshift
        if role == "initial" and (self.exact or self.initial_redshift or self.outputs is not None):
            redshift = self.initial_redshift
        partner = (self.initial or self.approximate) if role == "exact" else self.exact
        return SnapshotSource(
            path=path,
            length_unit=self.length_unit,
            box_size=self.box_size,
            redshift=redshift,
            cosmology=self.cosmology.resolved().stated() if self.cosmology else None,
            partner=partner if self.length_unit else None,
        )
