"""Where scored bouts lie in a recording, whatever the sheet has come to say since."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.labels import Labels, ScoredBout
from ethosplat.io.labels.scored import Anchor
from ethosplat.project.plan import Recording
from ethosplat.project.timing import label_clock, step_times

_ROUNDING_S = 1e-3  # A step this near an edge counts as on it, as in any label file.
_SAVED_S = 1e-4  # to which saved times are rounded
_KEPT_ANCHORS = 20_000  # more than one person marks in a recording


class StepClock:
    """The seconds of all steps of a recording's videos, and one more for their end.

    Steps past the sheet's `stop` are taken to follow at the usual rate.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording, times = recording, step_times(recording)
        later = np.arange(1, recording.length + 2 - len(times)) / recording.fps
        self.times = np.append(times, times[-1] + later)
        self._frames: dict[str, np.ndarray] = {}
        self._steps = np.arange(len(self.times), dtype=float)
        # While someone scores, the file is read again several times a second.
        self._moved = lru_cache(maxsize=_KEPT_ANCHORS)(self._find_moved)

    def steps(self, start: float, stop: float) -> tuple[int, int]:
        """Return the first step between two times, and the first that is left out."""
        edges = self.times[:-1].searchsorted((start - _ROUNDING_S, stop - _ROUNDING_S))
        return int(edges[0]), int(edges[1])

    def anchor(self, first: int, stop: int) -> Anchor:
        """Tie some steps to the frames of a camera that dropped none, if there is one."""
        videos = self.recording.videos
        camera = min(self.recording.input_cameras, key=lambda name: len(videos[name].runs or ()))
        seconds, frames = (
            (float(values[first]), float(values[stop]))
            for values in (self.times, self._frames_of(camera))
        )
        return Anchor(seconds, (first, stop), frames, camera)

    def placed(self, bout: ScoredBout) -> ScoredBout:
        """Move a bout to the seconds at which the frames that were scored now lie."""
        if not (anchor := bout.anchor):
            return bout
        if (now := self._moved(anchor)) is None:
            return bout
        # Someone may have edited the row's seconds, so they keep their distance from the anchor.
        pace = np.ptp(now) / (np.ptp(anchor.seconds) or np.inf) or 1
        start, stop = (now + np.subtract(bout[:2], anchor.seconds) * pace).clip(0).round(6).tolist()
        return bout._replace(start=start, stop=max(start, stop))

    def require_within(self, place: object, bouts: Iterable[ScoredBout]) -> None:
        """Refuse `placed` bouts that begin after the videos' end."""
        if late := [bout for bout in bouts if bout.start > self.times[-1] + _ROUNDING_S]:
            raise InputError(
                f"{place} has a bout of {late[0].behavior!r} that starts at {late[0].start:g} s, "
                f"but the recording lasts {self.times[-1]:.6g} s. Give times in seconds, and check "
                "that they are this recording's."
            )

    def _find_moved(self, anchor: Anchor) -> np.ndarray | None:
        """Return the seconds at which an anchor's frames lie, unless they are still its own."""
        steps = np.array(anchor.steps)
        if anchor.camera in self.recording.videos:
            steps = np.interp(anchor.frames, self._frames_of(anchor.camera), self._steps)
        now = self.times[steps.round().clip(0, len(self.times) - 1).astype(int)]
        return now if abs(now - anchor.seconds).max() > _SAVED_S else None

    def _frames_of(self, camera: str) -> np.ndarray:
        if camera not in self._frames:
            frames = label_clock(self.recording, camera, Labels([], in_frames=True), whole=True)
            self._frames[camera] = np.append(frames, frames[-1] + 1)
        return self._frames[camera]
