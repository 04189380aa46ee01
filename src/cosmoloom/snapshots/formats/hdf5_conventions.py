"""Where GADGET's and SWIFT's HDF5 files keep their units, redshift and cosmology."""

from dataclasses import replace

from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.piece import (
    Attributes,
    Piece,
    gadget_cosmology,
    gadget_redshift,
    positive,
)
from cosmoloom.snapshots.snapshot import Cosmology
from cosmoloom.snapshots.units import KM_IN_CM, MPC_IN_CM, tidy

SWIFT_LENGTH, SWIFT_TIME = "Unit length in cgs (U_L)", "Unit time in cgs (U_t)"


def with_gadget_conventions(
    piece: Piece, header: Attributes, positions: Attributes, velocities: Attributes
) -> Piece:
    """Lengths are comoving and over h, and velocities over sqrt(a), unless a dataset says not."""
    if header.number("ComovingIntegrationOn") == 0:
        raise InputError(f"{piece.path} has ComovingIntegrationOn = 0; expected a cosmological box")
    to_cgs = ("to_cgs", "CGSConversionFactor")
    centimetres = positive(positions.number(*to_cgs)) or positive(header.number("UnitLength_in_cm"))
    speed = positive(velocities.number(*to_cgs)) or header.number("UnitVelocity_in_cm_per_s")
    velocity_unit = (speed or KM_IN_CM) / KM_IN_CM
    h, length_unit = positive(header.number("HubbleParam")), None
    if centimetres:
        length_unit = tidy(centimetres / MPC_IN_CM)
        # GADGET-4 can run free of h, with HubbleParam = 1 and the true constant in Hubble.
        if h and (hubble := positive(header.number("Hubble"))):
            hidden_h = tidy(hubble * velocity_unit / length_unit / 100)
            h, length_unit = h * hidden_h, length_unit * hidden_h
        if positions.number("h_scaling", "h-scale-exponent") == 0:
            length_unit = length_unit * h if h else None
    a_power = velocities.number("a_scaling", "aexp-scale-exponent")
    cosmology = gadget_cosmology(
        header.number("Omega0", "Omega_Matter"),
        header.number("OmegaLambda", "Omega_Lambda"),
        h,
        header.number("OmegaBaryon", "Omega_Baryon"),
    )
    return replace(
        piece,
        redshift=gadget_redshift(header.number("Time"), header.number("Redshift")),
        cosmology=replace(cosmology, w0=header.number("w0"), wa=header.number("wa")),
        length_unit=length_unit,
        velocity_unit=velocity_unit,
        velocity_a_power=0.5 if a_power is None else a_power,
    )


def with_swift_conventions(piece: Piece, values: Attributes, velocities: Attributes) -> Piece:
    """Lengths are comoving with no h, and velocities are peculiar."""
    if values.number("Cosmological run") == 0:
        raise InputError(f"{piece.path} is not a cosmological run; expected a cosmological box")
    centimetres, seconds = values.array(SWIFT_LENGTH)[0], values.array(SWIFT_TIME)[0]
    h = positive(values.number("h", "HubbleParam"))
    if h is None:
        raise InputError(
            f"{piece.path} has lengths with no h and does not record h; add Cosmology/h"
        )
    omega_b, omega_cdm = values.number("Omega_b"), values.number("Omega_cdm")
    omega_m = (
        omega_cdm + (omega_b or 0) if omega_cdm else positive(values.number("Omega_m", "Omega0"))
    )
    return replace(
        piece,
        redshift=gadget_redshift(values.number("Scale-factor"), None) or values.number("Redshift"),
        cosmology=Cosmology(
            omega_m,
            values.number("Omega_lambda", "OmegaLambda"),
            h,
            omega_b,
            values.number("w_0"),
            values.number("w_a"),
        ),
        length_unit=tidy(centimetres / MPC_IN_CM) * h,
        velocity_unit=tidy(centimetres / seconds / KM_IN_CM),
        velocity_a_power=velocities.number("a-scale exponent") or 0.0,
    )
