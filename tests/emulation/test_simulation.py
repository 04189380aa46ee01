"""`simulate`, as a function and as a command, with the solver alone."""

import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from cosmoloom import Cosmology, InputError, generate, read_snapshot, simulate, write_snapshot
from cosmoloom.cli import main
from cosmoloom.cosmology.boltzmann import WAVENUMBERS, matter_spectra
from cosmoloom.emulation.particle_mesh.gravity import Gravity
from cosmoloom.snapshots.snapshot import Snapshot, nearest_image

MATTER = Cosmology(0.3, h=0.7)
FOLDERS = "z1", "z0.5", "z0"


def power(k):
    """Close to the linear spectrum of ΛCDM from k = 0.1 to 3 h/Mpc."""
    return 3.8e6 * k / (1 + (k / 0.04) ** 1.2) ** 2.85


def faint(k):
    return 1e-4 * power(k)


def command(initial, folder, *more):
    listed = "--redshift", "0", "1", "0.5", "--uncorrected"
    return ["simulate", str(initial), *listed, "-o", str(folder / "box.hdf5"), *more]


def assert_same_files(first, second):
    for name in FOLDERS:
        a, b = (read_snapshot(folder / name / "box.hdf5") for folder in (first, second))
        for column in "ids", "positions", "velocities":
            np.testing.assert_array_equal(getattr(a, column), getattr(b, column))


def long_waves(box):
    """The wavenumber and power of each mode to half the Nyquist frequency, by direct sums."""
    most = round(box.box_size / box.header.spacing) // 4
    waves = np.indices((2 * most + 1, 2 * most + 1, most + 1)).reshape(3, -1).T - [most, most, 0]
    lengths = np.linalg.norm(waves, axis=1)
    k = 2 * np.pi / box.box_size * waves[(lengths > 0) & (lengths <= most)]
    density = np.exp(-1j * box.positions.astype(float) @ k.T).mean(axis=0)
    return np.linalg.norm(k, axis=1), box.box_size**3 * abs(density) ** 2


@pytest.fixture(scope="module")
def initial(tmp_path_factory):
    path = tmp_path_factory.mktemp("initial") / "ics.hdf5"
    write_snapshot(path, generate(16, 20.0, MATTER, seed=1, linear_power=power))
    return path


