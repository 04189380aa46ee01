import runpy
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.tiling import write_tiling
from cosmoloom.config.simulations import SnapshotSource
from cosmoloom.report.figures.slices import lacking_haloes, stacked
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.parallel import SERIAL
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.snapshots.snapshot import Cosmology, Header, Snapshot
from cosmoloom.snapshots.writing import write_snapshot
from cosmoloom.stages.scoring import plot_scores, score_prediction
from cosmoloom.statistics.scoring import score_snapshots
from cosmoloom.statistics.storage import Slices, read_scores


def clumps(blur, seed=0):
    """64 balls of 64 particles in a box of 16 spacings, each from its own block of the lattice."""
    rng = np.random.default_rng(seed)
    blocks = np.indices((16,) * 3).reshape(3, -1) // 4
    centres = rng.uniform(0, 4, (4, 4, 4, 3))[tuple(blocks)] + 4 * blocks.T
    positions = (centres + blur * rng.normal(size=centres.shape)) % 16
    header = Header(16.0, 0.0, 16**3, Cosmology(0.3, 0.7, 0.7))
    return Snapshot(header, positions, rng.normal(0, 30, centres.shape), np.arange(16**3) + 1)


EXACT, BLURRED = clumps(0.05), clumps(0.5)


def test_scores_agree_with_the_outside_tool(shared):
    paths = [shared / "data/nbody/z1_seed11" / name for name in ("lpt.hdf5", "nbody.hdf5")]
    tool = runpy.run_path(str(shared / "tools/score-snapshot"))
    expected = tool["score"](*map(tool["read"], paths))
    cheap, exact = map(open_snapshot, paths)
    numbers = score_snapshots(exact, cheap, exact).numbers
    for name in "power_ratio", "correlation", "redshift_space_power_ratio", "density_l2", "halos":
        assert numbers["input"][name] == pytest.approx(expected[name], abs=2e-4), name
    assert numbers["prediction"]["halos"].tolist() == expected["halos_exact"]
    assert numbers["k"] == pytest.approx(expected["k"])


def test_a_perfect_prediction_and_a_blurred_input():
    numbers, slices = score_snapshots(EXACT, BLURRED, EXACT)
    perfect, blurred = numbers["prediction"], numbers["input"]
    assert np.isnan(perfect["power_ratio"][0])  # a wave longer than the box
    assert perfect["power_ratio"][1:] == pytest.approx(1)
    assert (perfect["density_l2"], perfect["halos"].tolist()) == (0, [0, 64, 0, 0])
    damping = np.exp(-(numbers["k"] ** 2) * (0.5**2 - 0.05**2))
    assert blurred["power_ratio"][1:] == pytest.approx(damping[1:], abs=0.06)
    assert blurred["density_histogram"].sum() == pytest.approx(1)
    sharp, soft = slices.close_ups["exact"], slices.close_ups["input"]
    assert abs(sharp.haloes[:, :3]).sum(axis=1).min() < 1e-5  # the largest halo is at the centre
    assert (len(sharp.positions), len(sharp.haloes)) == (16**3, 64)
    assert len(lacking_haloes(sharp.haloes[5:], sharp.haloes, spacing=0.1)) == 5
    assert len(lacking_haloes(sharp.haloes[:0], sharp.haloes, spacing=1)) == 64
    off_centre = sharp.haloes + np.array([0.2, 0.2, 0.2, 0])
    core = slice(20, 40), slice(20, 40)  # to 0.3 from the centre
    assert stacked(sharp.positions, off_centre, 0.9)[core].sum() == pytest.approx(1, abs=0.1)
    assert stacked(soft.positions, off_centre, 0.9)[core].sum() == pytest.approx(0.2, abs=0.07)
    assert slices.images["exact"].mean() == pytest.approx(1, rel=0.05)
    assert numbers["notes"] == []


def test_a_box_too_large_for_its_mesh_scores_like_its_tile(tmp_path):
    for name, snapshot in {"exact": EXACT, "blurred": BLURRED}.items():
        write_tiling(tmp_path / f"{name}.hdf5", snapshot, 4)
    exact, blurred = open_snapshot(tmp_path / "exact"), open_snapshot(tmp_path / "blurred")
    large = score_snapshots(exact, blurred, exact, largest_mesh=64).numbers
    small = score_snapshots(EXACT, BLURRED, EXACT).numbers
    for name in "power_ratio", "correlation", "redshift_space_power_ratio":
        assert large["input"][name][1:] == pytest.approx(small["input"][name][1:], abs=0.01)
    assert large["input"]["density_l2"] == pytest.approx(small["input"]["density_l2"], rel=1e-3)
    assert large["exact"]["halos"].tolist() == [0, 8 * 64, 0, 0]
    assert "8 stacked sub-volumes" in large["notes"][0]


def test_without_velocities_redshift_space_is_left_out():
    bare = Snapshot(replace(BLURRED.header, has_velocities=False), BLURRED.positions)
    numbers = score_snapshots(EXACT, bare, EXACT).numbers
    assert numbers["input"]["redshift_space_power_ratio"] is None
    assert numbers["prediction"]["redshift_space_power_ratio"][1:] == pytest.approx(1)
    assert "lack velocities" in numbers["notes"][0]


def test_redshift_space_follows_the_dark_energy_that_only_the_prediction_records():
    def at_redshift_one(snapshot, cosmology, rate=1.0):
        header = replace(snapshot.header, redshift=1.0, cosmology=cosmology)
        return replace(snapshot, header=header, velocities=rate * snapshot.velocities)

    def quadrupole(stated, rate=1.0):
        exact = at_redshift_one(EXACT, EXACT.header.cosmology, rate)
        numbers = score_snapshots(at_redshift_one(EXACT, stated, rate), exact, exact).numbers
        return numbers["exact"]["spectra"]["quadrupole"]

    evolving = replace(EXACT.header.cosmology, w0=-0.6, wa=0.5)
    faster = np.sqrt((2.4 + 0.7 * 2 ** (3 * 0.9) * np.exp(-3 * 0.5 * 0.5)) / 3.1)
    expected = quadrupole(EXACT.header.cosmology)
    assert quadrupole(evolving, faster) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_the_stages_store_and_draw_scores_of_a_pair_only(tmp_path):
    for name, snapshot in {"exact": EXACT, "blurred": BLURRED, "other": clumps(0.05, 1)}.items():
        write_snapshot(tmp_path / f"{name}.hdf5", snapshot)
    stored = {"scores": tmp_path / "scores.json", "slices": tmp_path / "slices.h5"}

    def score(exact):
        score_prediction(
            predicted=tmp_path / "exact.hdf5",
            approximate=SnapshotSource(path=tmp_path / "blurred"),
            exact=SnapshotSource(path=tmp_path / exact),
            labels={"simulation": r"<a> & $\b$"},
            world=SERIAL,
            provenance={"seed": 3},
            **stored,
        )

    with pytest.raises(InputError, match="not a matched pair"):
        score("other")
    score("exact")
    scores = read_scores(stored["scores"])
    assert (scores["prediction"]["power_ratio"], scores["provenance"]) == (
        [None, 1, 1, 1, 1],
        {"seed": 3},
    )
    assert Slices.read(stored["slices"]).extent == (0, 16)
    figures = {name: [tmp_path / f"{name}.png"] for name in ("spectra", "haloes", "density")}
    plot_scores(**stored, **figures)
    assert all(path.read_bytes().startswith(b"\x89PNG") for (path,) in figures.values())
