"""Confidence regions: fetch the data, search the likelihood, draw the result."""

from cosmoloom.constraints.assembly import definitions
from cosmoloom.constraints.results.formats import FILES, TABLES
from cosmoloom.likelihoods.cmb.published import PUBLISHED_FILES

DOWNLOADS = RESULTS / "data"
CONSTRAINT = RESULTS / "constraints/{constraint}"
RESULT_FILES = [CONSTRAINT / name for name in TABLES]
SURROGATE_SEARCHES = [name for name, c in settings.constraints.items() if not c.is_poster]

with ending_on_mistakes("Error in the config"):
    DEFINITIONS = definitions(settings.constraints, DOWNLOADS)

# For time limits. A job that outlasts its limit is retried with more, and loses no call.
CALL_SECONDS, TYPICAL_CALLS = 2, 1000
ROOT_SECONDS = 300  # for the surrogate and the results, while the other ranks wait


def constraint_of(wildcards):
    return settings.constraints[wildcards.constraint]


def likelihood_files(wildcards):
    return [file for term in constraint_of(wildcards).terms for file in term.files(DOWNLOADS)]


def mirror_of(wildcards):
    terms = (term for constraint in settings.constraints.values() for term in constraint.terms)
    return next((t.mirror for t in terms if t.likelihood == wildcards.likelihood and t.mirror), None)


def search_seconds(wildcards):
    """CPU time over all ranks, counting those that a small batch leaves idle."""
    constraint = constraint_of(wildcards)
    ranks = site.mpi_ranks if site else 1
    calls = CALL_SECONDS * (constraint.max_evaluations or TYPICAL_CALLS)
    return ranks * ((constraint.time_limit or calls / min(ranks, constraint.batch_size)) + ROOT_SECONDS)


rule download_data:
    """Fetch one published file and check it. Compute nodes seldom reach the internet."""
    localrule: True
    wildcard_constraints:
        likelihood=one_of(PUBLISHED_FILES),
        file=one_of(name for names in PUBLISHED_FILES.values() for name in names),
    output:
        file=DOWNLOADS / "{likelihood}/{file}",
    log:
        LOGS / "download_data/{likelihood}/{file}.log",
    params:
        **job("constraints.download_data", likelihood=lambda w: w.likelihood, mirror=mirror_of),
    shell:
        RUN


rule map_constraint:
    """Search a likelihood. Its calls go to calls/, undeclared so that Snakemake never deletes them."""
    wildcard_constraints:
        constraint=one_of(SURROGATE_SEARCHES),
    input:
        likelihood_files,
    output:
        [CONSTRAINT / name for name in FILES],
    log:
        LOGS / "map_constraint/{constraint}.log",
    params:
        **job(
            "constraints.map_constraint",
            folder=lambda wildcards: RESULTS / "constraints" / wildcards.constraint,
            constraint=constraint_of,
            definition=lambda wildcards: DEFINITIONS[wildcards.constraint],
            theory_calls=RESULTS / "theory_calls",
            downloads=DOWNLOADS,
            seed=SEED,
        ),
    threads: lambda wildcards: min(RANKS, constraint_of(wildcards).batch_size)
    resources:
        **mpi_resources(mem_mb=1000, cpu_seconds=search_seconds),
    shell:
        RUN_MPI


use rule map_constraint as map_constraint_as_poster with:
    wildcard_constraints:
        constraint=one_of(settings.constraints.keys() - SURROGATE_SEARCHES),
    output:
        RESULT_FILES,


rule plot_corner:
    """Draw the stored profiles, contours and posteriors."""
    localrule: True
    input:
        summary=CONSTRAINT / "summary.json",
        profiles=CONSTRAINT / "profiles.json",
    output:
        figures=multiext(str(FIGURES / "constraints_{constraint}"), ".png", ".pdf"),
        marginals=multiext(str(FIGURES / "marginals_{constraint}"), ".png", ".pdf"),
    log:
        LOGS / "plot_corner/{constraint}.log",
    params:
        **job("constraints.plot_corner"),
    shell:
        RUN


TARGETS += [FIGURES / f"constraints_{name}.png" for name in settings.constraints]
TARGETS += expand(RESULT_FILES, constraint=settings.constraints)
REPORT += [
    chapter(
        "constraints.constraint_chapter",
        name=name,
        numbers=RESULTS / "constraints" / name / "summary.json",
        pictures=[FIGURES / f"{kind}_{name}.png" for kind in ("constraints", "marginals")],
    )
    for name in settings.constraints
]
