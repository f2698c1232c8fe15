"""Scores, pictures and the report."""

from ethosplat.stages.failures import SKIPPED
from ethosplat.store.files import digest

METRICS = paths.recording_file("{recording}", "metrics.json")
PICTURES = paths.recording_file("{recording}", "report/pictures.json")


rule score:
    input:
        store("masks"),
        store("track"),
        store("splats"),
    output:
        METRICS,
    log:
        log_file("score/{recording}"),
    conda:
        ENV
    resources:
        **needs("score"),
    shell:
        script("score", RECORDING)


rule pictures:
    input:
        store("masks"),
        store("track"),
        store("splats"),
        store("behavior"),
        lambda wildcards: get_keypoint_stores([wildcards.recording]),
    output:
        PICTURES,
    log:
        log_file("pictures/{recording}"),
    conda:
        ENV
    resources:
        **needs("pictures"),
    shell:
        script("pictures", RECORDING)


def validation_digest():
    return SKIPPED if "validate" in checked()["skipped"] else admitted()["validation"]


def gallery_digest():
    if "gallery" in checked()["skipped"]:
        return SKIPPED
    return digest(admitted()["digest"], admitted()["model"], admitted()["training"])


def get_gallery_inputs(wildcards):
    kinds = ("masks", "track", "splats", "embedding", "behavior")
    return [store(kind, name) for name in admitted()["training"] for kind in kinds]


rule gallery:
    input:
        get_gallery_inputs,
    output:
        paths.gallery("{digest}"),
    log:
        log_file("gallery/{digest}"),
    wildcard_constraints:
        digest="[0-9a-f]{12}",
    conda:
        ENV
    resources:
        **needs("gallery"),
    shell:
        script("gallery", "digest={wildcards.digest}")


def get_report_parts(wildcards):
    parts = [METRICS, PICTURES, paths.screening("{recording}")]
    shared = [paths.validation(validation_digest()), paths.gallery(gallery_digest())]
    detected = set(admitted()["with_keypoints"]) - set(admitted()["imported"])
    shared += [get_classifier(wildcards), *sorted({detector_of(name) for name in detected})]
    shared += get_skin_targets() + get_morphology_targets(wildcards)
    return [*expand(parts, recording=list(admitted()["recordings"])), *shared, paths.PLAN]


rule report:
    input:
        get_report_parts,
    output:
        paths.REPORT,
        paths.PAGES / "index.html",
    log:
        log_file("report"),
    localrule: True
    conda:
        ENV
    resources:
        **needs("report"),
    params:
        classifier=lambda wildcards: admitted()["digest"],
        validation=lambda wildcards: validation_digest(),
        gallery=lambda wildcards: gallery_digest(),
    shell:
        script(
            "report",
            "classifier={params.classifier} validation={params.validation} gallery={params.gallery}",
        )


rule excluded_recordings:
    """Fail the run, once every sound recording is in the report."""
    input:
        paths.REPORT,
    output:
        paths.WORK / "nothing-excluded",
    log:
        log_file("excluded_recordings"),
    localrule: True
    retries: 0
    conda:
        ENV
    resources:
        **needs("excluded_recordings"),
    shell:
        script("excluded")


def get_targets(wildcards):
    stores = [store(name) for name in ("masks", "splats", "embedding")]
    wanted = [*rules.track.output, *rules.behavior.output, *stores, METRICS, PICTURES]
    failure = rules.excluded_recordings.output if admitted()["failed"] or checked()["skipped"] else []
    shared = [*rules.report.output, get_basis(wildcards)]
    shared += get_keypoint_stores(admitted()["recordings"])
    shared += get_skin_targets() + get_morphology_targets(wildcards)
    return [*shared, *expand(wanted, recording=list(admitted()["recordings"])), *failure]
