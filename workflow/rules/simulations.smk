"""Generated boxes, and runs of the built-in solver."""

from cosmoloom.config.generation import REFERENCE_SOLVERS
from cosmoloom.emulation.particle_mesh import limits
from cosmoloom.emulation.particle_mesh.settings import Solver
from cosmoloom.emulation.settings import Box
from cosmoloom.stages.jobs.receipts import receipt_path

QUEUE_SECONDS = 10
SURELY_FITS = 2e9  # bytes
MESH_ALONE = Solver(steps=24, softening=None)
"""What the shipped model's scores show as its untouched input."""
SIMULATED = [] if getattr(settings.emulation, "has_own_model", False) else simulations.predict
FAST_SOLVER = MESH_ALONE if SIMULATED else getattr(settings.emulation, "solver", Solver())
DEFAULT_REDSHIFT = 0.0
if EARLIER_MODEL := getattr(settings.emulation, "model", None):
    from cosmoloom.emulation.transport.model import fast_run_of  # slow to import

    with ending_on_mistakes("Error: emulation.model"):
        evolved = [name for name in simulations.predict if not simulations[name].approximate]
        FAST_SOLVER, DEFAULT_REDSHIFT = fast_run_of(EARLIER_MODEL, evolved)


def snapshot_files(role):
    """For `input:`, unnamed: every piece of the simulation's initial, approximate or exact state."""
    return lambda w: simulations.files(w.simulation, role, w.get("epoch", ""))


def snapshot_source(role):
    """For `job`: that snapshot as a `SnapshotSource`."""
    return lambda w: simulations.source(w.simulation, role, w.get("epoch", ""))


def per_particle(amount):
    """For resources: `amount` times the simulation's number of particles."""
    return lambda wildcards: amount * simulations.n_particles(wildcards.simulation)


def is_quick(seconds_per_particle):
    """For `localrule:`: whether a step is over, in every simulation, before a queue would start it."""
    largest = max(map(simulations.n_particles, simulations.configured or [simulations.paper]))
    return seconds_per_particle * largest < QUEUE_SECONDS


def generation_of(wildcards):
    name = wildcards.simulation
    return simulations.generation(simulations.realisations.get(name, [name])[0])


def spectrum_files(wildcards):
    generate = generation_of(wildcards)
    if constraint := getattr(generate.cosmology, "constraint", None):
        return {"region_points": RESULTS / "constraints" / constraint / "region_points.json"}
    return {"table": generate.linear_power} if generate.linear_power else {}


def chosen_cosmology(wildcards):
    if "region_points" in spectrum_files(wildcards):
        return {"member": simulations.member(wildcards.simulation)}
    return {"cosmology": generation_of(wildcards).given_cosmology().stated()}


rule solve_linear_theory:
    """Compute the linear spectrum of a given or a fitted cosmology with CAMB."""
    localrule: True
    wildcard_constraints:
        simulation=one_of([*simulations.by_name, *simulations.realisations]),
    input:
        unpack(spectrum_files),
    output:
        universe=RESULTS / "simulations/{simulation}/linear_theory.json",
    log:
        LOGS / "solve_linear_theory/{simulation}.log",
    params:
        **job("simulations.solve_linear_theory", chosen_cosmology),
    shell:
        RUN


def solver_threads(wildcards):
    """Small boxes gain more from running side by side than from threads."""
    return min(THREADS, math.ceil(simulations.n_particles(wildcards.simulation) / 2**17))


def solver_resources(solver, *, quick, seconds=None):
    """The `resources` of a job on a whole box, whose solver's settings are `solver(wildcards)`."""

    def mem_mb(wildcards):
        n_ranks = site.solver_ranks if site and not quick else 1
        n_particles = simulations.n_particles(wildcards.simulation)
        return limits.memory_needed(n_particles, solver(wildcards), n_ranks) / 2**20

    def run_seconds(wildcards):
        name = wildcards.simulation
        n_particles, n_outputs = simulations.n_particles(name), len(simulations.epochs(name))
        return limits.cpu_seconds_needed(n_particles, solver(wildcards), n_outputs)

    return (serial_resources if quick else threaded_mpi_resources)(mem_mb, seconds or run_seconds)


def room_for(solver, job_name):
    """For `input:`. Adds no file, but refuses a box that cannot fit, before any job starts."""

    def no_files(wildcards):
        name = wildcards.simulation
        size = simulations.n_particles(name), solver(wildcards)
        if limits.memory_needed(*size) < SURELY_FITS or not workflow.is_main_process:
            return []
        if receipt_path(LOGS / job_name / f"{name}.log").exists():  # perhaps from a larger machine
            return []
        if site:
            nodes = {"n_nodes": site.mpi_nodes, "node_bytes": site.node_bytes}
            nodes |= {"n_ranks": site.solver_ranks, "advice": "raise mpi_nodes in the profile"}
        else:
            nodes = {"n_nodes": 1, "node_bytes": limits.memory_of_node()}
            nodes |= {"n_ranks": 1, "advice": "run with --profile slurm, and set mpi_nodes there"}
        with ending_on_mistakes(f"Error: simulations.{name}"):
            limits.check_size(*size, **nodes)
        return []

    return no_files


