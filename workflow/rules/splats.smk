"""From masks to Gaussians."""

NETWORK = paths.model_file("{model}", "splat.safetensors")


def get_samples(wildcards):
    recordings = checked()["recordings"]
    rigs = sorted({recordings[name]["rig"] for name in checked()["training"]})
    return [paths.rig_file(rig, "sample.zarr") / "zarr.json" for rig in rigs]


def get_network(wildcards):
    return paths.model_file(checked()["model"], NETWORK.name)


rule carve:
    input:
        part("cutouts"),
        store("masks"),
        store("track"),
    output:
        temp(directory(part("hulls"))),
    log:
        paths.log("carve/{recording}/{chunk}"),
    priority: 1
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        mem_mb=3000,
        runtime=60,
        gpu=GPUS,
    shell:
        script("carve", CHUNK)


rule train:
    input:
        get_samples,
    output:
        NETWORK,
    log:
        paths.log("train/{model}"),
    wildcard_constraints:
        model=unfinished(NETWORK),
    priority: 2
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=GPUS,
    shell:
        script("train")


rule splat:
    input:
        part("hulls"),
        store("track"),
        get_network,
    output:
        temp(directory(part("splats"))),
    log:
        paths.log("splat/{recording}/{chunk}"),
    priority: 2
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        mem_mb=3000,
        runtime=60,
        gpu=GPUS,
    shell:
        script("splat", CHUNK)
