"""Masks and hulls of simple known bodies."""

import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.masks.crops import aim_crops
from ethosplat.rig import pinhole
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio

EXTENT_MM, SIZE = 150.0, 96


def silhouettes(pose, cameras=None):
    """Return a stage aimed at a synthetic pose, and the pose's true masks in it."""
    cameras = cameras or Studio().cameras
    crop_cameras = aim_crops(cameras, pose.center, EXTENT_MM, SIZE)
    return crop_cameras, masks_of(pose, crop_cameras, cameras)


def masks_of(pose, crop_cameras: CropCameras, cameras):
    masks = np.full((len(cameras), SIZE, SIZE), pinhole.BACKGROUND, np.uint8)
    for mask, camera, viewmat, matrix in zip(
        masks, cameras, crop_cameras.viewmats, crop_cameras.intrinsics, strict=True
    ):
        centered = matrix - np.outer([0.5, 0.5, 0], [0, 0, 1])
        ideal = type(camera)(
            "", centered, np.zeros(5), viewmat[:3, :3], viewmat[:3, 3], (SIZE,) * 2
        )
        box, rgba = draw_mesh(ideal, pose.vertices, pose.faces, pose.colors)
        mask[box] = rgba[..., 3] > 127
    return masks
