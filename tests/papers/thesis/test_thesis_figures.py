import numpy as np
import pandas as pd
import pytest

from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.emulation.initial_conditions import displaced_lattice, draw_displacements
from cosmoloom.papers.thesis import timing_experiments
from cosmoloom.papers.thesis.figures import LAYOUTS, plot_thesis_figure
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.snapshots.snapshot import Cosmology
from cosmoloom.snapshots.writing import write_snapshot
from cosmoloom.stages import paper_thesis as stages

SIDE = 24
ORIGIN = "simulation 'a $ <b>'"


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    folder, sources = tmp_path_factory.mktemp("pair"), {}
    for name, power in (("Approximate", 10.0), ("Exact", 20.0)):
        moves = draw_displacements(
            lambda k, p=power: p / (0.3 + k**3), side=SIDE, box_size=24.0, seed=0
        )
        sources[name] = SnapshotSource(path=folder / f"{name}.hdf5")
        write_snapshot(sources[name].path, displaced_lattice(moves, Cosmology(0.3, 0.7, 0.7), 0.0))
    return sources


@pytest.fixture
def numbers(snapshots, tmp_path, monkeypatch):
    monkeypatch.setattr(timing_experiments, "REPEATS", 1)
    monkeypatch.setattr(timing_experiments, "POINTS_PER_SAMPLE", 10)

    def compute(number):
        path, (chapter, place) = tmp_path / "table.csv", map(int, number.split("_"))
        if chapter < 4:
            stages.run_toy(path, number, 0)
        elif chapter == 4 and place != 2:
            stages.run_timing(path, number, 0, SERIAL)
        elif place < 6:
            stages.inspect_pair(path, number, snapshots, ORIGIN)
        else:
            stages.learn_from_pair(path, number, snapshots, ORIGIN, SIDE**3, 0)
        return pd.read_csv(path)

    return compute


def by_series(table, column):
    return {name: rows[column].to_numpy() for name, rows in table.groupby("series")}


@pytest.mark.parametrize("number", LAYOUTS)
def test_each_figure_is_drawn_from_its_table_and_names_its_source(numbers, number):
    table = numbers(number)
    assert np.isfinite(table.iloc[:, 2:4].to_numpy(float)).all()
    figure = plot_thesis_figure(number, table)
    assert figure.get_supxlabel().startswith("Made from")
    assert all(axes.has_data() for axes in figure.axes)


@pytest.mark.parametrize(
    ("stage", "number"), [("run_toy", "3_5"), ("inspect_pair", "5_2"), ("learn_from_pair", "5_6")]
)
def test_a_stage_gives_the_numbers_of_its_version(
    numbers, tmp_path, assert_as_recorded, stage, number
):
    numbers(number)
    assert_as_recorded(f"paper_thesis.{stage}", {"table": tmp_path / "table.csv"})


def test_few_neighbours_come_near_to_all(numbers):
    errors = by_series(numbers("3_5"), "mean_l2_error")
    assert errors["K nearest"][9] < 1.1 * errors["All training data"][0] < errors["K nearest"][0]


def test_coarse_bins_hold_every_particle(numbers):
    assert [n.sum() for n in by_series(numbers("5_2"), "n_particles").values()] == [SIDE**3] * 2
    assert [n.sum() for n in by_series(numbers("5_1"), "n_bins").values()] == [125] * 2


def test_the_identity_is_learnt_with_more_bins_and_a_rerun_agrees(numbers):
    table = numbers("5_6")
    errors = by_series(table, "mean_l2_error")
    assert errors["Thesis's method"][-1] < 0.8 * errors["Thesis's method"][0]
    assert errors["Thesis's method"][-1] > 0.3 * errors["Training mean"][-1]  # no test bin leaks
    assert table.equals(numbers("5_6"))


def test_a_figure_can_be_asked_for_alone_and_redrawn_without_its_job(
    run_workflow, snapshots, tmp_path
):
    pair = {name.lower(): str(source.path) for name, source in snapshots.items()}
    config, target = {"simulations": {"mine": pair}}, "results/figures/thesis_5_4.pdf"
    run_workflow(tmp_path, config, target)
    figures = tmp_path / "results/figures"
    assert sorted(path.suffix for path in figures.iterdir()) == [".csv", ".pdf", ".png"]
    assert "simulation 'mine'" in pd.read_csv(figures / "thesis_5_4.csv")["made_from"][0]
    plan = run_workflow(tmp_path, config, target, "--dry-run", "--forcerun", "draw_thesis_figure")
    assert "rule draw_thesis_figure" in plan.stdout
    assert "rule thesis_pair_numbers" not in plan.stdout
