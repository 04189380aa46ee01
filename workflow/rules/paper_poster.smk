"""The figures of the poster: likelihood calls, then numbers, then plots.

CAMB's calls go to paper/poster/calls/, undeclared so that Snakemake never deletes them.
"""

from cosmoloom.likelihoods.cmb.published import WMAP7_SPECTRUM
from cosmoloom.papers.poster.design import CHAIN_FACTORS, N_CHAINS, PARAMETER_PAIRS

POSTER = settings.paper.poster.at(settings.paper.scale)
BY_CAMB = POSTER.spectra == "camb"
RECORDS, POSTER_TABLE = RESULTS / "paper/poster", FIGURES / "poster_{name}.csv"

STAND_IN = None if BY_CAMB else RECORDS / "stand_in.h5"
LIKELIHOOD = {"data": settings.wmap7_data, "seed": SEED, "stand_in": STAND_IN}
LIKELIHOOD_FILES = list(filter(None, [STAND_IN, settings.wmap7_data and settings.wmap7_data / WMAP7_SPECTRUM]))

CHAIN_CALLS = POSTER.search_calls * CHAIN_FACTORS[-1] // N_CHAINS
SEARCH_BATCH = 16
N_SHARDS = math.ceil(POSTER.test_points / (20_000 if BY_CAMB else 1_000_000))
CAMB_SECONDS, STAND_IN_SECONDS, STEP_SECONDS = 0.7, 5e-4, 5e-3
SPECTRUM_SECONDS = CAMB_SECONDS if BY_CAMB else STAND_IN_SECONDS
TEST_POINTS_MB = 5e-4 * POSTER.test_points

ILLUSTRATIONS = ["toy", "gaussian_process"]
ACCURACIES = expand("{error}_{x}", error=["inaccuracy", "mischaracterised"], x=["chi2", "distance"])
PLANES = [f"constraints_{pair}" for pair in PARAMETER_PAIRS]
POSTER_FIGURES = [*ILLUSTRATIONS, *ACCURACIES, *PLANES, "limits"]
SAMPLES = {
    "reference": RECORDS / "reference.h5",
    "search": RECORDS / "search.h5",
    "lingering": RECORDS / "lingering.h5",
    "chains": expand(RECORDS / "chain_{index}.h5", index=range(N_CHAINS)),
}


def sampling_job(stage, **more):
    return job(f"paper_poster.{stage}", likelihood=LIKELIHOOD, **more)


def sampling_resources(mem_mb, seconds):
    """Only CAMB's calls are worth sharing among ranks."""
    return (mpi_resources if BY_CAMB else serial_resources)(mem_mb, seconds)


SAMPLING_RANKS, RUN_SAMPLING = (RANKS, RUN_MPI) if BY_CAMB else (1, RUN)


rule train_stand_in:
    """Fit a stand-in for CAMB to 208 spectra, and test it on 48 more."""
    output:
        record=RECORDS / "stand_in.h5",
    log:
        LOGS / "train_stand_in.log",
    params:
        **job("paper_poster.train_stand_in"),
    threads: RANKS
    resources:
        **mpi_resources(mem_mb=500, cpu_seconds=256 * CAMB_SECONDS),
    shell:
        RUN_MPI


rule poster_reference:
    """Run the default method, set the limit and draw the test points."""
    input:
        LIKELIHOOD_FILES,
    output:
        record=SAMPLES["reference"],
    log:
        LOGS / "poster_reference.log",
    params:
        **sampling_job("map_reference", n_test_points=POSTER.test_points),
    threads: SAMPLING_RANKS
    resources:
        **sampling_resources(500 + TEST_POINTS_MB, 1000 * SPECTRUM_SECONDS),
    shell:
        RUN_SAMPLING


rule poster_search:
    """The poster's search, plain or lingering."""
    input:
        LIKELIHOOD_FILES,
        reference=SAMPLES["reference"],
    output:
        record=RECORDS / "{variant,search|lingering}.h5",
    log:
        LOGS / "poster_search/{variant}.log",
    params:
        **sampling_job(
            "run_search",
            n_calls=POSTER.search_calls,
            batch_size=SEARCH_BATCH,
            linger=lambda wildcards: wildcards.variant == "lingering",
        ),
    threads: SAMPLING_RANKS
    resources:
        **sampling_resources(500, POSTER.search_calls * (SPECTRUM_SECONDS + STEP_SECONDS)),
    shell:
        RUN_SAMPLING


rule poster_chain:
    """One Metropolis chain, whose calls can only follow one another."""
    input:
        LIKELIHOOD_FILES,
        reference=SAMPLES["reference"],
    output:
        record=RECORDS / r"chain_{index,\d+}.h5",
    log:
        LOGS / "poster_chain/{index}.log",
    params:
        **sampling_job("run_chain", n_calls=CHAIN_CALLS, index=lambda wildcards: wildcards.index),
    resources:
        **serial_resources(500 + 2e-3 * CHAIN_CALLS, CHAIN_CALLS * SPECTRUM_SECONDS),
    shell:
        RUN


rule poster_test_points:
    """The true chi2 of one shard of the test points."""
    input:
        LIKELIHOOD_FILES,
        reference=SAMPLES["reference"],
    output:
        record=RECORDS / r"test_{shard,\d+}.h5",
    log:
        LOGS / "poster_test_points/{shard}.log",
    params:
        **sampling_job("evaluate_test_points", index=lambda w: w.shard, n_shards=N_SHARDS),
    threads: SAMPLING_RANKS
    resources:
        **sampling_resources(500 + TEST_POINTS_MB, POSTER.test_points / N_SHARDS * SPECTRUM_SECONDS),
    shell:
        RUN_SAMPLING


rule poster_accuracy:
    """Predict the test points from each method's calls."""
    input:
        **SAMPLES,
        shards=expand(rules.poster_test_points.output, shard=range(N_SHARDS)),
    output:
        tables=expand(POSTER_TABLE, name=[*ACCURACIES, "summary"]),
    log:
        LOGS / "poster_accuracy.log",
    params:
        **job("paper_poster.measure_accuracy"),
    resources:
        **serial_resources(2e-3 * CHAIN_CALLS + TEST_POINTS_MB, 6e-4 * POSTER.test_points),
    shell:
        RUN


rule poster_constraints:
    input:
        **SAMPLES,
    output:
        planes=expand(POSTER_TABLE, name=PLANES),
        limits=FIGURES / "poster_limits.csv",
    log:
        LOGS / "poster_constraints.log",
    params:
        **job("paper_poster.tabulate_constraints"),
    localrule: True
    shell:
        RUN


rule poster_illustration:
    output:
        table=POSTER_TABLE,
    log:
        LOGS / "poster_illustration/{name}.log",
    wildcard_constraints:
        name=one_of(ILLUSTRATIONS),
    params:
        **job("paper_poster.illustrate", name=lambda wildcards: wildcards.name, seed=SEED),
    localrule: True
    shell:
        RUN


rule draw_poster_figure:
    input:
        table=POSTER_TABLE,
    output:
        pdf=POSTER_TABLE.with_suffix(".pdf"),
        png=POSTER_TABLE.with_suffix(".png"),
    log:
        LOGS / "draw_poster_figure/{name}.log",
    wildcard_constraints:
        name=one_of(POSTER_FIGURES),
    params:
        **job("paper_poster.draw", name=lambda wildcards: wildcards.name),
    localrule: True
    shell:
        RUN


PAPER_TARGETS += expand([POSTER_TABLE, *rules.draw_poster_figure.output], name=POSTER_FIGURES)
