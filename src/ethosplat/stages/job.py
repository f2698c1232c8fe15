"""One job: a stage, for one chunk, recording, rig or cohort of a plan."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ethosplat.project.config import Config
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan, Recording
from ethosplat.stages.stage import CHUNK, COHORT, RIG, SKIN, Stage
from ethosplat.stages.table import SEAL, STAGES
from ethosplat.store.arrays import Store
from ethosplat.store.schema import GROUP_STORES

if TYPE_CHECKING:
    import torch

_FILLED_BY = {stage.store: stage.name for stage in STAGES.values() if stage.store}


@dataclass(frozen=True)
class Job:
    """Jobs are equal if their names are, such as ``masks/day1/0``, ``teach/box`` or ``train``."""

    plan: Plan = field(compare=False, repr=False)
    name: str
    threads: int = field(default=1, compare=False, repr=False)
    device_name: str = field(default="cpu", compare=False, repr=False)

    @cached_property
    def stage(self) -> Stage:
        """Its row of the table."""
        name = self.name.partition("/")[0]
        return SEAL if name == SEAL.name else STAGES[name]

    @property
    def scope(self) -> list[str]:
        """The values of the stage's `per`."""
        return self.name.split("/")[1:]

    @property
    def project(self) -> Project:
        """Where its files lie."""
        return self.plan.project

    @property
    def config(self) -> Config:
        """The project's settings."""
        return self.plan.config

    @property
    def model(self) -> str:
        """The model's name."""
        return self.config.model.name

    @property
    def recording(self) -> Recording:
        """The recording that it works on."""
        return self.plan.recordings[self.scope[0]]

    @property
    def members(self) -> list[Recording]:
        """Its recording's group in order of their names, or that recording alone."""
        # A plan of results that have left the sheet may hold only a part of a group.
        return [self.plan.recordings[n] for n in self.recording.filmed if n in self.plan.recordings]

    @property
    def recordings(self) -> list[str]:
        """The recordings that it works on or for."""
        if self.stage.per == RIG:
            return [name for name, own in self.plan.recordings.items() if own.rig == self.rig]
        return self.scope[:1] or list(self.stage.among(self.plan))

    @property
    def rig(self) -> str:
        """Its rig, or its recording's."""
        return self.scope[0] if self.stage.per == RIG else self.recording.rig

    @property
    def calibration(self) -> str:
        """The digest of that rig's cameras."""
        return self.plan.recordings[self.recordings[0]].calibration

    @property
    def chunk(self) -> int:
        """The number of its chunk."""
        return int(self.scope[1])

    @property
    def steps(self) -> range:
        """The steps of its chunk."""
        return self.recording.chunk(self.chunk)

    @cached_property
    def device(self) -> torch.device:
        """Where it computes."""
        from ethosplat.compute import pick_device

        return pick_device(self.device_name)

    @property
    def writes(self) -> list[Path]:
        """Its files and folders. A chunk's shards are known only from its record."""
        return self.stage.writes(self)

    @property
    def stores(self) -> list[Path]:
        """The stores that it finishes."""
        folders = [self.writes[0].parent] if self.stage.seals else self.writes
        return [folder for folder in folders if folder.suffix == ".zarr"]

    @cached_property
    def reads(self) -> dict[str, list[Job]]:
        """The jobs whose results it uses, by stage."""
        names = (_FILLED_BY[self.scope[1]],) if self.stage.seals else self.stage.reads
        posture = "embed" if self.config.behavior.features == "embedding" else "morphology"
        stages = (posture if name == "posture" else name for name in names)
        found = {name: self.related(name) for name in stages}
        return {name: jobs for name, jobs in found.items() if jobs or not STAGES[name].for_groups}

    @property
    def waits_for(self) -> list[Job]:
        """The jobs that it reads, with the seal of a store in place of its chunks."""
        read = (job for jobs in self.reads.values() for job in jobs)
        return list(dict.fromkeys(j if self.stage.seals else j.seal or j for j in read))

    @property
    def chunks(self) -> list[Job]:
        """The jobs whose store it seals."""
        return [job for jobs in self.reads.values() for job in jobs if self.stage.seals]

    @property
    def seal(self) -> Job | None:
        """The job that seals its store, if it is a chunk."""
        store = self.stage.store
        return Job(self.plan, f"{SEAL.name}/{self.scope[0]}/{store}") if store else None

    def related(self, stage: str) -> list[Job]:
        """Return the plan's jobs of a stage that share its chunk, its recording or its rig."""
        other = STAGES[stage]
        if self.stage.per == other.per == CHUNK:
            own = Job(self.plan, "/".join([stage, *self.scope]))
            jobs = [own.in_charge] if self.recording.members or not other.for_groups else []
        else:
            jobs = jobs_of(self.plan, other, self.recordings)
        if stage in self.stage.partners:
            return [job.under(name) for name in self.recording.filmed for job in jobs]
        return jobs

    def under(self, recording: str) -> Job:
        """Return the same job of another member of its group."""
        return Job(self.plan, "/".join([self.stage.name, recording, *self.scope[1:]]))

    @property
    def in_charge(self) -> Job:
        """Itself, or the job that does its work for the whole group."""
        return self.under(self.recording.first_member) if self.stage.shared else self

    def files(self, *names: str) -> list[Path]:
        """Locate files in its recording's folder."""
        return [self.project.folder(self.scope[0]) / name for name in names]

    def file(self, name: str) -> Path:
        """Locate one."""
        return self.files(name)[0]

    def open(self, store: str) -> Store:
        """Open a finished store of its recording, or of that one's group."""
        name = self.recording.first_member if store in GROUP_STORES else self.scope[0]
        return Store(self.project.store(name, store))

    def file_of(self, stage: str) -> Path:
        """Return the first file of the one job of a stage that it reads, such as a network."""
        (job,) = self.reads[stage]
        return job.writes[0]

    @property
    def copies(self) -> bool:
        """Whether it only copies a member's result from its group's."""
        return self.stage.copies and bool(self.recording.members)

    @property
    def lacks_video(self) -> bool:
        """Whether it needs frames, and all that it could take them from are archived."""
        decodes = self.stage.needs_video and not self.copies
        return decodes and all(self.plan.recordings[n].archived for n in self.recordings)

    @property
    def attributes(self) -> dict[str, Any]:
        """What every store of its recording says about its origin."""
        recording = self.recording
        return {
            "recording": recording.name,
            "rig": recording.rig,
            "cameras": recording.input_cameras,
            "fps": recording.fps,
            "model": self.model,
        }

    def provenance(self, part: str, recordings: list[Recording]) -> dict[str, Any]:
        """Describe how a part of the model (a config section's name) is being trained."""
        blocks = {
            name: own.training_steps(self.config.model.train_share)
            for own in recordings
            # A segmenter learns from every animal in the videos.
            for name in (own.filmed if part == "masks" else [own.name])
        }
        return {
            "settings": self.config.frozen_settings(part),
            "trained_on": {name: [block.start, block.stop] for name, block in blocks.items()},
        }


