"""The default emulator: a fast run where there are only initial conditions, training, prediction."""

from cosmoloom.emulation.particle_mesh.settings import Solver

FAST_SOLVER = settings.emulation.solver if settings.emulation else Solver()


def uses_fast_run(name):
    return not catalogue.simulations[name].approximate


def pacesetter(wildcards):
    """The simulation whose final redshift a fast run takes: its own, or else a training pair's."""
    simulation = catalogue.simulations[wildcards.simulation]
    return wildcards.simulation if simulation.generate or simulation.exact else catalogue.train[0]


def final_time(wildcards):
    name = pacesetter(wildcards)
    if generate := catalogue.simulations[name].generate:
        return {"until": generate.redshift, "paired": False}
    return {"until": catalogue.source(name, "exact"), "paired": name == wildcards.simulation}


def final_time_files(wildcards):
    name = pacesetter(wildcards)
    return [] if catalogue.simulations[name].generate else catalogue.files(name, "exact")


def pair_labels(name):
    return {
        "simulation": name,
        "input": "Input (fast solver)" if uses_fast_run(name) else "Input",
        "exact": "Reference (built-in solver)" if catalogue.simulations[name].generate else "Exact",
    }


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
            "fast_run.evolve_initial_conditions",
            final_time,
            initial=snapshot_source("initial"),
            solver=FAST_SOLVER,
        ),
    threads: solver_threads
    resources:
        **solver_resources(lambda wildcards: FAST_SOLVER),
    shell:
        RUN


if settings.emulation and settings.emulation.method == "transport":
    PAIR = "approximate", "exact"
    TRAINING_SIZES = [catalogue.n_particles(name) for name in catalogue.train]

    rule train_transport:
        """Learn where particles go, and score the model on a cube that it has not seen."""
        input:
            [catalogue.files(name, role) for name in catalogue.train for role in PAIR],
        output:
            model=RESULTS / "emulation/model.h5",
            held_out=RESULTS / "emulation/held_out_scores.json",
        log:
            LOGS / "train_transport.log",
        params:
            **job(
                "transport_training.train_transport",
                pairs=[[catalogue.source(name, role) for role in PAIR] for name in catalogue.train],
                solver=FAST_SOLVER if all(map(uses_fast_run, catalogue.train)) else None,
                labels=pair_labels(catalogue.train[0]),
                seed=SEED,
            ),
        threads: RANKS
        resources:
            **mpi_resources(
                mem_mb=min(3000e-6 * sum(TRAINING_SIZES), 1300 + 150 * len(TRAINING_SIZES)),
                cpu_seconds=sum(1e-6 * n + min(100e-6 * n, 100) for n in TRAINING_SIZES),
            ),
        shell:
            RUN_MPI

    rule predict_particles:
        """Give every particle the position and velocity that the exact run would."""
        input:
            snapshot_files("approximate"),
            model=rules.train_transport.output.model,
        output:
            predicted=RESULTS / "emulation/{simulation}/predicted.hdf5",
        log:
            LOGS / "predict_particles/{simulation}.log",
        params:
            **job(
                "transport_prediction.predict_particles",
                approximate=snapshot_source("approximate"),
                evolved=lambda wildcards: uses_fast_run(wildcards.simulation),
                bin_size=settings.emulation.bin_size,
            ),
        threads: RANKS
        resources:
            **mpi_resources(
                mem_mb=lambda w: min(per_particle(700e-6)(w), 1300), cpu_seconds=per_particle(6e-6)
            ),
        shell:
            RUN_MPI

    TARGETS += rules.train_transport.output
    TARGETS += expand(rules.predict_particles.output, simulation=catalogue.predict)
