"""From Gaussians to the embedding and behavior."""

BASIS = paths.model_file("{model}", "basis.safetensors")
CLASSIFIER = paths.classifier("{model}", "{digest}")


def get_training_splats(wildcards):
    return [store(name, r) for r in admitted()["training"] for name in ("splats", "track")]


def get_basis(wildcards):
    return paths.model_file(admitted()["model"], BASIS.name)


def get_training_postures(wildcards):
    recordings = dict.fromkeys(admitted()["training"] + admitted()["labeled"])
    return [store(name, r) for r in recordings for name in (admitted()["posture"], "track")]


def get_classifier(wildcards):
    return paths.classifier(admitted()["model"], admitted()["digest"])


rule fit_basis:
    input:
        get_training_splats,
    output:
        BASIS,
    log:
        log_file("fit_basis/{model}"),
    wildcard_constraints:
        model=unfinished(BASIS),
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("fit_basis"),
    shell:
        script("fit_basis")


rule embed:
    input:
        get_basis,
        store("splats"),
    output:
        chunk_of("embedding"),
    log:
        log_file("embed/{recording}/{chunk}"),
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        **needs("embed"),
    shell:
        script("embed", CHUNK)


rule fit_behavior:
    input:
        get_training_postures,
    output:
        CLASSIFIER,
    log:
        log_file("fit_behavior/{model}/{digest}"),
    wildcard_constraints:
        model=unfinished(CLASSIFIER),
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("fit_behavior"),
    shell:
        script("fit_behavior", "digest={wildcards.digest}")


rule behavior:
    input:
        get_classifier,
        lambda wildcards: store(admitted()["posture"], wildcards.recording),
        store("track"),
    output:
        store("behavior"),
        paths.recording_file("{recording}", "behavior.csv"),
        paths.search_index("{recording}"),
    log:
        log_file("behavior/{recording}"),
    conda:
        ENV
    resources:
        **needs("behavior"),
    params:
        digest=lambda wildcards: admitted()["digest"],
    shell:
        script("behavior", RECORDING + " digest={params.digest}")


def get_keypoint_stores(names):
    return [store("keypoints", name) for name in names if name in admitted()["with_keypoints"]]


def get_labeled_stores(wildcards):
    labeled = admitted()["labeled"]
    stores = [store(kind, name) for name in labeled for kind in ("track", "splats", "embedding")]
    return stores + get_keypoint_stores(labeled) + get_morphology_stores(labeled)


rule validate:
    input:
        get_classifier,
        get_labeled_stores,
    output:
        paths.validation("{digest}"),
    log:
        log_file("validate/{digest}"),
    wildcard_constraints:
        digest="[0-9a-f]{12}",
    conda:
        ENV
    resources:
        **needs("validate"),
    params:
        classifier=lambda wildcards: admitted()["digest"],
    shell:
        script("validate", "classifier={params.classifier} digest={wildcards.digest}")
