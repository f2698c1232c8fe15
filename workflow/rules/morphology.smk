"""Separate codes for build and pose, if the config asks for them."""

MORPHOLOGY = paths.morphology("{model}", "{digest}")


def get_morphology_model(wildcards):
    if not admitted()["morphology"]:
        raise WorkflowError("Set `morphology: {enabled: true}` in config/config.yaml first.")
    return paths.morphology(admitted()["model"], admitted()["morphology"])


def get_morphology_stores(names):
    return [store("morphology", name) for name in names if admitted()["morphology"]]


def get_morphology_targets(wildcards):
    stores = get_morphology_stores(admitted()["recordings"])
    return stores and [*stores, get_morphology_model(wildcards)]


rule fit_morphology:
    input:
        lambda wildcards: get_training_splats(wildcards),
    output:
        MORPHOLOGY,
    log:
        log_file("fit_morphology/{model}/{digest}"),
    wildcard_constraints:
        model=unfinished(MORPHOLOGY),
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("fit_morphology"),
    shell:
        script("fit_morphology", "digest={wildcards.digest}")


rule morphology:
    input:
        get_morphology_model,
        once(admitted, paths.settings("morphology")),
        store("splats"),
        store("track"),
    output:
        chunk_of("morphology"),
    log:
        log_file("morphology/{recording}/{chunk}"),
    conda:
        ENV
    resources:
        **needs("morphology"),
    shell:
        script("morphology", CHUNK)
