"""How a run ends, and what it leaves for the next one."""

from ethosplat.stages.failures import FailedJob, note_failure
from ethosplat.stages.provisional import withdraw

# Trying these again would only repeat what they have said.
GATES = ("check", "admit", "prepare", "excluded_recordings")


def get_jobs(wildcards):
    """Snakemake would always run a rule that has no input at all."""
    return list(map(RUN.done, schedule("admit")["jobs"])) or [ancient(PROJECT.plan)]


def get_targets(wildcards):
    if until := workflow.dag_settings.until:
        # Snakemake would apply `--until` before the admission has listed any job, and run none.
        workflow.dag.untilrules.clear()
        jobs = schedule("admit")["jobs"]
        seals = [f"seal/{{}}/{STAGES[name].store}" for name in until if name in STAGES]
        seals = [seal.format(name) for seal in seals for name in schedule("admit")["recordings"]]
        return [RUN.done(job) for job in jobs if job.split("/")[0] in until or job in seals]
    incomplete = schedule("admit")["incomplete"]
    return rules.excluded_recordings.output if incomplete else get_jobs(wildcards)


rule excluded_recordings:
    """Fail the run, once every sound recording is in the report."""
    input:
        get_jobs,
    output:
        RUN.done("excluded_recordings"),
    log:
        log_file("excluded_recordings"),
    localrule: True
    retries: 0
    conda:
        get_environment
    resources:
        **needs("excluded_recordings"),
    params:
        arguments=arguments("excluded_recordings"),
    shell:
        script()


def note_failed_jobs():
    """A job that is killed cannot leave a note, so that is done for it."""
    checked = read_json(RUN.schedule("check")) if RUN.schedule("check").exists() else {}
    rigs = {name: own["rig"] for name, own in checked.get("recordings", {}).items()}
    for failed in workflow.scheduler.failed:
        jobs = [
            FailedJob(re.sub(r".*results/logs/|\.log$", "", job.log[0]), failed.attempt)
            for job in (failed.jobs if failed.is_group() else [failed])
            if job.log and job.rule.name not in GATES
        ]
        for line in note_failure(PROJECT, jobs, rigs, checked.get("posture", "")):
            logger.error(line)
            RUN.tell(line, fatal=True)


onsuccess:
    stop_server()
    withdraw(PROJECT)


onerror:
    stop_server()
    with contextlib.suppress(OSError):  # The disk may be full.
        note_failed_jobs()
