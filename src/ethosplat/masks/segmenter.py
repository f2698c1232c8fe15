"""What every method of masking provides. `methods` opens the one that the config names."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ethosplat.carve.agreement import CropCameras, ViewConsistency
from ethosplat.carve.scale import Scale
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.store.weights import load_info
from ethosplat.track import motion
from ethosplat.video.reader import Frame

RAY_TOLERANCE = 0.12  # of the crop's extent: how far a view's ray may miss the animal's center


class Detections(NamedTuple):
    """What one step's whole frames, or its imported masks, show.

    Attributes
    ----------
    thumbnails, missing
        Each view, shrunk, and (C,) whether its frame was dropped or excluded.
    candidates
        (C, K, 3) Places where the animal may be: pixels, and strength. The best comes first.
    """

    thumbnails: list[np.ndarray]
    missing: np.ndarray
    candidates: np.ndarray


class MaskedCrops(NamedTuple):
    """One step's crops (C, S, S, 3) and masks (C, S, S). All is UNSEEN if no animal was found.

    ``detections`` are there on the steps at which whole frames are regularly searched.
    ``logits`` are the (C, S, S) soft masks, positive on the animal, if a network made them.
    ``others`` (C, S, S) is where the rest of a group shows.
    """

    step: int
    crop_cameras: CropCameras
    crops: np.ndarray
    masks: np.ndarray
    detections: Detections | None = None
    frames: Sequence[Frame] = ()
    logits: np.ndarray | None = None
    others: np.ndarray | None = None


class AimedStep(NamedTuple):
    """One step's frames, and where its crops are to look."""

    step: int
    frames: Sequence[Frame]
    crop_cameras: CropCameras


class Segmenter(ABC):
    """Finds and masks the animal in some cameras of one recording, by default its input cameras.

    It treats each view alone, so a rig's segmenter serves any subset of the rig's cameras.
    Several threads may ask it at once about different steps, but `read` and `track` are streams.
    """

    reads_masks = False
    """Whether `read` also decodes the recording's mask videos."""
    window = 1
    """`track` starts afresh at each multiple of so many steps."""
    neighbors = 0
    """`track` needs so many steps before and after each."""
    traces_tail = False
    """Whether `trace_tail` is to be asked."""
    batch = 1
    """`segment_steps` is best given so many steps."""

    def __init__(
        self,
        recording: Recording,
        config: Config,
        device: torch.device,
        threads: int = 1,
        names: list[str] | None = None,
    ) -> None:
        self.recording, self.config, self.device = recording, config.masks, device
        self.file = recording.project.segmenter(config.model.name, recording.rig)
        self._threads, self._names, info = threads, names, load_info(self.file)
        self.cameras = recording.cameras(names)
        self.size, self.scale = config.masks.crop_size, Scale(**info["scale"])
        width = info.get("thumbnail_width", motion.THUMBNAIL_WIDTH)
        self.thumbnail_sizes = [motion.thumbnail_size(camera, width) for camera in self.cameras]

    @staticmethod
    @abstractmethod
    def train(
        recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
    ) -> tuple[Scale, dict[str, np.ndarray], dict[str, Any]]:
        """Measure one rig's animal, and return with its scale the arrays and values to store."""

    @abstractmethod
    def find(self, thumbnails: Sequence[np.ndarray]) -> np.ndarray:
        """Return the `Detections.candidates` of each view's thumbnail."""

    @abstractmethod
    def segment(self, step: int, frames: Sequence[Frame], crop_cameras: CropCameras) -> MaskedCrops:
        """Return one step's crops and masks, before any vote."""

    @abstractmethod
    def foreground(self, step: int, detections: Detections, near: np.ndarray) -> list[np.ndarray]:
        """Return the images that `ArenaGrid.others` takes, of animals ``near`` a world point."""

    def segment_steps(self, steps: Sequence[AimedStep]) -> list[MaskedCrops]:
        """`segment` several steps."""
        return [self.segment(*step) for step in steps]

    def precisions(self) -> list[str]:
        """Name the numbers that its networks have multiplied so far."""
        return []

    def read(self, steps: Iterable[int]) -> Iterator[list[Frame]]:
        """Decode ascending steps: each camera's frame, and then any imported mask's."""
        return read_steps(self.recording, steps, self._threads, self._names, self.reads_masks)

    def detect(self, frames: Sequence[Frame]) -> Detections:
        """Search each view for the animal."""
        frames = frames[-len(self.cameras) :]
        small = [f.shrunk(*size) for f, size in zip(frames, self.thumbnail_sizes, strict=True)]
        candidates, missing = self.find(small), np.array([frame.missing for frame in frames])
        candidates[missing] = np.nan, np.nan, 0
        return Detections(small, missing, candidates)

    def locate(self, detections: Detections) -> list[motion.Location]:
        """Return the world point that the views agree on, and any other that fits about as well."""
        tolerance_mm = RAY_TOLERANCE * self.scale.extent_mm
        return motion.locate_all(detections.candidates, self.cameras, tolerance_mm)

    def choose(self, step: int, detections: Detections) -> np.ndarray:
        """Return the world point to follow, which is NaN if the views agree on none."""
        return self.locate(detections)[0].point

    def track(self, stream: Iterator[MaskedCrops]) -> Iterator[MaskedCrops]:
        """Improve consecutive steps' masks from those around them, if the method can."""
        return stream

    def trace_tail(
        self, masked: MaskedCrops, used: np.ndarray, body: np.ndarray, world_to_floor: np.ndarray
    ) -> np.ndarray:
        """Return a step's ``tail_trace``, from the ``used`` views and the body's world points."""
        raise NotImplementedError

    def repair(
        self, masked: MaskedCrops, consistency: ViewConsistency, corrected: Collection[int]
    ) -> ViewConsistency:
        """Replace an outvoted mask in place, if the method can, and return the new consistency.

        The views that the user has ``corrected`` stay as they are.
        """
        return consistency
