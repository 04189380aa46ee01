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


rule generate_initial_conditions:
    """Draw seeded 2LPT initial conditions."""
    input:
        cosmology=RESULTS / "simulations/{simulation}/cosmology.json",
    output:
        initial=RESULTS / "simulations/{simulation}/initial.hdf5",
    log:
        LOGS / "generate_initial_conditions/{simulation}.log",
    params:
        **job("generation.generate_initial_conditions", generation("particles", "side", "seed")),
    resources:
        **serial_resources(mem_mb=per_particle(150e-6), seconds=per_particle(2e-6)),
    shell:
        RUN
