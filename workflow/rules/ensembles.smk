"""From a confidence region to mock universes: the spread of their nonlinear power."""

ENSEMBLES = [
    name
    for name in simulations.ensembles
    if settings.emulation
    and settings.emulation.method == "transport"
    and name in settings.emulation.predict
]


def for_members(pattern):
    return lambda wildcards: [
        RESULTS / pattern.format(member) for member in simulations.ensembles[wildcards.ensemble]
    ]


def ensemble_summary(wildcards):
    constraint = settings.simulations[wildcards.ensemble].generate.cosmology.constraint
    return RESULTS / "constraints" / constraint / "summary.json"


def ensemble_seconds(wildcards):
    return 1e-6 * sum(map(simulations.n_particles, simulations.ensembles[wildcards.ensemble]))


wildcard_constraints:
    ensemble=one_of(ENSEMBLES),


rule measure_ensemble:
    """Measure each emulated member's power spectrum."""
    input:
        snapshots=for_members("emulation/{}/predicted.hdf5"),
        universes=for_members("simulations/{}/linear_theory.json"),
        summary=ensemble_summary,
    output:
        power=RESULTS / "ensembles/{ensemble}/power.json",
    log:
        LOGS / "measure_ensemble/{ensemble}.log",
    params:
        **job("ensembles.measure_ensemble", names=lambda w: simulations.ensembles[w.ensemble]),
    threads: RANKS
    resources:
        **mpi_resources(mem_mb=800, cpu_seconds=ensemble_seconds),
    shell:
        RUN_MPI


rule plot_ensemble:
    localrule: True
    input:
        power=rules.measure_ensemble.output.power,
    output:
        figures=multiext(str(FIGURES / "ensemble_{ensemble}"), ".png", ".pdf"),
    log:
        LOGS / "plot_ensemble/{ensemble}.log",
    params:
        **job("ensembles.plot_ensemble", name=lambda wildcards: wildcards.ensemble),
    shell:
        RUN


TARGETS += expand(rules.plot_ensemble.output, ensemble=ENSEMBLES)
REPORT += [
    chapter(
        "constraints.ensemble_chapter",
        name=name,
        numbers=RESULTS / "ensembles" / name / "power.json",
        pictures=[FIGURES / f"ensemble_{name}.png"],
    )
    for name in ENSEMBLES
]
