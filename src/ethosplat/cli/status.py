"""``ethosplat status``: what is finished, and what the next run would do."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ethosplat.cli.options import Folder
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.wording import duration, listed

if TYPE_CHECKING:
    from ethosplat.stages.job import Job
    from ethosplat.stages.schedule import Schedule

_VERBS = {"train": "Train", "make": "Make", "redo": "Redo", "follow": "Redo"}
_CELLS = {"train": "to do", "make": "to do", "redo": "redo", "follow": "redo?"}


def status(directory: Folder = Path()) -> None:
    """Show each recording's stages, and what the next run would do, why, and for how long."""
    print(describe(Project(directory)))


def describe(
    project: Project, overrides: Mapping[str, Any] | None = None, forced: Collection[str] = ()
) -> str:
    """Check and reconcile a project without changing it, and put that in words."""
    from ethosplat.stages.estimate import describe_cost, seconds_of
    from ethosplat.stages.schedule import Schedule, examine
    from ethosplat.threads import usable_cores

    findings = examine(project, overrides or {}, write=False)
    if findings.plan is None:
        raise InputError("\n".join(findings.lines()))
    schedule = Schedule.foreseen(findings.plan, forced, forecast=True)
    lines = [*_table(schedule), "", *schedule.plan.problems()]
    if actions := _work(schedule) + _removals(schedule):
        lines += ["The next run would:", *(f"  {action}" for action in actions)]
    if seconds := [seconds_of(job) for job in schedule.pending]:
        cores = usable_cores()
        wall = duration(max(sum(seconds) / cores, *seconds))
        lines.append(
            f"That is {len(seconds):,} jobs, and about {wall} on this machine's {cores} cores."
        )
        lines += describe_cost(schedule.plan)
    return "\n".join(lines if actions else [*lines, "Nothing to be done."])


def _table(schedule: Schedule) -> list[str]:
    """Give each recording a row, and each of its stages a column."""
    from ethosplat.stages.job import jobs_of, with_seals
    from ethosplat.stages.table import STAGES

    plan, pending = schedule.plan, schedule.pending

    def cell(jobs: list[Job]) -> str:
        actions = [pending[job].action for job in with_seals(jobs) if job in pending]
        if not actions:
            return "done" if jobs else "-"
        done = sum(job not in pending or pending[job].action == "follow" for job in jobs)
        word = _CELLS[min(actions, key=lambda action: action == "follow")]
        return f"{done}/{len(jobs)}" if word != "redo?" and 0 < done < len(jobs) else word

    stages = [
        s for s in STAGES.values() if "recording" in s.per and jobs_of(plan, s, plan.recordings)
    ]
    rows = [["recording", *(stage.name for stage in stages), ""]]
    for name, recording in plan.recordings.items():
        cells = [cell(jobs_of(plan, stage, [name])) for stage in stages]
        rows.append([name, *cells, "videos archived" * recording.archived])
    out = dict.fromkeys(schedule.absent.recordings, "not in the sheet")
    out |= dict.fromkeys(plan.excluded, "excluded")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[0] = max(widths[0], *map(len, out), 0)
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return lines + [f"{name:{widths[0]}}  {why}" for name, why in out.items()]


def _work(schedule: Schedule) -> list[str]:
    """Put together the jobs of a stage that run for one reason."""
    from ethosplat.stages.estimate import seconds_of

    groups: dict[tuple[str, str, str], list[Job]] = {}
    for job, task in schedule.pending.items():
        if not any(chunk in schedule.pending for chunk in job.chunks):
            groups.setdefault((job.stage.name, *task), []).append(job)
    lines = []
    for (stage, action, reason), jobs in groups.items():
        names = list(dict.fromkeys(job.scope[0] for job in jobs if job.scope))
        whose = f" for {listed(names)}" if names else ""
        why = f", if {reason}" if action == "follow" else f": {reason}"
        line = f"{_VERBS[action]} `{stage}`{whose}{why} ({duration(sum(map(seconds_of, jobs)))})."
        stuck = [job.scope[0] for job in jobs if job.lacks_video and not job.stage.makes_do]
        if action != "follow" and stuck:
            line += f" That needs the archived videos of {listed(dict.fromkeys(stuck))}."
        lines.append(line)
    return lines


def _removals(schedule: Schedule) -> list[str]:
    from ethosplat.stages.reconcile import REMOVE, leftovers
    from ethosplat.store.arrays import is_finished

    lines, outdated = dict[str, str](), schedule.plan.project.outdated
    for job, task in schedule.tasks.items():
        if task.action == REMOVE:
            lines |= {f"Remove {file} to {outdated}": task.reason for file in leftovers(job)}
            lines |= {f"Mark {s} outdated": task.reason for s in job.stores if is_finished(s)}
    return [f"{action}: {reason}." for action, reason in lines.items()]