@pytest.fixture(scope="module")
def unbroken(initial, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert main(command(initial, folder)) == 0
    return folder


def test_the_function_gives_the_commands_particles_in_their_own_rows(initial, unbroken):
    boxes = simulate(initial, [0, 1, 0.5], corrected=False)
    for box, name in zip(boxes, ["z0", "z1", "z0.5"], strict=True):
        written = read_snapshot(unbroken / name / "box.hdf5")
        assert written.redshift == box.redshift == float(name[1:])
        np.testing.assert_array_equal(box.ids, read_snapshot(initial).ids)
        np.testing.assert_array_equal(box.positions[written.ids - 1], written.positions)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_killed_run_ends_as_an_unbroken_one(initial, unbroken, tmp_path, monkeypatch, damaged):
    times, kick = [], Gravity.kick

    def watched(self, columns, factor, moment, *more):
        times.extend([moment.a] if factor else [])
        if moment.a > 0.8 and sum(a > 0.8 for a in times) == 1:
            raise MemoryError
        return kick(self, columns, factor, moment, *more)

    monkeypatch.setattr(Gravity, "kick", watched)
    arguments = command(initial, tmp_path, "--checkpoint-seconds", "0")
    assert main(arguments) == 1
    n_before = len(times)
    (tmp_path / "z1/box.hdf5").unlink()  # as the workflow does with a failed job's outputs
    if damaged:
        (state,) = tmp_path.glob("z0/.*/*step.0")
        state.write_bytes(state.read_bytes()[:-4] + b"oops")

    assert main(arguments) == 0
    assert times[n_before] == (times[0] if damaged else times[n_before - 1])
    assert_same_files(unbroken, tmp_path)
    assert not list(tmp_path.rglob(".*"))


def test_three_ranks_resume_what_one_began_and_give_its_bits(initial, unbroken, tmp_path):
    (tmp_path / "z0.5").touch()  # in the way of the second output
    assert main(command(initial, tmp_path)) == 1
    (tmp_path / "z0.5").unlink()
    launch = ["mpiexec", "-n", "3", sys.executable, "-m", "cosmoloom"]
    done = subprocess.run(launch + command(initial, tmp_path), capture_output=True, timeout=600)
    assert b"Resuming from a checkpoint" in done.stderr
    assert_same_files(unbroken, tmp_path)


def test_the_order_of_the_rows_changes_nothing(initial):
    box, order = read_snapshot(initial), np.random.default_rng(0).permutation(16**3)
    shuffled = Snapshot(box.header, box.positions[order], box.velocities[order], box.ids[order])
    first, second = (simulate(each, 1, corrected=False) for each in (box, shuffled))
    np.testing.assert_array_equal(second.positions, first.positions[order])


def test_a_checkpoint_of_other_initial_conditions_is_not_taken_up(initial, unbroken, tmp_path):
    write_snapshot(tmp_path / "other.hdf5", generate(16, 20.0, MATTER, seed=2, linear_power=power))
    (tmp_path / "z0.5").touch()
    assert main(command(tmp_path / "other.hdf5", tmp_path)) == 1
    (tmp_path / "z0.5").unlink()
    assert main(command(initial, tmp_path)) == 0
    assert_same_files(unbroken, tmp_path)


def test_a_coarse_box_ends_on_cambs_spectrum_with_neutrinos_and_evolving_dark_energy():
    cosmology = Cosmology(
        0.31, h=0.68, omega_b=0.049, ns=0.965, sigma8=0.08, mnu=0.4, w0=-0.8, wa=-0.5, TCMB=2.7255
    )
    spectra, redshifts = matter_spectra(cosmology, [2.0, 0.0]), [2, 0]
    today = partial(np.interp, xp=WAVENUMBERS, fp=spectra.cold[1])
    initial = generate(16, 512.0, cosmology, amplitudes="fixed", linear_power=today)
    for box, cold in zip(simulate(initial, redshifts, corrected=False), spectra.cold, strict=True):
        k, found = long_waves(box)
        ratios = found / np.interp(k, WAVENUMBERS, cold)
        for shell in k < 0.03, k > 0.03:
            assert ratios[shell].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("start", [49, 99])
@pytest.mark.parametrize("made_with", [MATTER, replace(MATTER, TCMB=2.7255)], ids=["none", "some"])
def test_radiation_that_a_header_cannot_state_is_told_from_the_velocities(made_with, start):
    options = {"amplitudes": "fixed", "linear_power": faint, "initial_redshift": start}
    initial = generate(16, 256.0, made_with, **options)
    header = replace(initial.header, cosmology=Cosmology(0.3, 0.7, 0.7), generated=False)
    k, found = long_waves(simulate(replace(initial, header=header), corrected=False))
    assert np.mean(found / faint(k)) == pytest.approx(1, abs=0.006)


@pytest.mark.parametrize(("factor", "cause"), [(0.02**0.5, "0.14. times"), (0, "all zero")])
def test_velocities_that_do_not_fit_the_displacements_are_refused(initial, factor, cause):
    box = read_snapshot(initial)
    with pytest.raises(InputError, match=cause):
        simulate(replace(box, velocities=factor * box.velocities), corrected=False)


@pytest.mark.parametrize("redshift", [[], [1, 1], float("nan"), -2, 49])
def test_impossible_redshifts_are_refused(initial, redshift):
    with pytest.raises(InputError, match=r"redshifts|earlier than the target"):
        simulate(initial, redshift, corrected=False)


def test_the_command_replaces_neither_its_input_nor_a_strangers_file(initial, tmp_path):
    (notes := tmp_path / "notes.hdf5").write_text("mine")
    for output in initial, notes:
        before = output.read_bytes()
        assert main(["simulate", str(initial), "-o", str(output)]) == 1
        assert output.read_bytes() == before


def test_a_later_output_is_the_same_structure_with_or_without_earlier_ones(initial, unbroken):
    alone, listed = simulate(initial, corrected=False), read_snapshot(unbroken / "z0/box.hdf5")
    apart = nearest_image(alone.positions[listed.ids - 1] - listed.positions, 20)
    assert np.median(np.linalg.norm(apart, axis=1)) < 0.2
    np.testing.assert_allclose(long_waves(alone)[1].sum(), long_waves(listed)[1].sum(), rtol=0.02)
