"""From video to animal-centered crops."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from ethosplat.masks import imported
from ethosplat.masks.crops import cut_views, stage_at
from ethosplat.masks.frames import read_steps
from ethosplat.masks.student import Student, load_scale
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.rig.pinhole import UNSEEN
from ethosplat.store import paths
from ethosplat.video.reader import Frame

_LOOKS_PER_S = 8
_MAX_STRIDE = 8

# Store variables of one step, or of a block of steps along a leading axis.
Rows = dict[str, np.ndarray]


class Follower:
    """Finds one recording's animal and crops around it.

    Each look depends on its own frames alone. So a lost animal is found again at once, and the
    crops don't depend on where a chunk begins.
    """

    def __init__(
        self, recording: Recording, config: Config, device: torch.device, threads: int = 1
    ) -> None:
        path = paths.segmenter(config.model.name, recording.rig)
        self.recording, self.cameras, self.threads = recording, recording.cameras(), threads
        self.size, self.scale = config.masks.crop_size, load_scale(path)
        self._student = None if config.masks.method == "import" else Student(path, device)

    def follow(self, steps: range) -> Iterator[Rows]:
        """Crop consecutive steps, looking for the animal a few times a second."""
        first, last = self.recording.start, self.recording.stop - 1
        stride = int(np.clip(round(self.recording.fps / _LOOKS_PER_S), 1, _MAX_STRIDE))
        start = max(steps.start - steps.start % stride, first)
        wider = range(start, min(steps[-1] + -steps[-1] % stride, last) + 1)
        waiting: list[tuple[int, list[Frame]]] = []
        before = np.full(3, np.nan)
        for step, frames in zip(wider, self._read(wider), strict=True):
            waiting.append((step, frames))
            if step % stride and step not in (first, last):
                continue
            after = self._locate(frames)
            steady = np.linalg.norm(after - before) < 0.5 * self.scale.extent_mm
            for count, (held, views) in enumerate(waiting, 1):
                if held in steps:
                    between = before + (after - before) * count / len(waiting)
                    center = after if held == step else between if steady else self._locate(views)
                    yield self._crop(views, center)
            before, waiting = after, []

    def visit(self, steps: Sequence[int]) -> Iterator[Rows]:
        """Crop scattered steps, in increasing order."""
        return (self._crop(frames, self._locate(frames)) for frames in self._read(steps))

    def _read(self, steps: Iterable[int]) -> Iterator[list[Frame]]:
        return read_steps(self.recording, steps, self.threads, with_masks=self._student is None)

    def _locate(self, frames: list[Frame]) -> np.ndarray:
        if self._student is None:
            return imported.locate(frames[len(self.cameras) :], self.cameras)
        return self._student.locate(frames, self.cameras)

    def _crop(self, frames: list[Frame], center: np.ndarray) -> Rows:
        count, size = len(self.cameras), self.size
        found = np.isfinite(center).all()
        stage = stage_at(self.cameras, center, self.scale.extent_mm, size)
        rows = {"crop_center": center, "viewmat": stage.viewmats, "intrinsics": stage.intrinsics}
        if found:
            rows["crop"], rows["inside"] = cut_views(frames[:count], self.cameras, stage, size)
        else:
            rows["crop"] = np.zeros((count, size, size, 3), np.uint8)
            rows["inside"] = np.zeros((count, size, size), bool)
        if self._student is None and found:
            rows["mask"] = imported.cut_masks(frames[count:], self.cameras, stage, size)
        elif self._student is None:
            rows["mask"] = np.full((count, size, size), UNSEEN, np.uint8)
        return rows


def stacked(rows: Sequence[Rows]) -> Rows:
    """Join single steps into a block."""
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}
