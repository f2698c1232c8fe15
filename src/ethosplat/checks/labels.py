"""The check of a recording's labels: those of its label file, and those scored in the viewer."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.labels import Labels, ScoredBout, labels_and_notes
from ethosplat.project.labeling import is_label_file, saved_bouts
from ethosplat.project.manifests import last_manifest
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.project.scored import StepClock
from ethosplat.project.sheet import Entry
from ethosplat.project.timing import label_clock
from ethosplat.rig.patterns import composed
from ethosplat.store.files import digest, named_like

_SAME_STEP = 0.6  # of a step, within which two cameras' clocks give a label the same step


class FoundLabels(NamedTuple):
    """A recording's labels. A check reads them once, since someone may be scoring meanwhile."""

    file: Path | None
    """The label file, if it has bouts of this recording."""
    labels: Labels
    scored: list[ScoredBout]
    notes: list[str]
    problems: list[str]


def find_labels(project: Project, entry: Entry, names: Collection[str]) -> FoundLabels:
    """Read the labels of one row of the sheet, whose recordings have the ``names``."""
    labels, scored, notes, problems = Labels([]), [], list[str](), []
    try:
        if entry.labels:
            labels, notes = labels_and_notes(
                project / entry.labels, entry.label_filter, entry.name, names
            )
    except InputError as error:
        problems += str(error).splitlines()
    if entry.labels and any(isinstance(bout, ScoredBout) for bout in labels.bouts):
        file, owner = project / entry.labels, composed(entry.labels.stem)
        in_place = file.resolve() == project.scored(owner).resolve()
        if in_place and owner != entry.name and owner in names:
            problems.append(
                f"{file} holds what was scored in {owner}, and does not count there while the "
                f"sheet names it. Copy it out of {file.parent}, and name the copy."
            )
    try:
        scored = saved_bouts(project, entry.name)
    except InputError as error:
        problems += str(error).splitlines()
    return FoundLabels(entry.labels if labels.bouts else None, labels, scored, notes, problems)


def label_digest(found: FoundLabels, entry: Entry) -> str | None:
    """Sum up what the labels say, if there are any that can be read."""
    if found.problems or not (found.file or found.scored):
        return None
    of_file = (*found.labels, entry.scored_camera or None, entry.fps) if found.file else ()
    every = [*found.labels.bouts, *found.scored]
    scored = [(*b, b.origin, b.anchor) for b in every if isinstance(b, ScoredBout)]
    return digest(*of_file, *scored)


def place_problems(project: Project, entries: list[Entry]) -> list[str]:
    """Stop a run that would delete a label file along with the old report."""
    pages = project.pages.resolve()
    files = dict.fromkeys(project / entry.labels for entry in entries if entry.labels)
    return [
        f"{file} is named as a label file, but every run replaces that folder. Move the file to "
        f"{project.sheet.parent}, and change the sheet's `labels`."
        for file in files
        if file.resolve().is_relative_to(pages)
    ]


def note_stray_files(
    project: Project, recordings: Iterable[Recording], names: Collection[str]
) -> None:
    """Tell recordings of scored bouts that seem to be theirs, under a name that the sheet lacks."""
    files = {composed(file.stem): file for file in named_like(project.scored("*"))}
    strays = {name: last_manifest(project, name) for name in files.keys() - names}
    for own in (recording for recording in recordings if recording.name not in files):
        for name, earlier in sorted(strays.items()):
            alike = name.casefold() == own.name.casefold()
            same_videos = earlier and _files(earlier) == _files(own)
            if (alike or same_videos) and not is_label_file(project, files[name]):
                own.notes.append(
                    f"{files[name]} is not used, since the sheet has no `{name}`. If those bouts "
                    f"are this recording's, rename the file to {own.name}.csv."
                )


def label_problems(found: FoundLabels, camera: str, recording: Recording) -> list[str]:
    """Find labels that cannot be laid over the recording. ``camera`` is the scored one."""
    project, problems = recording.project, []
    clips = [bout for bout in found.labels.bouts if isinstance(bout, ScoredBout)]
    if found.file and not clips:
        problems = _file_problems(project / found.file, found.labels, camera, recording)
    for file, bouts in (
        (found.file and project / found.file, clips),
        (project.scored(recording.name), found.scored),
    ):
        if file and bouts:
            clock = StepClock(recording)
            clock.require_within(file, map(clock.placed, bouts))
    return problems


def _files(recording: Recording) -> set[Path]:
    return {file for video in recording.videos.values() for file in video.files}


def _file_problems(path: Path, labels: Labels, camera: str, recording: Recording) -> list[str]:
    names = [camera] if camera else recording.all_cameras
    clocks = np.array([label_clock(recording, name, labels, whole=True) for name in names])
    step = np.ptp(clocks[0]) / max(recording.length - 1, 1)
    shifted = any(video.runs for video in recording.videos.values())
    if shifted and np.ptp(clocks, axis=0).max() > _SAME_STEP * step:
        return [
            f"{path} means other steps in each camera's video, since they are not frame for frame "
            "alike. Name the one that was scored in the sheet's `scored_camera`."
        ]
    last, end = labels.bouts[-1], clocks[0, -1] + step
    # A point event may mark the very end.
    if end > 0 and last.start >= end + step * (last.start == last.stop):
        unit, advice = ("frames", "") if labels.in_frames else ("s", " Give times in seconds.")
        return [
            f"{path} has a bout that starts at {last.start:g} {unit}, but the video lasts "
            f"{end:.6g} {unit}.{advice} Check that it is this recording's, and the sheet's `fps`."
        ]
    return []
