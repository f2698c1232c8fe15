"""Each view masked around its own detection of the animal, whatever the calibration says."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.masks.group.seeds import locate_several
from ethosplat.masks.picture import ShownStep, save_picture
from ethosplat.masks.segmenter import RAY_TOLERANCE, Detections, Segmenter
from ethosplat.rig import pinhole
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import evenly
from ethosplat.video.reader import Frame

_CROWDED = 0.7  # of a crop's side: a second body so near is in the same crop
_FAINT = 0.3  # of a view's best candidate, under which one that no other view confirms is none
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
        aims.append(point if agrees else own)
    return Look(*_masked(segmenter, step, frames, place, aims), point, crowded)


def locate_group(segmenter: Segmenter, detections: Detections) -> np.ndarray:
    """Return (N, 3) world points at which the views agree on an animal, or on some that touch."""
    tolerance_mm, count = (
        RAY_TOLERANCE * segmenter.scale.extent_mm,
        len(segmenter.recording.members),
    )
    places = locate_several(detections.candidates, segmenter.cameras, tolerance_mm, count)
    return np.reshape(places, (-1, 3))


def look_at_group(
    segmenter: Segmenter, step: int, frames: Sequence[Frame], center: np.ndarray
) -> tuple[list[Look], np.ndarray]:
    """Mask all animals around each view's own detections, and return with them `locate_group`.

    One look's views need not show the same animal.
    """
    detections, count = segmenter.detect(frames), len(segmenter.recording.members)
    places, aims = locate_group(segmenter, detections), []
    for camera, seen in zip(segmenter.cameras, detections.candidates, strict=True):
        rays, offsets = camera.rays(seen[:, :2]), np.vstack([center, places]) - camera.position
        misses = np.linalg.norm(np.cross(rays[:, None], offsets), axis=-1)
        misses[:, 0] = RAY_TOLERANCE * segmenter.scale.extent_mm
        nearest = np.nan_to_num(misses, nan=np.inf).argmin(1)
        points = camera.position + np.linalg.norm(offsets, axis=1)[nearest, None] * rays
        points[(nearest == 0) & (seen[:, 2] < _FAINT * seen[0, 2])] = np.nan
        # What other views confirm comes first, since the rest may be reflections.
        aims.append(points[np.argsort(nearest == 0, kind="stable")[:count]])
    rounds = [
        own for k, own in enumerate(np.swapaxes(aims, 0, 1)) if not k or np.isfinite(own).any()
    ]
    return [
        Look(*_masked(segmenter, step, frames, center, own), center, False) for own in rounds
    ], places


def _masked(
    segmenter: Segmenter,
    step: int,
    frames: Sequence[Frame],
    place: np.ndarray,
    aims: Iterable[np.ndarray],
) -> tuple[CropCameras, np.ndarray, np.ndarray]:
    """Mask crops that each face a world point of their own."""
    extent_mm, views = segmenter.scale.extent_mm, zip(segmenter.cameras, aims, strict=True)
    poses = [pinhole.aim([camera], aim, extent_mm, segmenter.size) for camera, aim in views]
    viewmats, intrinsics = map(np.concatenate, zip(*poses, strict=True))
    crop_cameras = CropCameras(place, viewmats, intrinsics, extent_mm)
    masked = segmenter.segment(step, frames, crop_cameras)
    return crop_cameras, masked.crops, masked.masks


def show_excluded(segmenter: Segmenter, steps: Sequence[int]) -> str:
    """Draw a few of some ascending steps, and return the sentence that names the picture."""
    recording, cameras = segmenter.recording, segmenter.cameras
    chosen = evenly(steps, -(-_SHOWN_STEPS // len(recording.filmed))).tolist()
    center = meeting_point(cameras)
    shown = (
        ShownStep(f"step {step}", frames, cameras, *own[:3])
        for step, frames in zip(chosen, segmenter.read(chosen), strict=True)
        for own in (
            look_at_group(segmenter, step, frames, center)[0]
            if recording.members
            else [look(segmenter, step, frames, center)]
        )
    )
    save_picture(file := recording.project.excluded_picture(recording.name), shown)
    path = file.relative_to(recording.project.root).as_posix()
    return f"{path} shows what was taken for the animal."
