"""A recording's frames, step by step."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ethosplat.errors import InputError, RecordingError
from ethosplat.project.footage import Footage
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.rig.patterns import composed
from ethosplat.video.depth import FULL_BITS
from ethosplat.video.probe import Cache
from ethosplat.video.reader import Frame, Video, read_views


def read_steps(
    recording: Recording,
    steps: Iterable[int],
    threads: int = 1,
    names: Sequence[str] | None = None,
    with_masks: bool = False,
) -> Iterator[list[Frame]]:
    """Yield the named cameras' frames (by default the input cameras'), then their mask videos'.

    A frame that the camera dropped, or that the user excluded, is `Frame.missing`.
    """
    names = recording.input_cameras if names is None else names
    numbers = recording.frames_at(list(steps), names)
    videos = [_video(recording, recording.videos[name], "videos") for name in names]
    if with_masks:
        videos += [_video(recording, recording.masks[name], "masks") for name in names]
        numbers = np.tile(numbers, 2)
    try:
        yield from read_views(videos, numbers.tolist(), threads)
    except InputError as error:
        raise RecordingError([recording.name], str(error)) from None


def cache_of(project: Project, kind: str, writable: bool = False) -> Cache:
    """Return the cache for a column of the sheet. Only ``videos`` are too large to read whole."""
    return Cache(project.indexes, writable, whole=kind != "videos")


def _video(recording: Recording, footage: Footage, kind: str) -> Video:
    files, cache = [recording.project / f for f in footage.files], cache_of(recording.project, kind)
    return Video(files, footage.frames, footage.bits or FULL_BITS, footage.contents, cache)


def one_frame(project: Project, name: str, step: int, camera: str) -> np.ndarray:
    """Return the RGB image that a camera took at a step, even if it is excluded."""
    camera = composed(camera)
    recording = Recording.load(project, name, camera).model_copy(update={"fixes": []})
    if step < 0 or recording.frames_at([step], [camera])[0, 0] < 0:
        raise InputError(f"{camera} of {name} has no frame at step {step}. Choose another.")
    return next(read_steps(recording, [step], 1, [camera]))[0].rgb()


def cheap_steps(recording: Recording, count: int, enough: int | None = None) -> list[int]:
    """Pick a step from each of ``count`` equal stretches of the recording.

    Each is the keyframe nearest the middle, if the stretch has one, since any other frame may
    take hundreds to decode. A rig's cameras mostly share their keyframes. If ``enough``
    stretches have one, the others are left out.
    """
    video, keyframes = recording.videos[recording.input_cameras[0]], _keyframes(recording)
    steps, chosen = np.array(recording.steps), []
    for stretch in np.array_split(steps, min(count, len(steps))):
        cheap = stretch[np.isin(video.frames_at(stretch), keyframes)]
        choices = cheap if len(cheap) else stretch
        chosen.append(int(choices[np.abs(choices - stretch.mean()).argmin()]))
    quick = np.compress(np.isin(video.frames_at(chosen), keyframes), chosen).tolist()
    return quick if enough and len(quick) >= enough else chosen


def frames_skipped(recording: Recording, steps: np.ndarray) -> np.ndarray:
    """Return how many frames must be decoded in vain to reach each step from its keyframe.

    That is 0 for pictures and archived videos. The first input camera stands for all.
    """
    numbers = recording.videos[recording.input_cameras[0]].frames_at(steps).clip(0)
    starts = np.union1d(_keyframes(recording) or numbers, 0)
    return numbers - starts[np.searchsorted(starts, numbers, side="right") - 1]


def _keyframes(recording: Recording) -> list[int]:
    """Return the frame numbers of the first input camera's keyframes."""
    video, keyframes, first = recording.videos[recording.input_cameras[0]], [], 0
    cache = cache_of(recording.project, "videos")
    # An archived recording has no frames to decode, so all steps cost alike.
    for file, content in [] if recording.archived else video.pieces:
        if (found := cache.index(recording.project / file, content)).pts is not None:
            keyframes += (first + np.searchsorted(found.pts, found.keyframes[:, 0])).tolist()
        first += found.info.frames
    return keyframes


def sound_steps(recording: Recording, steps: range) -> np.ndarray:
    """Return the steps to learn from: those with the most views, and no click or box on them."""
    numbers = np.array(steps)
    views = recording.cameras_filming(numbers)
    for fix in recording.fixes:
        if fix.prompt:
            views[(numbers >= fix.start) & (numbers < fix.stop)] = 0
    return numbers[views >= max(np.sort(views)[len(views) // 2], 1)]
