"""``masks.method: import``: videos in which the animal is bright and the rest is black."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree

from ethosplat.carve.agreement import CropCameras, check_views
from ethosplat.carve.scale import Scale
from ethosplat.errors import RecordingError
from ethosplat.masks.crops import aim_crops, cut_views, encode
from ethosplat.masks.group.seeds import GroupLocator, blob_centroids
from ethosplat.masks.segmenter import Detections, MaskedCrops, Segmenter
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps, sound_steps
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.sampling import in_bursts
from ethosplat.track import motion
from ethosplat.track.other_bodies import RECOGNIZED
from ethosplat.track.shape import split_body
from ethosplat.video.reader import Frame

_MAX_SHARE = 0.6  # of the frame. A larger mask has failed.
_JOINED = 2  # coarse voxels from a body, within which a point is on it
_BRIGHT = 127  # of 255, above which a pixel of any channel is the animal's


class ImportedSegmenter(Segmenter):
    """Reads masks that were made elsewhere. Its file holds only the animal's scale."""

    reads_masks = True

    @staticmethod
    def train(
        recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
    ) -> tuple[Scale, dict[str, np.ndarray], dict[str, Any]]:
        """Measure the animal on a sample of the training steps, and a group's when apart."""
        scales, count = [], -(-config.masks.keyframes // len(recordings))
        for recording in recordings:
            cameras, block = recording.cameras(), recording.training_steps(config.model.train_share)
            group = GroupLocator(cameras, len(recording.members)) if recording.members else None
            steps = in_bursts(sound_steps(recording, block), count)
            for frames in read_steps(recording, steps, threads, with_masks=True):
                scales += _measure(frames[len(cameras) :], cameras, config.masks.crop_size, group)
        if not scales:
            example = next(iter(recordings[0].masks.values())).files[0]
            raise RecordingError(
                [name for recording in recordings for name in recording.filmed],
                f"The imported masks of rig `{recordings[0].rig}`, such as {example}, never agree "
                "on an animal. They must show it white on black, and match the calibration's "
                "cameras. Those of a group must show all its animals, and some steps on which one "
                "touches no other.",
            )
        return Scale.median(scales), {}, {}

    def find(self, thumbnails: Sequence[np.ndarray]) -> np.ndarray:
        """Return the centroids of each mask's largest pieces, and their relative areas."""
        return centroids(thumbnails, self.cameras)

    def segment(self, step: int, frames: Sequence[Frame], crop_cameras: CropCameras) -> MaskedCrops:
        """Crop the frames and their masks alike."""
        count = len(self.cameras)
        crops, _ = cut_views(frames[:count], self.cameras, crop_cameras, self.size)
        masks = cut_masks(frames[count:], self.cameras, crop_cameras, self.size)
        return MaskedCrops(step, crop_cameras, crops, masks, frames=frames)

    def foreground(self, step: int, detections: Detections, near: np.ndarray) -> list[np.ndarray]:
        """Take all that is masked for an animal."""
        return [RECOGNIZED * _animal(image) for image in detections.thumbnails]


def cut_masks(
    masks: Sequence[Frame], cameras: Sequence[Camera], crop_cameras: CropCameras, size: int
) -> np.ndarray:
    """Crop mask frames, giving (C, size, size) of BACKGROUND, ANIMAL and UNSEEN."""
    rgb, inside = cut_views(masks, cameras, crop_cameras, size)
    return encode(_bright(rgb), inside)


def _measure(
    masks: Sequence[Frame], cameras: Sequence[Camera], size: int, group: GroupLocator | None
) -> list[Scale]:
    """Measure each of one step's animals that is a body of its own."""
    small = [stack[0] for stack in motion.thumbnails([list(masks)], cameras)]
    if group:
        places = group.locate([*map(_animal, small)])[0]
    else:
        tolerance_mm = motion.TOLERANCE * motion.field_mm(cameras)
        places = [motion.locate(centroids(small, cameras), cameras, tolerance_mm).point]
    if len(places) < (group.count if group else 1) or np.isnan(places).any():
        return []
    found = [_measure_at(masks, cameras, np.roll(places, -k, 0), size) for k in range(len(places))]
    return [scale for scale in found if scale]


def _measure_at(
    masks: Sequence[Frame], cameras: Sequence[Camera], places: np.ndarray, size: int
) -> Scale | None:
    """Measure the first of (N, 3) animals in wide crops, and then in crops of its own scale."""
    center, field_mm = places[0], motion.field_mm(cameras)
    scale = Scale(np.nan, motion.WIDE_CROP * field_mm)
    for _ in range(2):
        crop_cameras = aim_crops(cameras, center, scale.extent_mm, size)
        cut = cut_masks(masks, cameras, crop_cameras, size)
        used, _, hull = check_views(cut, crop_cameras)
        if not len(body := split_body(hull, crop_cameras)[0]):
            return None
        scale = Scale.of_hull(body, cut[used], crop_cameras)
    # A hull that reaches another animal's place holds both.
    reached = KDTree(body).query(places[1:])[0] < _JOINED * crop_cameras.voxel_mm
    return None if reached.any() else scale


def centroids(thumbnails: Sequence[np.ndarray], cameras: Sequence[Camera]) -> np.ndarray:
    """Return (C, K, 3) the centroids of each mask's largest pieces, and their relative areas."""
    return np.stack([*map(blob_centroids, map(_animal, thumbnails), cameras)])


def _animal(thumbnail: np.ndarray) -> np.ndarray:
    """Return where a shrunken mask shows an animal, which is nowhere if the mask has failed."""
    found = _bright(thumbnail)
    return found & (found.mean() < _MAX_SHARE)


def _bright(rgb: np.ndarray) -> np.ndarray:
    return (rgb[..., 0] | rgb[..., 1] | rgb[..., 2]) > _BRIGHT
