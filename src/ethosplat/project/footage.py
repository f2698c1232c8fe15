"""One camera's video in one recording."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ethosplat.store.files import digest

MIN_CAMERAS = 2  # that carve a body
_LAST_CAMERAS = 3  # that film a recording's last step, if it has so many


class Footage(BaseModel):
    """A camera's files, and which step each of their frames shows."""

    files: list[Path]
    """Its pieces, in order. The stills of a folder are one, with ``*`` for their numbers."""
    frames: list[int]
    """The number of frames in each piece."""
    size: tuple[int, int]
    stamps: list[tuple[int, int]]
    """Bytes and modification time in nanoseconds, when first seen, of `files` and then `logs`."""
    contents: list[str] = []
    """The digest of what each of those holds. Manifests of older versions have none."""
    timestamps: Path | None = None
    later_timestamps: list[Path] = []
    """The files that follow `timestamps`, if the log is in pieces too."""
    logged_as: str | None = None
    """What `timestamps` calls this camera, if it logs several."""
    offset: int | None = None
    """How late it began, if the sheet or the timestamps say. `runs` already holds that."""
    runs: list[tuple[int, int, int]] | None = None
    """Each unbroken stretch's first step, first frame and length. None if frames are steps."""
    bits: int | None = None
    """How many of 16 bits its deep pixels use, if not all."""

    @property
    def logs(self) -> list[Path]:
        """Its files of timestamps."""
        return [self.timestamps, *self.later_timestamps] if self.timestamps else []

    @property
    def pieces(self) -> list[tuple[Path, str | None]]:
        """Each piece, with its digest if that is known."""
        return list(zip_longest(self.files, self.contents[: len(self.files)]))

    @property
    def last_step(self) -> int:
        """The last step that it has a frame for."""
        if self.runs is None:
            return sum(self.frames) - 1
        return max((step + count - 1 for step, _, count in self.runs), default=-1)

    def part(self, logs: bool) -> slice:
        """Return where the `logs`, or else the pieces, lie in `stamps` and `contents`."""
        return slice(len(self.files), None) if logs else slice(len(self.files))

    def identity(self, kind: str, camera: str, logs: bool) -> str:
        """Name what the `logs`, or else the pieces, hold as one camera's videos or masks."""
        return digest(kind, camera, (self.contents or self.stamps)[self.part(logs)])

    def frames_at(self, steps: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the frame number of each step, or -1 where the camera has none."""
        runs = [(0, 0, sum(self.frames))] if self.runs is None else self.runs
        first, frame, count = np.array([(-1, 0, 0), *runs]).T
        run = np.searchsorted(first, steps, side="right") - 1
        within = np.asarray(steps, np.int64) - first[run]
        return np.where(within < count[run], frame[run] + within, -1)


def step_count(last_steps: Sequence[int]) -> int:
    """Return a recording's length, which ends with the last step that enough cameras have."""
    return sorted(last_steps)[-min(_LAST_CAMERAS, len(last_steps))] + 1
