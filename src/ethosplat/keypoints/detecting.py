"""A recording's keypoints in each camera's own pixels."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ethosplat.keypoints.detector import Detector
from ethosplat.keypoints.sample import patches_of, rotations_of
from ethosplat.keypoints.source import NAMES, sight
from ethosplat.masks.rows import Rows, cut_again
from ethosplat.project.plan import Recording
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.arrays import Store

_BLOCK = 64


def read_rows(
    recording: Recording, masks: Store, track: Store, steps: range, threads: int
) -> Iterator[Rows]:
    """Decode blocks of steps for `detect_views`. No view of an invalid step votes."""
    for crops, views, frames in zip(
        cut_again(recording, masks, steps, _BLOCK, threads),
        masks.blocks(["mask", "view_used", "viewmat", "intrinsics"], _BLOCK, steps),
        track.blocks(["valid", "body_to_world", "center", "time_s"], _BLOCK, steps),
        strict=True,
    ):
        views["view_used"] &= frames["valid"][:, None]
        yield crops | views | frames


def detect_views(
    detector: Detector, cameras: Sequence[Camera], rows: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return rows of ``detections.zarr``. They are NaN outside the sensor and the voting views."""
    (patches, boxes), used = patches_of(rows), rows["view_used"]
    pixels, scores = (
        np.full((*used.shape, len(NAMES), 2), np.nan),
        np.zeros((*used.shape, len(NAMES))),
    )
    found, scores[used] = detector.detect(patches[used], sight(rotations_of(rows)[used]))
    for (view, (corner, scale)), points in zip(boxes.items(), found, strict=True):
        camera = cameras[view[1]]
        own = pinhole.source_pixels(
            camera, rows["viewmat"][view], rows["intrinsics"][view], corner + scale * points
        )
        inside = ((own > -0.5) & (own < np.array(camera.size) - 0.5)).all(axis=1)
        pixels[view][inside] = own[inside]
    return {
        "keypoint_pixels": pixels,
        "keypoint_score": np.where(np.isnan(pixels[..., 0]), np.nan, scores),
    }
