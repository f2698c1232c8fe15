"""Finding and outlining the animal in single views, by a rig's networks or by imported masks."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from ethosplat.carve.agreement import Stage
from ethosplat.masks import imported
from ethosplat.masks.crops import cut_views, encode
from ethosplat.masks.student import Student, load_scale
from ethosplat.project import motion
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.store import paths
from ethosplat.video.reader import Frame


class Eyes:
    """Looks at some cameras of one recording, by default its input cameras."""

    def __init__(
        self,
        recording: Recording,
        config: Config,
        device: torch.device,
        names: list[str] | None = None,
    ) -> None:
        path = paths.segmenter(config.model.name, recording.rig)
        self.recording, self.names, self.cameras = recording, names, recording.cameras(names)
        self.size, self.scale = config.masks.crop_size, load_scale(path)
        self.student = None if config.masks.method == "import" else Student(path, device)

    def read(self, steps: Iterable[int], threads: int = 1) -> Iterator[list[Frame]]:
        """Decode ascending steps: each camera's frame, and then its imported mask's."""
        return read_steps(self.recording, steps, threads, self.names, self.student is None)

    def sight(self, frames: Sequence[Frame]) -> np.ndarray:
        """Return (C, K, 3) places where the animal may be: pixels, and strength. Best first."""
        if self.student is None:
            return imported.sight(frames[len(self.cameras) :], self.cameras)
        return self.student.sight(frames, self.cameras)

    def agree(self, sightings: np.ndarray) -> motion.Agreement:
        """Find the world point that the views' sightings agree on."""
        return motion.agree(sightings, self.cameras, 0.12 * self.scale.extent_mm)

    def outline(self, frames: Sequence[Frame], stage: Stage) -> tuple[np.ndarray, np.ndarray]:
        """Return one step's crops (C, S, S, 3) and masks (C, S, S), before any vote."""
        count = len(self.cameras)
        crops, inside = cut_views(frames[:count], self.cameras, stage, self.size)
        if self.student is None:
            return crops, imported.cut_masks(frames[count:], self.cameras, stage, self.size)
        return crops, encode(self.student.segment(crops), inside)
