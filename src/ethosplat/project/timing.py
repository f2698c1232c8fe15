"""The clocks of a checked recording: when each step was, and what a scorer saw it as.

Times come from the copy beside the manifest if there is one, so they need no video.
"""

import hashlib
from contextlib import suppress

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.labels import Bout, Labels
from ethosplat.project.clocks import PAUSE_STEPS, SAME_RATE, mean_rate
from ethosplat.project.footage import Footage
from ethosplat.project.frames import cache_of
from ethosplat.project.plan import Recording
from ethosplat.project.timestamps import read_log, read_pieces
from ethosplat.store.arrays import is_finished
from ethosplat.video.probe import frame_times, info_of, read_arrays

_ROUNDING_S = 1e-3  # Label files round their times, so a step this near an edge counts as on it.
_PLAYED_RATE = 0.02  # The share by which a rate in a label file may differ from the video's.
_FULL_STEP = 0.75  # of a step's usual length. A video that hides a dropped frame gives it half.


def step_times(recording: Recording) -> np.ndarray:
    """Return the seconds since step 0 of every step up to the recording's last."""
    if recording.fps_from_sheet:
        return np.arange(recording.stop) / recording.fps
    if kept := kept_times(recording, "steps"):
        return kept["steps"]
    camera = _fullest(recording)
    video = recording.videos[camera]
    try:
        own = logged_times(recording, camera) if video.logs else _played(recording, camera)[0]
    except InputError:
        tracked = is_finished(recording.project.store(recording.name, "track"))
        if not (recording.archived and tracked):
            raise
        return _tracked_times(recording)
    return _since_start(video, own, recording.stop, recording.fps)


def nominal_times(recording: Recording) -> np.ndarray:
    """Return `step_times` as they are without the sheet's timestamps, if those agree with them.

    Poses are smoothed on this clock, so that timestamps move none unless they show a pause.
    """
    times, camera, fps = step_times(recording), _fullest(recording), recording.nominal_fps
    if fps is None or len(times) < 2:
        return times
    video, nominal = recording.videos[camera], np.arange(recording.stop) / fps
    played, has_rate = _played(recording, camera)
    own = _since_start(video, played, recording.stop, fps)
    dropped = np.diff(own)[video.frames_at(np.arange(1, recording.stop)) < 0]
    shows_drops = (dropped > _FULL_STEP / fps).all()
    if has_rate and shows_drops and abs(mean_rate(played) / fps - 1) < SAME_RATE:
        nominal = own
    paused, known = (np.diff(t) > PAUSE_STEPS * np.median(np.diff(t)) for t in (times, nominal))
    return nominal + np.append(0, np.cumsum(np.diff(times - nominal) * (paused & ~known)))


def logged_times(recording: Recording, camera: str) -> np.ndarray:
    """Return the (frames,) seconds in a camera's files of timestamps."""
    if kept := kept_times(recording, f"logged {camera}"):
        return kept[f"logged {camera}"]
    video = recording.videos[camera]
    files = [recording.project / file for file in video.logs]
    table = read_pieces(files)
    return read_log(files, table, sum(video.frames), recording.fps, video.logged_as).times


def label_clock(
    recording: Recording, camera: str, labels: Labels, whole: bool = False
) -> np.ndarray:
    """Return where in a camera's video each step lies, in the frames or seconds of ``labels``.

    Seconds are a player's. With `fps` in the sheet they are true ones, unless the labels say that
    they were scored at the rate in the video's own header. So they are where it stores no rate.
    With ``whole``, the steps go on past the sheet's `stop`.
    """
    video = recording.videos[camera]
    steps = np.arange(recording.length if whole else recording.stop)
    frames = _at_steps(video, np.arange(sum(video.frames)), steps, 1)
    if labels.in_frames:
        return frames
    if recording.fps_from_sheet and not labels.played_fps:
        return frames / recording.fps
    try:
        played, has_rate = _played(recording, camera)
    except InputError as error:
        if not recording.archived:
            raise
        if not recording.fps_from_sheet and not video.logs:  # Steps are timed by the videos.
            times, first = step_times(recording), int((video.frames_at(steps) >= 0).argmax())
            times = np.append(
                times, times[-1] + steps[1 : len(steps) - len(times) + 1] / recording.fps
            )
            return times - times[first] + frames[first] / recording.fps
        if recording.fps_from_sheet and labels.played_fps == recording.fps:
            return frames / recording.fps
        raise InputError(
            f"The labels count a player's seconds, which only the video can place. {error} After "
            "one run, it can be archived again."
        ) from None
    period = played[-1] / max(len(played) - 1, 1)
    as_scored = abs((labels.played_fps or 0) * period - 1) < _PLAYED_RATE
    if as_scored or (has_rate and not recording.fps_from_sheet):
        return _at_steps(video, played, steps, period)
    return frames / recording.fps


