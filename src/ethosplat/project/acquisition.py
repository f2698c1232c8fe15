"""The acquisition clock: the times that the cameras logged, as they logged them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ethosplat.project.plan import Recording
from ethosplat.project.timing import logged_times

_RATE_SLACK = 1.5  # times the sheet's rate, either way, beyond which ticks are no seconds


class Clock(NamedTuple):
    """The (T,) seconds of a recording's steps.

    Attributes
    ----------
    time_s
        Since step 0, as in the track.
    clock_s
        On the acquisition clock, which is ``time_s`` if no camera logged one.
    camera
        The camera whose timestamps those are, if any.
    """

    time_s: np.ndarray
    clock_s: np.ndarray
    camera: str | None = None

    def at(self, time_s: np.ndarray | float) -> np.ndarray:
        """Move seconds since step 0 to the acquisition clock."""
        return time_s + np.interp(time_s, self.time_s, self.clock_s - self.time_s)

    @property
    def description(self) -> str:
        """A sentence on what ``clock_s`` counts."""
        if self.camera is None:
            return "Times are seconds since step 0, where the videos begin."
        return f"Times are the timestamps of camera {self.camera}, in seconds from their own zero."


def acquisition_clock(
    recording: Recording, time_s: np.ndarray, warn: Callable[[str], None]
) -> Clock:
    """Time the steps by the camera that has most of them, filling in those that it dropped."""
    videos = {
        name: video
        for name in recording.input_cameras
        if (video := recording.videos[name]).timestamps
        and (video.frames_at(recording.steps) >= 0).any()
    }
    if not videos:
        return Clock(time_s, time_s)
    camera = max(videos, key=lambda n: (videos[n].frames_at(np.arange(recording.stop)) >= 0).sum())
    video = videos[camera]
    logged = logged_times(recording, camera)
    if not counts_seconds(recording, logged):
        warn(
            f"{video.timestamps} does not count seconds at the sheet's `fps`, so times run "
            "from step 0. Convert the timestamps to seconds to keep their clock."
        )
        return Clock(time_s, time_s)
    frames = video.frames_at(recording.steps)
    seen = Clock(time_s[frames >= 0], logged[frames[frames >= 0]])
    return Clock(time_s, np.where(frames >= 0, logged[frames], seen.at(time_s)), camera)


def counts_seconds(recording: Recording, logged: np.ndarray) -> bool:
    """Tell seconds from the ticks of any length that pass the check if the sheet gives the rate."""
    if not recording.fps_from_sheet or len(logged) < 2:
        return True
    return bool(1 / _RATE_SLACK < 1 / np.median(np.diff(logged)) / recording.fps < _RATE_SLACK)
