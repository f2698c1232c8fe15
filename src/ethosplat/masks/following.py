"""From video to animal-centered crops and their first masks."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ethosplat.masks.corrections import Correction
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.segmenter import Detections, MaskedCrops, Segmenter
from ethosplat.rig.pinhole import UNSEEN
from ethosplat.sampling import MAX_STRIDE
from ethosplat.video.reader import Frame

_DETECTIONS_PER_S = 8  # Between them, the animal's center is interpolated.
_MAX_JUMP = 0.5  # of the crop's extent. After a longer move, each step between is searched.
_USER_STRENGTH = 10.0  # of a corrected mask's centroid, against at most 1 for a candidate


class Follower:
    """Finds one recording's animal and crops around it.

    Each detection depends on its own frames alone. So a lost animal is found again at once, and the
    crops don't depend on where a chunk begins. ``corrections`` go by step, and then by view.
    """

    def __init__(
        self,
        segmenter: Segmenter,
        corrections: Mapping[int, Mapping[int, Correction]] | None = None,
    ) -> None:
        self._segmenter, self._corrections = segmenter, corrections or {}

    def follow(self, steps: range) -> Iterator[MaskedCrops]:
        """Crop consecutive steps, searching for the animal a few times a second."""
        segmenter, recording = self._segmenter, self._segmenter.recording
        first, last = recording.start, recording.stop - 1
        stride = int(np.clip(round(recording.working_fps / _DETECTIONS_PER_S), 1, MAX_STRIDE))
        start = max(steps.start - steps.start % stride, first)
        wider = range(start, min(steps[-1] + -steps[-1] % stride, last) + 1)
        waiting: list[tuple[int, list[Frame]]] = []
        before = np.full(3, np.nan)
        for step, frames in zip(wider, segmenter.read(wider), strict=True):
            waiting.append((step, frames))
            if step % stride and step not in (first, last) and step not in self._corrections:
                continue
            detections = segmenter.detect(frames)
            after = self._locate(step, detections)
            steady = np.linalg.norm(after - before) < _MAX_JUMP * segmenter.scale.extent_mm
            for count, (held, views) in enumerate(waiting, 1):
                if held in steps:
                    center = before + (after - before) * count / len(waiting) if steady else after
                    if held != step and not steady:
                        center = self._locate(held, segmenter.detect(views))
                    masked = self._crop(held, views, center)
                    yield masked._replace(detections=detections) if held == step else masked
            before, waiting = after, []

    def sample(self, steps: Sequence[int]) -> Iterator[MaskedCrops]:
        """Crop scattered steps, in increasing order."""
        for step, frames in zip(steps, self._segmenter.read(steps), strict=True):
            yield self._crop(step, frames, self._locate(step, self._segmenter.detect(frames)))

    def _locate(self, step: int, detections: Detections) -> np.ndarray:
        candidates = detections.candidates.copy()
        for view, correction in self._corrections.get(step, {}).items():
            candidates[view] = np.nan, np.nan, 0
            candidates[view, 0] = *correction.pixel, _USER_STRENGTH
        return self._segmenter.choose(step, detections._replace(candidates=candidates))

    def _crop(self, step: int, frames: list[Frame], center: np.ndarray) -> MaskedCrops:
        segmenter, size = self._segmenter, self._segmenter.size
        # The center is used as it will be stored, so that the same crops can be cut again.
        center = center.astype(np.float32).astype(float)
        crop_cameras = aim_crops(segmenter.cameras, center, segmenter.scale.extent_mm, size)
        if np.isnan(center).any():
            masks = np.full((len(segmenter.cameras), size, size), UNSEEN, np.uint8)
            return MaskedCrops(step, crop_cameras, np.zeros((*masks.shape, 3), np.uint8), masks)
        return MaskedCrops(step, crop_cameras, *segmenter.segment(frames, crop_cameras))
