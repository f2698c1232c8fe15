"""Finding and outlining the animal in single views, by a rig's networks or by imported masks."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ethosplat.carve.agreement import Stage
from ethosplat.masks import imported
from ethosplat.masks.crops import cut_views, encode
from ethosplat.masks.student import Student, load_scale
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.store import paths
from ethosplat.track import motion
from ethosplat.video.reader import Frame


class Glance(NamedTuple):
    """A look at one step's whole frames, or at its imported masks.

    Attributes
    ----------
    sightings
        (C, K, 3) Places where the animal may be: pixels, and strength. The best comes first.
    """

    thumbnails: list[np.ndarray]
    missing: np.ndarray
    sightings: np.ndarray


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
        width = self.student.thumbnail_width if self.student else motion.THUMBNAIL_WIDTH
        self.thumbnail_sizes = [motion.thumbnail_size(camera, width) for camera in self.cameras]

    def read(self, steps: Iterable[int], threads: int = 1) -> Iterator[list[Frame]]:
        """Decode ascending steps: each camera's frame, and then its imported mask's."""
        return read_steps(self.recording, steps, threads, self.names, self.student is None)

    def glance(self, frames: Sequence[Frame]) -> Glance:
        """Look for the animal in each view."""
        frames = frames[-len(self.cameras) :]
        small = [f.shrunk(*size) for f, size in zip(frames, self.thumbnail_sizes, strict=True)]
        sightings = (self.student.sight if self.student else imported.sight)(small, self.cameras)
        missing = np.array([frame.missing for frame in frames])
        sightings[missing] = np.nan, np.nan, 0
        return Glance(small, missing, sightings)

    def agree(self, sightings: np.ndarray) -> motion.Agreement:
        """Find the world point that the views' sightings agree on."""
        return self.contenders(sightings)[0]

    def contenders(self, sightings: np.ndarray) -> list[motion.Agreement]:
        """Return that point, and after it any other that they agree on about as well."""
        return motion.contenders(sightings, self.cameras, 0.12 * self.scale.extent_mm)

    def outline(self, frames: Sequence[Frame], stage: Stage) -> tuple[np.ndarray, np.ndarray]:
        """Return one step's crops (C, S, S, 3) and masks (C, S, S), before any vote."""
        count = len(self.cameras)
        crops, inside = cut_views(frames[:count], self.cameras, stage, self.size)
        if self.student is None:
            return crops, imported.cut_masks(frames[count:], self.cameras, stage, self.size)
        return crops, encode(self.student.segment(crops), inside)
