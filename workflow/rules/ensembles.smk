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


wildcard_constraints:
    ensemble=one_of(ENSEMBLES),


rule measure_ensemble:
    """Gather the emulated members' power spectra."""
    localrule: True
    input:
        spectra=for_members("emulation/{}/statistics/matter_power.csv"),
        universes=for_members("simulations/{}/linear_theory.json"),
        summary=ensemble_summary,
    output:
        power=RESULTS / "ensembles/{ensemble}/power.json",
    log:
        LOGS / "measure_ensemble/{ensemble}.log",
    params:
        **job("ensembles.measure_ensemble", names=lambda w: simulations.ensembles[w.ensemble]),
    shell:
        RUN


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
