"""The stored forms of catalogues. That of haloes is GADGET-4's ``fof_subhalo_tab``."""

import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cosmoloom.catalogues.galaxies import Galaxies
from cosmoloom.catalogues.haloes import MASS_UNIT, Haloes
from cosmoloom.cosmology.background import Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.files import json_text
from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.hdf5 import new_hdf5, open_stored
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.snapshots.units import KM_IN_CM, MASS_UNIT_IN_G, MPC_IN_CM

logger = logging.getLogger(__name__)

HALOES = Format("cosmoloom haloes", 1)
GALAXIES = Format("cosmoloom galaxies", 1)
LONG_WAVES = Format("cosmoloom long waves", 1)
LENGTH, MASS, SPEED = "comoving Mpc/h", "1e10 Msun/h", "peculiar km/s"


def check_writable(header: Header, *, moving: bool) -> None:
    if moving and not np.isfinite(header.redshift):
        raise InputError(
            "GADGET's unit of velocity needs the redshift, which the snapshot does not record; "
            "give `redshift` when reading it (--redshift)"
        )


def write_haloes(path: Path, haloes: Haloes, provenance: Provenance | None = None) -> None:
    """Write the catalogue, and beside it the link that yt needs."""
    check_writable(haloes.header, moving=haloes.velocities is not None)
    a, masses = haloes.header.scale_factor, np.float32(haloes.masses / MASS_UNIT)
    sizes, ids = haloes.n_members, haloes.member_ids
    dark_matter = np.array([0, 1, 0, 0, 0, 0], np.int8)
    columns: dict[str, tuple[Any, str]] = {
        "GroupLen": (sizes, "particles"),
        "GroupMass": (masses, MASS),
        "GroupPos": (haloes.positions, LENGTH),
        "GroupLenType": (np.outer(sizes, dark_matter), "particles"),
        "GroupMassType": (np.outer(masses, dark_matter), MASS),
        "GroupNsubs": (np.zeros(len(haloes), np.int32), "subhaloes, which are not sought"),
        "GroupPeakPos": (haloes.peaks, LENGTH),
        "Group_Len_Mean200": (haloes.n200m, "particles"),
        "Group_M_Mean200": (np.float32(haloes.m200m / MASS_UNIT), MASS),
        "Group_R_Mean200": (np.float32(haloes.r200m), LENGTH),
    }
    if haloes.velocities is not None:
        columns["GroupVel"] = np.float32(haloes.velocities * a), f"{SPEED} times a"
        columns["GroupVelDisp"] = haloes.dispersions, SPEED
        # yt prefers these to GroupVel's columns, which it would scale as a snapshot's.
        for axis, component in enumerate(haloes.velocities.T):
            columns[f"GroupVel_{axis}"] = np.float32(component / a**0.5), f"{SPEED} over sqrt(a)"
    counts = {"groups": len(haloes), "ids": 0 if ids is None else len(ids)}
    counts |= {"subhalos": 0, "subgroups": 0}  # GADGET-4's name, and yt's
    with new_hdf5(path, HALOES, provenance) as file:
        header = _store(file, haloes.header, "Group", columns)
        header.update(NumFiles=1, LinkingLength=haloes.linking_length, MinLen=haloes.min_members)
        for kind, count in counts.items():
            header.update({f"N{kind}_ThisFile": count, f"N{kind}_Total": count})
        file.create_group("Subhalo")
        members = file.create_group("IDs")
        if ids is not None:
            members["ID"] = ids.astype(np.uint64)
    _link_for_yt(path)


def _link_for_yt(path: Path) -> None:
    """Given NAME.hdf5, yt reads its header, and the rest from NAME.0.hdf5."""
    link = path.with_name(f"{path.name.split('.')[0]}.0{path.suffix}")
    if path.name.count(".") == 1 and not os.path.lexists(link):
        with suppress(OSError):  # a file system without links
            link.symlink_to(path.name)
    if link.resolve() != path.resolve():
        logger.warning(
            "yt would look for the haloes of %s in %s; for yt, give the file a name like "
            "NAME.0.hdf5 with no other dot",
            path,
            link,
        )


