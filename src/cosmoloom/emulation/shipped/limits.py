"""What the shipped model is measured to handle, and the refusal of all else before any step."""

from collections.abc import Sequence

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.snapshot import Header

RANGES = {
    "omega_m": (0.19, 0.47),
    "omega_k": (-0.06, 0.06),
    "w0": (-1.4, -0.4),
    "wa": (-2.0, 0.6),
}
FINEST_SPACING = 0.48  # Mpc/h
SMALLEST_SIDE = 8  # particles
# Of the resolved density's linear rms:
LATEST_START = 0.6
HIGHEST_RMS = 6.5
LEAST_RMS_ON_LATTICE = 0.25  # below, the lattice's own growth is most of the result, and untested

_REMEDY = (
    "The solver alone has no such limit: use --uncorrected, or `corrected=False` in Python, or "
    "`emulation.corrected: false` in a config."
)


def _refusal(found: str, expected: str) -> InputError:
    return InputError(f"Found {found}; the shipped model covers {expected}. {_REMEDY}")


def check_header(header: Header, redshifts: Sequence[float]) -> None:
    """Refuse a cosmology, a lattice or a redshift."""
    cosmology = header.cosmology
    values = cosmology.stated() | {"omega_k": cosmology.curvature}
    for name, (low, high) in RANGES.items():
        if name in values and not low <= values[name] <= high:
            raise _refusal(f"{name} = {values[name]:.4g}", f"{low:g} to {high:g}")
    if header.spacing < FINEST_SPACING:
        found = f"a particle spacing of {header.spacing:.3g} Mpc/h"
        raise _refusal(found, f"{FINEST_SPACING:g} Mpc/h or more")
    if header.n_particles < SMALLEST_SIDE**3:
        raise _refusal(f"{header.n_particles} particles", f"{SMALLEST_SIDE}^3 or more")
    if min(redshifts) < -1e-3:
        raise _refusal(f"the redshift {min(redshifts):g}", "0 and above")


def check_rms(initial: float, final: float, redshift: float, *, fluid: bool) -> None:
    """Refuse a density that starts too clustered, or that ends too much so or too little."""
    of_density = "rms of the density, on the scale of the particle spacing,"
    if initial > LATEST_START:
        raise _refusal(f"an initial {of_density} of {initial:.2g}", f"up to {LATEST_START:g}")
    least = 0 if fluid else LEAST_RMS_ON_LATTICE
    if not least <= final <= HIGHEST_RMS:
        found = f"that the linear {of_density} is {final:.2g} at z = {redshift:.3g}"
        raise _refusal(found, f"{least:g} to {HIGHEST_RMS:g}")
