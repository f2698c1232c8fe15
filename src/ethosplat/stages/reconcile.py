"""Which results are current, and what a run does about the others. Nothing here writes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ethosplat.project.plan import Plan
from ethosplat.stages.job import Job, all_jobs, possible_jobs, with_seals
from ethosplat.stages.records import METHOD, Records
from ethosplat.stages.stage import GROUP
from ethosplat.stages.table import STAGES
from ethosplat.store.arrays import UNWANTED
from ethosplat.store.files import digest

TRAIN = "train"
MAKE = "make"
REDO = "redo"
FOLLOW = "follow"  # The job is done only if a result that it reads comes out differently.
REMOVE = "remove"
FORCED = "it is forced"
_NOTHING = (None, digest(None), digest([]))


class Task(NamedTuple):
    """What a run does about a result that is not current, and why."""

    action: str
    reason: str


def reconcile(
    plan: Plan, records: Records, forced: Collection[str] = (), absent: Plan | None = None
) -> dict[Job, Task]:
    """Return the jobs whose results are not current, in an order in which they can run.

    Parameters
    ----------
    forced
        Stages to redo regardless. A trained part stays frozen.
    absent
        A plan of the recordings that have results, but are excluded or have left the sheet. No
        job will replace those that are outdated, so they are listed for removal. So are the
        results of a stage that is no longer asked for.
    """
    tasks: dict[Job, Task] = {}
    for job in (wanted := all_jobs(plan)):
        if task := judge(job, records, tasks, job.stage.name in forced):
            tasks[job] = task
    known = set(wanted)
    for part in filter(None, (plan, absent)):
        for job in _results(part):
            if job not in known and (reason := _unwanted(job, records, tasks, part is absent)):
                tasks[job] = Task(REMOVE, reason)
    return {job: task for job, task in tasks.items() if task.action != REMOVE or not job.seal}


def judge(
    job: Job, records: Records, pending: Mapping[Job, Task], forced: bool = False
) -> Task | None:
    """Say why a job must run, if it must. ``pending`` holds the jobs that will run before it."""
    if job.stage.frozen:
        return None if job.writes[0].exists() else Task(TRAIN, f"there is no {job.writes[0]}")
    if forced and not job.lacks_video:
        return Task(REDO, FORCED)
    if task := _judge_alone(job, records, pending):
        return task
    record = records.get(job)
    if job.seal and record and record.key[METHOD] != job.stage.version:
        # Chunks of two methods never share a store.
        for other in job.seal.reads[job.stage.name]:
            task, own = _judge_alone(other, records, pending), records.get(other)
            if task or (own and own.key[METHOD] != record.key[METHOD]):
                action = FOLLOW if task and task.action == FOLLOW else REDO
                return Task(action, "another of its chunks is made by a newer method")
    return None


def _judge_alone(job: Job, records: Records, pending: Mapping[Job, Task]) -> Task | None:
    if (record := records.get(job)) is None:
        return Task(MAKE, "it is not finished")
    if not job.stage.oldest <= record.key[METHOD] <= job.stage.version:
        return Task(REDO, f"{METHOD} has changed")
    awaited = _awaited(job, pending)
    ignored = {METHOD, *(f"the result of `{stage}`" for stage in awaited)}
    for name, value in ({GROUP: None} | records.key(job)).items():  # It may have left a group.
        if name not in ignored and record.key.get(name) != value:
            return Task(REDO, f"{name} has changed")
    if damage := records.damage(job):
        return Task(REDO, damage)
    return Task(FOLLOW, f"the result of `{awaited[-1]}` changes") if awaited else None


def _awaited(job: Job, pending: Mapping[Job, Task]) -> list[str]:
    return [stage for stage, jobs in job.reads.items() if any(read in pending for read in jobs)]


def _results(plan: Plan) -> list[Job]:
    """Return the recordings' jobs that have left something, whether they are wanted or not."""
    stages = [s for s in STAGES.values() if "recording" in s.per and not (s.frozen or s.early)]
    jobs = [j for s in stages for j in with_seals(possible_jobs(plan, s, [*plan.recordings]))]
    drafts = {path for job in jobs for path in job.stage.drafts(job)}
    return [job for job in jobs if job.seal or any(map(Path.exists, {*job.writes} - drafts))]


def _unwanted(job: Job, records: Records, tasks: Mapping[Job, Task], absent: bool) -> str | None:
    """Say why a result that no job will replace is outdated, if it is."""
    chunks = job.chunks if job.stage.seals else [job]
    if job.stage.for_groups and not job.recording.members:
        return UNWANTED
    if not (absent and chunks and chunks[0].stage.enabled(job.config)):
        lost = job.scope[0] in job.plan.undetected and job.stage.enabled(job.config)
        return "detecting its keypoints takes its videos" if lost else UNWANTED
    if (record := records.get(job)) is None:
        return "it is not finished"
    if awaited := _awaited(job, tasks):
        return f"the result of `{awaited[-1]}` is not current"
    # What its row said, as of keypoint files or of a skin, may no longer be known.
    known = {n: v for n, v in records.key(job).items() if n != METHOD and v not in _NOTHING}
    return next((f"{n} has changed" for n, v in known.items() if record.key.get(n) != v), None)


def leftovers(job: Job) -> list[Path]:
    """Return what is moved away of an outdated result that no job replaces.

    Stores stay, and only stop opening. So do pictures, and all else that takes video to make.
    """
    stays = job.stage.needs_video or job.stage.seals
    return [] if stays else [p for p in (*job.writes, *job.stage.drafts(job)) if p.is_file()]
