"""Splats of a real mouse against frozen masks, in a camera that took no part in making them.

The pipeline runs with default settings, once for each held-out camera, and learns from steps 0
to 1799 at most. The baseline is a plain hull from the same masks, whose smoothing is chosen on
the `tune` masks. Scores are per image and then averaged, and an invalid step scores 0 IoU.
"""

import argparse
import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from support import cylinder
from support.plain_hull import CUTS, SIGMAS, PlainHull

from ethosplat.project.plan import Plan
from ethosplat.splat.metrics import image_scores, iou
from ethosplat.splat.realframe import render_step
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.weights import load_info
from ethosplat.video.reader import read_views

CROP = 448  # pixels around the mask's middle, for the scores that empty pixels would inflate
OPENING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))  # takes the tail off


def opened(mask: np.ndarray) -> np.ndarray:
    """Remove thin parts."""
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, OPENING) > 0


def score_camera(project: Path, data: Path, name: str, split: str) -> dict[str, float]:
    """Score one held-out camera of a finished project."""
    plan = Plan.load(project)
    recording = plan.recordings[cylinder.NAME]
    for part in (project / paths.model_file(plan.config.model.name, "")).glob("s*.safetensors"):
        if load_info(part)["trained_on"][cylinder.NAME][1] > cylinder.LAST_TRAINING_STEP + 1:
            sys.exit(f"{part} has learned from the steps that are scored.")
    (camera,) = recording.cameras([name], project)
    masks, track = (Store(project / paths.store(cylinder.NAME, s)) for s in ("masks", "track"))
    valid = track.read("valid")
    rays = camera.rays(np.indices(camera.size).T)

    tuning = []
    for step, mask in cylinder.frozen_masks(data, "tune", name):
        if valid[step]:
            hull = PlainHull(masks, step)
            peaks = (hull.peaks(camera.position, rays, sigma) for sigma in SIGMAS)
            tuning.append([[iou(peak > cut, mask) for cut in CUTS] for peak in peaks])
    row, column = np.unravel_index(np.mean(tuning, axis=0).argmax(), (len(SIGMAS), len(CUTS)))
    sigma, cut = SIGMAS[row], CUTS[column]

    targets, video, rows = (
        dict(cylinder.frozen_masks(data, split, name)),
        recording.videos[name],
        [],
    )
    frames = read_views([(video.files, video.frames)], list(targets), 1)
    for (step, mask), (frame,) in zip(targets.items(), frames, strict=True):
        rgba, shadow = np.zeros((*mask.shape, 4)), np.zeros_like(mask)
        if valid[step]:
            rgba = render_step(project, cylinder.NAME, step, name) / 255
            shadow = PlainHull(masks, step).peaks(camera.position, rays, sigma) > cut
        layers = rgba[..., :3] * rgba[..., 3:], rgba[..., 3], frame.rgb(), mask
        corner = np.clip(np.argwhere(mask).mean(0) - CROP / 2, 0, np.subtract(mask.shape, CROP))
        top, left = corner.astype(int)
        close = image_scores(*(layer[top : top + CROP, left : left + CROP] for layer in layers))
        rows.append(
            image_scores(*layers)
            | {"crop_psnr": close["psnr"], "crop_ssim": close["ssim"]}
            | {"hull_iou": iou(shadow, mask)}
            | {"opened_iou": iou(opened(rgba[..., 3] > 0.5), opened(mask))}
            | {"opened_hull_iou": iou(opened(shadow), opened(mask))}
        )
    about = {"images": len(rows), "valid_share": valid.mean(), "hull_sigma": sigma, "hull_cut": cut}
    return pd.DataFrame(rows).mean().to_dict() | about


def main() -> None:
    """Print a column for each held-out camera, and then their means as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=cylinder.DATA)
    parser.add_argument("-d", "--directory", type=Path, default=Path("runs"), help="for projects")
    parser.add_argument("--holdout", nargs="+", choices=cylinder.CAMERAS, default=["CameraE"])
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    options = parser.parse_args()
    if not (options.data / "targets").is_dir():
        sys.exit(f"{options.data} does not hold cylinder_mouse. Give its folder with --data.")
    scores = {}
    for name in options.holdout:
        project = options.directory / f"without-{name}"
        splats = paths.store(cylinder.NAME, "splats") / "zarr.json"
        cylinder.process(project, options.data, [name], [splats])
        scores[name] = score_camera(project, options.data, name, options.split)
    table = pd.DataFrame(scores)
    print(table.round(3).to_string())
    means = table.drop(["images", "hull_sigma", "hull_cut"]).mean(axis=1)
    print(json.dumps(means.round(4).to_dict() | {"split": options.split}))


if __name__ == "__main__":
    main()
