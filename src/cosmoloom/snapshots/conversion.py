"""Settle a snapshot's header and units from what its files record and what the user states.

A statement supplies what the files lack. One that contradicts them is refused.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from cosmoloom.cosmology.background import HUBBLE, Cosmology
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.extent import Extent
from cosmoloom.snapshots.formats.piece import Piece
from cosmoloom.snapshots.pieces import Files
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.snapshots.units import CRITICAL_DENSITY, Length

CUSTOMARY_UNITS = (Length(1.0), Length(1e-3), Length(1.0, False), Length(1e-3, False))
# Cosmological boxes lie between these sides, in Mpc/h. So 300 or less is not in kpc/h, 20,000 or
# more is not in Mpc/h, and what lies between could be either.
SMALLEST_BOX, LARGEST_BOX = 0.3, 20_000.0
MASS_SHARES = (0.75, 1.1)  # of the matter, in a file's particles: less than all without its gas
PLAUSIBLE_OMEGA_M = (0.2, 1.1)  # lengths and masses with no h give omega_m h^2, which is lower
PLAUSIBLE_H = (0.55, 0.85)
SAME_TIME = 5e-3  # in the scale factor: codes write at the step nearest to the time asked for
AGREEMENT = 2e-3  # relative; users and headers round
TIPSY_SPEED = HUBBLE / math.sqrt(8 * math.pi / 3)  # km/s in a box of 1 Mpc/h, as H0^2 = 8 pi / 3


class Stated(NamedTuple):
    """What a user says of a snapshot; `box_size` is in Mpc/h."""

    length_unit: Length | None
    box_size: float | None
    redshift: float | None
    cosmology: Cosmology


class Conversion(NamedTuple):
    """Position = (stored + `shift`) * `length` in Mpc/h; velocity = stored * `velocity` in km/s."""

    length: float
    shift: float
    velocity: float


def settle(files: Files, stated: Stated) -> tuple[Header, Conversion]:
    """The header, whose redshift is NaN if it is unknown and no conversion depends on it."""
    if stated.box_size is not None and not 0 < stated.box_size < math.inf:
        raise InputError(f"box_size is {stated.box_size}; expected a positive length in Mpc/h")
    if stated.redshift is not None and not -1 < stated.redshift < math.inf:
        raise InputError(f"redshift is {stated.redshift}; expected a number above -1")
    file = _with_true_h(files, stated)
    file = replace(file, cosmology=_whole_cosmology(file, stated.cosmology))
    if stated.length_unit and (
        file.in_box_units or file.length_unit not in (None, stated.length_unit)
    ):
        raise _contradiction(file, "length_unit", file.length_unit or "the box", stated.length_unit)
    in_own_unit = file.box_size and not file.box_unit
    unit, box = (_recorded_box if in_own_unit else _fitted_box)(files, file, stated)
    length = _size(file, unit) if unit else box
    margin = SAME_TIME * (1 + (file.redshift or 0))
    redshift = _agreed(file, "redshift", file.redshift, stated.redshift, margin)
    a_power = 1.0 if file.in_box_units else file.velocity_a_power
    if redshift is None and a_power:
        raise missing_redshift(file)
    header = Header(
        box_size=float(f"{box:.12g}"),  # 64 / h * h is to be 64 again
        redshift=math.nan if redshift is None else round(redshift, 9) + 0.0,  # no 2e-16 or -0
        n_particles=files.n_particles,
        cosmology=file.cosmology,
        has_ids="ids" in file.table.dtypes,
        has_velocities="velocities" in file.table.dtypes,
        other_species=files.other_species,
        generated=file.generated,
        omega_in_particles=_omega_in_particles(files, file, unit, box / length),
    )
    speed = TIPSY_SPEED * box if file.in_box_units else file.velocity_unit
    velocity = float(speed * header.scale_factor**a_power)
    return header, Conversion(length * file.position_unit, 0.5 * file.in_box_units, velocity)


def missing_redshift(piece: Piece) -> InputError:
    """The error for a file whose redshift is needed and unknown."""
    return InputError(
        f"{piece.path} does not record a usable redshift; give redshift (for the start of a run, "
        "initial_redshift or --initial-redshift)"
    )


def _contradiction(file: Piece, name: str, recorded: object, given: object) -> InputError:
    return InputError(
        f"{file.path} has {name} = {recorded}, but {given} was given; "
        f"{name} only supplies what a file lacks, so correct it or leave it out"
    )


def _agreed(
    file: Piece, name: str, recorded: float | None, given: float | None, margin: float = 0.0
) -> float | None:
    if recorded is None or given is None:
        return given if recorded is None else recorded
    if not math.isclose(recorded, given, rel_tol=AGREEMENT, abs_tol=margin):
        raise _contradiction(file, name, f"{recorded:g}", f"{given:g}")
    return recorded


def _whole_cosmology(file: Piece, given: Cosmology) -> Cosmology:
    values = file.cosmology.stated()
    for name, value in given.stated().items():
        values[name] = _agreed(file, f"cosmology.{name}", values.get(name), value, margin=5e-4)
    if (given.lnA and file.cosmology.sigma8) or (given.sigma8 and file.cosmology.lnA):
        raise InputError(f"{file.path} has its amplitude; leave lnA and sigma8 out of cosmology")
    whole = Cosmology(**values)
    if given.omega_k is not None and whole.omega_m and whole.omega_lambda is not None:
        left = replace(whole, omega_k=None).curvature
        _agreed(file, "cosmology.omega_k", left, given.omega_k, margin=AGREEMENT)
    return whole


def _density(files: Files, side: float) -> float:
    """Of the particles in a box of `side`, over the critical one if both carry their h."""
    return files.mass * files.pieces[0].mass_unit / side**3 / CRITICAL_DENSITY


def _with_true_h(files: Files, stated: Stated) -> Piece:
    """The first piece, with the h that its lengths lack where its masses or `box_size` show it.

    GADGET-4 can run free of h, and then records HubbleParam = 1.
    """
    file = files.pieces[0]
    side, unit, h = file.box_size, file.length_unit or stated.length_unit, file.cosmology.h
    if h not in (None, 1) or not side or file.box_unit:
        return file
    for size in [unit.size] if unit else [1.0, 1e-3]:
        shown = (
            [stated.box_size / side / size] if stated.box_size and not stated.cosmology.h else []
        )
        if h and file.cosmology.omega_m:
            by_mass = math.sqrt(_density(files, side * size) / file.cosmology.omega_m)
            # The codes' constants differ by 0.02%, so prefer the h of a round box, or a round h.
            rounded = float(f"{side * by_mass:.3g}") / side, round(by_mass, 4)
            shown = [each for each in rounded if math.isclose(each, by_mass, rel_tol=3e-4)] or shown
        if (
            shown
            and PLAUSIBLE_H[0] < shown[0] < PLAUSIBLE_H[1]
            and (h or not (unit and unit.over_h))
        ):
            cosmology = replace(file.cosmology, h=round(shown[0], 12))
            return replace(file, length_unit=Length(size, False), cosmology=cosmology)
    if not file.length_unit and (stated.cosmology.h or (unit and not unit.over_h)):
        return replace(file, cosmology=replace(file.cosmology, h=None))
    return file


def _recorded_box(files: Files, file: Piece, stated: Stated) -> tuple[Length, float]:
    """The unit of length and the box in Mpc/h, for a file that records its side."""
    assert file.box_size
    unit = file.length_unit or _unit_of_box(files, file, file.box_size, stated)
    box = file.box_size * _size(file, unit)
    _agreed(file, "box_size", box, stated.box_size)
    if (extent := Extent(files)).fills_another_cube(file.box_size):
        raise InputError(
            f"{file.path} has a box of {file.box_size:g}, but its coordinates span "
            f"{extent.span:g}; expected both in one unit, so correct its header"
        )
    return unit, box


def _fitted_box(files: Files, file: Piece, stated: Stated) -> tuple[Length | None, float]:
    """The same for any other file, whose particles must fill the box. Tipsy's unit is None."""
    unit, box, extent = file.length_unit or stated.length_unit, stated.box_size, Extent(files)
    if file.box_size and file.box_unit:
        box = _agreed(file, "box_size", file.box_size * _size(file, file.box_unit), box)
    if box is None:
        raise InputError(f"{file.path} does not record its box; give box_size in Mpc/h")
    if file.in_box_units:
        if extent.fills(1.0):
            return None, box
        raise InputError(
            f"{file.path} has coordinates that span {extent.span:g}; expected tipsy's "
            "cosmological units, in which the box runs from -0.5 to 0.5"
        )
    if box >= LARGEST_BOX and unit == Length(1e-3):  # box_size can only be in that unit
        box *= 1e-3
    options = [unit] if unit else [u for u in CUSTOMARY_UNITS if file.cosmology.h or u.over_h]
    sides = {each: box / _size(file, each) for each in options}
    for each in sorted(options, key=lambda each: not extent.plainly_fills(sides[each])):
        if box < LARGEST_BOX and extent.fills(sides[each], images=bool(unit)):
            return each, box
    raise InputError(
        f"{file.path} has coordinates that span {extent.span:g} {unit or 'units'}, which does not "
        f"fit a box of {box:g} Mpc/h; give the file's length_unit, and box_size in Mpc/h"
    )


