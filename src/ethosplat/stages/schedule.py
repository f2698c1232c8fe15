"""What a run will do: the checked plan, reconciled with the results. Nothing here writes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ethosplat.checks.findings import Findings
from ethosplat.project.keypoint_files import keypoint_source
from ethosplat.project.manifests import last_manifest
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Plan
from ethosplat.project.skins import choose_skins
from ethosplat.stages import failures
from ethosplat.stages.checking import check_inputs
from ethosplat.stages.classifier import choose_classifier
from ethosplat.stages.estimate import relative_sizes, seconds_of
from ethosplat.stages.job import Job
from ethosplat.stages.reconcile import FORCED, REMOVE, Task, judge, reconcile
from ethosplat.stages.records import Records
from ethosplat.stages.released import adopt_released
from ethosplat.store.files import read_json
from ethosplat.store.weights import load_info


@dataclass
class Schedule:
    """A plan, the recordings that have only results, and all that is not current."""

    plan: Plan
    absent: Plan
    records: Records
    tasks: dict[Job, Task]

    @classmethod
    def of(cls, plan: Plan, forced: Collection[str] = (), forecast: bool = False) -> Schedule:
        """Choose the plan's classifier and skins, and reconcile it.

        A ``forecast`` leaves it to the run to read an earlier release's results through.
        """
        folders = sorted(file.parent.name for file in plan.project.results.glob("*/recording.json"))
        found = ((name, last_manifest(plan.project, name)) for name in folders)
        # A folder that the user has copied under another name is none of ours.
        stored = {name: own for name, own in found if own and own.name == name}
        records = Records(forecast)
        adopt_released(plan, records, stored.values())
        plan = plan.model_copy(update={"undetected": []})
        plan.undetected = [name for name in plan.recordings if _cannot_detect(plan, name, records)]
        plan.classifier, plan.skins = choose_classifier(plan, records), choose_skins(plan)
        others = {name: own for name, own in stored.items() if name not in plan.recordings}
        notes = {name: Annotations(animal=name) for name in others} | plan.annotations
        absent = plan.model_copy(update={"recordings": others, "annotations": notes})
        return cls(plan, absent, records, reconcile(plan, records, forced, absent))

    @classmethod
    def foreseen(cls, plan: Plan, forced: Collection[str] = (), forecast: bool = False) -> Schedule:
        """Like `of`, but without the recordings that are known to fail the screen."""
        first = cls.of(plan, forced, forecast)
        screens = {name: Job(plan, f"screen/{name}").in_charge for name in plan.recordings}
        known = [name for name, job in screens.items() if job not in first.tasks]
        admitted = screened(plan, known)
        changed = admitted.recordings and admitted.excluded != plan.excluded
        return cls.of(admitted, forced, forecast) if changed else first

    @property
    def pending(self) -> dict[Job, Task]:
        """The jobs to run."""
        return {job: task for job, task in self.tasks.items() if task.action != REMOVE}

    def for_snakemake(self, device: str) -> dict[str, Any]:
        """Return all that the job graph is built from."""
        plan, pending = self.plan, self.pending
        # A group's members take one turn, since they share their temporary data.
        filmings = dict.fromkeys(own.first_member for own in plan.recordings.values())
        ranks = {name: rank for rank, name in enumerate(filmings)}
        basis = plan.project.basis(plan.config.model.name)
        after = {job: [other for other in job.waits_for if other in pending] for job in pending}
        seconds = {job: seconds_of(job) for job in pending}
        ahead = dict(seconds)  # The longest chain of work that begins with each job.
        for job in reversed(pending):
            for other in after[job]:
                ahead[other] = max(ahead[other], seconds[other] + ahead[job])
        return {
            "device": device,
            "posture": plan.config.behavior.features,
            "incomplete": bool(plan.problems() or plan.skipped),
            "counts": Counter(job.stage.name for job in pending if not job.copies),
            "renders": basis.exists() and "view_size" in load_info(basis),  # An older one does.
            "excluded": plan.excluded,
            "recordings": {
                name: {
                    "rig": own.rig,
                    "rank": ranks[own.first_member],
                    "in_group": bool(own.members),
                    "sizes": relative_sizes(plan, own),
                }
                for name, own in plan.recordings.items()
            },
            "jobs": {
                job.name: {
                    "after": [other.name for other in after[job]],
                    "writes": [str(path.relative_to(plan.project.root)) for path in job.writes],
                    "forced": task.reason == FORCED,
                    "seconds": seconds[job],
                    "ahead": ahead[job],
                }
                for job, task in pending.items()
            },
        }


def examine(project: Project, overrides: Mapping[str, Any], write: bool = True) -> Findings:
    """Check a project, less what this command's failed jobs have cost."""
    blamed, skinless, noted, skipped = (
        failures.read_failures(project, outcome)
        for outcome in (failures.EXCLUDED, failures.SKINLESS, failures.UNFINISHED, failures.SKIPPED)
    )
    settings = failures.settings_without(skipped, overrides)
    findings = check_inputs(project, settings, noted | blamed, write)
    unfinished = failures.unfinished_among(findings.excluded, noted, findings.bystanders)
    findings.excluded |= unfinished
    if plan := findings.plan:
        plan.excluded, plan.skinless, plan.unfinished = findings.excluded, skinless, [*unfinished]
        plan.skipped = {s: f"{failures.OPTIONAL[s][0]} {why[0]}" for s, why in skipped.items()}
        plan.unusable_signals |= failures.read_failures(project, failures.NO_NEURAL)
        plan.signals = {n: own for n, own in plan.signals.items() if n not in plan.unusable_signals}
        for name, notes in plan.annotations.items():
            if notes.keypoints and name in plan.recordings:
                plan.keypoint_digests[name] = keypoint_source(plan.recordings[name], notes)
    return findings


def screened(plan: Plan, names: Iterable[str]) -> Plan:
    """Exclude those of some screened recordings in which the screen found a fault."""
    filmed = (name for name in names if not plan.recordings[name].archived)
    found = {name: read_json(plan.project.screening(name))["problems"] for name in filmed}
    excluded = plan.excluded | {name: problems for name, problems in found.items() if problems}
    recordings = {name: own for name, own in plan.recordings.items() if name not in excluded}
    return plan.model_copy(update={"recordings": recordings, "excluded": excluded})


def _cannot_detect(plan: Plan, name: str, records: Records) -> bool:
    """Damage to an archived recording's detections is not passed over: their job will name it."""
    chunks = Job(plan, f"keypoints/{name}").reads["detect"] * plan.recordings[name].archived
    return any(
        not records.get(j) or (judge(j, records, {}) and not records.damage(j)) for j in chunks
    )
