"""The figures of the thesis. Each has a job for its numbers and one that draws them."""

THESIS_TABLE = FIGURES / "thesis_{number}.csv"
THESIS_FIGURES = {
    "toy": ["2_2", "3_1", "3_2", "3_3", "3_4", "3_5"],
    "timing": ["4_1", "4_3", "4_4", "4_5", "4_6"],
    "pair": ["4_2", "5_1", "5_2", "5_3", "5_4", "5_5"],
    "identity": ["5_6", "5_7", "5_8"],
    "regression": ["5_9", "5_10", "5_11"],
}
# The learning curves use a cube of the box with at most this many particles.
LEARNING_PARTICLES = {"quick": 2**21, "full": 2**26}[settings.paper.scale]


def thesis_pair():
    """The input files, settings and size of the pair: 2LPT, as in the thesis, if it is generated."""
    name, simulation = simulations.paper, simulations[simulations.paper]
    files = {role: simulations.files(name, role) for role in ("approximate", "exact")}
    sources = {role.title(): simulations.source(name, role) for role in files}
    if simulation.generate:
        files["approximate"] = expand(rules.extrapolate_2lpt.output, simulation=name)
        sources["Approximate"] = {"path": files["approximate"][0]}
        kind = "generated; 2LPT against a reference run of the built-in solver"
    else:
        fast_run = "the built-in solver's fast run" if simulation.initial else "its approximation"
        kind = f"{fast_run} against its exact run"
    pair = {"snapshots": sources, "origin": f"simulation '{name}' ({kind})"}
    return [*files["approximate"], *files["exact"]], pair, simulations.n_particles(name)


PAIR_FILES, PAIR, PAIR_PARTICLES = thesis_pair()


def thesis_job(stage, settings=None, **more):
    return job(stage, settings, number=lambda wildcards: wildcards.number, **more)


rule thesis_toy_numbers:
    """Chapters 2 and 3, on the toy problem."""
    output:
        table=THESIS_TABLE,
    log:
        LOGS / "thesis_numbers/{number}.log",
    wildcard_constraints:
        number=one_of(THESIS_FIGURES["toy"]),
    params:
        **thesis_job("paper_thesis.run_toy", seed=SEED),
    localrule: True
    shell:
        RUN


rule thesis_timings:
    """Chapter 4's timings, which take every core so that no other job disturbs them."""
    output:
        table=THESIS_TABLE,
    log:
        LOGS / "thesis_numbers/{number}.log",
    wildcard_constraints:
        number=one_of(THESIS_FIGURES["timing"]),
    params:
        **thesis_job("paper_thesis.run_timing", seed=SEED),
    threads: RANKS
    resources:
        **mpi_resources(mem_mb=900),
    shell:
        RUN_MPI


rule thesis_pair_numbers:
    """How the approximate and the exact particles fill their bins."""
    input:
        PAIR_FILES,
    output:
        table=THESIS_TABLE,
    log:
        LOGS / "thesis_numbers/{number}.log",
    wildcard_constraints:
        number=one_of(THESIS_FIGURES["pair"]),
    params:
        **thesis_job("paper_thesis.inspect_pair", PAIR),
    resources:
        **serial_resources(mem_mb=1000, seconds=6e-7 * PAIR_PARTICLES),
    shell:
        RUN


rule thesis_transport:
    """The default method's answer to the same problem."""
    input:
        PAIR_FILES,
    output:
        folder=directory(RESULTS / "paper/thesis_transport"),
    log:
        LOGS / "thesis_transport.log",
    params:
        **job("paper_thesis.transport_pair", snapshots=PAIR["snapshots"], seed=SEED),
    threads: RANKS
    resources:
        **mpi_resources(mem_mb=1500, cpu_seconds=100 + 7e-6 * PAIR_PARTICLES),
    shell:
        RUN_MPI


def transport_if_regression(wildcards):
    is_regression = wildcards.number in THESIS_FIGURES["regression"]
    return {"transported": rules.thesis_transport.output.folder} if is_regression else {}


rule thesis_learning_curves:
    """Test error against training size, for the identity and for the regression."""
    input:
        PAIR_FILES,
        unpack(transport_if_regression),
    output:
        table=THESIS_TABLE,
    log:
        LOGS / "thesis_numbers/{number}.log",
    wildcard_constraints:
        number=one_of(THESIS_FIGURES["identity"] + THESIS_FIGURES["regression"]),
    params:
        **thesis_job(
            "paper_thesis.learn_from_pair", PAIR, most_particles=LEARNING_PARTICLES, seed=SEED
        ),
    resources:
        **serial_resources(
            mem_mb=120e-6 * min(PAIR_PARTICLES, LEARNING_PARTICLES),
            seconds=5e-7 * PAIR_PARTICLES + 2e-6 * LEARNING_PARTICLES,
        ),
    shell:
        RUN


rule draw_thesis_figure:
    input:
        table=THESIS_TABLE,
    output:
        pdf=THESIS_TABLE.with_suffix(".pdf"),
        png=THESIS_TABLE.with_suffix(".png"),
    log:
        LOGS / "draw_thesis_figure/{number}.log",
    wildcard_constraints:
        number=r"\d+_\d+",
    params:
        **thesis_job("paper_thesis.draw"),
    localrule: True
    shell:
        RUN


for numbers in THESIS_FIGURES.values():
    PAPER_TARGETS += expand([THESIS_TABLE, *rules.draw_thesis_figure.output], number=numbers)
