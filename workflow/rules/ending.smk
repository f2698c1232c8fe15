"""What a run leaves for the next one."""

from ethosplat.stages.failures import FailedJob, note_failure
from ethosplat.stages.provisional import withdraw
from ethosplat.stages.replaced import note_new_files

# Trying these again would only repeat what they have said.
GATES = ("check", "admit", "prepare", "excluded_recordings")


def note_failed_jobs():
    """A job that is killed cannot leave a note, so that is done for it."""
    rigs = read_summary(paths.CHECKED)["recordings"] if paths.CHECKED.exists() else {}
    posture = read_summary(paths.ADMITTED)["posture"] if paths.ADMITTED.exists() else ""
    for failed in workflow.scheduler.failed:
        jobs = [
            FailedJob(job.rule.name, job.wildcards_dict, Path(job.log[0]), failed.attempt)
            for job in (failed.jobs if failed.is_group() else [failed])
            if job.log and job.rule.name not in GATES
        ]
        for line in note_failure(jobs, rigs, posture):
            logger.error(line)


onsuccess:
    withdraw()
    note_new_files()


onerror:
    with contextlib.suppress(OSError):  # The disk may be full.
        note_new_files()
        note_failed_jobs()
