"""What the input check found, which is all that later jobs know of the project."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from pydantic import BaseModel, Field

from ethosplat.errors import InputError
from ethosplat.project.config import Config
from ethosplat.project.neural import SignalFiles
from ethosplat.project.paths import Project
from ethosplat.project.recording import Recording
from ethosplat.project.zones import Zone
from ethosplat.store.files import read_json


class Annotations(BaseModel):
    """What the sheet says of a recording, apart from what its reconstruction depends on."""

    animal: str
    anonymous: bool = False
    """Whether the sheet names no animal, so that the recording's name stands in for it."""
    rig: str = ""
    together: str = ""
    """The group that it was filmed in, if any, in one spelling."""
    labels: Path | None = None
    label_filter: str = ""
    """Which of the label file's videos, subjects or scorers is meant."""
    keypoints: str | None = None
    """One 3D file, or a pattern with ``{camera}`` for 2D ones."""
    scored_camera: str | None = None
    label_fps: float | None = None
    """The sheet's rate, which says what the labels' seconds mean."""
    metadata: dict[str, str] = {}
    scored: list[tuple[float, float, str, str]] = []
    """The viewer's bouts as the check found them, so that scoring may go on during a run. Each
    has a start and a stop in the seconds of the results, a behavior and an origin."""

    @property
    def labeled(self) -> bool:
        """Whether it has a label file, or was scored in the viewer."""
        return bool(self.labels or self.scored)


class Plan(BaseModel):
    """The config and the recordings, after the check."""

    config: Config
    recordings: dict[str, Recording]
    annotations: dict[str, Annotations]
    excluded: dict[str, list[str]] = {}
    """The problems of each recording that failed the check."""
    skinless: dict[str, list[str]] = {}
    """The problems of each recording whose skin failed. It takes part in all else."""
    signals: dict[str, SignalFiles] = {}
    """The neural signals that passed the check, by recording."""
    unusable_signals: dict[str, list[str]] = {}
    """The problems of the others. Their recordings take part in all else."""
    unfinished: list[str] = []
    """The excluded recordings that may not be at fault, as when their jobs were killed."""
    skipped: dict[str, str] = {}
    """What the report lacks, and why, for each optional job that did not finish."""
    behavior_keys: list[str] = []
    """The behavior settings that the config gives itself."""
    label_digests: dict[str, str] = {}
    """What each recording's labels say, the viewer's included, also of excluded recordings."""
    motif_names: dict[str, dict[int, str]] = {}
    """The user's names for motifs, by motif set and number."""
    own_measures: dict[str, dict[str, float]] = {}
    """The user's own measures, by recording and name."""
    zones: list[Zone] = []
    keypoint_digests: dict[str, str] = {}
    """What each recording's keypoint files hold."""
    undetected: list[str] = []
    """The archived recordings in which keypoints can no longer be detected."""
    classifier: str = ""
    """The digest that names the behavior model, which may be yet to fit."""
    skins: dict[str, tuple[str, str]] = {}
    """The recording that teaches each one's skin, and the digest that names it."""
    project: Project = Field(exclude=True)

    @classmethod
    def load(cls, project: Project, file: Path | None = None) -> Plan:
        """Read the plan that the last run wrote."""
        stored, here = read_json(file or project.plan), {"project": project}
        recordings = {name: own | here for name, own in stored["recordings"].items()}
        return cls.model_validate(stored | here | {"recordings": recordings})

    @classmethod
    def of_last_run(cls, folder: str | PathLike[str]) -> Plan:
        """Read the plan of a project's folder, or say that nothing has run there."""
        if not (project := Project(Path(folder))).plan.exists():
            raise InputError(
                f"{project.results} holds no results. Run `ethosplat run` first, or give the "
                "project's folder (with -d, in a command)."
            )
        return cls.load(project)

    def spans(self, names: Iterable[str]) -> dict[str, list[int]]:
        """Return the start and stop of some recordings."""
        return {name: [self.recordings[name].start, self.recordings[name].stop] for name in names}

    def label_files(self, name: str) -> list[Path]:
        """Return the files that hold a recording's labels, from the project's folder."""
        notes, scored = self.annotations[name], self.project.scored(name)
        own = [notes.labels, scored.relative_to(self.project.root) if notes.scored else None]
        return [file for file in own if file]

    def has_keypoints(self, name: str) -> bool:
        """Tell whether a recording gets keypoints, imported or detected."""
        detected = self.config.keypoints.detect and name not in self.undetected
        return bool(self.annotations[name].keypoints or detected)

    def problems(self) -> list[str]:
        """Return a line for each problem of each recording that is excluded or lacks a part."""
        skinless = {
            name: [f"It has no skin. {p}" for p in own] for name, own in self.skinless.items()
        }
        return problem_lines(self.excluded) + problem_lines(skinless) + self.signal_problems()

    def signal_problems(self) -> list[str]:
        """Return a line for each problem of neural signals."""
        found = self.unusable_signals.items()
        return problem_lines(
            {n: [f"It has no neural results. {p}" for p in own] for n, own in found}
        )

    def training_recordings(
        self, rig: str | None = None, with_frames: bool = False
    ) -> list[Recording]:
        """Return the recordings that a new model learns from, of one rig or of all.

        With ``with_frames``, archived ones are passed over, unless there are no others, and one
        member stands for its group, since they have the same frames.
        """
        pool = [r for r in self.recordings.values() if rig in (None, r.rig)]
        chosen = [r for r in pool if r.name in self.config.model.recordings] or pool
        if not with_frames:
            return chosen
        filmings: dict[str, Recording] = {}
        for recording in [r for r in chosen if not r.archived] or chosen:
            filmings.setdefault(recording.first_member, recording)
        return list(filmings.values())


def problem_lines(problems: Mapping[str, list[str]]) -> list[str]:
    """Put each recording's name before its problems."""
    return [f"Recording {name}: {line}" for name, found in problems.items() for line in found]
