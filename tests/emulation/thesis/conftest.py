import pytest

from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.snapshots.snapshot import Cosmology
from cosmoloom.snapshots.writing import write_snapshot


@pytest.fixture(scope="session")
def simulations(tmp_path_factory):
    """Pairs as a config names them. The exact run has moved further than the approximate."""
    folder, pairs = tmp_path_factory.mktemp("simulations"), {}
    for seed, name in enumerate(["a", "b <&> 'x'"]):
        pairs[name] = {}
        for role, power in (("approximate", 8.0), ("exact", 16.0)):
            moves = draw_displacements(
                lambda k, p=power: p / (0.3 + k**3), side=24, box_size=24.0, seed=seed
            )
            pairs[name][role] = str(path := folder / f"{seed}_{role}.hdf5")
            write_snapshot(path, displaced_lattice(moves, Cosmology(0.3, 0.7, 0.7), 0.0))
    return pairs