def on_step_times(recording: Recording, camera: str, labels: Labels) -> list[Bout]:
    """Move a label file's bouts from the clock of the scored camera's video to `step_times`."""
    clock = label_clock(recording, camera, labels)
    times = step_times(recording)
    if not labels.in_frames and np.allclose(clock, times, rtol=0, atol=1e-6):
        return labels.bouts
    # One more step stands for the end of the last.
    tick = np.ptp(clock) / max(len(clock) - 1, 1) if np.isfinite(clock).all() else 0
    end, times = clock[-1] + tick, np.append(times, times[-1] + 1 / recording.fps)
    edges = times[np.searchsorted(clock + _ROUNDING_S, [bout[:2] for bout in labels.bouts])]
    return [
        Bout(start, stop, bout.behavior)
        for (start, stop), bout in zip(edges.tolist(), labels.bouts, strict=True)
        if bout.start < end - _ROUNDING_S
    ]


def all_times(recording: Recording) -> dict[str, np.ndarray]:
    """Gather what `kept_times` is to hold. Of an archived recording, some may be lost."""
    times, lost = {"steps": step_times(recording)}, (InputError,) * recording.archived
    for camera, video in recording.videos.items():
        with suppress(*lost):
            times[f"played {camera}"], has_rate = _played(recording, camera)
            times[f"has rate {camera}"] = np.array(has_rate)
        with suppress(*lost):
            times |= {f"logged {camera}": logged_times(recording, camera)} if video.logs else {}
    return times


def kept_times(recording: Recording, *names: str) -> dict[str, np.ndarray]:
    """Return the times beside the manifest, or the named ones, if they are this recording's."""
    kept = read_arrays(
        recording.project.frame_times(recording.name), *names, *["key"] * bool(names)
    )
    return kept if kept.get("key") == recording.clock_key() else {}


def _played(recording: Recording, camera: str) -> tuple[np.ndarray, bool]:
    """Return the (frames,) seconds that a camera's video stores, and whether they are no guess."""
    if kept := kept_times(recording, f"played {camera}", f"has rate {camera}"):
        return kept[f"played {camera}"], bool(kept[f"has rate {camera}"])
    project, video = recording.project, recording.videos[camera]
    if not video.contents:  # Older versions named an index by its file's place, size and date.
        places = [bytes(project.root.resolve() / file) for file in video.files]
        names = (
            hashlib.sha256(repr(own).encode()) for own in zip(places, video.stamps, strict=False)
        )
        old = [read_arrays(project.indexes / f"{name.hexdigest()[:24]}.npz") for name in names]
        if old and all(old):
            return frame_times(map(info_of, old)), bool(old[0]["has_rate"])
    cache = cache_of(project, "videos")
    indexes = [cache.index(project / file, content) for file, content in video.pieces]
    return frame_times(index.info for index in indexes), indexes[0].has_rate


def _tracked_times(recording: Recording) -> np.ndarray:
    """Take `step_times` from the track. The steps before its first are spread evenly."""
    track = recording.open("track")
    times = track.read("time_s")
    return np.append(np.linspace(0, times[0], track.steps[0], endpoint=False), times)


def _fullest(recording: Recording) -> str:
    """Return the input camera that has a frame for the most steps."""
    steps = np.arange(recording.stop)
    counts = {n: (recording.videos[n].frames_at(steps) >= 0).sum() for n in recording.input_cameras}
    return max(counts, key=counts.__getitem__)


def _since_start(video: Footage, seconds: np.ndarray, count: int, fps: float) -> np.ndarray:
    times = _at_steps(video, seconds, np.arange(count), 1 / fps)
    return times - times[0]


def _at_steps(video: Footage, values: np.ndarray, steps: np.ndarray, slope: float) -> np.ndarray:
    """Look up a value per frame at each step, and fill in the steps that the camera missed."""
    frames = video.frames_at(steps)
    known = steps[frames >= 0]
    if not len(known):
        return np.full(len(steps), -np.inf)
    beyond = steps - steps.clip(known[0], known[-1])
    return np.interp(steps, known, values[frames[frames >= 0]]) + slope * beyond
