"""The formats of a constraint's results, for their readers to check without loading the search."""

from cosmoloom.runtime.format_versions import Format

SUMMARY = Format("cosmoloom constraint summary", 1)
PROFILES = Format("cosmoloom constraint profiles", 1)
REGION_POINTS = Format("cosmoloom region points", 1)
WRITTEN = Format("cosmoloom written files", 1)
COMPARISON = Format("cosmoloom comparison", 1)
SAMPLES = Format("cosmoloom getdist samples", 1)

TABLES = (
    "summary.json",
    "evaluations.csv",
    "intervals.csv",
    "intervals.tex",
    "profiles.json",
    "region_points.json",
)
"""What every search writes."""
SAMPLE_SUFFIXES = (".txt", ".paramnames", ".ranges", ".properties.ini")
FILES = (*TABLES, *(f"samples{suffix}" for suffix in SAMPLE_SUFFIXES))
