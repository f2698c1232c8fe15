"""Finished steps, brought together again with what every camera saw of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ethosplat.carve.agreement import CropCameras
from ethosplat.carve.views import Views
from ethosplat.masks.crops import aim_crops, cut_out, cut_views
from ethosplat.masks.group.stored import member_crops
from ethosplat.masks.methods import open_segmenter
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.render.gaussians import Gaussians
from ethosplat.video.reader import Frame


class StepViews(NamedTuple):
    """One valid step. Cameras are in the order of `Recording.all_cameras`.

    Attributes
    ----------
    photos, views, inputs
        The crops as they were filmed; cut out by their masks; and the input cameras' alone.
        A held-out camera's mask is made now, for scoring. In a group it is split by the
        animals' chains, as the others were.
    splat
        The stored Gaussians (1, N, ...), in the body frame.
    """

    step: int
    frames: list[Frame]
    crop_cameras: CropCameras
    photos: np.ndarray
    views: Views
    inputs: Views
    splat: Gaussians
    body_to_world: np.ndarray
    floor_height: float
    voxel_mm: float


def read_step_views(
    recording: Recording,
    steps: Sequence[int],
    config: Config,
    device: torch.device,
    threads: int = 1,
) -> Iterator[StepViews]:
    """Decode and crop ascending valid steps of a recording whose splats are finished."""
    masks, track, splats = map(recording.open, ("masks", "track", "splats"))
    names, inputs = recording.all_cameras, len(recording.input_cameras)
    segmenter = open_segmenter(recording, config, device, threads, names)
    extent_mm = masks.attributes["extent_mm"]
    for step, frames in zip(steps, segmenter.read(steps), strict=True):
        row = track.rows(range(step, step + 1))
        center = masks.read("crop_center", row)[0].astype(float)
        crop_cameras = aim_crops(segmenter.cameras, center, extent_mm, segmenter.size)
        if recording.holdout:
            masked = segmenter.segment(step, frames, crop_cameras)
            if recording.members:
                masked = member_crops(recording, masked, segmenter.scale.radius_mm)
            photos, found = masked.crops, masked.masks
        else:  # Every mask is stored.
            photos, _ = cut_views(frames[:inputs], segmenter.cameras, crop_cameras, segmenter.size)
            found = np.empty(photos.shape[:-1], np.uint8)
        used = np.ones(len(names), bool)
        found[:inputs], used[:inputs] = masks.read("mask", row)[0], masks.read("view_used", row)[0]
        pose = track.read("body_to_world", row)[0]
        rows = {"crop": cut_out(photos, found), "mask": found, "view_used": used}
        rows |= {"viewmat": crop_cameras.viewmats, "intrinsics": crop_cameras.intrinsics}
        rows["body_to_world"] = pose
        views = Views.from_rows({name: value[None] for name, value in rows.items()})
        yield StepViews(
            step=step,
            frames=frames[: len(names)],
            crop_cameras=crop_cameras,
            photos=photos,
            views=views,
            inputs=views.pick(cameras=slice(inputs)),
            splat=Gaussians.from_arrays(
                {k: splats.read(k, row) for k in Gaussians._fields}, device
            ),
            body_to_world=pose,
            floor_height=float(track.read("floor_position", row)[0, 2]),
            voxel_mm=masks.attributes["voxel_mm"],
        )
