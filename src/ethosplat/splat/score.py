"""A recording's ``metrics.json``: its splats, and the plain hull, against its own masks."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.masks import imported
from ethosplat.masks.crops import cut_views, encode, stage_at
from ethosplat.masks.frames import read_steps
from ethosplat.masks.sampling import spread
from ethosplat.masks.student import Student
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.splat.metrics import image_scores
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.schema import REASONS
from ethosplat.store.weights import load_info

_STEPS = 24
_KEYS = ("iou", "hull_iou", "l1", "hull_l1", "psnr", "ssim")


def score_recording(recording: Recording, config: Config, device: torch.device) -> dict[str, Any]:
    """Score valid steps from after the block that the model learned from."""
    track = Store(paths.store(recording.name, "track"))
    valid, model = track.read("valid"), config.model.name
    parts = paths.segmenter(model, recording.rig), paths.model_file(model, "splat.safetensors")
    learned = max(load_info(p)["trained_on"].get(recording.name, [0, 0])[1] for p in parts)
    later = track.steps[valid & (track.steps >= learned)]
    pool = later if len(later) else track.steps[valid]
    steps = [int(pool[k]) for k in spread(range(len(pool)), _STEPS)]

    names = recording.input_cameras + sorted(recording.holdout)
    scores: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    for name, image in _score_images(recording, names, steps, config, device):
        scores[name].append(image)
    return {
        "steps": len(valid),
        "valid_share": float(valid.mean()),
        "invalid": dict(Counter(REASONS[reason] for reason in track.read("reason")[~valid])),
        "input_cameras": recording.input_cameras,
        "scored_steps": steps,
        "scored_steps_unseen": bool(len(later)),
        "cameras": {
            name: {"held_out": name in recording.holdout, "images": len(images)}
            | {key: float(np.mean([s[key] for s in images])) if images else None for key in _KEYS}
            for name, images in scores.items()
        },
    }


@torch.no_grad()
def _score_images(
    recording: Recording, names: list[str], steps: list[int], config: Config, device: torch.device
) -> Iterator[tuple[str, dict[str, float]]]:
    masks, track, splats = (
        Store(paths.store(recording.name, kind)) for kind in ("masks", "track", "splats")
    )
    cameras, inputs = recording.cameras(names), len(recording.input_cameras)
    size, importing = config.masks.crop_size, config.masks.method == "import"
    extent_mm, voxel_mm = masks.attributes["extent_mm"], masks.attributes["voxel_mm"]
    path = paths.segmenter(config.model.name, recording.rig)
    student = None if importing else Student(path, device)
    for step, frames in zip(steps, read_steps(recording, steps, 1, names, importing), strict=True):
        row = track.rows(range(step, step + 1))
        rows = {name: masks.read(name, row) for name in masks.names}
        pose = track.read("body_to_world", row)
        stage = stage_at(cameras, rows["crop_center"][0].astype(float), extent_mm, size)
        photos, inside = cut_views(frames[: len(names)], cameras, stage, size)
        if student is None:
            targets = imported.cut_masks(frames[len(names) :], cameras, stage, size)
        else:
            targets = encode(student.segment(photos), inside)
        targets[:inputs] = np.where(rows["view_used"][0, :, None, None], rows["mask"][0], UNSEEN)

        views = Views.from_rows(rows | {"crop": photos[None, :inputs], "body_to_world": pose})
        stored = {key: splats.read(key, row) for key in Gaussians._fields}
        hull = hull_gaussians(carve(views.to(device), voxel_mm), voxel_mm)
        viewmats, intrinsics = (
            torch.from_numpy(array[None]).float().to(device)
            for array in (stage.viewmats @ pose, stage.intrinsics)
        )
        renders = [
            [
                layer[0].cpu().numpy()
                for layer in render(gaussians, viewmats, intrinsics, size, size)
            ]
            for gaussians in (Gaussians.from_arrays(stored, device), hull)
        ]
        for view, (name, photo, target) in enumerate(zip(names, photos, targets, strict=True)):
            if (animal := target == ANIMAL).any():
                seen = target != UNSEEN
                ours, plain = (
                    image_scores(rgb[view] * seen[..., None], alpha[view] * seen, photo, animal)
                    for rgb, alpha in renders
                )
                yield name, ours | {"hull_iou": plain["iou"], "hull_l1": plain["l1"]}
