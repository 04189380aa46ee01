"""The default emulator: training and prediction."""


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
                labels=pair_labels(simulations.train[0]),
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
                bin_size=settings.emulation.bin_size,
                length_unit=settings.output_length_unit,
            ),
        threads: RANKS
        resources:
            **mpi_resources(
                mem_mb=lambda w: min(per_particle(700e-6)(w), 1300), cpu_seconds=per_particle(6e-6)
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
