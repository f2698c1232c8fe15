"""The clocks of a checked recording: when each step was, and what a scorer saw it as."""

from pathlib import Path

import numpy as np

from ethosplat.project.labels import Bout, counts_frames, read_labels
from ethosplat.project.plan import Annotations, Footage, Recording
from ethosplat.project.timestamps import read_timestamps
from ethosplat.video.probe import frame_times


def step_times(recording: Recording, project: Path = Path()) -> np.ndarray:
    """Return the seconds since step 0 of every step up to the recording's last."""
    steps = np.arange(recording.stop)
    if recording.fps_from_sheet:
        return steps / recording.fps
    videos = [recording.videos[name] for name in recording.input_cameras]
    fullest = max(videos, key=lambda video: (video.frames_at(steps) >= 0).sum())
    if fullest.timestamps:
        own = read_timestamps(project / fullest.timestamps, sum(fullest.frames), recording.fps)
    else:
        own = frame_times([project / file for file in fullest.files])
    times = _at_steps(fullest, own, steps, 1 / recording.fps)
    return times - times[0]


def label_clock(
    recording: Recording, camera: str, in_frames: bool, project: Path = Path()
) -> np.ndarray:
    """Return where in a camera's video each step lies, in frames or in a player's seconds."""
    video, steps = recording.videos[camera], np.arange(recording.stop)
    if in_frames or recording.fps_from_sheet:
        frames = _at_steps(video, np.arange(sum(video.frames)), steps, 1)
        return frames if in_frames else frames / recording.fps
    played = frame_times([project / file for file in video.files])
    return _at_steps(video, played, steps, played[-1] / max(len(played) - 1, 1))


def timed_bouts(recording: Recording, notes: Annotations) -> list[Bout]:
    """Read a recording's labels, and move them from the scored video's clock to `step_times`."""
    assert notes.labels is not None
    bouts, in_frames = read_labels(notes.labels), counts_frames(notes.labels)
    if not (in_frames or any(v.runs or v.timestamps for v in recording.videos.values())):
        return bouts
    clock = label_clock(recording, notes.scored_camera or recording.input_cameras[0], in_frames)
    times = np.append(step_times(recording), np.inf)
    # Label files round their times, so a step within a millisecond of an edge counts as on it.
    edges = times[np.searchsorted(clock + 1e-3, [bout[:2] for bout in bouts])]
    return [
        Bout(start, min(stop, times[-2] + 1 / recording.fps), bout.behavior)
        for (start, stop), bout in zip(edges.tolist(), bouts, strict=True)
    ]


def _at_steps(video: Footage, values: np.ndarray, steps: np.ndarray, slope: float) -> np.ndarray:
    """Look up a value per frame at each step, and fill in the steps that the camera missed."""
    frames = video.frames_at(steps)
    known = steps[frames >= 0]
    if not len(known):
        return np.full(len(steps), -np.inf)
    beyond = steps - steps.clip(known[0], known[-1])
    return np.interp(steps, known, values[frames[frames >= 0]]) + slope * beyond
