"""Run again what is out of date by content, and let no job replace a file of the user's.

This comes last, since it gives every rule one more input function. That function adds no file: it
asks the job's receipt, and has Snakemake force the job if it is due. Snakemake cannot be told to
ignore dates (`ancient` would hide jobs that follow a forced one), so it is given one for all outputs.
"""

import time
from functools import cache, partial

from snakemake.io import Mtime
from snakemake.iocontainers import Wildcards

from cosmoloom.config.loading import paths_within
from cosmoloom.stages.jobs.cluster import remember_slurm_jobs
from cosmoloom.stages.jobs.ownership import refuse_altered_inputs, set_aside, unproven_files
from cosmoloom.stages.jobs.reruns import Job, Reruns

JOB_RULES = [each for each in workflow.rules if "task" in each.params.keys()]

# A download is checked against its published digest, so it may as well be put there by hand.
MAKING_RULES = [each for each in JOB_RULES if each.name != "download_data"]
FIXED_OUTPUTS = {
    str(path): each for each in MAKING_RULES if not each.has_wildcards() for path in each.output
}
OUTPUT_PATTERNS = [
    (str(pattern).rpartition("}")[2], pattern, each)
    for each in MAKING_RULES
    if each.has_wildcards()
    for pattern in each.output
]
DECLARED_INPUTS = {
    *CONFIG_FILES,
    *paths_within(settings.model_dump(exclude={"results"})),
}
DELETING = any(word.startswith("--delete-a") for word in sys.argv)  # --delete-all-output
NOW = Mtime(local=time.time())
asked = set()  # the logs of jobs whose inputs are being listed, which asks their rule again


@cache
def job_of(rule, wildcards):
    wildcards = dict(wildcards)

    def filled(pattern):
        return Path(pattern.apply_wildcards(wildcards))

    @cache
    def named_inputs():
        asked.add(log)
        files = rule.expand_input(wildcards)[0]
        asked.remove(log)
        return files

    def files():
        return rule.params.files(wildcards, named_inputs(), rule.expand_output(wildcards)[0])

    log, outputs = filled(rule.log[0]), cache(lambda: list(map(filled, rule.output)))
    task = partial(rule.params.task, Wildcards(fromdict=wildcards))
    return Job(log, outputs, cache(lambda: list(map(Path, named_inputs()))), task, files)


@cache
def maker_of(path):
    if path in DECLARED_INPUTS:
        return None
    name = str(path)
    if name in FIXED_OUTPUTS:
        return job_of(FIXED_OUTPUTS[name], frozenset())
    for ending, pattern, rule in OUTPUT_PATTERNS:
        if name.endswith(ending) and (match := pattern.match(name)):
            return job_of(rule, frozenset(match.groupdict().items()))
    return None


reruns = Reruns(RESULTS, maker_of, logger)


def check_replaceable(jobs):
    """Exit if `jobs` would replace a file of the user's; else give those that seem to be ours."""
    read = (path for each in jobs for path in each.inputs() if not maker_of(path))
    remade = {output for each in jobs for output in each.outputs()}
    return unproven_files(jobs, DECLARED_INPUTS | (set(read) - remade), reruns)


def force_if_due(rule):
    def no_files(wildcards):
        job = job_of(rule, frozenset(wildcards.items()))
        if job.log not in asked:
            with ending_on_mistakes():
                if DELETING and (unproven := check_replaceable([job])):
                    raise InputError(f"no receipt vouches for {unproven[0]}; remove it yourself")
                if reruns.is_due(job):
                    workflow.dag.forcefiles.update(map(str, job.outputs()))
                workflow.iocache.mtime.update(dict.fromkeys(map(str, job.outputs()), NOW))
        return []

    return _signed(no_files)


if workflow.is_main_process and RESULTS.exists():
    for each in MAKING_RULES:
        each.set_input(force_if_due(each))


onstart:
    if workflow.is_main_process:
        with ending_on_mistakes():
            if workflow.touch:
                raise InputError("--touch has no effect, since reruns do not go by dates; drop it")
            due = {
                job_of(each.rule, frozenset(each.wildcards_dict.items())): each.rule.name
                for each in workflow.dag.needrun_jobs()
                if each.rule in JOB_RULES
            }
            plans = plan_groups({output for each in due for output in each.outputs()})
            due |= {each: "run_seeds" for jobs, _ in plans.values() for each in jobs}
            unproven = check_replaceable(list(due))
            readers = [each for each, rule in due.items() if not rule.endswith("_report")]
            refuse_altered_inputs(readers, {o for each in due for o in each.outputs()}, reruns)
        if unproven:
            folder = set_aside(unproven, RESULTS)
            logger.warning(f"Files that no receipt vouches for are kept in {folder}.")
        give_orders(plans)
        if site:
            remember_slurm_jobs()
