"""The experiment behind each of the thesis's figures, by its number."""

from collections.abc import Callable
from functools import partial

from cosmoloom.papers.curves import Result
from cosmoloom.papers.thesis import simulation_experiments as simulation
from cosmoloom.papers.thesis import timing_experiments as timing
from cosmoloom.papers.thesis import toy_experiments as toy
from cosmoloom.papers.thesis.learning_experiments import learning_curve
from cosmoloom.papers.thesis.pair import APPROXIMATE, EXACT

EXPERIMENTS: dict[str, Callable[..., Result]] = {
    "2_2": toy.basis_functions,
    "3_1": toy.example_pair,
    "3_2": toy.sample_and_estimate,
    "3_3": toy.estimates_by_terms,
    "3_4": toy.risk_by_terms,
    "3_5": toy.error_by_neighbours,
    "4_1": timing.fitting_by_terms,
    "4_2": simulation.risk_by_terms,
    "4_3": timing.fitting_by_ranks,
    "4_4": timing.fitting_by_size,
    "4_5": partial(timing.regression_by_terms, n_dimensions=1, most_terms=20, k=5),
    "4_6": partial(timing.regression_by_terms, n_dimensions=2, most_terms=10, k=10),
    "5_1": simulation.coarse_histogram,
    "5_2": simulation.coarse_counts,
    "5_3": simulation.slice_images,
    "5_4": simulation.slice_particles,
    "5_5": simulation.fine_histogram,
    "5_6": partial(learning_curve, source=EXACT, mean_count=70, min_count=5),
    "5_7": partial(learning_curve, source=EXACT, mean_count=1500, min_count=50),
    "5_8": partial(learning_curve, source=EXACT, mean_count=5000, min_count=50),
    "5_9": partial(learning_curve, source=APPROXIMATE, mean_count=70, min_count=5),
    "5_10": partial(learning_curve, source=APPROXIMATE, mean_count=1500, min_count=50),
    "5_11": partial(learning_curve, source=APPROXIMATE, mean_count=5000, min_count=50),
}
