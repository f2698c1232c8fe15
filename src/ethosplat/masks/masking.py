"""From a recording's video to animal-centered crops, and masks that the views have checked.

Each detection depends on its own frames alone. So a lost animal is found again at once, and no
step depends on where a chunk begins.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ethosplat.carve.agreement import ViewConsistency, check_views
from ethosplat.masks.corrections import Correction, Corrections, correct
from ethosplat.masks.crops import aim_crops, encode
from ethosplat.masks.segmenter import Detections, MaskedCrops, Segmenter
from ethosplat.rig.pinhole import HIDDEN, UNSEEN
from ethosplat.sampling import MAX_STRIDE
from ethosplat.video.reader import Frame

_DETECTIONS_PER_S = 8  # Between them, the animal's center is interpolated.
_MAX_JUMP = 0.5  # of the crop's extent. After a longer move, each step between is searched.
_USER_STRENGTH = 10.0  # of a corrected mask's centroid, against at most 1 for a candidate

Checked = tuple[MaskedCrops, ViewConsistency]


def mask_steps(segmenter: Segmenter, steps: range) -> Iterator[Checked]:
    """Yield consecutive steps' crops and final masks."""
    wider = with_neighbors(segmenter, steps)
    corrections = correct(segmenter, range(wider.start - MAX_STRIDE, wider.stop + MAX_STRIDE))
    for masked in segmenter.track(_follow(segmenter, wider, corrections)):
        if masked.step in steps:
            yield checked(segmenter, masked, corrections.get(masked.step, {}))


def with_neighbors(segmenter: Segmenter, steps: range) -> range:
    """Return the steps that `Segmenter.track` needs, to mask some."""
    recording, margin = segmenter.recording, segmenter.neighbors
    first = max(steps.start - steps.start % segmenter.window - margin, recording.start)
    return range(first, min(steps.stop + margin, recording.stop))


def checked(
    segmenter: Segmenter, masked: MaskedCrops, corrections: Mapping[int, Correction]
) -> Checked:
    """Put the user's corrections into a step's masks, and let the views vote."""
    masks, cameras = masked.masks, masked.crop_cameras
    for view, correction in corrections.items():
        if (inside := masks[view] != UNSEEN).any():
            pose = cameras.viewmats[view], cameras.intrinsics[view]
            drawn = correction.in_view(*pose, segmenter.size)
            masks[view] = np.where(~drawn & (masks[view] == HIDDEN), HIDDEN, encode(drawn, inside))
    return masked, segmenter.repair(masked, check_views(masks, cameras), corrections)


def _follow(segmenter: Segmenter, steps: range, corrections: Corrections) -> Iterator[MaskedCrops]:
    """Crop consecutive steps, searching for the animal a few times a second."""

    def locate(step: int, detections: Detections) -> np.ndarray:
        candidates = detections.candidates.copy()
        for view, correction in corrections.get(step, {}).items():
            candidates[view] = np.nan, np.nan, 0
            candidates[view, 0] = *correction.pixel, _USER_STRENGTH
        return segmenter.choose(step, detections._replace(candidates=candidates))

    first, last = segmenter.recording.start, segmenter.recording.stop - 1
    stride = min(max(round(segmenter.recording.working_fps / _DETECTIONS_PER_S), 1), MAX_STRIDE)
    start = max(steps.start - steps.start % stride, first)
    wider = range(start, min(steps[-1] + -steps[-1] % stride, last) + 1)
    waiting: list[tuple[int, list[Frame]]] = []
    before = np.full(3, np.nan)
    for step, frames in zip(wider, segmenter.read(wider), strict=True):
        waiting.append((step, frames))
        if step % stride and step not in (first, last) and step not in corrections:
            continue
        detections = segmenter.detect(frames)
        after = locate(step, detections)
        steady = np.linalg.norm(after - before) < _MAX_JUMP * segmenter.scale.extent_mm
        for count, (held, views) in enumerate(waiting, 1):
            if held in steps:
                center = before + (after - before) * count / len(waiting) if steady else after
                if held != step and not steady:
                    center = locate(held, segmenter.detect(views))
                masked = crop_at(segmenter, held, views, center)
                yield masked._replace(detections=detections) if held == step else masked
        before, waiting = after, []


def crop_at(
    segmenter: Segmenter, step: int, frames: Sequence[Frame], center: np.ndarray
) -> MaskedCrops:
    """Crop and mask around a world point. All is UNSEEN if that is NaN."""
    # The center is used as it will be stored, so that the same crops can be cut again.
    center, size = center.astype(np.float32).astype(float), segmenter.size
    crop_cameras = aim_crops(segmenter.cameras, center, segmenter.scale.extent_mm, size)
    if np.isnan(center).any():
        masks = np.full((len(segmenter.cameras), size, size), UNSEEN, np.uint8)
        return MaskedCrops(step, crop_cameras, np.zeros((*masks.shape, 3), np.uint8), masks)
    return segmenter.segment(step, frames, crop_cameras)
