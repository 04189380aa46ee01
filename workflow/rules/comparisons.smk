"""Finished constraints side by side."""


def comparison_of(wildcards):
    return settings.comparisons[wildcards.comparison]


def of_compared(file):
    return lambda wildcards: [
        RESULTS / "constraints" / name / file for name in comparison_of(wildcards).constraints
    ]


rule compare_constraints:
    """Test models against each other, or data sets, and overlay their posteriors."""
    localrule: True
    wildcard_constraints:
        comparison=one_of(settings.comparisons),
    input:
        summaries=of_compared("summary.json"),
        profiles=of_compared("profiles.json"),
        samples=of_compared("samples.txt"),
    output:
        numbers=RESULTS / "comparisons/{comparison}/comparison.json",
        latex=RESULTS / "comparisons/{comparison}/comparison.tex",
        figures=multiext(str(FIGURES / "comparison_{comparison}"), ".png", ".pdf"),
    log:
        LOGS / "compare_constraints/{comparison}.log",
    params:
        **job("comparisons.compare_constraints", comparison=comparison_of),
    shell:
        RUN


for name in settings.comparisons:
    numbers = RESULTS / "comparisons" / name / "comparison.json"
    pictures = [FIGURES / f"comparison_{name}.png"]
    TARGETS += [numbers, *pictures]
    REPORT += [
        chapter("comparisons.comparison_chapter", name=name, numbers=numbers, pictures=pictures)
    ]
