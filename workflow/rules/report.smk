"""Scores, pictures and the page."""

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


def get_report_parts(wildcards):
    parts = [METRICS, PICTURES, paths.screening("{recording}")]
    return [*expand(parts, recording=list(admitted()["recordings"])), paths.PLAN]


rule report:
    input:
        get_report_parts,
    output:
        paths.REPORT,
    log:
        log_file("report"),
    localrule: True
    conda:
        ENV
    resources:
        **needs("report"),
    shell:
        script("report")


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
    failure = rules.excluded_recordings.output if admitted()["excluded"] else []
    return [paths.REPORT, *expand(wanted, recording=list(admitted()["recordings"])), *failure]
