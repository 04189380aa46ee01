"""The measurements that the manual sets beside the thesis's claims, on the GADGET-4 runs."""

from functools import partial

import numpy as np

from benchmarks.timing import SHARED, best_time, print_table
from cosmoloom import fit_coefficients, read_snapshot
from cosmoloom.distributions.binning import bin_uniformly
from cosmoloom.distributions.cosine import density_on_grid
from cosmoloom.distributions.risk import unbiased_risk
from cosmoloom.distributions.smoother import (
    Smoother,
    Smoothing,
    errors_beside_baselines,
    l2_distances,
    validated_bandwidth,
)
from cosmoloom.emulation.transport.prediction import predict
from cosmoloom.emulation.transport.training import train
from cosmoloom.papers.thesis import toy_experiments as toy
from cosmoloom.papers.thesis.learning_experiments import learning_curve
from cosmoloom.papers.thesis.pair import APPROXIMATE, EXACT, Pair
from cosmoloom.snapshots.reading import open_snapshot
from cosmoloom.statistics.spectra import Reference

RUNS = SHARED / "data/nbody"
FILES = {APPROXIMATE: "lpt.hdf5", EXACT: "nbody.hdf5"}


def toy_rows():
    for seed in range(3):
        curves = toy.error_by_neighbours(np.random.default_rng(seed)).curves
        by_k, everything, _, mean = (curve["mean_l2_error"].to_numpy() for curve in curves)
        yield seed, by_k[9], by_k[9] / mean[0], *(by_k[k - 1] / everything[0] for k in (1, 5, 10))


def least_risk_rows(rng):
    for n in (100, 1000, 10_000):
        points = toy.EXAMPLE.sample(200 * n, rng)[0]
        least = unbiased_risk(points, np.arange(201) * n, 40).argmin(axis=1) + 1
        yield n, round(5 * np.log10(n)), *np.percentile(least, [16, 50, 84])


def distance_rows(rng):
    vectors = rng.normal(size=(2000, 64))
    for distance in ("l2", "l1"):
        smoother = Smoother(vectors, vectors, 3, Smoothing(distance=distance))
        yield distance, best_time(partial(smoother.predict, vectors, 1.0))


def series(run, name, bins_per_side, n_terms):
    snapshot = read_snapshot(RUNS / run / FILES[name])
    bins = bin_uniformly(snapshot.positions, bins_per_side, box_size=snapshot.box_size)
    return fit_coefficients(*bins, n_terms), np.diff(bins.offsets)


def count_rows():
    for n in (5, 8, 16):
        cheap, exact = (series("seed1", name, n, 1)[1] for name in FILES)
        difference = np.median(abs(cheap - exact) / np.maximum(exact, 1))
        yield 64 / n, exact.std() / exact.mean(), np.corrcoef(cheap, exact)[0, 1], difference


def learn(source, test, bins_per_side, n_terms):
    """Return the smoother, its bandwidth, and the test run's full bins."""

    def full_bins(run):
        (inputs, a), (outputs, b) = (series(run, name, bins_per_side, n_terms) for name in FILES)
        return inputs[np.minimum(a, b) >= 5], outputs[np.minimum(a, b) >= 5]

    training = *full_bins(source), 3, Smoothing()
    bandwidth = validated_bandwidth(*training, np.random.default_rng(0))
    return Smoother(*training), bandwidth, *full_bins(test)


def regression_row(source, test, bins_per_side, n_terms):
    smoother, bandwidth, inputs, truths = learn(source, test, bins_per_side, n_terms)
    predicted = smoother.predict(inputs, bandwidth)
    errors = errors_beside_baselines(predicted, inputs, smoother.outputs.mean(axis=0), truths)
    return f"{source} → {test}", bins_per_side, n_terms, *(float(e.mean()) for e in errors)