def _size(file: Piece, unit: Length) -> float:
    """Of `unit`, in Mpc/h."""
    if unit.over_h:
        return unit.size
    if file.cosmology.h is None:
        raise InputError(
            f"{file.path} has lengths in {unit} and does not record h; give a cosmology with h"
        )
    return unit.size * file.cosmology.h


def _unit_of_box(files: Files, file: Piece, side: float, stated: Stated) -> Length:
    """The unit of a box whose file records none.

    The mean density must be omega_m times the critical one, which tells Mpc/h from kpc/h by a
    factor of 10^9 and exposes lengths that lack their h. Without masses, the side must be a
    round number that is credible in one unit only, in a header that factors h out.
    """
    omega_m, h = file.cosmology.omega_m, file.cosmology.h
    low, high = (share * omega_m for share in MASS_SHARES) if omega_m else PLAUSIBLE_OMEGA_M
    densities = {unit: _density(files, side * unit.size) for unit in CUSTOMARY_UNITS[:2]}
    implied = next((unit for unit, density in densities.items() if low < density < high), None)
    if implied and stated.length_unit not in (None, implied):
        raise _contradiction(file, "length_unit", f"{implied} by its masses", stated.length_unit)
    if known := stated.length_unit or implied:
        return known
    for unit in (unit for unit in CUSTOMARY_UNITS if h or unit.over_h):
        if math.isclose(side * _size(file, unit), stated.box_size or 0, rel_tol=AGREEMENT):
            return unit
    credible = [unit for unit in densities if SMALLEST_BOX < side * unit.size < LARGEST_BOX]
    too_light = any(0.1 * low < density < low for density in densities.values())
    is_round = math.isclose(side, float(f"{side:.3g}")) or math.log2(side).is_integer()
    has_h = files.pieces[0].cosmology.h not in (None, 1)
    if len(credible) == 1 and is_round and has_h and not too_light:
        return credible[0]
    raise InputError(
        f"{file.path} records no unit, and neither its box of {side:g} nor its masses settle it; "
        "give length_unit: Mpc/h, kpc/h, or with a cosmology that has h, Mpc or kpc"
    )


def _omega_in_particles(
    files: Files, file: Piece, unit: Length | None, side: float
) -> float | None:
    """The density that the masses imply, where the cosmology has none. A stated one must agree."""
    cosmology, density = file.cosmology, files.mass
    if unit:
        density = _density(files, side * unit.size) * (unit.size / _size(file, unit)) ** 2
    if files.pieces[0].cosmology.omega_m or not 0.05 < density < PLAUSIBLE_OMEGA_M[1]:
        return None
    if cosmology.omega_m is None:
        return density
    cold = cosmology.omega_cold if cosmology.h else cosmology.omega_m
    possible = cosmology.omega_m, cold, cold - (cosmology.omega_b or 0)
    if not any(math.isclose(density, omega, rel_tol=0.01) for omega in possible):
        recorded = f"{density:.4g} by its masses"
        raise _contradiction(file, "cosmology.omega_m", recorded, f"{cosmology.omega_m:.4g}")
    return None
