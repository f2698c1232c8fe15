"""The check of one recording against its rig."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ethosplat.checks import archived
from ethosplat.checks.history import carry_over, chunk_length
from ethosplat.checks.labels import FoundLabels, label_problems
from ethosplat.checks.sizes import size_problems
from ethosplat.checks.synchrony import synchronize
from ethosplat.checks.videos import FoundVideos, find_videos
from ethosplat.errors import InputError
from ethosplat.io.table import Row
from ethosplat.project.config import RigConfig
from ethosplat.project.fixes import fixes_of
from ethosplat.project.footage import MIN_CAMERAS, Footage
from ethosplat.project.frames import cache_of
from ethosplat.project.keypoint_files import file_contents, match, open_sources
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.project.sheet import Entry
from ethosplat.project.timing import step_times
from ethosplat.rig.camera import Camera
from ethosplat.rig.patterns import CAMERA
from ethosplat.wording import listed, size_text, suggest


class Context(NamedTuple):
    """A recording's project and rig. With no sound rig, its files are still checked."""

    project: Project
    rig: RigConfig | None
    cameras: dict[str, Camera] | None
    calibration: str
    import_masks: bool
    chunk_steps: int
    writable: bool
    """Whether digests and indexes may be saved."""
    labels: FoundLabels


def check_recording(
    context: Context, entry: Entry, fixes: list[Row], earlier: Recording | None
) -> tuple[Recording | None, list[str]]:
    """Return the recording if it is usable, and its problems. ``earlier`` is its last manifest."""
    project, rig, problems = context.project, context.rig, list(entry.problems)
    cameras, ignored = _kept_and_ignored(context, entry)
    entry = replace(entry, offsets={n: v for n, v in entry.offsets.items() if n not in ignored})
    recording = _from_files_or_manifest(context, entry, earlier, problems)
    problems += context.labels.problems
    keypoints = files = None
    try:
        if entry.keypoints:
            inputs = [name for name in cameras or () if not (rig and name in rig.holdout)]
            cache = cache_of(project, "keypoints", context.writable)
            files = entry.keypoints, file_contents(project, entry.keypoints, inputs, cache)
            if recording and archived.lacks_keypoint_files(recording, *files):
                files = recording.keypoint_files
            else:
                keypoints = open_sources(project, entry.keypoints, inputs, bool(entry.together))
    except InputError as error:
        problems += str(error).splitlines()
    if problems or not (rig and recording):
        return None, problems
    recording.rig, recording.calibration = entry.rig, context.calibration
    recording.holdout, recording.ignored = sorted({*rig.holdout} - {*ignored}), ignored
    recording.chunk_steps = chunk_length(earlier, context.chunk_steps)
    recording.notes, recording.keypoint_files = recording.notes + context.labels.notes, files
    recording.fixes, problems = fixes_of(recording, fixes)
    if (camera := entry.scored_camera) and camera not in recording.videos:
        advice = suggest(camera, recording.videos)
        return None, [*problems, f"The sheet's `scored_camera` is {camera!r}. {advice}"]
    try:
        if recording.archived:
            step_times(recording)  # With no times kept and no track, it cannot do without videos.
        problems += label_problems(context.labels, camera, recording)
        if keypoints:
            match(keypoints, recording, camera)
    except InputError as error:
        problems.append(str(error))
    return None if problems else recording, problems


def _from_files_or_manifest(
    context: Context, entry: Entry, earlier: Recording | None, problems: list[str]
) -> Recording | None:
    """Measure a recording's videos or, if they are archived, take it as it was."""
    gone = archived.missing_files(earlier, context.import_masks) if earlier else []
    if not (earlier and gone and context.rig and context.cameras) or archived.has_other_files(
        earlier, entry, context.import_masks, context.writable
    ):
        return _from_files(context, entry, earlier, problems)
    cameras, ignored = _kept_and_ignored(context, entry)
    if changes := archived.row_changes(earlier, entry, cameras or (), context.import_masks):
        # What is left may do for the new row, as when it ignores the one camera that is gone.
        recording = _from_files(context, entry, earlier, found := list[str]())
        problems += [archived.changed_row(gone, changes)] * bool(found)
        return recording
    problems += _ignore_problems(context, ignored, earlier.ignored)
    problems += _camera_problems(context, FoundVideos(earlier.videos), cameras or {})
    notes = archived.archived_notes(earlier, gone)
    alone = {"together": "", "members": [], "clicks": []}  # Its group is the sheet's to say.
    return earlier.model_copy(update=alone | {"archived": True, "notes": notes})


