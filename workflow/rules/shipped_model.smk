"""`snakemake shipped_model` trains and tests the model that ships, from nothing."""

MODEL_FOLDER = RESULTS / "shipped_model"


def model_boxes(purpose):
    def files(wildcards):
        from cosmoloom.emulation.shipped.boxes import plans  # slow to import

        return [MODEL_FOLDER / f"boxes/{plan.name}.h5" for plan in plans(purpose)]

    return files


rule run_model_box:
    """Draw one box for training or testing, and evolve it with the reference solver."""
    output:
        box=MODEL_FOLDER / "boxes/{box}.h5",
    log:
        LOGS / "run_model_box/{box}.log",
    params:
        **job("shipped_model.run_box", name=lambda wildcards: wildcards.box),
    resources:
        **serial_resources(mem_mb=300, seconds=60),
    shell:
        RUN


rule learn_finish:
    """Fit the network that finishes the cheap run."""
    input:
        boxes=model_boxes("training"),
    output:
        model=MODEL_FOLDER / "trained/model.json",
    log:
        LOGS / "learn_finish.log",
    params:
        **job("shipped_model.learn_finish"),
    resources:
        **serial_resources(mem_mb=4500, seconds=700),
    shell:
        RUN


rule shipped_model:
    """Measure the model's errors on the test boxes, and write its card."""
    input:
        boxes=model_boxes("test"),
        model=rules.learn_finish.output.model,
    output:
        held_out=MODEL_FOLDER / "trained/held_out.json",
        card=MODEL_FOLDER / "trained/CARD.md",
    log:
        LOGS / "shipped_model.log",
    params:
        **job("shipped_model.check_model"),
    resources:
        **serial_resources(mem_mb=500, seconds=200),
    shell:
        RUN
