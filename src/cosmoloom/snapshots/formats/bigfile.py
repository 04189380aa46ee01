"""The bigfile folders of FastPM, MP-GenIC and MP-Gadget, through the `bigfile` library."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmoloom.cosmology.background import Cosmology
from cosmoloom.cosmology.radiation import NEUTRINO_COOLING, PHOTONS, STANDARD_NNU
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.headers import (
    Attributes,
    positive,
    recorded_cosmology,
    recorded_redshift,
)
from cosmoloom.snapshots.formats.piece import DARK_MATTER, N_TYPES, Fill, Piece, Species, truncated
from cosmoloom.snapshots.units import (
    CRITICAL_DENSITY,
    KM_IN_CM,
    MASS_UNIT_IN_G,
    MPC_IN_CM,
    Length,
    tidy,
)

BLOCK_ROWS = 2**20  # the library takes long over each call
BLOCKS = {"positions": "1/Position", "velocities": "1/Velocity", "ids": "1/ID"}
ONLY_IN_SNAPSHOTS = ("TimeIC", "RSDFactor", "CodeVersion", "DensityKernel")  # of MP-Gadget
ONLY_FROM_GENIC = ("Seed", "UnitaryAmplitude", "FractionNuInParticles")
NEUTRINO_SHARES = (1.5e-3, 0.1)  # of the matter: less is rounding, and more is missing gas


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        import bigfile
    except ImportError as error:
        raise InputError(
            f"{path} is a bigfile folder, which needs a further library: pip install bigfile"
        ) from error
    try:
        with bigfile.File(str(path)) as file:
            yield file
    except bigfile.Error as error:
        raise truncated(path, " ".join(str(error).split())) from error


@dataclass(frozen=True)
class BigfileTable:
    """The dark matter's blocks in a folder."""

    path: Path
    dtypes: Mapping[str, np.dtype]
    block_rows: int = BLOCK_ROWS

    @contextmanager
    def opened(self) -> Iterator[Fill]:
        """Open the blocks."""
        with _open(self.path) as file, ExitStack() as stack:
            blocks = {name: stack.enter_context(file[BLOCKS[name]]) for name in self.dtypes}

            def fill(start: int, out: Mapping[str, np.ndarray]) -> None:
                for name, target in out.items():
                    if target.dtype == self.dtypes[name]:
                        blocks[name].read(start, len(target), out=target)
                    else:
                        target[...] = blocks[name].read(start, len(target))

            yield fill


def recognises(path: Path, beginning: bytes) -> bool:
    return path.is_dir()


def describe(path: Path) -> Piece:
    """Read everything about a bigfile snapshot but its particles."""
    with _open(path) as file:
        with file["Header"] as block:
            attributes = {name: block.attrs[name] for name in block.attrs}
        header = Attributes(attributes, _lua_parameters(str(attributes.get("ParamFile"))))
        masses = dict(enumerate(header.array("MassTable")))
        species = {}
        for kind in range(N_TYPES):
            if (path / f"{kind}/Position").is_dir():
                with file[f"{kind}/Position"] as block:
                    if block.size:
                        species[kind] = Species(block.size, positive(masses.get(kind)) or np.nan)
            if kind in species and (path / f"{kind}/Mass").is_dir():
                with file[f"{kind}/Mass"] as block:
                    species[kind] = Species.with_masses(block.size, block)
        n_rows = species.get(DARK_MATTER, Species(0)).n_particles
        present = {column: name for column, name in BLOCKS.items() if (path / name).is_dir()}
        dtypes = {
            column: _whole_block(path, file, name, n_rows) for column, name in present.items()
        }

    totals = header.array("TotNumPart")
    centimetres = header.positive("UnitLength_in_cm")
    if centimetres is None and header.has("ScalingFactor"):  # FastPM always uses Mpc/h
        centimetres = MPC_IN_CM
    piece = Piece(
        path=path,
        table=BigfileTable(path, dtypes),
        species=species,
        n_total=int(totals[DARK_MATTER]) if len(totals) > DARK_MATTER else None,
        box_size=header.positive("BoxSize"),
        redshift=recorded_redshift(
            header.number("Redshift"), header.number("ScalingFactor", "Time")
        ),
        cosmology=_cosmology(path, header),
        length_unit=Length(tidy(centimetres / MPC_IN_CM)) if centimetres else None,
        mass_unit=tidy((header.positive("UnitMass_in_g") or MASS_UNIT_IN_G) / MASS_UNIT_IN_G),
        velocity_unit=(header.positive("UnitVelocity_in_cm_per_s") or KM_IN_CM) / KM_IN_CM,
        velocity_a_power=_velocity_a_power(header),
    )
    return _with_unlisted_neutrinos(piece) if header.has(*ONLY_FROM_GENIC) else piece