def _from_files(
    context: Context, entry: Entry, earlier: Recording | None, problems: list[str]
) -> Recording | None:
    project, rig = context.project, context.rig
    cameras, ignored = _kept_and_ignored(context, entry)
    cache = partial(cache_of, project, writable=context.writable)
    ignore = [*ignored, *(rig.ignore if rig else ())]
    videos = masks = FoundVideos()
    if CAMERA in entry.videos:
        logged = bool(entry.timestamps) and not entry.fps
        videos = find_videos(
            project, cache("videos"), entry.videos, cameras, ignore, entry.fps, logged
        )
    problems += _ignore_problems(context, ignored, videos.names) + videos.problems
    problems += _camera_problems(context, videos, cameras or {})
    if context.import_masks and not entry.masks:
        problems.append("`masks.method` is import, but the sheet gives no `masks`. Add their path.")
    elif context.import_masks and CAMERA in entry.masks:
        masks = find_videos(project, cache("masks"), entry.masks, cameras, ignore, None, True)
        problems += [f"`masks`: {problem}" for problem in masks.problems]
        problems += _mask_problems(project, masks.footage, videos.footage)
    timeline = synchronize(project, cache("timestamps"), entry, videos, problems)
    if problems or not (cameras and timeline):
        return None
    recording = Recording(
        name=entry.name,
        rig=entry.rig,
        calibration=context.calibration,
        videos=timeline.footage,
        masks=masks.footage,
        start=entry.start,
        stop=entry.stop or timeline.length,
        fps=timeline.fps,
        fps_from_sheet=entry.fps is not None,
        nominal_fps=timeline.nominal_fps,
        offsets_from_sheet=bool(entry.offsets),
        chunk_steps=context.chunk_steps,
        notes=timeline.notes + [f"Its row leaves out {listed(ignored)}."] * bool(ignored),
        project=project,
    )
    if earlier:
        carry_over(recording, earlier)
    return recording


def _kept_and_ignored(context: Context, entry: Entry) -> tuple[dict[str, Camera] | None, list[str]]:
    """Return the rig's cameras that a row keeps, and the names that it leaves out."""
    cameras, rig = context.cameras, context.rig
    ignored = entry.ignored([*(cameras or ()), *(rig.ignore if rig else ())])
    return cameras and {n: c for n, c in cameras.items() if n not in ignored}, ignored


def _ignore_problems(context: Context, ignored: list[str], filmed: list[str]) -> list[str]:
    if not (context.rig and context.cameras):
        return []
    known = [*context.cameras, *context.rig.ignore, *filmed]
    return [
        f"The sheet's `ignore` holds {name!r}, which is no camera. {suggest(name, known)} That "
        "column lists cameras to leave out. If yours means something else, rename it."
        for name in [name for name in ignored if name not in known][:1]
    ]


def _camera_problems(
    context: Context, videos: FoundVideos, cameras: dict[str, Camera]
) -> list[str]:
    project, rig = context.project, context.rig
    if not (rig and context.cameras):
        return []
    source = project / rig.calibration
    problems = [
        f"{file} is from a camera {name}, which {source} lacks (the rig has {listed(cameras)}). "
        "Join it to its calibration name in the rig's `cameras`, or add it to the rig's `ignore`."
        for name, file in videos.unknown.items()
    ]
    problems += size_problems(project, videos.footage, rig, cameras)
    usable = [name for name in videos.footage if name not in rig.holdout]
    if len(usable) < MIN_CAMERAS and (usable or cameras.keys() <= {*rig.holdout}):
        left = f"Only {listed(usable)}" if usable else "No camera"
        problems.append(f"{left} can be used, and at least two cameras are needed.")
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
