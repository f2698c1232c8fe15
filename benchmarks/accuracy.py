"""Splats against silhouettes in a camera that took no part in making them.

The pipeline runs with default settings: on the real mouse once for each held-out camera, and on
a synthetic cohort. The baseline is a plain hull from the same masks, with its smoothing chosen
on other steps. Scores are per image and then averaged, and an invalid step scores 0 IoU.
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from support import projects, targets
from support.heldout import HeldOut, Image
from support.relative import HERE
from support.targets import opened

from ethosplat.splat.metrics import iou
from ethosplat.store.weights import load_info
from ethosplat.synthetic.anatomy import EARS, LEGS, TAIL, skin
from ethosplat.threads import limit_threads

FIRST_SCORED_STEP = 1800
THIN_PARTS = {"ears": EARS, "paws": LEGS[:, 1:].ravel(), "tail": TAIL}


def without_tail(a: np.ndarray, b: np.ndarray, pixels_per_mm: float = 2.3) -> float:
    """Return the IoU after the same opening of both, since the frozen masks mostly lack it."""
    return iou(opened(a, pixels_per_mm), opened(b, pixels_per_mm))


def score_real(data: Path, split: str, project: Path) -> dict[str, float]:
    """Score a project on the frozen masks, in a process of its own."""
    os.chdir(project)
    limit_threads(1)
    view = HeldOut(projects.MOUSE)
    for part in HERE.model_file(view.config.model.name, "").glob("s*.safetensors"):
        if load_info(part)["trained_on"][projects.MOUSE][1] > FIRST_SCORED_STEP:
            sys.exit(f"{part.resolve()} has learned from the steps that are scored.")
    smoothing = view.best_smoothing(targets.frozen(data, "tune"), without_tail)
    images, masks = view.compare(
        targets.frozen(data, split), smoothing, lambda a, b: without_tail(a, b, 1.1)
    )
    rows = [
        {
            "iou": without_tail(image.splats, image.target),
            "hull_iou": without_tail(image.hull, image.target),
            "iou_with_tail": iou(image.splats, image.target),
            "hull_iou_with_tail": iou(image.hull, image.target),
        }
        | image.scores
        for image in images
    ]
    about = {"mask_iou": np.mean(masks), "valid_share": view.valid.mean(), "images": len(rows)}
    about |= {"hull_sigma": smoothing[0], "hull_cut": smoothing[1]}
    return pd.DataFrame(rows).mean().to_dict() | about


def thin_recall(image: Image, landmarks: np.ndarray) -> dict[str, float]:
    """Return the share of each thin part's pixels that is drawn, outside the body."""
    rows, columns = np.nonzero(image.target & ~opened(image.target, 1.3))
    bones = skin().weights[skin().landmarks].argmax(1)
    nearest = bones[KDTree(landmarks).query(np.column_stack([columns, rows]))[1]]
    return {
        f"{prefix}{part}_recall": drawn[rows[chosen], columns[chosen]].mean()
        for part, joints in THIN_PARTS.items()
        if (chosen := np.isin(nearest, joints)).any()
        for prefix, drawn in (("", image.splats), ("hull_", image.hull))
    }


def score_synthetic() -> dict[str, dict[str, float]]:
    """Score the unseen animals of the project in the current folder on their truth."""
    first = HeldOut(projects.SEEN[0])
    smoothing = first.best_smoothing(targets.true(first.recording, range(200, 300, 10)), iou)
    results = {}
    for name in projects.UNSEEN:
        view, truth = HeldOut(name), dict(np.load(f"synthetic/truth/{name}/truth.npz"))
        images, masks = view.compare(targets.true(view.recording, range(5, 300, 10)), smoothing)
        rows = [
            {"iou": iou(image.splats, image.target), "hull_iou": iou(image.hull, image.target)}
            | image.scores
            | thin_recall(image, view.camera.project(truth["points"][image.step]))
            for image in images
        ]
        ahead = (view.track.read("body_to_world")[:, :3, 0] * truth["forward"]).sum(1)
        about = {"mask_iou": np.mean(masks), "valid_share": view.valid.mean()}
        about["flip_rate"] = (ahead[view.valid] < 0).mean()
        results[name] = pd.DataFrame(rows).mean().to_dict() | about
    return results


def main() -> None:
    """Print a table for each part, and then the means as JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--only", choices=["real", "synthetic"])
    parser.add_argument(
        "--holdout", nargs="+", choices=projects.CAMERAS, default=[*projects.CAMERAS]
    )
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    options, result = parser.parse_args(), {}
    if options.only != "synthetic":
        made = projects.cylinder_splats(options.runs, options.data, options.holdout)
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            rows = pool.map(partial(score_real, options.data, options.split), made.values())
            scores = dict(zip(made, rows, strict=True))
        table = pd.DataFrame(scores)
        table["mean"] = table.mean(axis=1)
        print(table.round(3).to_string())
        result |= table["mean"].drop(["images", "hull_sigma", "hull_cut"]).to_dict()
        result |= {f"{key}_{n}": scores[n][key] for n in scores for key in ("iou", "hull_iou")}
    if options.only != "real":
        with chdir(projects.synthetic_splats(options.runs)):
            table = pd.DataFrame(score_synthetic())
        table["mean"] = table.mean(axis=1)
        print(table.round(3).to_string())
        means = table["mean"].to_dict()
        result["flip_rate"] = means.pop("flip_rate")
        result |= {f"synthetic_{key}": value for key, value in means.items()}
    print(json.dumps({key: round(value, 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
