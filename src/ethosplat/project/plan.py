"""What the input check found, which is all that later jobs know of the project."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, SerializerFunctionWrapHandler, model_serializer

from ethosplat.errors import InputError
from ethosplat.project.config import Config
from ethosplat.project.paths import Project
from ethosplat.rig.camera import Camera
from ethosplat.store.chunks import Chunk
from ethosplat.store.files import digest, read_json
from ethosplat.wording import suggest


class Footage(BaseModel):
    """One camera's video in one recording."""

    files: list[Path]
    """Its pieces, in order. The stills of a folder are one, with ``*`` for their numbers."""
    frames: list[int]
    """The number of frames in each piece."""
    size: tuple[int, int]
    stamps: list[tuple[int, int]]
    """Each piece's size in bytes and modification time in nanoseconds."""
    timestamps: Path | None = None
    offset: int | None = None
    """How late it began, if the sheet or the timestamps say. `runs` already holds that."""
    runs: list[tuple[int, int, int]] | None = None
    """Each unbroken stretch's first step, first frame and length. None if frames are steps."""
    later_timestamps: list[Path] = []
    """The files that follow `timestamps`, if the log is in pieces too."""
    logged_as: str | None = None
    """What `timestamps` calls this camera, if it logs several."""
    bits: int | None = None
    """How many of 16 bits its deep pixels use, if not all."""

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Results are named by a digest of this, which a key that says nothing must not change."""
        rare = ("later_timestamps", "logged_as", "bits")
        return {key: value for key, value in dump(self).items() if value or key not in rare}

    def frames_at(self, steps: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the frame number of each step, or -1 where the camera has none."""
        runs = [(0, 0, sum(self.frames))] if self.runs is None else self.runs
        first, frame, count = np.array([(-1, 0, 0), *runs]).T
        run = np.searchsorted(first, steps, side="right") - 1
        within = np.asarray(steps, np.int64) - first[run]
        return np.where(within < count[run], frame[run] + within, -1)


class Fix(BaseModel):
    """A row of ``fixes.csv``."""

    camera: str | None
    """None for all cameras."""
    start: int
    stop: int
    prompt: tuple[float, ...] = ()
    """A click's two or a box's four pixel coordinates at ``start``. With none, it excludes."""


