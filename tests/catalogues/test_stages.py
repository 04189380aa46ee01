from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cosmoloom import InputError, Statistic, find_haloes, power_spectrum, write_snapshot
from cosmoloom.catalogues.settings import Binning, CatalogueSettings
from cosmoloom.report.catalogues import covariance_chapter, statistics_chapter
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.stages import catalogues as stages
from cosmoloom.stages.seeds import combine_seeds
from cosmoloom.statistics.theory import with_theory

SETTINGS = CatalogueSettings(galaxies=True, statistics={"matter": ["multipoles"]})


def measure(snapshot, folder, min_mass=None):
    """Run a box's stages; give its tables' paths by name."""
    folder.mkdir()
    write_snapshot(predicted := folder / "predicted.hdf5", snapshot)
    haloes, common = folder / "haloes.hdf5", {"provenance": {}}

    def of(tracer):
        files = SETTINGS.statistics.files(tracer)
        tables = [folder / f"{name}.csv" for name in files.values()]
        measuring = {"statistics": list(files), "binning": Binning(), "tables": tables}
        return common | measuring | {"long_waves": folder / "long_waves.h5"}

    stages.measure_matter(predicted=predicted, world=SERIAL, **of("matter"))
    stages.find_haloes(
        predicted=predicted, search=SETTINGS.haloes, haloes=haloes, world=SERIAL, **common
    )
    stages.measure_haloes(haloes=haloes, min_mass=min_mass, **of("haloes"))
    placing = {"model": SETTINGS.galaxies, "seeds": [1], "galaxies": folder / "galaxies.hdf5"}
    stages.place_galaxies(haloes=haloes, **placing, **of("galaxies"))
    return {name: folder / f"{name}.csv" for name in SETTINGS.tables}


def test_a_mass_cut_thins_the_clustering_sample_alone(clumpy, tmp_path, caplog):
    tables, haloes = measure(clumpy, tmp_path / "box", min_mass=6e13), find_haloes(clumpy)
    power, masses = (Statistic.read(tables[f"halo_{name}"]) for name in ("power", "mass_function"))
    heavy = haloes[haloes.masses >= 6e13]
    assert power.notes["shot_noise"] == 48**3 / len(heavy)
    assert power.power == pytest.approx(power_spectrum(heavy).power, rel=1e-5)
    assert masses.count.sum() == len(haloes) > len(heavy)
    assert "Galaxies are missing" in caplog.text  # the default model fills lighter haloes


@pytest.mark.filterwarnings("error")
def test_boxes_without_haloes_still_give_tables_figures_and_a_chapter(clumpy, tmp_path):
    rng, folders = np.random.default_rng(0), [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        tables = measure(replace(clumpy, positions=rng.uniform(0, 48, (24**3, 3))), folder)
    means = [tmp_path / path.name for path in tables.values()]
    combine_seeds(
        folders=folders,
        name=r"$\b$",
        means=means,
        covariances=[path.with_suffix(".covariance") for path in means],
        statistics_figures=[tmp_path / "mean.png"],
        covariance_figures=[tmp_path / "covariance.png"],
        provenance={},
    )
    assert "0 haloes and 0 galaxies" in covariance_chapter("a", means, []).verdict


@pytest.mark.parametrize(("error", "doubtful"), [(1.0, False), (0.7, True)])
def test_a_box_that_misses_theory_on_linear_scales_is_in_doubt(tmp_path, error, doubtful):
    table = power_spectrum(np.random.default_rng(0).uniform(0, 500, (10**4, 3)), 500, n_mesh=64)
    expected = np.full(len(table.k), 500**3 / 10**4 / error)
    with_theory(table, {"linear": expected}, "white").write(path := tmp_path / "matter_power.csv")
    assert statistics_chapter("a", [path], []).doubtful == doubtful


@given(
    st.floats(10, 2000),
    st.integers(8, 512),
    st.none() | st.floats(0.01, 9),
    st.none() | st.floats(1e-3, 1),
)
def test_bins_rise_end_by_k_max_and_hold_a_mode(box_size, side, k_max, k_step):
    try:
        edges = Binning(k_max=k_max, k_step=k_step).k_edges(box_size, side)
    except InputError:
        assume(False)
    assert (np.diff(edges) > 0).all()
    assert 2 * np.pi / box_size < edges[-1] <= (k_max or np.pi * side / box_size) * (1 + 1e-5)
