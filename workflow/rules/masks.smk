"""From video to masks and the track."""

SEGMENTER = paths.segmenter("{model}", "{rig}")


rule teach:
    input:
        paths.rig_file("{rig}", "cameras.json"),
    output:
        SEGMENTER,
    log:
        paths.log("teach/{model}/{rig}"),
    wildcard_constraints:
        model=unfinished(SEGMENTER),
    conda:
        ENV
    threads: 8
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=GPUS,
    shell:
        script("teach", "rig={wildcards.rig:q}")


rule survey:
    """Find up and the floor, and keep the sample of steps that the splat network trains on."""
    input:
        get_rig_files,
    output:
        paths.rig_file("{rig}", "floor.json"),
        paths.rig_file("{rig}", "sample.zarr") / "zarr.json",
    log:
        paths.log("survey/{rig}"),
    conda:
        ENV
    threads: 4
    resources:
        mem_mb=4000,
        runtime=60,
        gpu=GPUS,
    shell:
        script("survey", "rig={wildcards.rig:q}")


rule frames:
    input:
        get_rig_files,
        after_check(paths.manifest("{recording}")),
    output:
        temp(directory(part("crops"))),
    log:
        paths.log("frames/{recording}/{chunk}"),
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        mem_mb=3000,
        runtime=60,
        gpu=GPUS,
    shell:
        script("frames", CHUNK)


rule masks:
    """Goes before further cropping, because it lets the largest temporary store go."""
    input:
        part("crops"),
        get_floor,
    output:
        temp(directory(part("masks"))),
        temp(directory(part("cutouts"))),
    log:
        paths.log("masks/{recording}/{chunk}"),
    priority: 2
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        mem_mb=4000,
        runtime=lambda wildcards: 1440 if checked()["method"] == "sam2" else 60,
        gpu=GPUS,
    shell:
        script("masks", CHUNK)


def get_parts(wildcards):
    chunks = range(checked()["recordings"][wildcards.recording]["chunks"])
    return [paths.part(wildcards.recording, wildcards.store, chunk) for chunk in chunks]


rule join:
    input:
        get_parts,
    output:
        store("{store}"),
    log:
        paths.log("join/{recording}/{store}"),
    wildcard_constraints:
        store="masks|splats|embedding",
    priority: 3
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=60,
    shell:
        script("join", RECORDING + " store={wildcards.store}")


rule track:
    input:
        store("masks"),
        get_floor,
    output:
        store("track"),
        paths.recording_file("{recording}", "track.csv"),
    log:
        paths.log("track/{recording}"),
    priority: 1
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
    shell:
        script("track", RECORDING)
