"""From video to masks and the track."""

SEGMENTER = paths.segmenter("{model}", "{rig}")
# Nothing computes on a cluster's GPUs before one of them has passed the probe.
PROBED = [ancient(file) for file in rules.compile.output if DEVICE == "cuda"]


rule teach:
    input:
        paths.rig_file("{rig}", "cameras.json"),
        PROBED,
    output:
        SEGMENTER,
    log:
        log_file("teach/{model}/{rig}"),
    wildcard_constraints:
        model=unfinished(SEGMENTER),
    conda:
        ENV
    resources:
        **needs("teach"),
    shell:
        script("teach", RIG + EARLY)


rule screen:
    """Look for swapped videos, a lag and a bumped camera, on a few masked steps."""
    input:
        get_rig_files,
        once(checked, paths.spec("{recording}", "screen")),
    output:
        paths.screening("{recording}"),
    log:
        log_file("screen/{recording}"),
    conda:
        ENV
    resources:
        **needs("screen"),
    shell:
        script("screen", RECORDING + EARLY)


def get_screenings(wildcards):
    screenings = [paths.screening(name) for name in checked()["recordings"]]
    return [paths.CHECKED, paths.CANDIDATES, *screenings, *PROBED]


checkpoint admit:
    input:
        get_screenings,
    output:
        paths.ADMITTED,
    log:
        log_file("admit"),
    localrule: True
    retries: 0
    conda:
        ENV
    resources:
        **needs("admit"),
    shell:
        script("admit", EARLY)


rule survey:
    """Find up and the floor, and keep the sample of steps that the splat network trains on."""
    input:
        get_rig_files,
        once(admitted, paths.settings("masks")),
    output:
        paths.rig_file("{rig}", "floor.json"),
        paths.rig_file("{rig}", "sample.zarr") / "zarr.json",
    log:
        log_file("survey/{rig}"),
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("survey"),
    shell:
        script("survey", RIG)


def get_chunk_inputs(wildcards):
    spec = paths.spec(wildcards.recording, wildcards.chunk)
    return [get_floor(wildcards), *get_rig_files(wildcards), spec]


rule masks:
    """The stages frames and masks. As two jobs they would pass 36 GB of crops per recording."""
    input:
        get_chunk_inputs,
    output:
        chunk_of("masks"),
    log:
        log_file("masks/{recording}/{chunk}"),
    priority: in_turn(0)
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        **needs("masks"),
    shell:
        script("masks", CHUNK)


def get_chunks(wildcards):
    chunks = range(about(wildcards.recording)["chunks"])
    return [paths.marker(wildcards.recording, wildcards.store, chunk) for chunk in chunks]


def get_source_store(wildcards):
    """Snakemake takes finished chunks for current while what they were made from is missing."""
    sources = dict(splats="track", detections="track", embedding="splats", morphology="splats")
    return store(sources[wildcards.store], wildcards.recording) if wildcards.store in sources else []


rule seal:
    input:
        get_chunks,
        get_source_store,
    output:
        store("{store}"),
    log:
        log_file("seal/{recording}/{store}"),
    wildcard_constraints:
        store="masks|splats|embedding|detections|morphology",
    localrule: True
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("seal"),
    shell:
        script("seal", RECORDING + " store={wildcards.store}")


rule track:
    input:
        store("masks"),
        get_floor,
    output:
        store("track"),
        paths.recording_file("{recording}", "track.csv"),
    log:
        log_file("track/{recording}"),
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("track"),
    shell:
        script("track", RECORDING)
