"""One recording as the input check found it: its videos, its steps and its group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from ethosplat.errors import InputError
from ethosplat.project.footage import Footage, step_count
from ethosplat.project.paths import Project
from ethosplat.project.prompts import Click, Fix
from ethosplat.rig.camera import Camera
from ethosplat.store.arrays import Store, body_store
from ethosplat.store.files import digest, read_json
from ethosplat.store.schema import GROUP_STORES
from ethosplat.store.slots import SlotStore
from ethosplat.wording import suggest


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
    ignored: list[str] = []
    """The cameras that its row leaves out."""
    start: int
    stop: int
    fps: float
    """The sheet's rate, or else the video's mean rate."""
    fps_from_sheet: bool
    nominal_fps: float | None = None
    """A rate near `fps` that stands for it: the videos' own, or the one its masks were made at."""
    offsets_from_sheet: bool | None = None
    chunk_steps: int
    fixes: list[Fix] = []
    """In a group, those of all its members."""
    together: str = ""
    """The group that it was filmed in, if any."""
    members: list[str] = []
    """That group's recordings, with itself, in order of their names. The first holds its stores."""
    clicks: list[Click] = []
    """The pixels that say which of a group's animals it is."""
    notes: list[str] = []
    """What the check found that is worth knowing, and is no problem."""
    archived: bool = False
    """Whether its videos are gone, so that it is known only from its finished results."""
    keypoint_files: tuple[str, dict[str, list[str]]] | None = None
    """The sheet's `keypoints`, and the digests of its files, which may be archived too."""
    known_as: dict[str, str] = {}
    """The `identity` that files keep, if results were made from them before they had digests."""
    project: Project = Field(exclude=True)

    def frames_key(self, cameras: Sequence[str]) -> str:
        """Sum up all that some cameras' masks depend on, wherever their files lie."""
        shown = [
            (self.identity(kind, name), own[name].runs, own[name].bits)
            for kind, own in (("videos", self.videos), ("masks", self.masks))
            for name in cameras
            if name in own
        ]
        return digest(shown, self.start, self.stop, self.working_fps)

    def clock_key(self) -> str:
        """Sum up when each step was, and where it lies in each camera's video."""
        timed = [
            (self.identity("videos", name), self.identity("videos", name, logs=True), video.runs)
            for name, video in sorted(self.videos.items())
        ]
        rates = self.fps, self.fps_from_sheet, self.nominal_fps
        return digest(timed, self.input_cameras, self.stop, rates)

    def identity(self, kind: str, camera: str, logs: bool = False) -> str:
        """Name what one camera's ``videos`` or ``masks`` hold, or else its timestamps."""
        own = getattr(self, kind)[camera].identity(kind, camera, logs)
        return self.known_as.get(own, own)

    @classmethod
    def load(cls, project: Project, name: str, camera: str | None = None) -> Recording:
        """Read a recording as it last passed the check, and require that it has the camera."""
        if not (file := project.manifest(name)).exists():
            known = [other.parent.name for other in project.results.glob(f"*/{file.name}")]
            advice = suggest(name, known) if known else "Run `ethosplat run` first."
            raise InputError(f"{project.results} holds no recording `{name}`. {advice}")
        try:
            recording = cls.model_validate(read_json(file) | {"project": project})
        except (ValueError, TypeError):
            raise InputError(f"{file} is damaged. `ethosplat run` writes it again.") from None
        if camera is not None and camera not in recording.videos:
            raise InputError(
                f"{name} has no camera `{camera}`. {suggest(camera, recording.videos)}"
            )
        return recording

    @property
    def filmed(self) -> list[str]:
        """The recordings of all the animals in its videos: its group's, or itself alone."""
        return self.members or [self.name]

    @property
    def first_member(self) -> str:
        """The recording that holds what its group shares. One that is alone is its own."""
        return self.filmed[0]

    @property
    def steps(self) -> range:
        """The steps to process."""
        return range(self.start, self.stop)

    @property
    def length(self) -> int:
        """How many steps the videos hold."""
        return step_count([video.last_step for video in self.videos.values()])

    @property
    def timed_by_logs(self) -> bool:
        """Whether files of timestamps give its rate and the times of its steps."""
        return not self.fps_from_sheet and any(video.logs for video in self.videos.values())

    @property
    def working_fps(self) -> float:
        """The rate by which masks and poses turn seconds into steps."""
        return self.nominal_fps or self.fps

    @property
    def rig_label(self) -> str:
        """Its rig, and any cameras that it lacks, since other blind spots give other shapes."""
        return f"{self.rig} without {', '.join(self.ignored)}" if self.ignored else self.rig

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

    def cameras_filming(self, steps: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return how many input cameras have a frame at each step."""
        return (self.frames_at(steps) >= 0).sum(1)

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

    def open(self, store: str) -> Store:
        """Open one of its finished stores, such as ``track``."""
        return Store(self.store(store))

    def store(self, name: str) -> Path:
        """Locate one of its stores, or of its group's."""
        if name == "body":
            return body_store(self.project.folder(self.name))
        return self.project.store(self.first_member if name in GROUP_STORES else self.name, name)

    def own_slots(self, whole: Store) -> SlotStore:
        """Return a member's own rows of a store that holds some steps of its group's slots."""
        identities = self.open("identities")
        rows = identities.rows(range(whole.steps[0], whole.steps[-1] + 1))
        slots = identities.read("member_slot", rows)
        return SlotStore(whole, slots[:, self.members.index(self.name)])

    def cameras(self, names: list[str] | None = None) -> list[Camera]:
        """Load calibrated cameras (by default the input cameras), with their videos' sizes."""
        stored = read_json(self.project.rig_file(self.rig, "cameras.json"))
        return [
            replace(Camera.from_dict(stored[name]), size=self.videos[name].size)
            for name in (self.input_cameras if names is None else names)
        ]