def jobs_of(plan: Plan, stage: Stage, recordings: Iterable[str]) -> list[Job]:
    """Return the jobs of a stage that the plan wants for some recordings."""
    if not stage.enabled(plan.config) or stage.name in plan.skipped:
        return []
    if stage.per == COHORT:
        return [Job(plan, stage.name)]
    chosen = [name for name in recordings if stage.only(plan, name)]
    chosen = [name for name in chosen if not stage.for_groups or plan.recordings[name].members]
    return list(dict.fromkeys(job.in_charge for job in possible_jobs(plan, stage, chosen)))


def possible_jobs(plan: Plan, stage: Stage, recordings: list[str]) -> list[Job]:
    """Return the jobs that a stage would have for some recordings."""
    scopes = recordings
    if stage.per == RIG:
        scopes = [plan.recordings[name].rig for name in recordings]
    elif stage.per == SKIN:
        scopes = ["/".join(plan.skins[name]) for name in recordings]
    elif stage.per == CHUNK:
        scopes = [f"{n}/{k}" for n in recordings for k in range(plan.recordings[n].chunk_count)]
    return [Job(plan, f"{stage.name}/{scope}") for scope in dict.fromkeys(scopes)]


def with_seals(jobs: list[Job]) -> list[Job]:
    """Follow one stage's jobs by those that seal their stores."""
    return jobs + list(dict.fromkeys(job.seal for job in jobs if job.seal))


def all_jobs(plan: Plan) -> list[Job]:
    """Return all that the plan wants, each job after those that it waits for."""
    return [job for s in STAGES.values() for job in with_seals(jobs_of(plan, s, plan.recordings))]
