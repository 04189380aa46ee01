"""Simulations that Cosmoloom generates: initial conditions and reference runs."""


def snapshot_files(role):
    """For `input:`, unnamed: every piece of the simulation's initial, approximate or exact state."""
    return lambda wildcards: catalogue.files(wildcards.simulation, role)


def snapshot_source(role):
    """For `job`: that snapshot as a `SnapshotSource`."""
    return lambda wildcards: catalogue.source(wildcards.simulation, role)


def per_particle(amount):
    """For resources: `amount` times the simulation's number of particles."""
    return lambda wildcards: amount * catalogue.n_particles(wildcards.simulation)


def generation(*keys):
    return lambda wildcards: {
        key: getattr(catalogue.generation(wildcards.simulation), key) for key in keys
    }


def fitted_region(wildcards):
    cosmology = catalogue.generation(wildcards.simulation).cosmology
    if constraint := getattr(cosmology, "constraint", None):
        return {"region_points": RESULTS / "constraints" / constraint / "region_points.json"}
    return {}


def chosen_cosmology(wildcards):
    if fitted_region(wildcards):
        return {"member": catalogue.member(wildcards.simulation)}
    return generation("cosmology")(wildcards)


rule solve_linear_theory:
    """Compute the linear spectrum of a given or a fitted cosmology with CAMB."""
    localrule: True
    input:
        unpack(fitted_region),
    output:
        universe=RESULTS / "simulations/{simulation}/linear_theory.json",
    log:
        LOGS / "solve_linear_theory/{simulation}.log",
    params:
        **job("linear_theory.solve_linear_theory", chosen_cosmology),
    shell:
        RUN


rule generate_initial_conditions:
    """Draw seeded 2LPT initial conditions."""
    input:
        universe=rules.solve_linear_theory.output.universe,
    output:
        snapshot=RESULTS / "simulations/{simulation}/initial.hdf5",
    log:
        LOGS / "generate_initial_conditions/{simulation}.log",
    params:
        **job("generation.displace_particles", generation("particles", "side", "seed")),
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
        **job("generation.displace_particles", generation("particles", "side", "seed", "redshift")),
