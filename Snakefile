"""Cosmoloom. With no config this runs the demo; `snakemake paper` redraws the source papers."""

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/settings.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/simulations.smk"
include: "workflow/rules/transport.smk"
include: "workflow/rules/shipped_model.smk"
include: "workflow/rules/thesis.smk"
include: "workflow/rules/scoring.smk"
include: "workflow/rules/catalogues.smk"
include: "workflow/rules/seeds.smk"
include: "workflow/rules/constraints.smk"
include: "workflow/rules/comparisons.smk"
include: "workflow/rules/ensembles.smk"
include: "workflow/rules/paper_thesis.smk"
include: "workflow/rules/paper_poster.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    localrule: True
    input:
        TARGETS,
        rules.write_report.output,


rule paper:
    localrule: True
    input:
        PAPER_TARGETS,
        rules.write_paper_report.output,


include: "workflow/rules/reruns.smk"
