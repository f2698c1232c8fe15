"""The check of one recording against its rig."""

from __future__ import annotations

from pathlib import Path
from statistics import median

from ethosplat.errors import InputError
from ethosplat.project.config import RigConfig
from ethosplat.project.footage import Survey, size_text, survey
from ethosplat.project.labels import read_labels
from ethosplat.project.plan import Footage, Recording
from ethosplat.project.rigs import MIN_CAMERAS
from ethosplat.project.sheet import Entry
from ethosplat.project.wording import listed
from ethosplat.rig.camera import Camera
from ethosplat.rig.patterns import CAMERA


def check_recording(
    project: Path,
    entry: Entry,
    rig: RigConfig | None,
    cameras: dict[str, Camera] | None,
    import_masks: bool,
    earlier: Recording | None,
) -> tuple[Recording | None, list[str]]:
    """Return the recording if it is usable, and its problems.

    Without a sound ``rig`` and its ``cameras``, the files are still checked among themselves.
    ``earlier`` is what the last check found, and saves reading unchanged videos again.
    """
    problems = list(entry.problems)
    ignore = rig.ignore if rig else []
    videos = masks = Survey()
    if CAMERA in entry.videos:
        measured = {}
        if earlier and (entry.fps or not earlier.fps_from_sheet):
            measured = {name: (footage, earlier.fps) for name, footage in earlier.videos.items()}
        videos = survey(project, entry.videos, cameras, ignore, measured)
    problems += videos.problems
    if rig and cameras:
        problems += _camera_problems(project, videos, rig, cameras)
    if import_masks and not entry.masks:
        problems.append("`masks.method` is import, but the sheet gives no `masks`. Add their path.")
    elif import_masks and CAMERA in entry.masks:
        known = {name: (m, None) for name, m in earlier.masks.items()} if earlier else {}
        masks = survey(project, entry.masks, cameras, ignore, known)
        problems += [f"`masks`: {problem}" for problem in masks.problems]
        problems += _mask_problems(project, masks.footage, videos.footage)
    frames = _frame_count(project, entry, videos, problems)
    fps = entry.fps or _rate(project, entry, videos, problems)
    if entry.labels:
        problems += _label_problems(project / entry.labels, frames, fps)
    if problems or not (rig and cameras and frames and fps):
        return None, problems
    recording = Recording(
        name=entry.name,
        rig=entry.rig,
        videos=videos.footage,
        masks=masks.footage,
        holdout=sorted(set(rig.holdout)),
        start=entry.start,
        stop=entry.stop or frames,
        fps=fps,
        fps_from_sheet=entry.fps is not None,
    )
    return recording, []


def _camera_problems(
    project: Path, videos: Survey, rig: RigConfig, cameras: dict[str, Camera]
) -> list[str]:
    source = project / rig.calibration
    problems = [
        f"{file} is from a camera {name}, which {source} lacks (the rig has {listed(cameras)}). "
        "Join it to its calibration name in the rig's `cameras`, or add it to the rig's `ignore`."
        for name, file in videos.unknown.items()
    ]
    for name, footage in videos.footage.items():
        if (size := cameras[name].size) and size != footage.size:
            problems.append(
                f"{name}: {project / footage.files[0]} is {size_text(footage.size)}, but {source} "
                f"is for {size_text(size)}. Use the original video, or calibrate at its size."
            )
    usable = [name for name in videos.footage if name not in rig.holdout]
    if 0 < len(usable) < MIN_CAMERAS:
        problems.append(
            f"Only {listed(usable)} can be used, and at least three cameras are needed."
        )
    return problems


def _mask_problems(
    project: Path, masks: dict[str, Footage], videos: dict[str, Footage]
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


def _frame_count(project: Path, entry: Entry, videos: Survey, problems: list[str]) -> int | None:
    """Return the cameras' common length, or add to ``problems``."""
    counts = {name: sum(footage.frames) for name, footage in videos.footage.items()}
    if len(set(counts.values())) > 1:
        problems.append(
            f"The videos {project / entry.videos} have unequal frame counts: "
            f"{listed(f'{name} {count}' for name, count in counts.items())}. Restore what is "
            "lost, or cut them so that each frame number is the same instant in all."
        )
        return None
    frames = next(iter(counts.values()), None)
    if frames and (entry.start >= frames or (entry.stop or 0) > frames):
        column = "start" if entry.start >= frames else "stop"
        problems.append(
            f"The sheet's `{column}` is {getattr(entry, column)}, but {project / entry.videos} "
            f"has {frames} frames. Lower it, or leave it empty."
        )
    return frames


def _rate(project: Path, entry: Entry, videos: Survey, problems: list[str]) -> float | None:
    """Return the cameras' common frame rate, or add to ``problems``."""
    rates = [rate for rate in videos.rates.values() if rate]
    if len(rates) < len(videos.rates):
        finding = "store no frame rate"
    elif rates and max(rates) > 1.02 * min(rates):
        each = listed(f"{name} {rate:.5g}" for name, rate in videos.rates.items())
        finding = f"state different frame rates ({each})"
    else:
        return median(rates) if rates else None
    problems.append(
        f"The videos {project / entry.videos} {finding}. If they were filmed in step, give the "
        "true rate in the sheet's `fps`."
    )
    return None


def _label_problems(path: Path, frames: int | None, fps: float | None) -> list[str]:
    try:
        last = read_labels(path)[-1]
    except InputError as error:
        return str(error).splitlines()
    if frames and fps and fps > 0 and last.start >= frames / fps:
        return [
            f"{path} has a bout that starts at {last.start:g} s, but the video lasts "
            f"{frames / fps:.6g} s. Give times in seconds, and check the sheet's `fps`."
        ]
    return []
