"""The page that ends a run."""

from snakemake.settings.enums import Quietness

from cosmoloom.stages.jobs.watching import closing_files

MOST_LISTED = 100  # simulations; a dry run would take as long to list their jobs as to plan them


def paper_chapters():
    pictures = [Path(target) for target in PAPER_TARGETS if str(target).endswith(".png")]
    for paper in "thesis", "poster":
        own = [picture for picture in pictures if picture.name.startswith(paper)]
        yield chapter("page.Chapter", title=f"The {paper}", pictures=own)


def results_to_report(_):
    if not TARGETS:
        advice = "give a simulation a redshift, or add emulation or constraints"
        raise SystemExit(f"Error in the config: found nothing to do; {advice}")
    closing_files.append(RESULTS.absolute() / "report.html")
    shown = workflow.output_settings
    if workflow.dryrun and len(simulations.by_name) > MOST_LISTED and not shown.printshellcmds:
        shown.quiet = {Quietness.RULES, Quietness.PROGRESS}
    return TARGETS


def figures_to_report(_):
    closing_files.append(RESULTS.absolute() / "paper.html")
    return PAPER_TARGETS


rule write_report:
    """Show every result on one page."""
    localrule: True
    input:
        results_to_report,
    output:
        page=RESULTS / "report.html",
        brief=RESULTS / "report.txt",
    log:
        LOGS / "write_report.log",
    params:
        **job("report.write_report", title="Cosmoloom report", chapters=REPORT),
    shell:
        RUN


use rule write_report as write_paper_report with:
    input:
        figures_to_report,
    output:
        page=RESULTS / "paper.html",
        brief=RESULTS / "paper.txt",
    log:
        LOGS / "write_paper_report.log",
    params:
        **job("report.write_report", title="The papers, redrawn", chapters=list(paper_chapters())),
