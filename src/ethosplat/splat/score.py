"""A recording's ``metrics.json``: its splats, and the plain hull, against its own masks."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ethosplat.carve.hull import carve
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND
from ethosplat.sampling import evenly
from ethosplat.splat.metrics import image_scores
from ethosplat.splat.step_views import StepViews, read_step_views
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.store.schema import REASONS
from ethosplat.store.weights import load_info

_STEPS = 24  # that are scored, each of which is decoded again
_KEYS = ("iou", "hull_iou", "l1", "hull_l1", "psnr", "ssim")


def score_recording(
    recording: Recording, config: Config, device: torch.device, threads: int = 1
) -> dict[str, Any]:
    """Score valid steps from after the block that the model learned from, if there is video."""
    project = recording.project
    track = recording.open("track")
    valid, model = track.read("valid"), config.model.name
    parts = project.segmenter(model, recording.rig), project.splat_network(model)
    learned = max(load_info(p)["trained_on"].get(recording.name, [0, 0])[1] for p in parts)
    later = track.steps[valid & (track.steps >= learned)]
    pool = later if len(later) else track.steps[valid]
    steps = [] if recording.archived else evenly(pool, _STEPS).tolist()

    used = recording.open("masks").read("view_used")
    names, votes = recording.all_cameras, used[valid].sum(0) / max(valid.sum(), 1)
    scores: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    for step in read_step_views(recording, steps, config, device, threads) if steps else ():
        for view, image in _score_views(step, device):
            scores[names[view]].append(image)
    return {
        "steps": len(valid),
        "valid_share": float(valid.mean()),
        "invalid": dict(Counter(REASONS[reason] for reason in track.read("reason")[~valid])),
        "input_cameras": recording.input_cameras,
        "voting_share": dict(zip(recording.input_cameras, votes.tolist(), strict=True)),
        "scored_steps": steps,
        "scored_steps_unseen": bool(len(later)),
        "cameras": {
            name: {"held_out": name in recording.holdout, "images": len(images)}
            | {key: float(np.mean([s[key] for s in images])) if images else None for key in _KEYS}
            for name, images in scores.items()
        },
    }


@torch.no_grad()
def _score_views(step: StepViews, device: torch.device) -> Iterator[tuple[int, dict[str, float]]]:
    """Score each view that shows the animal, without what lies off the sensor or behind another."""
    views, size = step.views, step.views.masks.shape[-1]
    hull = hull_gaussians(carve(step.inputs.to(device), step.voxel_mm), step.voxel_mm)
    drawn = (render(g, views.viewmats, views.intrinsics, size, size) for g in (step.splat, hull))
    renders = [(rgb[0].cpu().numpy(), alpha[0].cpu().numpy()) for rgb, alpha in drawn]
    for view, (photo, target) in enumerate(zip(step.photos, views.masks[0].numpy(), strict=True)):
        if (animal := target == ANIMAL).any():
            seen = animal | (target == BACKGROUND)
            ours, plain = (
                image_scores(rgb[view] * seen[..., None], alpha[view] * seen, photo, animal, ssim)
                for (rgb, alpha), ssim in zip(renders, (True, False), strict=True)
            )
            yield view, ours | {"hull_iou": plain["iou"], "hull_l1": plain["l1"]}
