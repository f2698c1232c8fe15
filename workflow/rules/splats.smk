"""From masks to Gaussians."""

NETWORK = paths.model_file("{model}", "splat.safetensors")


def get_samples(wildcards):
    recordings = admitted()["recordings"]
    rigs = sorted({recordings[name]["rig"] for name in admitted()["training"]})
    return [paths.rig_file(rig, "sample.zarr") / "zarr.json" for rig in rigs]


def get_network(wildcards):
    return paths.model_file(admitted()["model"], NETWORK.name)


rule train:
    input:
        get_samples,
    output:
        NETWORK,
    log:
        log_file("train/{model}"),
    wildcard_constraints:
        model=unfinished(NETWORK),
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("train"),
    shell:
        script("train")


rule splat:
    """The stages carve and splat."""
    input:
        get_network,
        store("masks"),
        store("track"),
    output:
        chunk_of("splats"),
    log:
        log_file("splat/{recording}/{chunk}"),
    priority: in_turn(2)
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        **needs("splat"),
    shell:
        script("splat", CHUNK)
