"""Generated boxes, and runs of the built-in solver."""

from cosmoloom.config.generation import REFERENCE_SOLVERS
from cosmoloom.emulation.particle_mesh.limits import memory_needed
from cosmoloom.emulation.particle_mesh.settings import Solver

QUEUE_SECONDS = 10


def snapshot_files(role):
    """For `input:`, unnamed: every piece of the simulation's initial, approximate or exact state."""
    return lambda wildcards: simulations.files(wildcards.simulation, role)


def snapshot_source(role):
    """For `job`: that snapshot as a `SnapshotSource`."""
    return lambda wildcards: simulations.source(wildcards.simulation, role)


def per_particle(amount):
    """For resources: `amount` times the simulation's number of particles."""
    return lambda wildcards: amount * simulations.n_particles(wildcards.simulation)


def is_quick(seconds_per_particle):
    """For `localrule:`: whether a step is over, in every simulation, before a queue would start it."""
    largest = max(map(simulations.n_particles, simulations.configured or [simulations.paper]))
    return seconds_per_particle * largest < QUEUE_SECONDS


def generation(*keys):
    return lambda wildcards: {
        key: getattr(simulations.generation(wildcards.simulation), key) for key in keys
    }


def stated_cosmology(wildcards):
    name = wildcards.simulation
    return simulations.generation(simulations.realisations.get(name, [name])[0]).cosmology


def fitted_region(wildcards):
    if constraint := getattr(stated_cosmology(wildcards), "constraint", None):
        return {"region_points": RESULTS / "constraints" / constraint / "region_points.json"}
    return {}


def chosen_cosmology(wildcards):
    if fitted_region(wildcards):
        return {"member": simulations.member(wildcards.simulation)}
    return {"cosmology": stated_cosmology(wildcards)}


rule solve_linear_theory:
    """Compute the linear spectrum of a given or a fitted cosmology with CAMB."""
    localrule: True
    wildcard_constraints:
        simulation=one_of([*simulations.by_name, *simulations.realisations]),
    input:
        unpack(fitted_region),
    output:
        universe=RESULTS / "simulations/{simulation}/linear_theory.json",
    log:
        LOGS / "solve_linear_theory/{simulation}.log",
    params:
        **job("simulations.solve_linear_theory", chosen_cosmology),
    shell:
        RUN


rule generate_initial_conditions:
    """Draw seeded 2LPT initial conditions."""
    localrule: is_quick(2e-6)
    input:
        universe=lambda wildcards: simulations.linear_theory(wildcards.simulation),
    output:
        snapshot=RESULTS / "simulations/{simulation}/initial.hdf5",
    log:
        LOGS / "generate_initial_conditions/{simulation}.log",
    params:
        **job("simulations.displace_particles", generation("particles", "side", "seed")),
    resources:
        **serial_resources(mem_mb=per_particle(130e-6), seconds=per_particle(1e-6)),
    shell:
        RUN


use rule generate_initial_conditions as extrapolate_2lpt with:
    output:
        snapshot=RESULTS / "simulations/{simulation}/lpt.hdf5",
    log:
        LOGS / "extrapolate_2lpt/{simulation}.log",
    params:
        **job("simulations.displace_particles", generation("particles", "side", "seed", "redshift")),


def reference_solver(wildcards):
    return REFERENCE_SOLVERS[simulations.generation(wildcards.simulation).reference or "best"]


def solver_threads(wildcards):
    """Small boxes gain more from running side by side than from threads."""
    return min(THREADS, math.ceil(simulations.n_particles(wildcards.simulation) / 2**17))


def solver_resources(solver):
    """The `resources` of a run of the built-in solver, whose settings are `solver(wildcards)`."""

    def mem_mb(wildcards):
        return memory_needed(simulations.n_particles(wildcards.simulation), solver(wildcards)) / 1e6

    def seconds(wildcards):
        steps_per_thread = solver(wildcards).steps / solver_threads(wildcards)
        return per_particle(1e-6 * steps_per_thread)(wildcards)

    return serial_resources(mem_mb=mem_mb, seconds=seconds)


rule run_reference:
    """Evolve a generated box at high resolution, in place of an N-body run."""
    localrule: is_quick(30e-6)
    input:
        initial=rules.generate_initial_conditions.output.snapshot,
    output:
        reference=RESULTS / "simulations/{simulation}/reference.hdf5",
    log:
        LOGS / "run_reference/{simulation}.log",
    params:
        **job("simulations.run_reference", generation("redshift"), solver=reference_solver),
    threads: solver_threads
    resources:
        **solver_resources(reference_solver),
    shell:
        RUN


FAST_SOLVER = settings.emulation.solver if settings.emulation else Solver()


def uses_fast_run(name):
    return not simulations[name].approximate


def pacesetter(wildcards):
    """The simulation whose final redshift a fast run takes: its own, or else a training pair's."""
    simulation = simulations[wildcards.simulation]
    return wildcards.simulation if simulation.generate or simulation.exact else simulations.train[0]


def final_time(wildcards):
    name = pacesetter(wildcards)
    if generate := simulations[name].generate:
        return {"until": generate.redshift, "paired": False}
    return {"until": simulations.source(name, "exact"), "paired": name == wildcards.simulation}


def final_time_files(wildcards):
    name = pacesetter(wildcards)
    return [] if simulations[name].generate else simulations.files(name, "exact")


rule evolve_initial_conditions:
    """Make the approximation with the built-in solver."""
    localrule: is_quick(15e-6)
    input:
        snapshot_files("initial"),
        final_time_files,
    output:
        approximate=RESULTS / "simulations/{simulation}/approximate.hdf5",
    log:
        LOGS / "evolve_initial_conditions/{simulation}.log",
    params:
        **job(
            "simulations.evolve_initial_conditions",
            final_time,
            initial=snapshot_source("initial"),
            solver=FAST_SOLVER,
        ),
    threads: solver_threads
    resources:
        **solver_resources(lambda wildcards: FAST_SOLVER),
    shell:
        RUN


if not settings.emulation:  # then the generated boxes are themselves the results
    for name in simulations.generated:
        roles = ["initial", "exact"] if simulations.has_exact(name) else ["initial"]
        TARGETS += [simulations.source(name, role).path for role in roles]
