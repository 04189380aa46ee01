from functools import cache
from typing import NamedTuple

import pytest

from cosmoloom import train, write_snapshot
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.emulation.particle_mesh.solver import evolve
from cosmoloom.snapshots.snapshot import Cosmology, Snapshot


class Runs(NamedTuple):
    initial: Snapshot
    lpt: Snapshot
    zeldovich: Snapshot
    exact: Snapshot


def power(k):
    """Close to the linear spectrum of LCDM from k = 0.1 to 3 h/Mpc."""
    return 3.8e6 * k / (1 + (k / 0.04) ** 1.2) ** 2.85


@pytest.fixture(scope="session")
def simulate():
    """Matched runs of a small box with a spacing of 1 Mpc/h."""

    @cache
    def runs(seed, side=24, redshift=0.0, omega_m=0.27):
        cosmology = Cosmology(omega_m, 1 - omega_m, 0.7)
        displacements = draw_displacements(power, side=side, box_size=float(side), seed=seed)
        first_order = displacements._replace(second=0 * displacements.second)
        initial = displaced_lattice(displacements, cosmology, 49.0)
        return Runs(
            initial,
            displaced_lattice(displacements, cosmology, redshift),
            displaced_lattice(first_order, cosmology, redshift),
            evolve(initial, redshift, steps=48, mesh_factor=2, softening=0.13),
        )

    return runs


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Writes a snapshot to a new file and gives its path."""

    def save(snapshot):
        path = tmp_path_factory.mktemp("snapshot") / "snapshot.hdf5"
        write_snapshot(path, snapshot)
        return path

    return save


@pytest.fixture(scope="session")
def rewinding_model(simulate, saved):
    return train([(saved(simulate(1).lpt), saved(simulate(1).exact))])


@pytest.fixture(scope="session")
def lpt_model(simulate, saved):
    """Corrects 2LPT as it is."""
    return train([(saved(simulate(1).lpt), saved(simulate(1).exact))], rewind=False)


@pytest.fixture(scope="session")
def solver_model(simulate, saved):
    return train([(saved(simulate(1).initial), saved(simulate(1).exact))])
