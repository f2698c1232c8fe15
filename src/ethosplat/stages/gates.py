"""The jobs that decide what the others are: the check, the admission, and the run's end."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Mapping
from typing import Any

from ethosplat import pretrained, progress
from ethosplat.checks.frozen import needed_weights
from ethosplat.checks.project import training_problems
from ethosplat.devices import choose_device, choose_for_cluster
from ethosplat.errors import InputError
from ethosplat.project.manifests import save_manifest
from ethosplat.project.plan import Plan
from ethosplat.stages import failures
from ethosplat.stages.cards import find_cards
from ethosplat.stages.classifier import note_classifier
from ethosplat.stages.estimate import describe_cost
from ethosplat.stages.job import all_jobs
from ethosplat.stages.provisional import note_provisional, withdraw
from ethosplat.stages.reconcile import FOLLOW, REMOVE, leftovers
from ethosplat.stages.runs import Run
from ethosplat.stages.schedule import Schedule, examine, screened
from ethosplat.stages.table import STAGES
from ethosplat.store.arrays import OUTDATED
from ethosplat.store.files import move_aside, read_json, replacing, write_json
from ethosplat.store.scratch import discard

_REMOVED = "It is not in the sheet, so its results are no longer kept up to date."


def check(
    run: Run, overrides: Mapping[str, Any], forced: Collection[str] = (), cluster: bool = False
) -> None:
    """Check every input and the device, fetch missing weights, and schedule the first jobs."""
    project = run.project
    write_json(run.pointer, run.name)
    for earlier in set(run.folder.parent.glob("*")) - {run.folder}:
        shutil.rmtree(earlier, ignore_errors=True)
    unfinished = failures.read_failures(project, failures.UNFINISHED)
    withdraw(project, unfinished.keys() - failures.read_failures(project))
    findings = examine(project, overrides)
    if findings.plan is None:
        failures.forget_failures(project)
        raise InputError("\n".join(findings.lines()))
    device = (choose_for_cluster if cluster else choose_device)(findings.plan.config.device)
    schedule = Schedule.foreseen(findings.plan, forced)
    for line in [*findings.lines(), *describe_cost(schedule.plan)]:
        progress.log.warning(line)
    for name in needed_weights(schedule.plan) if schedule.pending else ():
        pretrained.folder(name, project.root)

    _apply(schedule)
    for rig, described in findings.calibrations.items():
        write_json(project.rig_file(rig, "calibration.json"), described)
    # A manifest describes the sealed masks, so it changes with their seal if they are to be redone.
    redone = {
        job.scope[0]
        for job, task in schedule.pending.items()
        if job.stage.name == "masks" and task.action != FOLLOW
    }
    for name, recording in findings.plan.recordings.items():
        if name not in redone or not (project.store(name, "masks") / "zarr.json").exists():
            save_manifest(recording)
    write_json(project.candidates, findings.plan.model_dump(mode="json"))
    sharing = device == "cuda" and not cluster
    cards = {"cards": find_cards()._asdict()} if sharing else {}
    write_json(run.schedule("check"), schedule.for_snakemake(device) | cards)


def admit(run: Run, forced: Collection[str] = ()) -> None:
    """Leave out the recordings that fail the screen, and schedule all other jobs."""
    project = run.project
    candidates = Plan.load(project, project.candidates)
    plan = screened(candidates, candidates.recordings)
    for name in candidates.recordings:
        problems = plan.excluded.get(name, [])
        write_json(project.status(name), {"usable": not problems, "problems": problems})
    names = [*plan.recordings, *plan.excluded]
    if fatal := training_problems(project, plan.config, names, plan.excluded) or (
        [] if plan.recordings else ["No recording is usable."]
    ):
        failures.forget_failures(project)
        raise InputError("\n".join([*plan.problems(), *fatal]))
    for line in (line for line in plan.problems() if line not in candidates.problems()):
        progress.log.warning(line)

    schedule = Schedule.of(plan, [n for n in forced if n not in STAGES or not STAGES[n].early])
    _apply(schedule)
    note_classifier(schedule.plan)
    for job, task in schedule.tasks.items():
        if task.action == REMOVE:
            folder = project.folder(job.scope[0])
            move_aside(leftovers(job), folder, project.outdated / folder.name)
    awaited = {job.stage.uses_up(job) for job in schedule.pending if job.stage.uses_up}
    for folder in set(project.scratch("", 0).parent.glob("*")) - awaited:
        discard(folder)
    write_json(project.plan, schedule.plan.model_dump(mode="json"))
    device = read_json(run.schedule("check"))["device"]
    write_json(run.schedule("admit"), schedule.for_snakemake(device))


def excluded_recordings(run: Run) -> None:
    """End with an error that names each excluded recording's problems, and each skipped stage."""
    plan = Plan.load(run.project)
    withdraw(run.project)
    failures.forget_failures(run.project)
    finished = f"All else is finished: see {run.project.report}."
    raise InputError("\n".join([*plan.problems(), *plan.skipped.values(), finished]))


def _apply(schedule: Schedule) -> None:
    """Keep outdated stores from opening, and say which recordings are out. Delete nothing."""
    plan, project, jobs = schedule.plan, schedule.plan.project, all_jobs(schedule.plan)
    schedule.records.save()
    reasons = {s: task.reason for job, task in schedule.tasks.items() for s in job.stores}
    for store in project.results.glob("*/*.zarr"):
        if store in reasons and (store / "zarr.json").exists():
            with replacing(store / OUTDATED) as draft:
                draft.write_text(reasons[store], encoding="utf-8")
        elif store.parent.name in (*plan.recordings, *schedule.absent.recordings):
            (store / OUTDATED).unlink(missing_ok=True)
    removed = {name: [_REMOVED] for name in schedule.absent.recordings}
    for name, problems in (removed | plan.excluded).items():
        write_json(project.status(name), {"usable": name in plan.unfinished, "problems": problems})
    note_provisional(plan, jobs, schedule.pending)
