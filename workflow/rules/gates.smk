"""The two jobs that decide what the others are."""

# Nothing computes on a cluster's GPUs before one of them has passed the probe.
PROBED = [ancient(file) for file in rules.compile.output if DEVICE == "cuda"]


onstart:
    try:
        lock_project(PROJECT.root.resolve())
    except InputError as error:
        raise WorkflowError(str(error)) from None
    if runs_here():
        start_local_jobs()
    else:
        stop_server()  # The command may have started one, before a profile was read.


checkpoint check:
    """Runs where the workflow does, since it may have to download weights."""
    input:
        get_synthetic,
    output:
        RUN.schedule("check"),
    log:
        log_file("check"),
    localrule: True
    retries: 0
    conda:
        get_environment
    resources:
        **needs("check"),
    params:
        arguments=arguments(
            "check",
            lambda wildcards: dict(overrides=OVERRIDES, forced=forced(), cluster=not runs_here()),
        ),
    shell:
        script(online=True)


def get_early_jobs(wildcards):
    early = [job for job in schedule("check")["jobs"] if STAGES.get(job.split("/")[0], SEAL).early]
    return [*map(RUN.done, early), *PROBED]


checkpoint admit:
    input:
        get_early_jobs,
    output:
        RUN.schedule("admit"),
    log:
        log_file("admit"),
    localrule: True
    retries: 0
    conda:
        get_environment
    resources:
        **needs("admit"),
    params:
        arguments=arguments("admit", lambda wildcards: {"forced": forced()}),
    shell:
        script()
