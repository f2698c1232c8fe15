"""Parts of a model that are trained while a recording is unfinished. They are never frozen.

They give that run its report, and are then moved out of the model, which outdates their results.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from ethosplat.project.paths import Project
from ethosplat.stages.stage import COHORT
from ethosplat.store.files import move_aside, read_json, write_json

if TYPE_CHECKING:
    from ethosplat.project.plan import Plan
    from ethosplat.stages.job import Job

_LEDGER = "provisional-parts.json"


def note_provisional(plan: Plan, jobs: Iterable[Job], pending: Collection[Job]) -> None:
    """List what will be learned without an unfinished recording, or from such a part's results."""
    if not plan.unfinished:
        return
    ledger, root = plan.project.work / _LEDGER, plan.project.root
    files, unsettled = set(read_json(ledger)["files"] if ledger.exists() else ()), set()
    for job in jobs:
        learns = job.stage.frozen or job.stage.name == "survey"
        file = str(job.writes[0].relative_to(root)) if learns else None
        if learns and job not in pending and file not in files:
            continue
        if (learns and _misses_a_teacher(job)) or any(r in unsettled for r in job.waits_for):
            unsettled.add(job)
            files |= {file} if file else set()
    write_json(ledger, {"unfinished": sorted(plan.unfinished), "files": sorted(files)})


def _misses_a_teacher(job: Job) -> bool:
    plan, notes = job.plan, job.plan.annotations
    if job.stage.name == "fit_behavior" and plan.label_digests.keys() & plan.unfinished:
        return True
    pool = {*plan.recordings, *plan.unfinished}
    if job.stage.per != COHORT:
        pool = {name for name in pool if notes[name].rig == job.rig and "rig" in job.stage.per}
    teachers = pool.intersection(job.config.model.recordings) or pool
    return not teachers.isdisjoint(plan.unfinished)


def withdraw(project: Project, unfinished: Collection[str] = ()) -> None:
    """Move the provisional parts away, unless the run goes on without the same recordings."""
    ledger = project.work / _LEDGER
    if ledger.exists() and not set(read_json(ledger)["unfinished"]) <= set(unfinished):
        files = [project / name for name in read_json(ledger)["files"]]
        move_aside(files, project.results, project.outdated / "provisional")
        ledger.unlink()
