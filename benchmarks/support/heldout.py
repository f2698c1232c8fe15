"""Scoring a finished recording, of the project in the current folder, in a held-out camera."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from support.plain_hull import CUTS, SIGMAS, PlainHull
from support.relative import HERE
from support.targets import Targets, cropped

from ethosplat.carve.hull import carve
from ethosplat.project.plan import Plan
from ethosplat.render.gaussians import Gaussians
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.splat.metrics import image_scores, iou
from ethosplat.splat.realframe import render_in_camera
from ethosplat.splat.step_views import StepViews, read_step_views
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.store.arrays import Store

_CLOSE_UP = 0.34  # of the frame's width, which is 451 pixels for the real mouse


class Image(NamedTuple):
    """One target with the silhouettes of the splats and of the smoothed hull, and color scores."""

    step: int
    target: np.ndarray
    splats: np.ndarray
    hull: np.ndarray
    scores: dict[str, float]


class HeldOut:
    """A recording and its one held-out camera."""

    def __init__(self, name: str) -> None:
        plan = Plan.load(HERE)
        self.config, self.recording = plan.config, plan.recordings[name]
        (self.camera,) = self.recording.cameras(self.recording.holdout)
        self.track, self._masks = (Store(HERE.store(name, kind)) for kind in ("track", "masks"))
        self.valid = self.track.read("valid")

    def moments(self, steps: list[int]) -> Iterator[StepViews]:
        """Revisit those of the steps that are valid."""
        steps = [step for step in sorted(steps) if self.valid[step]]
        return read_step_views(self.recording, steps, self.config, torch.device("cpu"))

    def best_smoothing(self, targets: Targets, score: Callable) -> tuple[float, float]:
        """Return the plain hull's best blur and cut, by a ``score`` of two silhouettes."""
        table = []
        for step, target in targets[self.camera.name].items():
            if self.valid[step]:
                peaks = PlainHull(self._masks, step).peaks(self.camera, SIGMAS)
                table.append([[score(peak > cut, target) for cut in CUTS] for peak in peaks])
        row, column = np.unravel_index(np.mean(table, axis=0).argmax(), np.shape(table)[1:])
        return SIGMAS[row], CUTS[column]

    def compare(
        self, targets: Targets, smoothing: tuple[float, float], mask_score: Callable = iou
    ) -> tuple[list[Image], list[float]]:
        """Return an image for each of the camera's targets, and the input masks' scores.

        An invalid step draws nothing.
        """
        own, (sigma, cut) = targets[self.camera.name], smoothing
        images = [
            Image(step, target, *np.zeros((2, *target.shape), bool), {})
            for step, target in own.items()
            if not self.valid[step]
        ]
        inputs = self.recording.input_cameras
        masks = [0.0 for name in inputs for step in targets[name] if not self.valid[step]]
        for moment in self.moments(list(set().union(*targets.values()))):
            step = moment.step
            found = self._masks.read("mask", slice(step, step + 1))[0] == ANIMAL
            masks += [
                mask_score(mask, cropped(targets[name][step], self.recording, moment, name))
                for name, mask in zip(inputs, found, strict=True)
                if step in targets[name]
            ]
            if step in own:
                (shadow,) = PlainHull(self._masks, step).peaks(self.camera, [sigma])
                alpha, scores = self._draw(moment, moment.splat, own[step])
                colored = hull_gaussians(carve(moment.inputs, moment.voxel_mm), moment.voxel_mm)
                scores["hull_l1"] = self._draw(moment, colored, own[step])[1]["l1"]
                images.append(Image(step, own[step], alpha > 0.5, shadow > cut, scores))
        return images, masks

    def _draw(
        self, moment: StepViews, gaussians: Gaussians, target: np.ndarray
    ) -> tuple[np.ndarray, dict[str, float]]:
        world = Gaussians(*(field[0] for field in gaussians)).transformed(moment.body_to_world)
        layers = *render_in_camera(world, self.camera), moment.frames[-1].rgb(), target
        side = int(_CLOSE_UP * target.shape[1])
        corner = np.clip(np.argwhere(target).mean(0) - side / 2, 0, np.subtract(target.shape, side))
        top, left = corner.astype(int)
        close = image_scores(*(layer[top : top + side, left : left + side] for layer in layers))
        whole = image_scores(*layers)
        del whole["iou"]
        return layers[1], whole | {"crop_psnr": close["psnr"], "crop_ssim": close["ssim"]}
