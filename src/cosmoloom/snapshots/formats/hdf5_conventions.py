"""Where each code's HDF5 files keep their units, redshift and cosmology."""

from dataclasses import replace

from cosmoloom.cosmology.background import HUBBLE
from cosmoloom.runtime.errors import InputError
from cosmoloom.snapshots.formats.headers import Attributes, recorded_cosmology, recorded_redshift
from cosmoloom.snapshots.formats.piece import Piece
from cosmoloom.snapshots.units import KM_IN_CM, MASS_UNIT_IN_G, MPC_IN_CM, Length, tidy

SWIFT_LENGTH, SWIFT_TIME = "Unit length in cgs (U_L)", "Unit time in cgs (U_t)"
TO_CGS = ("to_cgs", "CGSConversionFactor")


def with_conventions(
    piece: Piece, header: Attributes, positions: Attributes, velocities: Attributes
) -> Piece:
    """Complete `piece` from the attributes of its header groups and of its datasets."""
    if header.number("ComovingIntegrationOn", "Cosmological run") == 0:
        raise InputError(f"{piece.path} is not a cosmological run; expected a comoving box")
    if positions.number("a_scaling", "aexp-scale-exponent", "a-scale exponent") not in (None, 1):
        raise InputError(
            f"{piece.path} has physical coordinates by their a_scaling; expected comoving"
        )
    if velocities.number("h_scaling", "h-scale-exponent", "h-scale exponent"):
        raise InputError(f"{piece.path} has velocities with an h_scaling; expected none")
    times = header.number("Scale-factor"), header.number("Time")
    grams = header.positive("Unit mass in cgs (U_M)", "UnitMass_In_CGS", "UnitMass_in_g")
    piece = replace(
        piece,
        redshift=recorded_redshift(header.number("Redshift"), *times),
        cosmology=recorded_cosmology(header),
        mass_unit=tidy((grams or MASS_UNIT_IN_G) / MASS_UNIT_IN_G),
    )
    if header.has(SWIFT_LENGTH):
        return _swift(piece, header, velocities)
    if kiloparsecs := header.positive("KpcUnit"):  # PKDGRAV3, in tipsy's units
        return replace(piece, in_box_units=True, box_size=kiloparsecs, box_unit=Length(1e-3, False))
    return _gadget(piece, header, positions, velocities)


def _gadget(
    piece: Piece, header: Attributes, positions: Attributes, velocities: Attributes
) -> Piece:
    """Lengths are comoving and over h, and velocities over sqrt(a), unless a dataset says not."""
    speed = velocities.positive(*TO_CGS) or header.positive(
        "UnitVelocity_In_CGS", "UnitVelocity_in_cm_per_s"
    )
    a_power = velocities.number("a_scaling", "aexp-scale-exponent")
    piece = replace(
        piece,
        velocity_unit=(speed or KM_IN_CM) / KM_IN_CM,
        velocity_a_power=0.5 if a_power is None else a_power,
    )
    h = piece.cosmology.h
    if centimetres := header.positive("UnitLength_In_CGS"):  # GIZMO has divided h out of it
        size = centimetres / MPC_IN_CM
        if not h:
            return replace(piece, length_unit=Length(tidy(size), False))
        return replace(piece, length_unit=Length(tidy(size * h)), mass_unit=piece.mass_unit * h)
    own = None if piece.integer_bits else positions.positive(*TO_CGS)
    if not (centimetres := own or header.positive("UnitLength_in_cm")):
        return piece
    size = tidy(centimetres / MPC_IN_CM)
    over_h = positions.number("h_scaling", "h-scale-exponent") != 0
    # GADGET-4 can run free of h, with HubbleParam = 1 and the true constant in Hubble.
    if h and (hubble := header.positive("Hubble")):
        true_h = h * tidy(hubble * piece.velocity_unit / size / HUBBLE)
        if true_h != h:
            piece = replace(piece, cosmology=replace(piece.cosmology, h=true_h))
            size, over_h = size / h, False
    return replace(piece, length_unit=Length(size, over_h))


def _swift(piece: Piece, header: Attributes, velocities: Attributes) -> Piece:
    """Lengths are comoving with no h, and velocities are peculiar. Omega_m lacks the neutrinos."""
    centimetres, seconds = header.array(SWIFT_LENGTH)[0], header.array(SWIFT_TIME)[0]
    known = {}
    if dark := header.positive("Omega_cdm"):
        known["omega_m"] = dark + sum(header.number(n) or 0 for n in ("Omega_b", "Omega_nu_0"))
    if (masses := header.array("M_nu_eV")).any():
        copies = header.array("deg_nu") if header.has("deg_nu") else masses**0
        known |= {"mnu": masses @ copies, "num_massive_neutrinos": round(copies[masses > 0].sum())}
    return replace(
        piece,
        cosmology=recorded_cosmology(header, **known),
        length_unit=Length(tidy(centimetres / MPC_IN_CM), False),
        velocity_unit=tidy(centimetres / seconds / KM_IN_CM),
        velocity_a_power=velocities.number("a-scale exponent") or 0.0,
    )
