"""Ensembles of seeds: small boxes run in groups, and their statistics give covariances."""

import copy
import logging

from cosmoloom.emulation.particle_mesh.limits import cpu_seconds_needed, memory_needed, memory_of_node
from cosmoloom.stages.jobs.grouping import Order, jobs_behind, jobs_to_run
from cosmoloom.stages.jobs.receipts import job_name

GROUP_SECONDS = 300  # long enough to be worth a place in a queue
LARGEST_GROUPED = 256**3
SEED_SOLVER = METHOD.solver if SIMULATED else FAST_SOLVER
GROUP_RANKS = site.mpi_ranks if site else workflow.cores
REALISATIONS = {name: each for name, each in simulations.realisations.items() if each[0] in MEASURED}


def box_mb(member):
    return 1.5 * memory_needed(simulations.n_particles(member), SEED_SOLVER) / 1e6


def box_seconds(member):
    n_particles, n_boxes = simulations.n_particles(member), len(simulations.epochs(member))
    return cpu_seconds_needed(n_particles, SEED_SOLVER, n_boxes) + (0.3 + 2e-6 * n_particles) * n_boxes


def groups_of(members):
    """Runs of members, by the first one's number. Large boxes and scored ones go singly."""
    first = members[0]
    fits = site or min(GROUP_RANKS, len(members)) * box_mb(first) < memory_of_node() / 1.5e6
    if simulations.n_particles(first) > LARGEST_GROUPED or simulations.has_exact(first) or not fits:
        return {}
    ranks = GROUP_RANKS if site else 4  # other `--cores` then leave the groups as they are
    size = ranks * max(1, round(GROUP_SECONDS / box_seconds(first)))
    return {str(start): members[start : start + size] for start in range(0, len(members), size)}


GROUPS = {name: groups_of(members) for name, members in REALISATIONS.items()}


wildcard_constraints:
    seeded=one_of(REALISATIONS),
    first=r"\d+",


def group_members(wildcards):
    return GROUPS[wildcards.seeded][wildcards.first]


def own_maker(member):
    def maker(path):
        job = maker_of(path)
        return job if job and job_name(job.log, RESULTS).split("/")[1:2] == [member] else None

    return maker


def first_jobs(wildcards):
    """Those of a group's first member. The others' differ only in their name and seed."""
    member = group_members(wildcards)[0]
    return jobs_behind(results_of(member), own_maker(member))


def shared_inputs(wildcards):
    maker = own_maker(group_members(wildcards)[0])
    return sorted({path for job in first_jobs(wildcards) for path in job.inputs() if not maker(path)})


@cache
def last_finished():
    """When each simulation's latest job ended."""
    return {job.split("/")[1]: each.get("finished", 0) for job, each in reruns.receipts.items() if "/" in job}


def force_if_overtaken(wildcards):
    """Adds no input. Members that have since run alone or in other groups may have other settings."""
    name = f"run_seeds/{wildcards.seeded}/{wildcards.first}"
    if workflow.is_main_process and (receipt := reruns.receipts.get(name)):
        if any(last_finished().get(each, 0) > receipt["finished"] for each in group_members(wildcards)):
            workflow.dag.forcefiles.update(str(RESULTS / output) for output in receipt["outputs"])
    return []


def orders_folder(wildcards):
    return LOGS / "run_seeds" / wildcards.seeded / wildcards.first


rule run_seeds:
    """Simulate and measure a group of boxes, one on each rank at a time."""
    input:
        shared_inputs,
        force_if_overtaken,
    output:
        finished=RESULTS / "ensembles/{seeded}/groups/{first}.members",
    log:
        LOGS / "run_seeds/{seeded}/{first}.log",
    params:
        **job(
            "seeds.run_seeds",
            members=group_members,
            orders=orders_folder,
            tasks=lambda wildcards: [json.loads(each.task()) for each in first_jobs(wildcards)],
        ),
    threads: lambda wildcards: min(RANKS, len(group_members(wildcards)))
    resources:
        **mpi_resources(
            mem_mb=lambda w: box_mb(group_members(w)[0]),
            cpu_seconds=lambda w: box_seconds(group_members(w)[0]) * max(len(group_members(w)), GROUP_RANKS),
        ),
    shell:
        RUN_MPI


def plan_groups(remade):
    """For each member of a group that is due: where its order goes, its jobs and its results."""
    unheard = copy.copy(reruns)  # the group's own reason stands for those of its members
    unheard.logger = logging.Logger("members", logging.ERROR)

    def is_due(job):
        return unheard.is_due(job) or str(job.outputs()[0]) in workflow.dag.forcefiles

    plans = {}
    for group in (each for each in workflow.dag.needrun_jobs() if each.rule.name == "run_seeds"):
        for member in group_members(group.wildcards):
            results = results_of(member)
            jobs = jobs_to_run(results, own_maker(member), is_due, remade)
            plans[orders_folder(group.wildcards) / f"{member}.job"] = jobs, results
    return plans


def give_orders(plans):
    for path, (jobs, results) in plans.items():
        Order.of(jobs, results).write(path)


def member_results(wildcards):
    name = wildcards.seeded
    groups = expand(rules.run_seeds.output, seeded=name, first=GROUPS[name])
    return groups or [path for member in REALISATIONS[name] for path in results_of(member)]


def member_folders(wildcards):
    members = REALISATIONS[wildcards.seeded]
    return [RESULTS / f"emulation/{member}{wildcards.epoch}/statistics" for member in members]


def ensemble_tables(suffix=""):
    return [RESULTS / f"ensembles/{{seeded}}{{epoch}}/{t}{suffix}.csv" for t in CATALOGUES.tables]


rule combine_seeds:
    """Take the mean and covariance of each statistic, and draw them."""
    localrule: True
    input:
        member_results,
    output:
        means=ensemble_tables(),
        covariances=ensemble_tables("_covariance"),
        statistics_figures=multiext(str(FIGURES / "mean_{seeded}{epoch}"), ".png", ".pdf"),
        covariance_figures=multiext(str(FIGURES / "covariance_{seeded}{epoch}"), ".png", ".pdf"),
    log:
        LOGS / "combine_seeds/{seeded}{epoch}.log",
    params:
        **job("seeds.combine_seeds", folders=member_folders, name=lambda w: w.seeded),
    shell:
        RUN


for name, members in REALISATIONS.items():
    for epoch in simulations.epochs(members[0]):
        TARGETS += expand(rules.combine_seeds.output, seeded=name, epoch=epoch)
        REPORT += [
            chapter(
                "catalogues.covariance_chapter",
                name=name + epoch,
                tables=expand(ensemble_tables(), seeded=name, epoch=epoch),
                pictures=[FIGURES / f"{kind}_{name}{epoch}.png" for kind in ("mean", "covariance")],
            )
        ]
