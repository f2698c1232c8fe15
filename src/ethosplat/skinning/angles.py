"""Fitting a skeleton's joint angles to keypoints."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ethosplat.skinning.skeleton import Skeleton, rotation_matrices

LEAST_SEEN = 0.5
"""The share of its keypoints that a step needs for a pose."""
_BLOCK = 2000  # steps that are fitted together
_MARGIN = 30  # steps on each side of a block, so that smoothing leaves no seam
_ITERATIONS = 150  # of Adam
_NOISE = 0.04  # half body lengths of a keypoint's miss, at which the loss turns linear
_WORST = 0.25  # half body lengths of mean miss, beyond which a step has no pose
_SWING = 0.1  # the weight of a bone's turn from rest in the loss
_TWIST = 4.0  # that of its turn about itself, which keypoints cannot show
_ROLL = 2.0  # that of the root's roll
_STEADY = 1.0  # that of the change between steps, at 30 a second


class Motion(NamedTuple):
    """T poses in the floor frame, NaN where there is none.

    Attributes
    ----------
    joints
        (T, J + 1, 3) the fitted keypoints, in millimeters.
    angles
        (T, J, 3) rotation vectors in radians, from rest and against the parent.
    seen
        (T, J) whether the keypoints at both ends of a bone were known. If not, it is a guess.
    errors
        (T,) the mean distance from the known keypoints, in millimeters.
    """

    joints: np.ndarray
    angles: np.ndarray
    seen: np.ndarray
    errors: np.ndarray


def posable(points: np.ndarray) -> np.ndarray:
    """Tell which steps of (T, K, 3) keypoints have enough of them."""
    return np.isfinite(points[..., 0]).sum(1) >= max(3, LEAST_SEEN * points.shape[1])


def fit_motion(
    skeleton: Skeleton, points: np.ndarray, frames: np.ndarray, unit_mm: float, fps: float
) -> Motion:
    """Fit consecutive steps' keypoints (T, J + 1, 3), given their body frames (T, 4, 4)."""
    count, bones, points = len(points), len(skeleton.names), _without_spikes(points, unit_mm)
    joints, angles = np.full(points.shape, np.nan), np.full((count, bones, 3), np.nan)
    rows = np.flatnonzero(posable(points) & np.isfinite(frames).all((1, 2)))
    for start in range(0, len(rows), _BLOCK):
        before = min(start, _MARGIN)
        block, own = rows[start - before : start + _BLOCK + _MARGIN], rows[start : start + _BLOCK]
        # Smoothing never reaches across a gap.
        steady = _STEADY * min(fps / 30, 8) * (np.diff(block) == 1)
        fitted = _fit(skeleton, points[block], frames[block], unit_mm, steady)
        joints[own], angles[own] = (part[before : before + _BLOCK] for part in fitted)
    misses = np.linalg.norm(joints - points, axis=-1)
    errors = np.ma.masked_invalid(misses).mean(1).filled(np.nan)
    bad = ~(errors < _WORST * unit_mm)
    joints[bad], angles[bad] = np.nan, np.nan
    known = np.isfinite(misses) & ~bad[:, None]
    return Motion(joints, angles, known[:, 1:] & known[:, skeleton.starts], errors)


def _without_spikes(points: np.ndarray, unit_mm: float) -> np.ndarray:
    """Drop points that leap away for one step. The last bone of a limb would follow them."""
    leaps = np.linalg.norm(points[1:-1] - (points[:-2] + points[2:]) / 2, axis=-1)
    strides = np.linalg.norm(points[:-2] - points[2:], axis=-1)
    kept = points.copy()
    kept[1:-1][leaps > np.maximum(_WORST * unit_mm, 2 * strides)] = np.nan
    return kept


def _fit(
    skeleton: Skeleton, points: np.ndarray, frames: np.ndarray, unit_mm: float, steady: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize a robust loss, with priors against swing, twist, roll and change."""
    known, goals, base, origins, links, axes = (
        torch.tensor(array, dtype=torch.float32)
        for array in (
            np.isfinite(points[..., 0]),
            np.nan_to_num(points),
            *_rigid(skeleton.rest, points, frames),
            steady,
            np.diff(skeleton.segments, axis=1)[1:, 0],
        )
    )
    axes = torch.nn.functional.normalize(axes, dim=-1)
    # Row 0 shifts the root, and the others turn the bones.
    free = torch.zeros(points.shape, requires_grad=True)
    optimizer = torch.optim.Adam([free], betas=(0.85, 0.95))

    def pose() -> tuple[Tensor, Tensor]:
        turns = rotation_matrices(free[:, 1:])
        turns = torch.cat([base[:, None] @ turns[:, :1], turns[:, 1:]], 1)
        return skeleton.articulate(origins + 0.3 * unit_mm * free[:, 0], turns)[0], turns

    for iteration in range(_ITERATIONS):
        joints, turns = pose()
        misses = ((joints - goals) / (_NOISE * unit_mm)).square().sum(-1)
        loss = (known * (1 + misses).sqrt()).sum() + _ROLL * turns[:, 0, 2, 1].square().sum()
        loss += _SWING * free[:, 2:].square().sum()
        loss += _TWIST * (free[:, 2:] * axes).sum(-1).square().sum()
        loss += (links * turns.diff(dim=0).square().sum((1, 2, 3))).sum() / 2
        optimizer.zero_grad()
        loss.backward()
        optimizer.param_groups[0]["lr"] = 0.1 * (1 - iteration / _ITERATIONS) ** 1.5
        optimizer.step()
    fitted, matrices = (part.detach().numpy() for part in pose())
    vectors = Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_rotvec()
    return fitted, vectors.reshape(matrices.shape[:3])


def _rigid(rest: np.ndarray, points: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, ...]:
    """Turn the rest pose onto each step. The body frame settles what the keypoints leave open."""
    known = np.isfinite(points[..., :1])
    shares, points = known / known.sum(1, keepdims=True), np.nan_to_num(points)
    here, there = (shares * rest).sum(1, keepdims=True), (shares * points).sum(1, keepdims=True)
    moments = (shares * (points - there)).swapaxes(1, 2) @ (rest - here)
    left, _, right = np.linalg.svd(moments + 0.02 * rest.var(0).sum() * frames[:, :3, :3])
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    turns = left @ right
    return turns, (there + (rest[0] - here) @ turns.swapaxes(1, 2))[:, 0]
