"""Rendering a step into a real camera's frame, with its lens distortion."""

from pathlib import Path

import cv2
import numpy as np
import torch

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.arrays import Store

_MAX_SIDE = 2048


def render_step(project: Path, name: str, step: int, camera: str) -> np.ndarray:
    """Render a finished recording's step as (height, width, 4) uint8 RGBA."""
    recording = Recording.load(Project(project), name, camera)
    track, splats = (Store(recording.project.store(name, kind)) for kind in ("track", "splats"))
    if step not in track.steps:
        raise InputError(f"{name} has steps {track.steps[0]} to {track.steps[-1]}, not {step}.")
    row = track.rows(range(step, step + 1))
    if reason := track.attributes["reasons"][track.read("reason", row)[0]]:
        raise InputError(f"Step {step} of {name} is invalid ({reason}). Choose another.")
    gaussians = Gaussians.from_arrays({key: splats.read(key, row)[0] for key in Gaussians._fields})
    world = gaussians.transformed(track.read("body_to_world", row)[0])
    rgb, alpha = render_in_camera(world, recording.cameras([camera])[0])
    straight = rgb / np.maximum(alpha, 1e-6)[..., None]
    return (np.dstack([straight, alpha]).clip(0, 1) * 255).round().astype(np.uint8)


def render_in_camera(gaussians: Gaussians, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Render world-frame Gaussians (N, ...), giving premultiplied RGB and alpha at full size.

    They are drawn in a pinhole view aimed at them, which is then bent through the lens.
    """
    assert camera.size is not None
    shown = gaussians.opacities > 0
    means = gaussians.means[shown].double().numpy()
    center = (means.min(0) + means.max(0)) / 2
    reach = np.linalg.norm(means - center, axis=1).max() + 4 * float(gaussians.scales[shown].max())
    extent = 2.2 * reach
    pixels_per_mm = camera.matrix[0, 0] / np.linalg.norm(center - camera.position)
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
