"""The initial conditions behind LPT are known, since the test made both from one field."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmoloom import Cosmology, InputError, read_snapshot
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.emulation.rewinding import rewound
from cosmoloom.snapshots.snapshot import nearest_image

COSMOLOGY, SIDE = Cosmology(0.27, 0.73, 0.7), 24


def field(seed=1, side=SIDE):
    def power(k):
        return 3.8e6 * k / (1 + (k / 0.04) ** 1.2) ** 2.85

    return draw_displacements(power, side=side, box_size=float(side), seed=seed)


def assert_same(found, expected, tolerance=0.01):
    """To a share of the rms displacement and velocity, particle by particle."""
    rows, own = np.argsort(found.ids), np.argsort(expected.ids)
    np.testing.assert_array_equal(found.ids[rows], expected.ids[own])
    assert found.redshift == pytest.approx(expected.redshift)
    speed = expected.velocities.std()
    move = speed / expected.header.cosmology.velocity_per_displacement(0.02)
    apart = nearest_image(found.positions[rows] - expected.positions[own], found.box_size)
    assert np.sqrt(np.mean(apart**2)) < tolerance * move
    assert (found.velocities[rows] - expected.velocities[own]).std() < tolerance * speed


@settings(max_examples=15, deadline=None)
@given(
    seed=st.integers(0, 100),
    redshift=st.sampled_from([0, 0.5, 3]),
    tile=st.sampled_from([SIDE, 2, 3, 8, 12]),
    axes=st.permutations(range(3)),
    shift=st.tuples(*[st.floats(0, SIDE)] * 3),
    lowest=st.sampled_from([0, 1, 2**40]),
    stride=st.sampled_from([1, 2]),
)
def test_any_usual_numbering_origin_and_row_order(
    seed, redshift, tile, axes, shift, lowest, stride
):
    sites = np.indices((SIDE,) * 3).reshape(3, -1)[axes]
    order = np.lexsort([*(sites % tile)[::-1], *(sites // tile)[::-1]])
    rows, ids = (
        np.random.default_rng(seed).permutation(SIDE**3),
        lowest + stride * np.argsort(order),
    )
    late, early = (
        replace(
            box,
            positions=(box.positions[rows] + shift) % SIDE,
            velocities=box.velocities[rows],
            ids=ids[rows],
        )
        for box in (displaced_lattice(field(seed), COSMOLOGY, z) for z in (redshift, 49))
    )
    assert_same(rewound(late), early)


def test_rows_stand_in_for_ids():
    late, early = (displaced_lattice(field(side=15), COSMOLOGY, z) for z in (0, 49))
    assert_same(rewound(replace(late, ids=None)), early)
    labels = np.random.default_rng(0).permutation(15**3) ** 2
    assert_same(rewound(replace(late, ids=labels)), replace(early, ids=labels))


def test_zeldovichs_approximation_gains_its_second_order():
    first_order = displaced_lattice(field()._replace(second=0 * field().second), COSMOLOGY, 0)
    assert_same(rewound(first_order), displaced_lattice(field(), COSMOLOGY, 49), 0.001)


def test_the_rough_growth_rates_of_older_codes_do_no_harm():
    """2LPTic takes Ωm^0.6 and 2 Ωm^(4/7); the first is 6% low here."""
    first, second, *_ = field()
    growth = COSMOLOGY.growth(1.0)
    rates = 0.27**0.6, 2 * 0.27 ** (4 / 7) * growth.second_factor
    late = displaced_lattice(field(), COSMOLOGY, 0)
    late = replace(late, velocities=100 * (rates[0] * first + rates[1] * second))
    assert_same(rewound(late), displaced_lattice(field(), COSMOLOGY, 49))


def test_growth_that_depends_on_scale():
    heavy = Cosmology.from_parameters({"omega_m": 0.3, "h": 0.7, "mnu": 0.6, "TCMB": 2.7255})
    waves = draw_displacements(lambda k: 300 / (k + 0.1) ** 1.5, side=16, box_size=128.0, seed=1)
    late, early = (displaced_lattice(waves, heavy, z) for z in (1, 49))
    assert_same(rewound(late), early, 0.003)


@pytest.mark.parametrize("run", ["seed2", "z1_seed12"])
def test_gadgets_own_initial_conditions_are_recovered(shared, run):
    late, early = (read_snapshot(shared / "data/nbody" / run / f"{n}.hdf5") for n in ("lpt", "ics"))
    assert_same(rewound(late), early)


def test_all_else_is_refused_by_its_cause():
    late = displaced_lattice(field(), COSMOLOGY, 0)
    stepped = evolve(displaced_lattice(field(), COSMOLOGY, 49), 0, steps=4, mesh_factor=1)
    other = displaced_lattice(field()._replace(second=field(2).second), COSMOLOGY, 0)
    rows = np.random.default_rng(0).permutation(SIDE**3)
    mixed = replace(late, positions=late.positions[rows], velocities=late.velocities[rows])
    cut = replace(late, header=replace(late.header, n_particles=SIDE**3 - 1))
    for box, cause in (
        (stepped, "not those of 2LPT"),
        (other, "not those of 2LPT"),
        (replace(late, velocities=0 * late.velocities), "not those of 2LPT"),
        (replace(late, velocities=2 * late.velocities), "not those of 2LPT"),
        (mixed, "neither its IDs nor its rows"),
        (replace(mixed, ids=None), "neither its IDs nor its rows"),
        (cut, "cube of a number"),
    ):
        with pytest.raises(InputError, match=cause):
            rewound(box)


@pytest.mark.parametrize("aliased", [True, False])
def test_other_codes_fill_the_cube_of_modes_and_remove_aliases(aliased):
    """The second order is found on a mesh twice as fine, as by 2LPTic, and maybe cut off."""
    rng, n = np.random.default_rng(1), 2 * SIDE
    k = np.array(np.meshgrid(*[2 * np.pi * np.fft.fftfreq(n, 0.5)] * 3, indexing="ij"))
    squares, resolved = (k**2).sum(axis=0).clip(1e-9), abs(k).max(axis=0) < 0.99 * np.pi

    def derivative(density, *axes):
        return np.fft.ifftn(np.prod(1j * k[list(axes)], axis=0) * -density / squares).real

    def gradient(density):
        return np.array([derivative(density, axis)[::2, ::2, ::2].ravel() for axis in range(3)]).T

    delta = np.fft.fftn(rng.normal(size=(n,) * 3)) * resolved * (8 * 60 / (squares + 0.01)) ** 0.5
    source = sum(
        derivative(delta, i, i) * derivative(delta, j, j) - derivative(delta, i, j) ** 2
        for i, j in [(0, 1), (0, 2), (1, 2)]
    )
    second = gradient(np.fft.fftn(source) * (resolved | aliased))
    waves = field()._replace(first=-gradient(delta).astype("f4"), second=second.astype("f4"))
    late, early = (displaced_lattice(waves, COSMOLOGY, z) for z in (0, 49))
    assert_same(rewound(late), early, 0.02)
