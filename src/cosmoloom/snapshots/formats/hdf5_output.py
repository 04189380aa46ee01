"""The GADGET HDF5 files that we write, in a dialect that yt, pynbody and Rockstar all read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from cosmoloom.runtime.format_versions import Format, Provenance
from cosmoloom.runtime.hdf5 import new_hdf5
from cosmoloom.snapshots.formats.headers import COSMOLOGY_NAMES
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.snapshots.units import KM_IN_CM, MASS_UNIT_IN_G, MPC_IN_CM

FORMAT = Format("cosmoloom snapshot", 1)
DATASETS = {  # type, and shape of a row
    "Coordinates": (np.float32, (3,)),
    "Velocities": (np.float32, (3,)),
    "ParticleIDs": (np.uint64, ()),
}
_SCALINGS = ("a_scaling", "h_scaling", "length_scaling", "mass_scaling", "velocity_scaling")


@contextmanager
def new_file(
    path: Path,
    header: Header,
    unit: float,
    provenance: Provenance | None,
    n_rows: int,
    n_files: int,
) -> Iterator[h5py.Group]:
    """Write all that surrounds the particles, and give the group that is to hold `DATASETS`.

    `unit` is that of length, in Mpc/h. Without a known mass, each particle weighs 1 in no unit.
    """
    parameters = {
        "BoxSize": float(header.box_size / unit),
        "ComovingIntegrationOn": 1,
        "UnitLength_in_cm": MPC_IN_CM * unit,
        "UnitVelocity_in_cm_per_s": KM_IN_CM,
        **({"UnitMass_in_g": MASS_UNIT_IN_G} if header.particle_mass else {}),
    }
    for name, value in header.cosmology.stated().items():
        parameters[COSMOLOGY_NAMES.get(name, [name])[0]] = float(value)
    dark_matter = np.array([0, 1, 0, 0, 0, 0], dtype=np.uint64)
    high_word, low_word = divmod(int(header.n_particles), 2**32)
    counts = {
        "Time": float(header.scale_factor),
        "Redshift": float(header.redshift),
        "NumFilesPerSnapshot": n_files,
        "NumPart_ThisFile": dark_matter * int(n_rows),
        "NumPart_Total": dark_matter * low_word,
        "NumPart_Total_HighWord": dark_matter * high_word,
        "MassTable": dark_matter * (header.particle_mass or 1.0),
        "Flag_Cooling": 0,
        "CosmoloomGenerated": int(header.generated),
    }
    scalings = {
        "Coordinates": ((1, -1, 1, 0, 0), MPC_IN_CM * unit),
        "Velocities": ((0.5, 0, 0, 0, 1), KM_IN_CM),
        "ParticleIDs": ((0,) * 5, 0.0),
    }
    with new_hdf5(path, FORMAT, provenance, checksum=False) as file:
        file.create_group("Parameters").attrs.update(parameters)
        file.create_group("Header").attrs.update(parameters | counts)
        # yt takes every GADGET file to be in kpc/h unless this marks it as AREPO's dialect.
        file.create_group("Config").attrs["VORONOI"] = np.bytes_("")
        group = file.create_group("PartType1")
        yield group
        for name, (powers, to_cgs) in scalings.items():
            group[name].attrs.update(zip(_SCALINGS, map(float, powers), strict=True), to_cgs=to_cgs)


def link_parts(group: h5py.Group, parts: list[Path], edges: list[int]) -> None:
    """Present the files `parts`, whose paths are relative, as virtual datasets in `group`."""
    for name, (dtype, shape) in DATASETS.items():
        layout = h5py.VirtualLayout((edges[-1], *shape), dtype)
        layout.dcpl.set_obj_track_times(False)  # so that a rerun gives the same bytes
        for part, start, stop in zip(parts, edges[:-1], edges[1:], strict=True):
            source = part.as_posix().replace("%", "%%")  # HDF5 reads % as a pattern
            layout[start:stop] = h5py.VirtualSource(
                source, f"{group.name}/{name}", (stop - start, *shape)
            )
        group.create_virtual_dataset(name, layout, fillvalue=np.nan if shape else 0)
