"""The clocks of a checked recording: when each step was, and what a scorer saw it as."""

import numpy as np

from ethosplat.io.labels import Bout, Labels, load_labels
from ethosplat.project.plan import Annotations, Footage, Recording
from ethosplat.project.timestamps import logged_times
from ethosplat.video.probe import frame_times, index


def step_times(recording: Recording) -> np.ndarray:
    """Return the seconds since step 0 of every step up to the recording's last."""
    steps = np.arange(recording.stop)
    if recording.fps_from_sheet:
        return steps / recording.fps
    videos = [recording.videos[name] for name in recording.input_cameras]
    fullest = max(videos, key=lambda video: (video.frames_at(steps) >= 0).sum())
    if fullest.timestamps:
        own = logged_times(recording.project, fullest, recording.fps)
    else:
        own = frame_times([recording.project / file for file in fullest.files])
    times = _at_steps(fullest, own, steps, 1 / recording.fps)
    return times - times[0]


def label_clock(recording: Recording, camera: str, labels: Labels) -> np.ndarray:
    """Return where in a camera's video each step lies, in the frames or seconds of ``labels``.

    Seconds are a player's. With `fps` in the sheet they are true ones, unless the labels say that
    they were scored at the rate in the video's own header. So they are where it stores no rate.
    """
    video, steps = recording.videos[camera], np.arange(recording.stop)
    frames = _at_steps(video, np.arange(sum(video.frames)), steps, 1)
    if labels.in_frames:
        return frames
    if not recording.fps_from_sheet or labels.played_fps:
        played = frame_times([recording.project / file for file in video.files])
        period = played[-1] / max(len(played) - 1, 1)
        stated = not recording.fps_from_sheet and index(recording.project / video.files[0]).has_rate
        if stated or abs((labels.played_fps or 0) * period - 1) < 0.02:
            return _at_steps(video, played, steps, period)
    return frames / recording.fps


def timed_bouts(recording: Recording, notes: Annotations) -> list[Bout]:
    """Read a recording's labels, and move them from the scored video's clock to `step_times`."""
    assert notes.labels is not None
    labels = load_labels(recording.project / notes.labels, notes.label_filter)
    clock = label_clock(recording, notes.scored_camera or recording.input_cameras[0], labels)
    times = step_times(recording)
    if not labels.in_frames and np.allclose(clock, times, rtol=0, atol=1e-6):
        return labels.bouts
    # One more step stands for the end of the last.
    tick = np.ptp(clock) / max(len(clock) - 1, 1) if np.isfinite(clock).all() else 0
    end, times = clock[-1] + tick, np.append(times, times[-1] + 1 / recording.fps)
    # Label files round their times, so a step within a millisecond of an edge counts as on it.
    edges = times[np.searchsorted(clock + 1e-3, [bout[:2] for bout in labels.bouts])]
    return [
        Bout(start, stop, bout.behavior)
        for (start, stop), bout in zip(edges.tolist(), labels.bouts, strict=True)
        if bout.start < end - 1e-3
    ]


def _at_steps(video: Footage, values: np.ndarray, steps: np.ndarray, slope: float) -> np.ndarray:
    """Look up a value per frame at each step, and fill in the steps that the camera missed."""
    frames = video.frames_at(steps)
    known = steps[frames >= 0]
    if not len(known):
        return np.full(len(steps), -np.inf)
    beyond = steps - steps.clip(known[0], known[-1])
    return np.interp(steps, known, values[frames[frames >= 0]]) + slope * beyond
