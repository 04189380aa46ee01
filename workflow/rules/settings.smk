"""Check the configuration before any job starts."""

import textwrap
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from cosmoloom.config.loading import load_settings
from cosmoloom.config.simulation_set import SimulationSet
from cosmoloom.runtime.errors import InputError
from cosmoloom.runtime.usage import collect_garbage_seldom
from cosmoloom.stages.jobs.cluster import read_site
from cosmoloom.stages.jobs.wildcards import one_of

collect_garbage_seldom()


@contextmanager
def ending_on_mistakes(prefix="Error"):
    """Snakemake would wrap a user's mistake in a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        raise SystemExit(f"{prefix}: {error}")


# `cosmoloom run` names its --configfile as config_files.
given = dict(workflow.config_settings.config)
encoded = filter(None, given.pop("config_files", "").split(","))
CONFIG_FILES = [*workflow.overwrite_configfiles, *(Path(unquote(name)) for name in encoded)]

with ending_on_mistakes("Error in the config"):
    demo = Path(workflow.basedir, "config", "demo.yaml")
    settings = load_settings(given, files=CONFIG_FILES, demo=demo)
    simulations = SimulationSet(settings)
    defaults = workflow.resource_settings.default_resources or {}
    site = read_site({key: resource.raw for key, resource in defaults.items()}, settings)

RESULTS, SEED = settings.results, settings.seed
LOGS, FIGURES = RESULTS / "logs", RESULTS / "figures"

# Each rule file adds the files that it offers to a plain run and to `paper`, and its chapters.
TARGETS, PAPER_TARGETS, REPORT = [], [], []


def chapter(function, **arguments):
    """For `REPORT`: the chapter that `cosmoloom.report.<function>` makes of these arguments."""
    return function, arguments


wildcard_constraints:
    simulation=one_of(simulations.by_name),
    epoch=r"(?:/z[\d.e-]+)?",
    constraint=one_of(settings.constraints),