class Recording(BaseModel):
    """A recording that passed the check."""

    name: str
    rig: str
    calibration: str
    """The digest of the rig's cameras."""
    videos: dict[str, Footage]
    """By video name, held-out cameras too."""
    masks: dict[str, Footage] = {}
    """Imported mask videos, by video name."""
    holdout: list[str] = []
    start: int
    stop: int
    fps: float
    """The sheet's rate, or else the video's mean rate."""
    fps_from_sheet: bool
    chunk_steps: int
    fixes: list[Fix] = []
    notes: list[str] = []
    """What the check found that is worth knowing, and is no problem."""
    archived: bool = False
    """Whether its videos are gone, so that it is known only from its finished results."""
    project: Project = Field(default=Project(Path()), exclude=True)

    def frames_key(self, cameras: Sequence[str]) -> str:
        """Sum up what some cameras show at each step, wherever their files lie."""
        shown = [
            (own[n].stamps, own[n].runs)
            for own in (self.videos, self.masks)
            for n in cameras
            if n in own
        ]
        return digest(list(cameras), shown, self.start, self.stop, self.fps)

    def clock_key(self) -> str:
        """Sum up when each step was."""
        return digest(
            self.fps, self.fps_from_sheet, [str(v.timestamps) for v in self.videos.values()]
        )

    @classmethod
    def load(cls, project: Project, name: str, camera: str | None = None) -> Recording:
        """Read a recording as it last passed the check, and require that it has the camera."""
        if not (file := project.manifest(name)).exists():
            known = [other.parent.name for other in project.results.glob(f"*/{file.name}")]
            advice = suggest(name, known) if known else "Run `ethosplat run` first."
            raise InputError(f"{project.results} holds no recording `{name}`. {advice}")
        recording = cls.model_validate(read_json(file) | {"project": project})
        if camera is not None and camera not in recording.videos:
            raise InputError(
                f"{name} has no camera `{camera}`. {suggest(camera, recording.videos)}"
            )
        return recording

    @property
    def steps(self) -> range:
        """The steps to process."""
        return range(self.start, self.stop)

    @property
    def input_cameras(self) -> list[str]:
        """The cameras that the reconstruction may use, in the order of the stores."""
        return sorted(name for name in self.videos if name not in self.holdout)

    @property
    def all_cameras(self) -> list[str]:
        """The input cameras, and then the held-out ones."""
        return self.input_cameras + sorted(self.holdout)

    @property
    def chunk_count(self) -> int:
        """How many jobs share the recording."""
        return -(-len(self.steps) // self.chunk_steps)

    def chunk(self, index: int) -> range:
        """Return the steps of one job."""
        return self.steps[index * self.chunk_steps : (index + 1) * self.chunk_steps]

    def stored(self, store: str, index: int) -> Chunk:
        """Return one job's part of a store."""
        return Chunk(self.name, store, self.steps, self.chunk_steps, index)

    def frames_at(
        self, steps: Sequence[int] | np.ndarray, names: Sequence[str] | None = None
    ) -> np.ndarray:
        """Return (steps, cameras) frame numbers, with -1 for dropped and excluded frames."""
        steps, names = np.asarray(steps), self.input_cameras if names is None else names
        numbers = np.column_stack([self.videos[name].frames_at(steps) for name in names])
        for fix in self.fixes:
            if not fix.prompt:
                rows = (steps >= fix.start) & (steps < fix.stop)
                columns = np.array([fix.camera in (None, name) for name in names])
                numbers[np.ix_(rows, columns)] = -1
        return numbers

    def training_steps(self, share: float) -> range:
        """Return the leading block that a model may learn from."""
        return self.steps[: max(1, int(len(self.steps) * share))]

    def cameras(self, names: list[str] | None = None) -> list[Camera]:
        """Load calibrated cameras (by default the input cameras), with their videos' sizes."""
        stored = read_json(self.project.rig_file(self.rig, "cameras.json"))
        return [
            replace(Camera.from_dict(stored[name]), size=self.videos[name].size)
            for name in (self.input_cameras if names is None else names)
        ]


class Annotations(BaseModel):
    """What the sheet says of a recording, apart from what its reconstruction depends on."""

    animal: str
    anonymous: bool = False
    """Whether the sheet names no animal, so that the recording's name stands in for it."""
    rig: str = ""
    labels: Path | None = None
    label_filter: str = ""
    """Which of the label file's videos, subjects or scorers is meant."""
    keypoints: str | None = None
    """One 3D file, or a pattern with ``{camera}`` for 2D ones."""
    scored_camera: str | None = None
    label_fps: float | None = None
    """The sheet's rate, which says what the labels' seconds mean."""
    metadata: dict[str, str] = {}


class Plan(BaseModel):
    """The config and the recordings, after the check."""

    config: Config
    recordings: dict[str, Recording]
    annotations: dict[str, Annotations]
    excluded: dict[str, list[str]] = {}
    """The problems of each recording that failed the check."""
    skinless: dict[str, list[str]] = {}
    """The problems of each recording whose skin failed. It takes part in all else."""
    unfinished: list[str] = []
    """The excluded recordings that may not be at fault, as when their jobs were killed."""
    skipped: dict[str, str] = {}
    """What the report lacks, and why, for each optional job that did not finish."""
    behavior_keys: list[str] = []
    """The behavior settings that the config gives itself."""
    project: Project = Field(default=Project(Path()), exclude=True)

    @classmethod
    def load(cls, project: Project, file: Path | None = None) -> Plan:
        """Read the plan that the last run wrote."""
        stored, here = read_json(file or project.plan), {"project": project}
        recordings = {name: own | here for name, own in stored["recordings"].items()}
        return cls.model_validate(stored | here | {"recordings": recordings})

    def spans(self, names: Iterable[str]) -> dict[str, list[int]]:
        """Return the start and stop of some recordings."""
        return {name: [self.recordings[name].start, self.recordings[name].stop] for name in names}

    def has_keypoints(self, name: str) -> bool:
        """Tell whether a recording gets keypoints, imported or detected."""
        return bool(self.annotations[name].keypoints or self.config.keypoints.detect)

    def problems(self) -> list[str]:
        """Return a line for each problem of each recording that is excluded or has no skin."""
        skinless = {
            name: [f"It has no skin. {p}" for p in own] for name, own in self.skinless.items()
        }
        return problem_lines(self.excluded) + problem_lines(skinless)

    def training_recordings(self, rig: str | None = None) -> list[Recording]:
        """Return the recordings that a new model learns from, of one rig or of all."""
        pool = [r for r in self.recordings.values() if rig in (None, r.rig)]
        chosen = [r for r in pool if r.name in self.config.model.recordings]
        return chosen or pool


def problem_lines(problems: Mapping[str, list[str]]) -> list[str]:
    """Put each recording's name before its problems."""
    return [f"Recording {name}: {line}" for name, found in problems.items() for line in found]
