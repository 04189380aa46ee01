"""The default emulator: training and prediction."""

from cosmoloom.emulation.particle_mesh.settings import FAST
from cosmoloom.emulation.transport.settings import LARGEST_REWOUND

REWINDING_BYTES = 130
REWIND = getattr(settings.emulation, "rewind", None)


def rewinding(name):
    """What this simulation adds to a job if it is rewound: MB on each rank, and CPU seconds."""
    n_particles, ranks = simulations.n_particles(name), site.mpi_ranks if site else workflow.cores
    if uses_fast_run(name) or not (n_particles <= LARGEST_REWOUND**3 if REWIND is None else REWIND):
        return 0, 0
    return REWINDING_BYTES * n_particles / ranks / 2**20, limits.cpu_seconds_needed(n_particles, FAST)


def pair_labels(name):
    return {
        "simulation": name,
        "input": "Input (mesh alone)" if SIMULATED else "Input (fast solver)" if uses_fast_run(name) else "Input",
        "exact": "Reference (built-in solver)" if simulations[name].generate else "Exact",
    }


if simulations.train and settings.emulation.method == "transport":
    PAIR = "approximate", "exact"
    TAUGHT = [(name, epoch) for name in simulations.train for epoch in simulations.epochs(name)]
    TRAINING_SIZES = [simulations.n_particles(name) for name, _ in TAUGHT]

    rule train_transport:
        """Learn where particles go, and score the model on a cube that it has not seen."""
        input:
            [simulations.files(name, role, epoch) for name, epoch in TAUGHT for role in PAIR],
        output:
            model=RESULTS / "emulation/model.h5",
            held_out=RESULTS / "emulation/held_out_scores.json",
        log:
            LOGS / "train_transport.log",
        params:
            **job(
                "transport.train_transport",
                pairs=[[simulations.source(name, role, e) for role in PAIR] for name, e in TAUGHT],
                solver=FAST_SOLVER if all(map(uses_fast_run, simulations.train)) else None,
                rewind=REWIND,
                labels=pair_labels(simulations.train[0]),
                seed=SEED,
            ),
        threads: RANKS
        resources:
            **mpi_resources(
                mem_mb=min(3000e-6 * sum(TRAINING_SIZES), 1300 + 150 * len(TRAINING_SIZES))
                + max(rewinding(name)[0] for name in simulations.train),
                cpu_seconds=sum(1e-6 * n + min(100e-6 * n, 100) for n in TRAINING_SIZES)
                + sum(1.5 * rewinding(name)[1] for name, _ in TAUGHT),
            ),
        shell:
            RUN_MPI

    TARGETS += rules.train_transport.output
    REPORT += [
        chapter(
            "emulation.held_out_chapter",
            name=textwrap.shorten(", ".join(simulations.train), 60, placeholder=" ..."),
            numbers=rules.train_transport.output.held_out,
            pictures=[],
        )
    ]

if settings.emulation and settings.emulation.method == "transport" and not SIMULATED:

    rule predict_particles:
        """Give every particle the position and velocity that the exact run would."""
        input:
            snapshot_files("approximate"),
            model=EARLIER_MODEL or RESULTS / "emulation/model.h5",
        output:
            predicted=RESULTS / "emulation/{simulation}{epoch}/predicted.hdf5",
        log:
            LOGS / "predict_particles/{simulation}{epoch}.log",
        params:
            **job(
                "transport.predict_particles",
                approximate=snapshot_source("approximate"),
                evolved=lambda wildcards: uses_fast_run(wildcards.simulation),
                rewind=REWIND,
                bin_size=settings.emulation.bin_size,
                length_unit=settings.output_length_unit,
            ),
        threads: RANKS
        resources:
            **mpi_resources(
                mem_mb=lambda w: min(per_particle(700e-6)(w), 1300) + rewinding(w.simulation)[0],
                cpu_seconds=lambda w: per_particle(6e-6)(w) + rewinding(w.simulation)[1],
            ),
        shell:
            RUN_MPI


if settings.emulation and settings.emulation.method == "transport" and settings.catalogues.keep_particles:
    REPORT += [
        chapter("emulation.expected_chapter", name=box, predicted=RESULTS / f"emulation/{box}/predicted.hdf5")
        for name in simulations.predict
        if not (simulations.has_exact(name) or simulations.member(name))
        and (not SIMULATED or settings.emulation.simulation.uses_model)
        for box in simulations.boxes(name)
    ]
