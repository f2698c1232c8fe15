"""Rendering a step into a real camera's frame, with its lens distortion."""

import cv2
import numpy as np
import torch

from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera

_MAX_SIDE = 2048
_WIDEST_SINE = 0.95  # of the angle from its axis up to which the pinhole view reaches


def render_in_camera(gaussians: Gaussians, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Render world-frame Gaussians (N, ...), giving premultiplied RGB and alpha at full size.

    They are drawn in a pinhole view aimed at them, which is then bent through the lens.
    """
    assert camera.size is not None
    shown = gaussians.opacities > 0
    means = gaussians.means[shown].double().numpy()
    center = (means.min(0) + means.max(0)) / 2
    reach = np.linalg.norm(means - center, axis=1).max() + 4 * float(gaussians.scales[shown].max())
    distance = np.linalg.norm(center - camera.position)
    # From close by, the ball that holds them fills a wider angle than its diameter does.
    widest = np.arcsin(min(reach / distance, _WIDEST_SINE))
    extent = max(2.2 * reach, 2 * distance * np.tan(widest))
    pixels_per_mm = camera.matrix[0, 0] / distance
    side = int(np.clip(extent * pixels_per_mm, 32, _MAX_SIDE))
    viewmats, intrinsics = pinhole.aim([camera], center, extent, side)
    with torch.no_grad():
        views = (torch.from_numpy(array).float() for array in (viewmats, intrinsics))
        rgb, alpha = render(gaussians, next(views), next(views), side, side)

    frame = np.zeros((*camera.size[::-1], 4), np.float32)
    ticks = np.linspace(0, side, 33)
    knots = np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
    covered = pinhole.source_pixels(camera, viewmats[0], intrinsics[0], knots)
    if len(covered := covered[np.isfinite(covered[:, 0])]):
        x0, y0 = np.clip(covered.min(0), 0, camera.size).astype(int)
        x1, y1 = np.clip(covered.max(0) + 1, 0, camera.size).astype(int)
        if x1 > x0 and y1 > y0:
            rays = camera.rays(np.stack(np.meshgrid(np.arange(x0, x1), np.arange(y0, y1)), -1))
            image = rays @ (intrinsics[0] @ viewmats[0, :3, :3]).T
            x, y = np.nan_to_num(image[..., :2] / image[..., 2:] - 0.5, nan=-9).transpose(2, 0, 1)
            flat = np.dstack([rgb[0].numpy(), alpha[0].numpy()])
            frame[y0:y1, x0:x1] = cv2.remap(flat, x.astype("f4"), y.astype("f4"), cv2.INTER_LINEAR)
    return frame[..., :3], frame[..., 3]