def spectrum_rows(rng, n_terms=4, n_cells=128):
    """Draw the input's number of particles from each bin's predicted density, and score them."""
    cheap, exact = (read_snapshot(RUNS / "seed2" / file) for file in FILES.values())
    reference = Reference(exact.positions, 64.0, 1.0, wavenumbers=np.array([1.0, 2.0, 3.0]))
    candidates = {"2LPT, untouched": cheap.positions}
    for n in (8, 16):
        smoother, bandwidth, *_ = learn("seed1", "seed2", n, n_terms)
        inputs, counts = series("seed2", APPROXIMATE, n, n_terms)
        densities = density_on_grid(smoother.predict(inputs, bandwidth), 3, n_cells // n).clip(0)
        drawn = rng.multinomial(counts, densities / densities.sum(axis=1, keepdims=True))
        mesh = drawn.reshape([n] * 3 + [n_cells // n] * 3).transpose(0, 3, 1, 4, 2, 5)
        cells = np.indices([n_cells] * 3).reshape(3, -1).T.repeat(mesh.ravel(), axis=0)
        candidates[f"{64 // n} Mpc/h bins"] = (cells + rng.random(cells.shape)) * 64 / n_cells
    for name, positions in candidates.items():
        yield name, *(" ".join(f"{v:.2f}" for v in row) for row in reference.compare(positions)[1:])


def learning_row(run, source, mean_count, min_count):
    pair = Pair({name: open_snapshot(RUNS / run / file) for name, file in FILES.items()}, run)
    options = {"source": source, "mean_count": mean_count, "min_count": min_count}
    method, mean, *untouched = learning_curve(
        pair, np.random.default_rng(0), 2**21, **options
    ).curves
    sizes, errors = method["n_training"].to_numpy(), method["mean_l2_error"].to_numpy()
    slope = np.polyfit(np.log(sizes[sizes > 30]), np.log(errors[sizes > 30]), 1)[0]
    baselines = [curve["mean_l2_error"].iloc[-1] for curve in (mean, *untouched)]
    ends = np.interp(np.log(30), np.log(sizes), errors), sizes[-1], errors[-1]
    return run, source, mean_count, *ends, slope, *[*baselines, 0][:2]


def transport_rows():
    """Transport's error in seed2's bins, having learnt from another pair or from this one."""
    cheap, exact = (read_snapshot(RUNS / "seed2" / file) for file in FILES.values())
    for run in ("seed1", "seed2"):
        moved = predict(
            train([tuple(RUNS / run / file for file in FILES.values())], rewind=False), cheap
        )
        errors = []
        for n in (16, 8, 6, 4):
            bins = [bin_uniformly(s.positions, n, box_size=64.0) for s in (moved, cheap, exact)]
            guess, untouched, truth = (fit_coefficients(*cut, 3) for cut in bins)
            full = np.minimum(*(np.diff(cut.offsets) for cut in bins[1:])) >= 5
            ours, theirs = (l2_distances(g, truth)[full].mean() for g in (guess, untouched))
            errors.append(f"{ours:.2f} ({theirs:.2f})")
        yield run, *errors


def main():
    print_table(
        "The toy: error against the true density",
        ["Seed", "K = 10", "÷ training mean's", "K = 1 ÷ all", "K = 5 ÷ all", "K = 10 ÷ all"],
        toy_rows(),
    )
    print_table(
        "Terms of least risk, over 200 toy samples",
        ["Points", "Rule of thumb", "16%", "Median", "84%"],
        least_risk_rows(np.random.default_rng(0)),
    )
    print_table(
        "Predicting 2,000 bins of 64 terms from as many",
        ["Distance", "Seconds"],
        distance_rows(np.random.default_rng(0)),
    )
    print_table(
        "Counts in bins, 2LPT against N-body",
        ["Bin, Mpc/h", "Scatter ÷ mean", "Correlation", "Median difference"],
        count_rows(),
    )
    print_table(
        "Mean L2 error on another realisation",
        ["Runs", "Bins a side", "T", "Prediction", "Untouched input", "Training mean"],
        (
            regression_row(*runs, *setting)
            for runs in (("seed1", "seed2"), ("z1_seed11", "z1_seed12"))
            for setting in ((8, 3), (8, 4), (8, 8), (16, 3), (16, 4))
        ),
    )
    print_table(
        "Spectra at k = 1, 2 and 3 h/Mpc, with T = 4",
        ["Particles", "Power ratio", "Correlation"],
        spectrum_rows(np.random.default_rng(0)),
    )
    print_table(
        "Transport's mean L2 error on seed2, T = 3 (the untouched input's in brackets)",
        ["Trained on", "4 Mpc/h", "8 Mpc/h", "10.7 Mpc/h", "16 Mpc/h"],
        transport_rows(),
    )
    print_table(
        "Learning curves",
        ["Run", "Input", "Count", "At 30 bins", "Bins", "At those", "Slope", "Mean", "Untouched"],
        (
            learning_row(run, source, *counts)
            for run in ("seed1", "seed2")
            for source in (EXACT, APPROXIMATE)
            for counts in ((70, 5), (1500, 50), (5000, 50))
        ),
    )


if __name__ == "__main__":
    main()
