"""The report's chapters on what a run cost and what it was made from."""

import json
from collections import defaultdict
from importlib.metadata import version
from typing import Any

from cosmoloom.report.page import Chapter, Table
from cosmoloom.runtime.format_versions import Provenance

LIBRARIES = ("camb", "numpy", "scipy", "numba", "snakemake")


def cost_chapter(receipts: dict[str, dict[str, Any]], provenance: Provenance) -> Chapter:
    """The cost of the jobs behind this report, whichever run made them."""
    by_rule = defaultdict(list)
    for job, receipt in receipts.items():
        if job in provenance["upstream"]:
            by_rule[job.partition("/")[0].replace("_", " ")].append(receipt)
    rows = []
    for rule, jobs in sorted(by_rule.items(), key=lambda item: -sum(j["seconds"] for j in item[1])):
        ranks = [rank for job in jobs for rank in job["ranks"]]
        rows.append(
            [
                rule,
                len(jobs),
                max(len(job["ranks"]) for job in jobs),
                f"{sum(job['seconds'] for job in jobs):,.1f}",
                f"{sum(rank['cpu_seconds'] for rank in ranks):,.1f}",
                f"{max(rank['peak_mb'] for rank in ranks):,}",
            ]
        )
    header = ["Stage", "Jobs", "Ranks", "Elapsed [s]", "CPU [s]", "Peak per rank [MB]"]
    return Chapter("Time per stage", tables=[Table("Summed over each stage's jobs", header, rows)])


def provenance_chapter(provenance: Provenance) -> Chapter:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    inputs = [
        [path, f"{file['bytes']:,}", file.get("sha256", "not hashed")[:16]]
        for path, file in provenance["inputs"].items()
    ]
    return Chapter(
        "Provenance",
        notes=[f"Cosmoloom {provenance['version']}, seed {provenance['seed']}; {libraries}."]
        + ["No file of the user's went in: all inputs were generated."] * (not inputs),
        tables=[Table("Input files", ["Path", "Bytes", "SHA-256 begins"], inputs)] * bool(inputs),
    )


def settings_chapter(provenance: Provenance) -> Chapter:
    notes = [
        f"{job}: {json.dumps(settings, ensure_ascii=False)}"
        for job, settings in provenance["upstream"].items()
        if settings
    ]
    return Chapter("The settings of every job", notes=notes)
