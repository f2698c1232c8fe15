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
        paths.log("score/{recording}"),
    conda:
        ENV
    resources:
        mem_mb=3000,
        runtime=30,
        gpu=GPUS,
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
        paths.log("pictures/{recording}"),
    conda:
        ENV
    resources:
        mem_mb=3000,
        runtime=30,
        gpu=GPUS,
    shell:
        script("pictures", RECORDING)


def get_report_parts(wildcards):
    return expand([METRICS, PICTURES], recording=list(checked()["recordings"]))


rule report:
    input:
        get_report_parts,
        after_check(paths.PLAN),
    output:
        paths.REPORT,
    log:
        paths.log("report"),
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
    shell:
        script("report")


rule excluded_recordings:
    """Fail the run, once every sound recording is in the report."""
    input:
        paths.REPORT,
    output:
        paths.WORK / "nothing-excluded",
    log:
        paths.log("excluded_recordings"),
    conda:
        ENV
    resources:
        mem_mb=500,
        runtime=5,
    shell:
        script("excluded")


def get_targets(wildcards):
    tables = [*rules.track.output, *rules.behavior.output]
    wanted = expand([*tables, store("splats"), METRICS], recording=list(checked()["recordings"]))
    failure = rules.excluded_recordings.output if checked()["excluded"] else []
    return [paths.REPORT, *wanted, *failure]
