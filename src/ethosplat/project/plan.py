"""What the input check found, which is all that later jobs know of the project."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from ethosplat.project.config import Config
from ethosplat.rig.camera import Camera
from ethosplat.store import paths
from ethosplat.store.files import read_json


class Footage(BaseModel):
    """One camera's video in one recording."""

    files: list[Path]
    """Its pieces, in order."""
    frames: list[int]
    """The number of frames in each piece."""
    size: tuple[int, int]
    stamps: list[tuple[int, int]]
    """Each piece's size in bytes and modification time in nanoseconds."""


class Recording(BaseModel):
    """A recording that passed the check. A change to any field reprocesses it."""

    name: str
    rig: str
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

    @property
    def steps(self) -> range:
        """The frame numbers to process."""
        return range(self.start, self.stop)

    @property
    def input_cameras(self) -> list[str]:
        """The cameras that the reconstruction may use, in the order of the stores."""
        return sorted(name for name in self.videos if name not in self.holdout)

    @property
    def all_cameras(self) -> list[str]:
        """The input cameras, and then the held-out ones."""
        return self.input_cameras + sorted(self.holdout)

    def chunk(self, index: int, length: int) -> range:
        """Return the steps of one job."""
        return self.steps[index * length : (index + 1) * length]

    def chunk_count(self, length: int) -> int:
        """Return how many jobs share the recording."""
        return -(-len(self.steps) // length)

    def training_steps(self, share: float) -> range:
        """Return the leading block that a model may learn from."""
        return self.steps[: max(1, int(len(self.steps) * share))]

    def cameras(self, names: list[str] | None = None, project: Path = Path()) -> list[Camera]:
        """Load calibrated cameras (by default the input cameras), with their videos' sizes."""
        stored = read_json(project / paths.rig_file(self.rig, "cameras.json"))
        return [
            replace(Camera.from_dict(stored[name]), size=self.videos[name].size)
            for name in (self.input_cameras if names is None else names)
        ]


class Annotations(BaseModel):
    """What the sheet says of a recording, apart from what its reconstruction depends on."""

    animal: str
    labels: Path | None = None
    metadata: dict[str, str] = {}


class Plan(BaseModel):
    """The config and the recordings, after the check."""

    config: Config
    recordings: dict[str, Recording]
    annotations: dict[str, Annotations]
    excluded: dict[str, list[str]] = {}
    """The problems of each recording that failed the check."""

    @classmethod
    def load(cls, project: Path = Path()) -> Plan:
        """Read the plan that the last check wrote."""
        return cls.model_validate(read_json(project / paths.PLAN))

    def training_recordings(self, rig: str | None = None) -> list[Recording]:
        """Return the recordings that a new model learns from, of one rig or of all."""
        pool = [r for r in self.recordings.values() if rig in (None, r.rig)]
        chosen = [r for r in pool if r.name in self.config.model.recordings]
        return chosen or pool
