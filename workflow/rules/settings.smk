"""Check the configuration before any job starts, and clear away damaged results."""

import re
from pathlib import Path

from cosmoloom.config.loading import load_settings
from cosmoloom.runtime.errors import InputError
from cosmoloom.config.simulation_set import SimulationSet
from cosmoloom.stages.jobs.cluster import read_site
from cosmoloom.stages.jobs.receipts import damaged_outputs, discard

try:
    settings = load_settings(
        config,
        files=workflow.overwrite_configfiles,
        demo=Path(workflow.basedir, "config", "demo.yaml"),
    )
    simulations = SimulationSet(settings)
    defaults = workflow.resource_settings.default_resources or {}
    site = read_site({key: resource.raw for key, resource in defaults.items()}, settings)
except InputError as error:
    raise SystemExit(f"Error in the config: {error}")

RESULTS, SEED = settings.results, settings.seed
LOGS, FIGURES = RESULTS / "logs", RESULTS / "figures"

# Each rule file adds what it offers to the report, and to `paper`.
TARGETS, PAPER_TARGETS = [], []

# Snakemake would take <this> in a user's name or path for a variable.
workflow.pathvars.apply = lambda path: path


def one_of(names):
    """A wildcard constraint that admits just these names."""
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    simulation=one_of(simulations.by_name),
    constraint=one_of(settings.constraints),


if workflow.is_main_process:
    for damaged in damaged_outputs(RESULTS):
        logger.warning(f"{damaged} is truncated or lacks a part, and must be made again.")
        if not workflow.dryrun:
            discard(damaged)
