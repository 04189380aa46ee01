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
        RESULTS / pattern.format(member=member, epoch=wildcards.epoch)
        for member in simulations.ensembles[wildcards.ensemble]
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
        spectra=for_members("emulation/{member}{epoch}/statistics/matter_power.csv"),
        universes=for_members("simulations/{member}/linear_theory.json"),
        summary=ensemble_summary,
    output:
        power=RESULTS / "ensembles/{ensemble}{epoch}/power.json",
    log:
        LOGS / "measure_ensemble/{ensemble}{epoch}.log",
    params:
        **job("ensembles.measure_ensemble", names=lambda w: simulations.ensembles[w.ensemble]),
    shell:
        RUN


rule plot_ensemble:
    localrule: True
    input:
        power=rules.measure_ensemble.output.power,
    output:
        figures=multiext(str(FIGURES / "ensemble_{ensemble}{epoch}"), ".png", ".pdf"),
    log:
        LOGS / "plot_ensemble/{ensemble}{epoch}.log",
    params:
        **job("ensembles.plot_ensemble", name=lambda wildcards: wildcards.ensemble),
    shell:
        RUN


for name in ENSEMBLES:
    for epoch in simulations.epochs(simulations.ensembles[name][0]):
        TARGETS += expand(rules.plot_ensemble.output, ensemble=name, epoch=epoch)
        REPORT += [
            chapter(
                "constraints.ensemble_chapter",
                name=name + epoch,
                numbers=RESULTS / f"ensembles/{name}{epoch}/power.json",
                pictures=[FIGURES / f"ensemble_{name}{epoch}.png"],
            )
        ]
