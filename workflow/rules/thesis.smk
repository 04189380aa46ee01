"""Emulation by the thesis's method: check, bin, fit, train, predict, score."""

if settings.emulation and settings.emulation.method == "thesis":
    thesis = settings.emulation.thesis
    FITTED = RESULTS / "emulation/{simulation}/fitted.h5"

    def sources_by_role(wildcards):
        roles = ["approximate"] + ["exact"] * simulations.has_exact(wildcards.simulation)
        return {role: simulations.source(wildcards.simulation, role) for role in roles}

    def files_of_all_roles(wildcards):
        return [f for role in sources_by_role(wildcards) for f in snapshot_files(role)(wildcards)]

    def regression_mb(_):
        """Four copies of the training inputs and outputs."""
        n_particles = sum(map(simulations.n_particles, simulations.train))
        n_bins = thesis.bins_per_side**3 if thesis.bins_per_side else n_particles**0.5
        n_bins += 4 * n_particles / thesis.max_count if thesis.max_count else 0
        given = isinstance(thesis.n_terms, int)
        per_bin = thesis.n_terms ** (6 if thesis.velocities else 3) if given else 729
        return 32e-6 * min(len(simulations.train) * n_bins * per_bin, 2**26)

    rule check_snapshots:
        """Refuse duplicate IDs, and a pair that is not one realisation."""
        input:
            files_of_all_roles,
        output:
            checked=RESULTS / "emulation/{simulation}/checked.json",
        log:
            LOGS / "check_snapshots/{simulation}.log",
        params:
            **job(
                "thesis.check_snapshots",
                snapshots=sources_by_role,
                velocities=thesis.velocities,
            ),
        threads: RANKS
        resources:
            **mpi_resources(mem_mb=400, cpu_seconds=per_particle(3e-7)),
        shell:
            RUN_MPI

    rule bin_particles:
        """File the particles under bins of the first training box's size."""
        input:
            files_of_all_roles,
            rules.check_snapshots.output,
            simulations.files(simulations.train[0], "approximate"),
        output:
            bins=directory(RESULTS / "emulation/{simulation}/bins"),
        log:
            LOGS / "bin_particles/{simulation}.log",
        params:
            **job(
                "thesis.bin_simulation",
                snapshots=sources_by_role,
                training=simulations.source(simulations.train[0], "approximate"),
                bins_per_side=thesis.bins_per_side,
                velocity_scale=thesis.velocity_scale if thesis.velocities else None,
            ),
        threads: RANKS
        resources:
            **mpi_resources(mem_mb=400, cpu_seconds=per_particle(5e-7)),
        shell:
            RUN_MPI

    rule fit_bins:
        """Fit a cosine series to each bin; each rank reads only its own bins."""
        input:
            bins=rules.bin_particles.output.bins,
        output:
            fitted=FITTED,
        log:
            LOGS / "fit_bins/{simulation}.log",
        params:
            **job(
                "thesis.fit_bins",
                fitting=lambda w: {
                    "n_terms": thesis.n_terms if isinstance(thesis.n_terms, int) else None,
                    "max_count": thesis.max_count,
                    "max_depth": thesis.max_depth if thesis.max_count else 0,
                    "with_risks": thesis.n_terms == "risk" and w.simulation in simulations.train,
                },
            ),
        threads: RANKS
        resources:
            **mpi_resources(mem_mb=600, cpu_seconds=per_particle(5e-7)),
        shell:
            RUN_MPI

    rule train_smoother:
        """Choose the number of terms and the bandwidth."""
        input:
            fitted=expand(FITTED, simulation=simulations.train),
        output:
            model=RESULTS / "emulation/model.h5",
        log:
            LOGS / "train_smoother.log",
        params:
            **job(
                "thesis.train",
                thesis.model_dump(include={"n_terms", "min_count", "bandwidth"}),
                smoothing=thesis.model_dump(include={"n_neighbours", "distance", "kernel"}),
                names=simulations.train,
                seed=SEED,
                solver=FAST_SOLVER if all(map(uses_fast_run, simulations.train)) else None,
            ),
        resources:
            **serial_resources(mem_mb=regression_mb, seconds=120),
        shell:
            RUN

    rule predict_coefficients:
        """Predict each bin's series from its nearest training bins."""
        input:
            model=rules.train_smoother.output.model,
            fitted=FITTED,
        output:
            coefficients=RESULTS / "emulation/{simulation}/coefficients.h5",
        log:
            LOGS / "predict_coefficients/{simulation}.log",
        params:
            **job("thesis.predict", name=lambda w: w.simulation),
        threads: RANKS
        resources:
            **mpi_resources(mem_mb=regression_mb, cpu_seconds=per_particle(1e-7)),
        shell:
            RUN_MPI

    rule score_coefficients:
        """Compare the prediction, the untouched input and the training mean with the exact run."""
        input:
            **rules.predict_coefficients.input,
            coefficients=rules.predict_coefficients.output.coefficients,
        output:
            scores=RESULTS / "emulation/{simulation}/scores.json",
        log:
            LOGS / "score_coefficients/{simulation}.log",
        params:
            **job("thesis.score", labels=lambda w: pair_labels(w.simulation)),
        localrule: True
        shell:
            RUN

    rule plot_bin_errors:
        input:
            scores=rules.score_coefficients.output.scores,
        output:
            figure=FIGURES / "emulation_{simulation}_scores.png",
        log:
            LOGS / "plot_bin_errors/{simulation}.log",
        params:
            **job("thesis.plot_scores"),
        localrule: True
        shell:
            RUN

    scored = list(filter(simulations.has_exact, simulations.predict))
    TARGETS += [
        *rules.train_smoother.output,
        *expand(rules.predict_coefficients.output, simulation=simulations.predict),
        *expand(rules.score_coefficients.output + rules.plot_bin_errors.output, simulation=scored),
    ]
    REPORT += [
        chapter(
            "emulation.bins_chapter",
            name=name,
            numbers=RESULTS / "emulation" / name / "scores.json",
            pictures=[FIGURES / f"emulation_{name}_scores.png"],
        )
        for name in scored
    ]
    if unscored := [name for name in simulations.predict if name not in scored]:
        names = textwrap.shorten(", ".join(unscored), 120, placeholder=" ...")
        verdict = f"{len(unscored):,} made, with no exact run to score by: {names}"
        REPORT += [chapter("page.Chapter", title="Predictions", verdict=verdict)]