def drawn_box(wildcards):
    return simulations.generation(wildcards.simulation).model_dump(include=set(Box.model_fields))


def extrapolated_box(wildcards):
    return drawn_box(wildcards) | {"initial_redshift": simulations.redshifts(wildcards.simulation)[0]}


UNIT = {"length_unit": settings.output_length_unit}
QUICK_DRAWING, QUICK_SOLVING = is_quick(2e-6), is_quick(35e-6)


rule generate_initial_conditions:
    """Draw seeded 2LPT initial conditions."""
    localrule: QUICK_DRAWING
    input:
        room_for(lambda _: MESH_ALONE, "generate_initial_conditions"),
        universe=lambda wildcards: simulations.linear_theory(wildcards.simulation),
    output:
        snapshot=RESULTS / "simulations/{simulation}/initial.hdf5",
    log:
        LOGS / "generate_initial_conditions/{simulation}.log",
    params:
        **job("simulations.displace_particles", UNIT, box=drawn_box),
    threads: solver_threads
    resources:
        **solver_resources(lambda _: MESH_ALONE, quick=QUICK_DRAWING, seconds=per_particle(1e-6)),
    shell:
        RUN if QUICK_DRAWING else RUN_THREADED_MPI


use rule generate_initial_conditions as extrapolate_2lpt with:
    output:
        snapshot=RESULTS / "simulations/{simulation}/lpt.hdf5",
    log:
        LOGS / "extrapolate_2lpt/{simulation}.log",
    params:
        **job("simulations.displace_particles", UNIT, box=extrapolated_box),


def uses_fast_run(name):
    return not simulations[name].approximate


def pacesetter(name):
    """The simulation that tells at which redshift this one's run ends."""
    knows = simulations.redshifts(name) or simulations[name].exact or not simulations.train
    return name if knows else simulations.train[0]


def final_time(wildcards):
    name = pacesetter(wildcards.simulation)
    if simulations[name].exact:
        return {"until": simulations.source(name, "exact"), "paired": name == wildcards.simulation}
    redshifts = simulations.redshifts(name) or [DEFAULT_REDSHIFT]
    return {"until": redshifts if name == wildcards.simulation else redshifts[-1:]}


def final_time_files(wildcards):
    name = pacesetter(wildcards.simulation)
    return simulations.files(name, "exact") if simulations[name].exact else []


def reference_solver(wildcards):
    return REFERENCE_SOLVERS[simulations.generation(wildcards.simulation).reference or "best"]


def add_runs(rule_name, names, path, solver, *, quick, **run):
    """Rules that evolve these simulations: one for each list of redshifts that they have."""
    by_epochs = {}
    for name in names:
        by_epochs.setdefault(tuple(simulations.epochs(name)), []).append(name)
    for number, (epochs, alike) in enumerate(by_epochs.items(), start=1):

        rule:
            name:
                rule_name if epochs == ("",) else f"{rule_name}_with_list_{number}"
            localrule: quick
            wildcard_constraints:
                simulation=one_of(alike),
            input:
                room_for(solver, rule_name),
                snapshot_files("initial"),
                final_time_files,
            output:
                snapshots=[RESULTS / path.replace("{epoch}", epoch) for epoch in epochs],
            log:
                LOGS / rule_name / "{simulation}.log",
            params:
                **job(
                    "simulations.evolve_box",
                    final_time,
                    initial=snapshot_source("initial"),
                    **UNIT,
                    **run,
                ),
            threads: solver_threads
            resources:
                **solver_resources(solver, quick=quick),
            shell:
                RUN if quick else RUN_THREADED_MPI


add_runs(
    "run_reference",
    [name for name, each in simulations.by_name.items() if each.generate],
    "simulations/{simulation}{epoch}/reference.hdf5",
    reference_solver,
    quick=QUICK_SOLVING,
    reference=reference_solver,
)
add_runs(
    "evolve_initial_conditions",
    filter(uses_fast_run, simulations.by_name),
    "simulations/{simulation}{epoch}/approximate.hdf5",
    lambda _: FAST_SOLVER,
    quick=QUICK_SOLVING,
    approximation=FAST_SOLVER,
)
if SIMULATED:
    METHOD = settings.emulation.simulation
    add_runs(
        "simulate_box",
        SIMULATED,
        "emulation/{simulation}{epoch}/predicted.hdf5",
        lambda _: METHOD.solver,
        quick=False,
        method=METHOD,
    )

if not (simulations.train or EARLIER_MODEL):  # then the other generated boxes are themselves results
    for name in sorted(set(simulations.generated) - set(SIMULATED)):
        TARGETS += simulations.files(name, "initial")
        for epoch in simulations.epochs(name) if simulations.has_exact(name) else ():
            TARGETS += simulations.files(name, "exact", epoch)
