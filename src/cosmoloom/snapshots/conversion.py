"""Settle a snapshot's box, redshift and units from its files and from what the user adds."""

import logging
import math
from typing import NamedTuple

import numpy as np

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.piece import Piece
from cosmoloom.snapshots.snapshot import Header
from cosmoloom.snapshots.survey import census, other_species
from cosmoloom.snapshots.units import (
    CUSTOMARY_UNITS,
    LARGEST_BOX,
    parse_length_unit,
    unit_from_header,
)

logger = logging.getLogger(__name__)

N_SAMPLE_RUNS, SAMPLE_RUN_ROWS = 32, 128  # spread through the files, whose rows may be sorted
N_TO_FILL_A_BOX = 1000  # so many particles span at least FILLED of a periodic box
FILLED = 0.85
GROSS = 30  # half-way, in the logarithm, to a factor of 1000


class Conversion(NamedTuple):
    """Position = (stored + `shift`) * `length` in Mpc/h; velocity = stored * `velocity` in km/s."""

    length: float
    shift: float
    velocity: float


def settle(
    pieces: list[Piece], *, length_unit: str | None, box_size: float | None, redshift: float | None
) -> tuple[Header, Conversion]:
    """Combine what the files record with the keywords, which only supply what they lack.

    The redshift is NaN if neither gives it and no conversion depends on it.
    """
    if box_size is not None and not 0 < box_size < math.inf:
        raise InputError(f"box_size is {box_size}; expected a positive length in Mpc/h")
    if redshift is not None and not -1 < redshift < math.inf:
        raise InputError(f"redshift is {redshift}; expected a number above -1")
    first = next(piece for piece in pieces if piece.n_particles)
    given_unit = parse_length_unit(length_unit, first.cosmology.h) if length_unit else None
    unit = _prefer_file(first, "length_unit (in Mpc/h)", first.length_unit, given_unit)
    if first.box_size is not None:
        unit = _unit_of_recorded_box(pieces, first, first.box_size, unit, box_size)
        box = float(f"{first.box_size * unit:.12g}")  # 64 / h * h is to be 64 again
        _prefer_file(first, "box_size", box, box_size)
    elif box_size is None:
        raise InputError(f"{first.path} does not record its box; give box_size in Mpc/h")
    elif first.in_box_units:
        unit = box = box_size
        _check_unit_box(first, _sample(pieces))
    else:
        unit, box = _fit_to_box(first, _sample(pieces), unit, box_size)
    if first.box_size is None and box > LARGEST_BOX:
        raise InputError(f"box_size is {box:g} for {first.path}; expected it in Mpc/h, not kpc/h")

    redshift = _prefer_file(first, "redshift", first.redshift, redshift)
    if redshift is None and first.velocity_a_power:
        raise missing_redshift(first)
    header = Header(
        box_size=float(box),
        redshift=math.nan if redshift is None else round(redshift, 9) + 0.0,  # no 2e-16 or -0
        n_particles=sum(piece.n_particles for piece in pieces),
        cosmology=first.cosmology,
        has_ids="ids" in first.table.dtypes,
        has_velocities="velocities" in first.table.dtypes,
        other_species=other_species(pieces),
    )
    velocity = first.velocity_unit * header.scale_factor**first.velocity_a_power
    if first.in_box_units:
        return header, Conversion(float(unit), 0.5, float(velocity * box))
    return header, Conversion(float(unit), 0.0, float(velocity))


def missing_redshift(piece: Piece) -> InputError:
    """The error for a file whose redshift is needed and unknown."""
    return InputError(f"{piece.path} does not record a usable redshift; give redshift")


def _prefer_file(
    piece: Piece, name: str, recorded: float | None, given: float | None
) -> float | None:
    if recorded is None:
        return given
    if given is not None and not math.isclose(recorded, given, rel_tol=1e-3, abs_tol=1e-6):
        logger.warning("%s records %s = %g, so %g is ignored", piece.path, name, recorded, given)
    return recorded


def _unit_of_recorded_box(
    pieces: list[Piece], first: Piece, side: float, unit: float | None, box_size: float | None
) -> float:
    if first.length_unit is not None:
        return first.length_unit
    mass = sum(kind.n_particles * kind.mean_mass for kind in census(pieces).values())
    implied = unit_from_header(side, mass, first.cosmology.omega_m, first.cosmology.h)
    if unit is None and box_size is not None:
        matching = (u for u in CUSTOMARY_UNITS if math.isclose(side * u, box_size, rel_tol=1e-3))
        unit = implied or next(matching, None)
    if unit and implied and not math.isclose(unit, implied):
        logger.warning(
            "%s: length_unit makes the box %g Mpc/h, though its header suggests %g",
            *(first.path, side * unit, side * implied),
        )
    if settled := unit or implied:
        return settled
    raise InputError(
        f"{first.path} records no unit, and neither its box of {side:g} nor its masses settle it; "
        "give length_unit, such as Mpc/h or kpc/h"
    )


def _sample(pieces: list[Piece]) -> np.ndarray:
    """Finite stored positions from all through the files."""
    n_total = sum(piece.n_particles for piece in pieces)
    runs = []
    for piece in (piece for piece in pieces if piece.n_particles):
        n_runs = math.ceil(N_SAMPLE_RUNS * piece.n_particles / n_total)
        n_rows = min(SAMPLE_RUN_ROWS, piece.n_particles)
        with piece.table.opened() as fill:
            for start in np.unique(np.linspace(0, piece.n_particles - n_rows, n_runs, dtype=int)):
                runs.append(np.empty((n_rows, 3)))
                fill(int(start), {"positions": runs[-1]})
    return np.nan_to_num(np.concatenate(runs), nan=0, posinf=0, neginf=0)


def _check_unit_box(piece: Piece, sample: np.ndarray) -> None:
    if np.median(abs(sample)) > 0.5:
        raise InputError(
            f"{piece.path} has coordinates up to {abs(sample).max():g}; expected tipsy's "
            "cosmological units, in which the box runs from -0.5 to 0.5"
        )


def _fit_to_box(
    piece: Piece, sample: np.ndarray, unit: float | None, box_size: float
) -> tuple[float, float]:
    """The unit and the box, for a file that records no box: its particles must fill it."""
    span = np.ptp(sample, axis=0).max()
    bulk = np.ptp(np.quantile(sample, [0.1, 0.9], axis=0), axis=0).mean()  # strays left out
    many = piece.n_particles >= N_TO_FILL_A_BOX

    def fills(side: float) -> bool:
        return bool(bulk <= side and span >= side * (FILLED if many else 1 / GROSS))

    if unit is None:
        for customary in CUSTOMARY_UNITS:
            if fills(box_size / customary):
                return customary, box_size
    elif fills(box_size) and not 1 / GROSS < unit < GROSS:
        if unit < 1:  # box_size was given in the file's unit
            logger.warning("%s: the box is taken as %g Mpc/h", piece.path, box_size * unit)
            return unit, box_size * unit
    elif bulk * unit < box_size * GROSS and (not many or span * unit > box_size / GROSS):
        if many and not fills(box_size / unit):
            logger.warning(
                "%s: the particles span %g Mpc/h in a box of %g; check box_size and length_unit",
                *(piece.path, span * unit, box_size),
            )
        return unit, box_size
    raise InputError(
        f"{piece.path} has coordinates that span {span:g}, which does not fit a box of "
        f"{box_size:g} Mpc/h; give the file's length_unit, and box_size in Mpc/h"
    )
