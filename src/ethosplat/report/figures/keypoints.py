"""Keypoints over the video, and the examples that their detector was trained on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from matplotlib.colors import to_rgb

from ethosplat.render import drawing
from ethosplat.render.drawing import BACKDROP, TILE
from ethosplat.report.figures.colors import palette_color
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.rig import pinhole
from ethosplat.store.arrays import Store

if TYPE_CHECKING:
    from ethosplat.keypoints.source import Target
    from ethosplat.keypoints.training import TrainingSet

_SUMMARY_STEPS = 5000  # about so many give a share to within a percent


def overlays(
    footage: CropViews, store: Store, rows: np.ndarray, crops: Iterable[list[np.ndarray]]
) -> Iterator[list[np.ndarray]]:
    """Project each row's 3D keypoints onto its crops, the held-out cameras' too."""
    views = zip(rows, crops, store.read("keypoints", rows), *footage.views(rows), strict=True)
    for row, images, points, viewmats, intrinsics in views:
        pixels = pinhole.project(viewmats, intrinsics, points)
        yield [
            drawing.caption(_dotted(image, own), name, "" if view else footage.step_label(row))
            for view, (image, own, name) in enumerate(
                zip(images, pixels, footage.names, strict=True)
            )
        ]


def summarize(store: Store, valid: np.ndarray) -> list[dict[str, Any]]:
    """Return each keypoint's name, the share of valid steps that have it, and its median error."""
    rows = np.flatnonzero(valid)[:: max(valid.sum() // _SUMMARY_STEPS, 1)]
    known = np.isfinite(store.read("keypoints", rows)[..., 0])
    errors = store.read("keypoint_error_px", rows) if "keypoint_error_px" in store.names else None
    summary = []
    for k, name in enumerate(store.attributes["keypoint_names"]):
        own = known[:, k]
        share = float(own.mean()) if len(own) else None
        given = [] if errors is None else errors[own & np.isfinite(errors[:, k]), k]
        error = float(np.median(given)) if len(given) else None
        summary.append({"name": name, "share": share, "error_px": error})
    return summary


def draw_examples(training_set: TrainingSet, target: Target, path: Path) -> None:
    """Write a row of examples for each stage of their making, and a row of the real animal."""
    rows = [
        [_tile(patch, points, name) for patch, points in zip(own.patches, own.points, strict=True)]
        for name, own in training_set.stages.items()
    ]
    real = target.patches[target.seen]
    shown = np.random.default_rng(0).permutation(len(real))[: len(rows[0])]
    rows.append([_tile(patch, np.zeros((0, 2)), "real") for patch in real[shown]])
    drawing.save(path, drawing.sheet(rows))


def _tile(patch: np.ndarray, points: np.ndarray, name: str) -> np.ndarray:
    image = patch[..., :3] + (1 - patch[..., 3:] / 255) * np.array(BACKDROP)
    image = cv2.resize(image.clip(0, 255).astype(np.uint8), (TILE, TILE))
    return drawing.caption(_dotted(image, points * TILE / len(patch)), name)


def _dotted(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    image = image.copy()
    for number, place in enumerate(pixels):
        if (np.abs(place) < 2 * TILE).all():
            center = ((place - 0.5) * 16).round().astype(int).tolist()
            color = [255 * value for value in to_rgb(palette_color(number))]
            cv2.circle(image, center, 44, (255, 255, 255), -1, cv2.LINE_AA, 4)
            cv2.circle(image, center, 34, color, -1, cv2.LINE_AA, 4)
    return image
