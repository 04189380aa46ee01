"""Scores and pictures of predicted snapshots, wherever there is an exact run."""

if settings.emulation and settings.emulation.method == "transport":

    def score_figure(kind):
        return [FIGURES / f"emulation_{{simulation}}{{epoch}}_{kind}.{suffix}" for suffix in ("png", "pdf")]

    rule score_prediction:
        """Compare the prediction and the untouched input with the exact run."""
        input:
            snapshot_files("approximate"),
            snapshot_files("exact"),
            predicted=RESULTS / "emulation/{simulation}{epoch}/predicted.hdf5",
        output:
            scores=RESULTS / "emulation/{simulation}{epoch}/scores.json",
            slices=RESULTS / "emulation/{simulation}{epoch}/slices.h5",
        log:
            LOGS / "score_prediction/{simulation}{epoch}.log",
        params:
            **job(
                "scoring.score_prediction",
                approximate=snapshot_source("approximate"),
                exact=snapshot_source("exact"),
                labels=lambda wildcards: pair_labels(wildcards.simulation),
            ),
        threads: RANKS
        resources:
            **mpi_resources(
                mem_mb=lambda w: min(per_particle(600e-6)(w), 1300), cpu_seconds=per_particle(3e-6)
            ),
        shell:
            RUN_MPI

    rule plot_scores:
        """Draw spectra, haloes and density slices from the stored scores."""
        localrule: True
        input:
            **rules.score_prediction.output,
        output:
            spectra=score_figure("spectra"),
            haloes=score_figure("haloes"),
            density=score_figure("slices"),
        log:
            LOGS / "plot_scores/{simulation}{epoch}.log",
        params:
            **job("scoring.plot_scores"),
        shell:
            RUN

    scored = []
    for name in filter(simulations.has_exact, simulations.predict):
        scores = rules.score_prediction.output + rules.plot_scores.output
        TARGETS += expand(scores, simulation=name, epoch=simulations.epochs(name))
        scored += simulations.boxes(name)
    REPORT[:0] = [
        chapter(
            "emulation.snapshot_chapter",
            name=name,
            numbers=RESULTS / "emulation" / name / "scores.json",
            pictures=[FIGURES / f"emulation_{name}_{k}.png" for k in ("slices", "spectra", "haloes")],
            trained_on=name in simulations.train,
        )
        for name in scored
    ]
