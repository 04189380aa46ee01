"""Particles saved as other codes save them, written from the formats' descriptions alone."""

import math
import struct
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

OMEGA_M, H = 0.3, 0.7


class Particles(NamedTuple):
    """In comoving Mpc/h and peculiar km/s."""

    positions: np.ndarray
    velocities: np.ndarray
    ids: np.ndarray
    box_size: float = 100.0
    a: float = 0.25

    @property
    def mass(self) -> float:
        """Of one particle, in 1e10 solar masses/h."""
        return OMEGA_M * 27.7537 * self.box_size**3 / len(self.ids)


def random_particles(n: int, box_size: float = 100.0, seed: int = 0) -> Particles:
    rng = np.random.default_rng(seed)
    positions = rng.uniform(0.001, 0.999, (n, 3)) * box_size
    return Particles(positions, rng.normal(0, 300, (n, 3)), rng.permutation(n) + 1, box_size)


def save_gadget_hdf5(
    path: Path,
    particles: Particles,
    *,
    per_mpc: float = 1.0,
    rows: slice = slice(None),
    id_type: str = "u4",
    compression: dict[str, Any] | None = None,
    **header: Any,
) -> Path:
    """GADGET-2's layout, which records no units. `header` adds or replaces attributes."""
    dark = np.array([0, 1, 0, 0, 0, 0])
    columns = {
        "Coordinates": (particles.positions[rows] * per_mpc).astype("f4"),
        "Velocities": (particles.velocities[rows] / math.sqrt(particles.a)).astype("f4"),
        "ParticleIDs": particles.ids[rows].astype(id_type),
    }
    with h5py.File(path, "w") as file:
        file.create_group("Header").attrs.update(
            BoxSize=particles.box_size * per_mpc,
            Time=particles.a,
            Redshift=1 / particles.a - 1,
            NumPart_ThisFile=dark * len(columns["ParticleIDs"]),
            NumPart_Total=dark * len(particles.ids),
            MassTable=dark * particles.mass,
            NumFilesPerSnapshot=1,
            Omega0=OMEGA_M,
            OmegaLambda=1 - OMEGA_M,
            HubbleParam=H,
        )
        file["Header"].attrs.update(header)
        for name, values in columns.items():
            file.create_dataset(f"PartType1/{name}", data=values, **compression or {})
    return path


def save_gadget_binary(
    path: Path,
    particles: Particles,
    *,
    per_mpc: float = 1.0,
    order: str = "<",
    float_type: str = "f4",
    id_type: str = "u4",
    labelled: bool = False,
    n_gas: int = 0,
    masses: np.ndarray | None = None,
) -> Path:
    """Format 1, or 2 if `labelled`. The gas is blank; `masses` go into a block of their own."""
    counts = [n_gas, len(particles.ids), 0, 0, 0, 0]
    table = [1e-9, particles.mass if masses is None else 0, 0, 0, 0, 0]
    when = particles.a, 1 / particles.a - 1
    rest = particles.box_size * per_mpc, OMEGA_M, 1 - OMEGA_M, H
    header = struct.pack(
        f"{order}6I6d2d2i6I2i4d", *counts, *table, *when, 0, 0, *counts, 0, 1, *rest
    )

    def block(values: np.ndarray, dtype: str, blank: int = n_gas) -> bytes:
        return np.insert(values, [0] * blank, 0, axis=0).astype(order + dtype).tobytes()

    blocks = {
        b"HEAD": header.ljust(256, b"\xff"),
        b"POS ": block(particles.positions * per_mpc, float_type),
        b"VEL ": block(particles.velocities / math.sqrt(particles.a), float_type),
        b"ID  ": block(particles.ids, id_type),
    } | ({} if masses is None else {b"MASS": block(masses, float_type, 0)})
    with path.open("wb") as file:
        for label, contents in blocks.items():
            records = [label + struct.pack(f"{order}I", len(contents) + 8)] * labelled + [contents]
            for record in records:
                marker = struct.pack(f"{order}I", len(record))
                file.write(marker + record + marker)
    return path


def save_tipsy(path: Path, particles: Particles, *, order: str = ">", n_gas: int = 0) -> Path:
    n = len(particles.ids)
    speed_unit = particles.a * 100 * particles.box_size * math.sqrt(3 / (8 * math.pi))
    rows = np.zeros((n, 9), f"{order}f4")
    rows[:, 0] = OMEGA_M / n
    rows[:, 1:4] = particles.positions / particles.box_size - 0.5
    rows[:, 4:7] = particles.velocities / speed_unit
    header = struct.pack(f"{order}d6i", particles.a, n + n_gas, 3, n_gas, n, 0, 0)
    path.write_bytes(header + bytes(48 * n_gas) + rows.tobytes())
    return path


def save_bigfile(path: Path, particles: Particles, *, mp_gadget: bool = False) -> Path:
    """As FastPM writes it, or as MP-Gadget does by default: in kpc/h, with velocities times a."""
    import bigfile

    per_mpc, per_speed = (1000, particles.a) if mp_gadget else (1, 1)
    header = {"BoxSize": particles.box_size * per_mpc, "HubbleParam": H, "OmegaLambda": 1 - OMEGA_M}
    if mp_gadget:
        header |= {"Time": particles.a, "Omega0": OMEGA_M, "UnitLength_in_cm": 3.085678e21}
        header |= {"UsePeculiarVelocity": 0}
    else:
        header |= {"ScalingFactor": particles.a, "OmegaM": OMEGA_M}
    with bigfile.File(str(path), create=True) as file:
        with file.create("Header") as block:
            for name, value in header.items():
                block.attrs[name] = value
        file.create_from_array("1/Position", (particles.positions * per_mpc).astype("f4"), Nfile=2)
        file.create_from_array("1/Velocity", (particles.velocities * per_speed).astype("f4"))
        file.create_from_array("1/ID", particles.ids.astype("i8"))
    return path