def _lua_parameters(text: str) -> dict[str, list[float]]:
    """FastPM leaves dark energy, radiation and neutrinos to its copy of the parameter file."""
    setting = r"\b(w0|wa|Omega_k|T_cmb|N_eff|m_ncdm)['\"]?\]?\s*=\s*(\{.*?\}|[^,;\s]+)"
    found = re.findall(setting, text, re.DOTALL)
    number = r"-?\d*\.?\d+(?:e[-+]?\d+)?"
    return {
        name: [float(each) for each in re.findall(number, re.sub(r"\[\d+\]", "", values))]
        for name, values in found
    }


def _velocity_a_power(header: Attributes) -> float:
    """Without the flag, MP-GenIC stores v / sqrt(a) and MP-Gadget a v. FastPM always stores v."""
    if header.number("UsePeculiarVelocity", "ScalingFactor"):
        return 0.0
    initial = header.has(*ONLY_FROM_GENIC) or (header.number("Time") or 1) <= 0.1
    return 0.5 if initial and not header.has(*ONLY_IN_SNAPSHOTS) else -1.0


def _cosmology(path: Path, header: Attributes) -> Cosmology:
    known = {"omega_m": header.number("OmegaM")}  # FastPM's Omega0 leaves out the neutrinos
    if fluid := header.positive("OmegaFld"):
        if header.positive("OmegaLambda"):
            raise InputError(f"{path} has both OmegaLambda and OmegaFld; expected one dark energy")
        known |= {
            "omega_lambda": fluid,
            "w0": header.number("W0_Fld"),
            "wa": header.number("WA_Fld"),
        }
    if len(masses := header.array("m_ncdm")):
        known |= {"mnu": masses.sum(), "num_massive_neutrinos": len(masses)}
    if (extra := header.positive("OmegaUR")) and (h := header.positive("HubbleParam")):
        known["nnu"] = STANDARD_NNU + extra * h**2 / (7 / 8 * NEUTRINO_COOLING**4 * PHOTONS)
    return recorded_cosmology(header, **known)


def _with_unlisted_neutrinos(piece: Piece) -> Piece:
    """MP-GenIC counts massive neutrinos in Omega0, and shows them only by lighter particles."""
    cosmology = piece.cosmology
    if not (piece.box_size and piece.length_unit and cosmology.omega_m and cosmology.h):
        return piece
    mass = piece.mass_unit * sum(n * mean for n, mean, _ in piece.species.values())
    volume = (piece.box_size * piece.length_unit.size) ** 3
    missing = cosmology.omega_m - mass / volume / CRITICAL_DENSITY
    if not NEUTRINO_SHARES[0] < missing / cosmology.omega_m < NEUTRINO_SHARES[1]:
        return piece
    mnu = round(float(missing / replace(cosmology, mnu=1.0).omega_nu), 2)
    return replace(piece, cosmology=replace(cosmology, mnu=mnu))


def _whole_block(path: Path, file: Any, name: str, n_rows: int) -> np.dtype:
    """The type of a block's numbers, once its files are known to hold all `n_rows`."""
    with file[name] as block:
        parts = [path / name / f"{number:06X}" for number in range(block.Nfile)]
        if missing := [part for part in parts if not part.is_file()]:
            raise InputError(f"{missing[0]} is missing from the snapshot {path}; restore it")
        n_bytes = sum(part.stat().st_size for part in parts)
        if block.size != n_rows or n_bytes < n_rows * block.dtype.itemsize:
            raise truncated(path / name, f"{n_bytes} bytes do not fit {n_rows} particles")
        return np.dtype(block.dtype.base)
