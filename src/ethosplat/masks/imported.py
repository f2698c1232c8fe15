"""Masks made elsewhere: videos in which the animal is bright and the rest is black."""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import Stage, judge
from ethosplat.carve.scale import Scale
from ethosplat.errors import RecordingError
from ethosplat.masks.crops import cut_views, encode, stage_at
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps, sound_steps
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.sampling import in_bursts
from ethosplat.track import motion
from ethosplat.track.summary import split_body
from ethosplat.video.reader import Frame

_MAX_SHARE = 0.6  # of the frame. A larger mask has failed.


def sight(thumbnails: Sequence[np.ndarray], cameras: Sequence[Camera]) -> np.ndarray:
    """Return (C, K, 3) the centroids of each mask's largest pieces, and their relative areas."""
    sightings = []
    for thumbnail, camera in zip(thumbnails, cameras, strict=True):
        whole = bright(thumbnail).view(np.uint8)
        # A tail would join two bodies.
        thick = cv2.morphologyEx(whole, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        blobs = motion.largest_blobs(thick if thick.any() else whole)
        blobs[:, :2] = motion.full_pixels(camera, blobs[:, :2], thumbnail.shape)
        sightings.append(blobs)
    return np.stack(sightings)


def bright(thumbnail: np.ndarray) -> np.ndarray:
    """Return where a shrunken mask shows an animal, which is nowhere if the mask has failed."""
    found = (thumbnail[..., 0] | thumbnail[..., 1] | thumbnail[..., 2]) > 127
    return found & (found.mean() < _MAX_SHARE)


def cut_masks(
    masks: Sequence[Frame], cameras: Sequence[Camera], stage: Stage, size: int
) -> np.ndarray:
    """Crop mask frames, giving (C, size, size) of BACKGROUND, ANIMAL and UNSEEN."""
    rgb, inside = cut_views(masks, cameras, stage, size)
    return encode((rgb[..., 0] | rgb[..., 1] | rgb[..., 2]) > 127, inside)


def measure(recordings: Sequence[Recording], config: Config, threads: int) -> Scale:
    """Measure the animal on a sample of one rig's training steps."""
    scales = []
    for recording in recordings:
        cameras = recording.cameras()
        block = recording.training_steps(config.model.train_share)
        steps = in_bursts(
            sound_steps(recording, block), -(-config.masks.keyframes // len(recordings))
        )
        for frames in read_steps(recording, steps, threads, with_masks=True):
            masks = frames[len(cameras) :]
            tolerance = 0.04 * motion.field_mm(cameras)
            small = [stack[0] for stack in motion.thumbnails([masks], cameras)]
            center = motion.agree(sight(small, cameras), cameras, tolerance).point
            scale = Scale(np.nan, 0.45 * motion.field_mm(cameras))
            for _ in range(2):  # a wide look, then one at the animal's scale
                if np.isnan(center).any():
                    break
                stage = stage_at(cameras, center, scale.extent_mm, config.masks.crop_size)
                verdict = judge(cut_masks(masks, cameras, stage, config.masks.crop_size), stage)
                if not len(body := split_body(verdict.occupied, stage)[0]):
                    break
                scale = Scale.of_body(body, stage.voxel_mm)
            else:
                scales.append(scale)
    if not scales:
        example = next(iter(recordings[0].masks.values())).files[0]
        raise RecordingError(
            [recording.name for recording in recordings],
            f"The imported masks of rig `{recordings[0].rig}`, such as {example}, never agree on "
            "an animal. They must show it white on black, and match the calibration's cameras.",
        )
    return Scale.median(scales)
