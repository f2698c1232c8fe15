"""Each view masked around its own detection of the animal, whatever the calibration says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.masks.picture import ShownStep, save_picture
from ethosplat.masks.segmenter import Segmenter
from ethosplat.rig import pinhole
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import evenly
from ethosplat.video.reader import Frame

_CROWDED = 0.7  # of a crop's side: a second body so near is in the same crop
_SHOWN_STEPS = 3  # in the picture of an excluded recording


class Look(NamedTuple):
    """One step's crops and masks, the views' agreed point or NaN, and whether a rival is near."""

    crop_cameras: CropCameras
    crops: np.ndarray
    masks: np.ndarray
    point: np.ndarray
    crowded: bool


def look(segmenter: Segmenter, step: int, frames: Sequence[Frame], center: np.ndarray) -> Look:
    """Mask one step. If its views agree on no point, the animal is taken to be near ``center``."""
    detections, cameras = segmenter.detect(frames), segmenter.cameras
    extent_mm = segmenter.scale.extent_mm
    (point, agreeing), *rivals = segmenter.locate(detections)
    crowded = any(np.linalg.norm(rival.point - point) < _CROWDED * extent_mm for rival in rivals)
    place, aims = center if np.isnan(point).any() else point, []
    for camera, seen, agrees in zip(cameras, detections.candidates, agreeing, strict=True):
        own = camera.position + np.linalg.norm(place - camera.position) * camera.rays(seen[0, :2])
        aims.append(pinhole.aim([camera], point if agrees else own, extent_mm, segmenter.size))
    viewmats, intrinsics = map(np.concatenate, zip(*aims, strict=True))
    crop_cameras = CropCameras(place, viewmats, intrinsics, extent_mm)
    masked = segmenter.segment(step, frames, crop_cameras)
    return Look(crop_cameras, masked.crops, masked.masks, point, crowded)


def show_excluded(segmenter: Segmenter, steps: Sequence[int]) -> str:
    """Draw a few of some ascending steps, and return the sentence that names the picture."""
    recording, cameras = segmenter.recording, segmenter.cameras
    chosen, center = evenly(steps, _SHOWN_STEPS).tolist(), meeting_point(cameras)
    shown = (
        ShownStep(f"step {step}", frames, cameras, *look(segmenter, step, frames, center)[:3])
        for step, frames in zip(chosen, segmenter.read(chosen), strict=True)
    )
    save_picture(file := recording.project.excluded_picture(recording.name), shown)
    path = file.relative_to(recording.project.root).as_posix()
    return f"{path} shows what was taken for the animal."
