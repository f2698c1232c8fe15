"""Keypoints: another tool's, where the sheet names some, and ours if the config asks for them."""

DETECTOR = paths.detector("{model}", "{rig}", "{digest}")
KEYPOINT_SPEC = once(admitted, paths.spec("{recording}", "keypoints"))


rule train_detector:
    input:
        paths.rig_file("{rig}", "sample.zarr") / "zarr.json",
    output:
        DETECTOR,
    log:
        log_file("train_detector/{model}/{rig}-{digest}"),
    wildcard_constraints:
        model=unfinished(DETECTOR),
        digest="[0-9a-f]{12}",
    priority: FIRST
    conda:
        ENV
    resources:
        **needs("train_detector"),
    shell:
        script("train_detector", RIG)


def detector_of(name):
    return paths.detector(admitted()["model"], about(name)["rig"], admitted()["detector"])


rule detect:
    input:
        lambda wildcards: detector_of(wildcards.recording),
        KEYPOINT_SPEC,
        store("masks"),
        store("track"),
    output:
        chunk_of("detections"),
    log:
        log_file("detect/{recording}/{chunk}"),
    conda:
        ENV
    threads: get_chunk_threads
    resources:
        **needs("detect"),
    shell:
        script("detect", CHUNK)


def get_detections(wildcards):
    name = wildcards.recording
    return [] if name in admitted()["imported"] else store("detections", name)


rule keypoints:
    input:
        KEYPOINT_SPEC,
        store("track"),
        get_detections,
    output:
        store("keypoints"),
    log:
        log_file("keypoints/{recording}"),
    conda:
        ENV
    resources:
        **needs("keypoints"),
    shell:
        script("keypoints", RECORDING)
