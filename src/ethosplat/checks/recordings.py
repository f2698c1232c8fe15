"""The check of one recording against its rig."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.checks.footage import Survey, size_text, stamp, survey
from ethosplat.checks.rigs import MIN_CAMERAS
from ethosplat.checks.sizes import size_problems
from ethosplat.checks.synchrony import synchronize
from ethosplat.errors import InputError
from ethosplat.io.labels import Labels, labels_and_notes
from ethosplat.io.table import Row
from ethosplat.project.config import RigConfig
from ethosplat.project.fixes import fixes_of
from ethosplat.project.keypoint_files import match, open_sources
from ethosplat.project.paths import Project
from ethosplat.project.plan import Footage, Recording
from ethosplat.project.sheet import Entry
from ethosplat.project.timing import label_clock
from ethosplat.rig.camera import Camera
from ethosplat.rig.patterns import CAMERA
from ethosplat.video.stills import is_series, members
from ethosplat.wording import listed, suggest


class Context(NamedTuple):
    """A recording's project and rig. With no sound rig, its files are still checked."""

    project: Project
    rig: RigConfig | None
    cameras: dict[str, Camera] | None
    calibration: str


def check_recording(
    context: Context, entry: Entry, fixes: list[Row], import_masks: bool, chunk_steps: int
) -> tuple[Recording | None, list[str]]:
    """Return the recording if it is usable, and its problems."""
    project, rig, cameras, calibration = context
    problems = list(entry.problems)
    ignore = rig.ignore if rig else []
    videos = masks = Survey()
    if CAMERA in entry.videos:
        logged = bool(entry.timestamps) and not entry.fps
        videos = survey(project, entry.videos, cameras, ignore, entry.fps, logged)
    problems += videos.problems
    if rig and cameras:
        problems += _camera_problems(project, videos, rig, cameras)
    if import_masks and not entry.masks:
        problems.append("`masks.method` is import, but the sheet gives no `masks`. Add their path.")
    elif import_masks and CAMERA in entry.masks:
        masks = survey(project, entry.masks, cameras, ignore, timed_elsewhere=True)
        problems += [f"`masks`: {problem}" for problem in masks.problems]
        problems += _mask_problems(project, masks.footage, videos.footage)
    timeline = synchronize(project, entry, videos, problems)
    labels, notes = None, list[str]()
    try:
        if entry.labels:
            labels, notes = labels_and_notes(project / entry.labels, entry.label_filter)
    except InputError as error:
        problems += str(error).splitlines()
    try:
        inputs = [name for name in cameras or videos.footage if not (rig and name in rig.holdout)]
        keypoints = open_sources(project, entry.keypoints, inputs) if entry.keypoints else None
    except InputError as error:
        problems += str(error).splitlines()
    if problems or not (rig and cameras and timeline):
        return None, problems
    recording = Recording(
        name=entry.name,
        rig=entry.rig,
        calibration=calibration,
        videos=timeline.footage,
        masks=masks.footage,
        holdout=sorted(set(rig.holdout)),
        start=entry.start,
        stop=entry.stop or timeline.length,
        fps=timeline.fps,
        fps_from_sheet=entry.fps is not None,
        chunk_steps=chunk_steps,
        notes=timeline.notes + notes,
        project=project,
    )
    earlier = Recording.load(project, entry.name) if project.manifest(entry.name).exists() else None
    if earlier:
        recording.videos = _as_listed(project, recording.videos, earlier.videos)
        recording.masks = _as_listed(project, recording.masks, earlier.masks)
    recording.fixes, problems = fixes_of(recording, fixes, timeline.length)
    if (camera := entry.scored_camera) and camera not in recording.videos:
        advice = suggest(camera, recording.videos)
        return None, [*problems, f"The sheet's `scored_camera` is {camera!r}. {advice}"]
    if entry.labels and labels:
        whole = recording.model_copy(update={"stop": timeline.length})
        problems += _label_problems(project / entry.labels, labels, camera, whole)
    if keypoints:
        try:
            match(keypoints, recording, camera)
        except InputError as error:
            problems.append(str(error))
    return None if problems else recording, problems


def _as_listed(
    project: Project, videos: dict[str, Footage], earlier: dict[str, Footage]
) -> dict[str, Footage]:
    """Where the manifest lists unchanged stills one by one, keep that, and so the results."""
    kept = {}
    for name, video in videos.items():
        if name in earlier and is_series(video.files[0]) and not is_series(earlier[name].files[0]):
            files = [p.with_name(f.name) for p in video.files for f in members(project / p)]
            stamps = [stamp([project / file]) for file in files] + video.stamps[len(video.files) :]
            if (files, stamps) == (earlier[name].files, earlier[name].stamps):
                listing = {"files": files, "frames": [1] * len(files), "stamps": stamps}
                kept[name] = video.model_copy(update=listing)
    return videos | kept


def _camera_problems(
    project: Project, videos: Survey, rig: RigConfig, cameras: dict[str, Camera]
) -> list[str]:
    source = project / rig.calibration
    problems = [
        f"{file} is from a camera {name}, which {source} lacks (the rig has {listed(cameras)}). "
        "Join it to its calibration name in the rig's `cameras`, or add it to the rig's `ignore`."
        for name, file in videos.unknown.items()
    ]
    problems += size_problems(project, videos.footage, rig, cameras)
    usable = [name for name in videos.footage if name not in rig.holdout]
    if 0 < len(usable) < MIN_CAMERAS:
        problems.append(
            f"Only {listed(usable)} can be used, and at least three cameras are needed."
        )
    return problems


def _mask_problems(
    project: Project, masks: dict[str, Footage], videos: dict[str, Footage]
) -> list[str]:
    problems = []
    for name in sorted(masks.keys() & videos.keys()):
        mask, video = masks[name], videos[name]
        have, want = (f"{sum(f.frames)} frames of {size_text(f.size)}" for f in (mask, video))
        if both := set(mask.files) & set(video.files):
            problems.append(
                f"{name}: {project / min(both)} matches both `videos` and `masks`. Narrow them."
            )
        elif have != want:
            problems.append(
                f"{name}: {project / mask.files[0]} has {have}, but the video has {want}. "
                "Export a mask for every frame, at the video's size."
            )
    return problems


def _label_problems(path: Path, labels: Labels, camera: str, recording: Recording) -> list[str]:
    names = [camera] if camera else recording.all_cameras
    clocks = np.array([label_clock(recording, name, labels) for name in names])
    step = np.ptp(clocks[0]) / max(recording.stop - 1, 1)
    shifted = any(video.runs for video in recording.videos.values())
    if shifted and np.ptp(clocks, axis=0).max() > 0.6 * step:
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
