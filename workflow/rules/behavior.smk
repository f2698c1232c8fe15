"""From Gaussians to the embedding and behavior."""

BASIS = paths.model_file("{model}", "basis.safetensors")
CLASSIFIER = paths.classifier("{model}", "{digest}")


def get_training_splats(wildcards):
    return [store(name, r) for r in checked()["training"] for name in ("splats", "track")]


def get_basis(wildcards):
    return paths.model_file(checked()["model"], BASIS.name)


def get_training_embeddings(wildcards):
    recordings = dict.fromkeys(checked()["training"] + checked()["labeled"])
    return [store(name, r) for r in recordings for name in ("embedding", "track")]


def get_classifier(wildcards):
    return paths.classifier(checked()["model"], checked()["digest"])


rule fit_basis:
    input:
        get_training_splats,
    output:
        BASIS,
    log:
        paths.log("fit_basis/{model}"),
    wildcard_constraints:
        model=unfinished(BASIS),
    conda:
        ENV
    threads: 8
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=GPUS,
    shell:
        script("fit_basis")


rule embed:
    input:
        store("splats"),
        get_basis,
    output:
        temp(directory(part("embedding"))),
    log:
        paths.log("embed/{recording}/{chunk}"),
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        mem_mb=3000,
        runtime=120,
        gpu=GPUS,
    shell:
        script("embed", CHUNK)


rule fit_behavior:
    input:
        get_training_embeddings,
    output:
        CLASSIFIER,
    log:
        paths.log("fit_behavior/{model}/{digest}"),
    wildcard_constraints:
        model=unfinished(CLASSIFIER),
    conda:
        ENV
    resources:
        mem_mb=3000,
        runtime=60,
    shell:
        script("fit_behavior", "digest={wildcards.digest}")


rule behavior:
    input:
        store("embedding"),
        store("track"),
        get_classifier,
        after_check(paths.settings("behavior")),
    output:
        store("behavior"),
        paths.recording_file("{recording}", "behavior.csv"),
    log:
        paths.log("behavior/{recording}"),
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        digest=lambda wildcards: checked()["digest"],
    shell:
        script("behavior", RECORDING + " digest={params.digest}")
