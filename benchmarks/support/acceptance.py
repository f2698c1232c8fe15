"""Every arm on the synthetic stranger, whose keypoints only the scoring and the ceiling see."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.stats import bootstrap

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints import warp
from ethosplat.keypoints.detecting import detect_views
from ethosplat.keypoints.likeness import likeness
from ethosplat.keypoints.patches import as_tensor
from ethosplat.keypoints.placing import triangulate_detections
from ethosplat.keypoints.sample import patches_of, rotations_of, target_of
from ethosplat.keypoints.source import LabeledPatches, body_axes, draw, keypoints_of
from ethosplat.keypoints.training import TrainingSet, train_detector
from ethosplat.rig import pinhole
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.specimens import Specimen

from .arms import CPU, Arms
from .stranger import CAMERAS, CLIP_S, EXTENT_MM, Stranger

_TRAINING, _TEST = range(40), range(100, 112)
_SCATTERED, _CLIP = np.linspace(0, CLIP_S, 24, endpoint=False), np.arange(45) / 15 + 2


def labeled(rows: dict[str, np.ndarray]) -> LabeledPatches:
    """Return the stranger's patches with their true keypoints."""
    (patches, boxes), points = patches_of(rows), []
    for (step, view), (corner, scale) in boxes.items():
        seen = pinhole.project(rows["viewmat"][step], rows["intrinsics"][step], rows["truth"][step])
        points.append((seen[view] - corner) / scale)
    used = rows["view_used"]
    return LabeledPatches(
        patches[used], body_axes(rotations_of(rows)[used]), np.array(points, np.float32)
    )


def mean_pose(stranger: Stranger) -> np.ndarray:
    """Return the standard mouse's mean keypoints in its body frame."""
    mice = [stranger.mouse(clip, Build()) for clip in _TRAINING[:5]]
    poses = [mouse.pose(time) for mouse in mice for time in _SCATTERED]
    return np.mean([pose.to_body(keypoints_of(pose.vertices)) for pose in poses], axis=0)


def label_errors(stranger: Stranger, arms: Arms) -> dict[str, float]:
    """Return how far the labels lie from the stranger's in the same pose, in a patch's pixels."""
    rng, ours, theirs = np.random.default_rng(0), [], []
    for clip in _TEST:
        mice = stranger.mouse(clip, Build()), stranger.mouse(clip)
        # Strides follow the legs' length, and the two must keep in step.
        mice[1].motion = stranger.mouse(clip, replace(stranger.build, legs=1)).motion
        mice[0].colors = list(COATS.values())[clip % len(COATS)].paint(rng)
        for time in _SCATTERED[::2]:
            view = rng.integers(arms.target.distances.shape)
            camera = arms.target.rotations[*view], arms.target.distances[*view]
            for drawn, pose in zip(
                (ours, theirs), (mouse.pose(time) for mouse in mice), strict=True
            ):
                points = pose.to_body(pose.vertices)
                drawn.append(
                    draw(Specimen.standing(points, pose.faces, pose.colors, rng), *camera, 2)
                )
    (patches, points), (_, true) = (map(np.stack, zip(*d, strict=True)) for d in (ours, theirs))
    with torch.no_grad():
        grid = warp.compose(*arms.translator.warp(as_tensor(patches, CPU)))
    moved = warp.move_points(torch.from_numpy(points), grid).numpy()
    before, after = (np.linalg.norm(own - true, axis=-1) for own in (points, moved))
    return {
        "unwarped_label_px": before[np.isfinite(after)].mean(),
        "warped_label_px": np.nanmean(after),
        "folded_share": warp.folded_share(grid),
    }


def run(stranger: Stranger, names: list[str], iterations: int) -> tuple[str, dict[str, float]]:
    """Return tables and figures. Missing keypoints count as the constant pose's."""
    parts = []

    def training_rows(clip: int) -> dict[str, np.ndarray]:
        parts.append(labeled(rows := stranger.film(clip, _SCATTERED)))
        return rows

    arms = Arms(target_of(map(training_rows, _TRAINING)), iterations)
    detectors = dict(arms.detectors(names))
    truth = LabeledPatches(*map(np.concatenate, zip(*parts, strict=True)))
    detectors["supervised"] = train_detector(
        TrainingSet(truth, "colors", None, {}), iterations, 0, CPU
    )
    usual = mean_pose(stranger)
    errors, covered = {arm: [] for arm in ("constant", *detectors)}, {arm: [] for arm in detectors}
    for rows in (stranger.film(clip, _CLIP) for clip in _TEST):
        constant = usual @ rows["body_to_world"][:, :3, :3].swapaxes(1, 2) + rows["center"][:, None]
        found = {"constant": constant}
        for arm, detector in detectors.items():
            points = triangulate_detections(
                CAMERAS, rows | detect_views(detector, CAMERAS, rows), EXTENT_MM
            )["keypoints"]
            covered[arm].append(np.isfinite(points).mean())
            found[arm] = np.where(np.isnan(points), constant, points)
        for arm, points in found.items():
            errors[arm].append(np.linalg.norm(points - rows["truth"], axis=-1).mean(axis=0))

    table = pd.DataFrame({arm: np.mean(own, axis=0) for arm, own in errors.items()}, NAMES)
    table.loc["mean"], table.loc["coverage"] = table.mean(), pd.DataFrame(covered).mean()
    lines = ["The synthetic stranger, in mm", table.round(2).to_string()]
    for arm in sorted({"translate", "masks", "vary"}.intersection(names)):
        for other in sorted({"raw", "appearance", "constant"}.intersection(errors)):
            gains = np.subtract(errors[other], errors[arm]).mean(axis=1)
            low, high = bootstrap([gains], np.mean, rng=0).confidence_interval
            lines.append(f"{arm} is {gains.mean():.2f} mm [{low:.2f}, {high:.2f}] below {other}")
    figures = {f"{arm}_error_mm": table[arm]["mean"] for arm in table}
    figures |= {f"{arm}_coverage": table[arm]["coverage"] for arm in detectors}
    figures["stranger_likeness"] = likeness(arms.target)
    return "\n".join(lines), figures | label_errors(stranger, arms)
