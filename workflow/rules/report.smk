"""The page that ends a run."""

from cosmoloom.stages.jobs.watching import closing_files


def entry(kind, name, numbers, *pictures, **more):
    pictures = [FIGURES / f"{picture}.png" for picture in pictures]
    return {"kind": kind, "name": name, "numbers": RESULTS / numbers, "pictures": pictures, **more}


def emulation_entries():
    scored = list(filter(simulations.has_exact, simulations.predict))
    if settings.emulation.method == "thesis":
        for name in scored:
            yield entry("bins", name, f"emulation/{name}/scores.json", f"emulation_{name}_scores")
    else:
        for name in scored:
            pictures = (f"emulation_{name}_{kind}" for kind in ("slices", "spectra", "haloes"))
            notes = ["The model was trained on this simulation."] * (name in simulations.train)
            yield entry("snapshot", name, f"emulation/{name}/scores.json", *pictures, notes=notes)
        yield entry("held_out", ", ".join(simulations.train), "emulation/held_out_scores.json")
    if unscored := [name for name in simulations.predict if name not in scored]:
        yield {"kind": "plain", "name": "Predicted, with no exact run to score by", "notes": unscored}


def report_entries():
    if settings.emulation:
        yield from emulation_entries()
    for name in settings.constraints:
        yield entry("constraint", name, f"constraints/{name}/summary.json", f"constraints_{name}")
    for name in ENSEMBLES:
        yield entry("ensemble", name, f"ensembles/{name}/power.json", f"ensemble_{name}")


def paper_entries():
    pictures = [Path(target) for target in PAPER_TARGETS if str(target).endswith(".png")]
    for paper, title in ("thesis", "The thesis"), ("poster", "The poster"):
        own = [picture for picture in pictures if picture.name.startswith(paper)]
        yield {"kind": "plain", "name": title, "pictures": own}


def results_to_report(_):
    if not TARGETS:
        raise SystemExit("Error in the config: found nothing to do; add emulation or constraints")
    closing_files.append(RESULTS / "report.html")
    return TARGETS


def figures_to_report(_):
    closing_files.append(RESULTS / "paper.html")
    return PAPER_TARGETS


rule write_report:
    """Show every result on one self-contained page."""
    localrule: True
    input:
        results_to_report,
    output:
        page=RESULTS / "report.html",
        brief=RESULTS / "report.txt",
    log:
        LOGS / "write_report.log",
    params:
        **job("report.write_report", title="Cosmoloom report", entries=list(report_entries())),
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
        **job("report.write_report", title="The papers, redrawn", entries=list(paper_entries())),