def read_haloes(path: str | Path) -> Haloes:
    """Load the catalogue that ``cosmoloom haloes``, the workflow or `Haloes.write` stored."""
    with open_stored(path, HALOES) as file:
        header, group, found = _header(file), file["Group"], file["Header"].attrs
        moving = "GroupVel" in group
        return Haloes(
            header,
            float(found["LinkingLength"]),
            int(found["MinLen"]),
            group["GroupLen"][:],
            group["GroupPos"][:],
            group["GroupVel"][:] / header.scale_factor if moving else None,
            group["GroupVelDisp"][:] if moving else None,
            group["GroupPeakPos"][:],
            group["Group_Len_Mean200"][:],
            file["IDs/ID"][:].astype(np.int64) if "ID" in file["IDs"] else None,
        )


def write_galaxies(path: Path, galaxies: Galaxies, provenance: Provenance | None = None) -> None:
    columns: dict[str, tuple[Any, str]] = {
        "Position": (galaxies.positions, LENGTH),
        "IsCentral": (galaxies.is_central, "true or false"),
        "HaloIndex": (galaxies.hosts, "row of the halo catalogue"),
        "HaloMass": (galaxies.host_masses, "Msun/h"),
    }
    if galaxies.velocities is not None:
        columns["Velocity"] = galaxies.velocities, SPEED
    with new_hdf5(path, GALAXIES, provenance) as file:
        _store(file, galaxies.header, "Galaxies", columns)["Model"] = json_text(galaxies.model)


def read_galaxies(path: str | Path) -> Galaxies:
    """Load the catalogue that the workflow or `Galaxies.write` stored."""
    with open_stored(path, GALAXIES) as file:
        group = file["Galaxies"]
        velocities = group["Velocity"][:] if "Velocity" in group else None
        others = (group[name][:] for name in ("IsCentral", "HaloIndex", "HaloMass"))
        model = json.loads(file["Header"].attrs["Model"])
        return Galaxies(_header(file), group["Position"][:], velocities, *others, model=model)  # type: ignore[misc]


def write_long_waves(path: Path, modes: np.ndarray, provenance: Provenance | None = None) -> None:
    """Keep what bias needs of the matter, so that new galaxies need no particles."""
    with new_hdf5(path, LONG_WAVES, provenance) as file:
        file["modes"] = modes


def read_long_waves(path: Path) -> np.ndarray:
    with open_stored(path, LONG_WAVES) as file:
        return file["modes"][:]


def _store(
    file: h5py.File, header: Header, name: str, columns: dict[str, tuple[Any, str]]
) -> h5py.AttributeManager:
    """Write the columns with their units, and the box; return the header's attributes."""
    group, cosmology = file.create_group(name), header.cosmology
    for key, (values, unit) in columns.items():
        group.create_dataset(key, data=values).attrs["units"] = unit
    omega_m = cosmology.omega_m or np.nan  # yt needs all three, even if they are not known
    closure = 1 - omega_m - (cosmology.omega_k or 0)
    parameters = {
        "BoxSize": float(header.box_size),
        "Omega0": omega_m,
        "OmegaLambda": closure if cosmology.omega_lambda is None else cosmology.omega_lambda,
        "HubbleParam": cosmology.h or np.nan,
        "ComovingIntegrationOn": 1,
        "UnitLength_in_cm": MPC_IN_CM,
        "UnitMass_in_g": MASS_UNIT_IN_G,
        "UnitVelocity_in_cm_per_s": KM_IN_CM,
    }
    file.create_group("Parameters").attrs.update(parameters)
    attributes = file.create_group("Header").attrs
    attributes.update(parameters, Time=header.scale_factor, Redshift=float(header.redshift))
    attributes.update(NumParticles=header.n_particles, Cosmology=json_text(cosmology.stated()))
    if header.omega_in_particles:
        attributes["OmegaInParticles"] = header.omega_in_particles
    return attributes


def _header(file: h5py.File) -> Header:
    found = file["Header"].attrs
    cosmology = Cosmology(**json.loads(found["Cosmology"]))
    box_size, redshift = float(found["BoxSize"]), float(found["Redshift"])
    count, omega = int(found["NumParticles"]), found.get("OmegaInParticles")
    return Header(box_size, redshift, count, cosmology, omega_in_particles=omega)
