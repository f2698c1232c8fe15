"""Masks from a user's click or box, which SAM2 carries through a stretch of one camera's video."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.carve.scale import Scale
from ethosplat.masks.crops import aim_crops, cut_views
from ethosplat.masks.sam import Sam2Predictor, Sam2Tracker
from ethosplat.masks.segmenter import Segmenter
from ethosplat.progress import Progress
from ethosplat.project.frames import read_steps
from ethosplat.project.prompts import Fix
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import TRACKER_WINDOW

_SIZE = 256  # pixels along a crop's side
_MARGIN = 1.3  # times the usual extent, since the animal's distance is a guess
_USUAL_AREA = 1.4  # a silhouette's area, over the body's volume to the power of 2/3
_CLICK_PENALTY = 0.5  # of SAM2's rating, for each factor of e between a mask's area and that
_BOX_PENALTY = 0.1  # the same for a box, which already tells the size


class Correction(NamedTuple):
    """A boolean mask in a crop of its own, and its centroid in the real frame (NaN if empty)."""

    crop_cameras: CropCameras
    mask: np.ndarray
    pixel: np.ndarray

    def in_view(self, viewmat: np.ndarray, intrinsics: np.ndarray, size: int) -> np.ndarray:
        """Turn the mask into another crop of the same camera."""
        own = _to_pixels(self.crop_cameras.viewmats[0], self.crop_cameras.intrinsics[0])
        warp = _to_pixels(viewmat, intrinsics) @ np.linalg.inv(own)
        return cv2.warpPerspective(self.mask.astype(np.float32), warp, (size, size)) > 0.5


Corrections = dict[int, dict[int, Correction]]


def correct(segmenter: Segmenter, steps: range) -> Corrections:
    """Return the corrections among ``steps``, by step and view. Later rows of the file win."""
    recording = segmenter.recording
    fixes = [
        f for f in recording.fixes if f.prompt and f.start < steps.stop and f.stop > steps.start
    ]
    found: Corrections = {}
    if fixes:
        settings = recording.project, segmenter.config, segmenter.device
        sam, tracker = Sam2Predictor(*settings), Sam2Tracker(*settings)
    for fix in fixes:
        view = recording.input_cameras.index(str(fix.camera))
        # Tracking always begins at the prompt, so that it does not depend on the chunk.
        stretch = range(fix.start, min(fix.stop, steps.stop))
        for step, correction in _track(segmenter, fix, stretch, sam, tracker):
            found.setdefault(step, {})[view] = correction
    return found


def _track(
    segmenter: Segmenter, fix: Fix, steps: range, sam: Sam2Predictor, tracker: Sam2Tracker
) -> Iterator[tuple[int, Correction]]:
    recording, scale = segmenter.recording, segmenter.scale
    (camera,) = recording.cameras([str(fix.camera)])
    distance = np.linalg.norm(meeting_point(recording.cameras()) - camera.position)
    assert fix.prompt
    corners = np.reshape(fix.prompt.box or fix.prompt.positive, (-1, 2))
    pixel, last = corners.mean(0), None
    progress = Progress(f"Correcting {camera.name} of {recording.name}", len(steps))
    for step, frames in zip(steps, read_steps(recording, steps, 1, [camera.name]), strict=True):
        progress.advance()
        if frames[0].missing:
            continue
        target = camera.position + distance * camera.rays(pixel)
        crop_cameras = aim_crops([camera], target, _MARGIN * scale.extent_mm, _SIZE)
        pose = crop_cameras.viewmats[0], crop_cameras.intrinsics[0]
        (crop,), (inside,) = cut_views(frames, [camera], crop_cameras, _SIZE)
        if last is None:
            guess = _prompted(sam, crop, camera, crop_cameras, corners, scale)
        else:
            guess = last.in_view(*pose, _SIZE)
        if last is None or (step - fix.start) % TRACKER_WINDOW == 0:
            tracker.restart()
        mask = tracker.track(0, crop, guess) & inside
        centroid = np.full(2, np.nan)
        if mask.any():
            middle = np.argwhere(mask).mean(0)[::-1] + 0.5
            pixel = centroid = pinhole.source_pixels(camera, *pose, middle)
        correction = Correction(crop_cameras, mask, centroid)
        last = correction if mask.any() or last is None else last
        yield step, correction


def _prompted(
    sam: Sam2Predictor,
    crop: np.ndarray,
    camera: Camera,
    own: CropCameras,
    corners: np.ndarray,
    scale: Scale,
) -> np.ndarray:
    """Choose among SAM2's answers. A click could mean a part, so the animal's size counts too."""
    box = None
    if len(corners) == 2:
        points = camera.position + camera.rays(corners)
        # A mirrored camera's crop has left and right the other way round.
        (ends,) = pinhole.project(own.viewmats, own.intrinsics, points)
        box = np.sort(ends, axis=0).ravel().clip(0, _SIZE)
    masks, ratings = sam.predict(
        sam.encode(crop), _SIZE, np.full(2, 0.5), None if box is None else box / _SIZE
    )
    usual = _USUAL_AREA * scale.volume_mm3 ** (2 / 3) * (_SIZE / own.extent_mm) ** 2
    oddness = np.abs(np.log((masks.sum((1, 2)) + 1) / usual))
    return masks[(ratings - (_CLICK_PENALTY if box is None else _BOX_PENALTY) * oddness).argmax()]


def _to_pixels(viewmat: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """Map world directions to OpenCV's pixels, whose first center is at (0, 0)."""
    return (intrinsics - np.outer([0.5, 0.5, 0], [0, 0, 1])) @ viewmat[:3, :3]
