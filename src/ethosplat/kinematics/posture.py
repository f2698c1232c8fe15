"""Angles and lengths of the body, from its landmarks in the floor frame."""

from collections.abc import Sequence

import numpy as np

from ethosplat.kinematics.names import find_parts

TRUNK = slice(1, 5)  # of the spine's points: from the hips to the shoulders. The skull is next.
_UPRIGHT = 0.985  # the sine of a trunk's pitch, beyond which it may as well lean backward
_STEEPEST = 0.5  # the cosine of the head's pitch, beyond which its roll has no meaning


def splat_posture(
    spine: np.ndarray, ears: np.ndarray, tail: np.ndarray, heading: np.ndarray
) -> dict[str, np.ndarray]:
    """Return every (T,) measure, by its name in ``kinematics.zarr``.

    ``spine`` and ``ears`` are as in that store. ``tail`` is the track's, and ``heading`` is (T, 3)
    the body frame's x, both in the floor frame.
    """
    trunk, head = spine[:, TRUNK], spine[:, -1] - spine[:, TRUNK.stop]
    curvature, bend = turning(trunk, heading)
    return {
        "spine_curvature_deg": curvature,
        "spine_bend_deg": bend,
        "trunk_pitch_deg": pitch(trunk[:, -1] - trunk[:, 0]),
        "nose_to_tail_mm": length(spine),
        "head_pitch_deg": pitch(head),
        "head_roll_deg": roll(head, ears[:, 0] - ears[:, 1]),
        "tail_height_mm": tail[:, [tail.shape[1] // 2, -1], 2].mean(1),
    }


def keypoint_posture(points: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Return each (T,) measure that some keypoints allow, by its name in ``kinematics.zarr``.

    Parameters
    ----------
    points
        (T, K, 3) in mm, with z up from the floor. Unknown points are NaN.
    names
        Of the K keypoints, in any tool's spelling.
    """
    part = {name: points[:, index] for name, index in find_parts(names).items()}
    found = {}
    if {"nose", "ear_left", "ear_right"} <= part.keys():
        ahead = part["nose"] - (part["ear_left"] + part["ear_right"]) / 2
        found["head_pitch_deg"] = pitch(ahead)
        found["head_roll_deg"] = roll(ahead, part["ear_left"] - part["ear_right"])
    elif {"nose", "neck"} <= part.keys():
        found["head_pitch_deg"] = pitch(part["nose"] - part["neck"])
    spine = [part[name] for name in ("tail_base", "back", "neck", "nose") if name in part]
    if {"nose", "tail_base"} <= part.keys():
        found["nose_to_tail_mm"] = length(np.stack(spine, axis=1))
    if {"tail_base", "back", "neck"} <= part.keys():
        found["spine_curvature_deg"], found["spine_bend_deg"] = turning(np.stack(spine[:3], axis=1))
        found["trunk_pitch_deg"] = pitch(part["neck"] - part["tail_base"])
    if {"tail_middle", "tail_tip"} <= part.keys():
        found["tail_height_mm"] = (part["tail_middle"] + part["tail_tip"])[:, 2] / 2
    return found


def pitch(ahead: np.ndarray) -> np.ndarray:
    """Return the degrees by which (T, 3) directions point above the horizontal."""
    return np.degrees(np.arctan2(ahead[:, 2], np.hypot(ahead[:, 0], ahead[:, 1])))


def roll(ahead: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Return the degrees by which (T, 3) ``left`` has risen, in a turn about ``ahead``."""
    ahead = _unit(ahead)
    level = np.cross([0, 0, 1], ahead)
    angle = np.degrees(np.arctan2(np.vecdot(left, np.cross(ahead, level)), np.vecdot(left, level)))
    # Ears that are named the wrong way round give the same line.
    return np.where(np.linalg.norm(level, axis=1) > _STEEPEST, (angle + 90) % 180 - 90, np.nan)


def length(curve: np.ndarray) -> np.ndarray:
    """Return the length of (T, P, 3) lines."""
    return np.linalg.norm(np.diff(curve, axis=1), axis=-1).sum(1)


def turning(trunk: np.ndarray, heading: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the degrees through which (T, P, 3) trunks curve toward the belly, and to the left.

    Like Cobb's angle, each lies between the tangents at the two ends of the arc that fits best.
    Only a (T, 3) ``heading`` tells where an upright trunk's belly faces. Without it, that has none.
    """
    links = np.diff(trunk, axis=1)
    lengths = np.linalg.norm(links, axis=-1)
    ahead = _unit(trunk[:, -1] - trunk[:, 0])
    upright = ahead[:, 2:] ** 2
    if heading is None:
        left = _unit(np.cross([0, 0, 1], np.where(upright < _UPRIGHT**2, ahead, np.nan)))
    else:
        left = np.cross([0, 0, 1], ahead + upright * heading)
        left = _unit(left - ahead * np.vecdot(left, ahead)[:, None])
    along = np.vecdot(links, ahead[:, None])
    # An arc's direction changes evenly along it, so its angle is the slope of a line.
    with np.errstate(invalid="ignore"):
        places = (lengths.cumsum(1) - lengths / 2) / lengths.sum(1, keepdims=True)
        places -= places.mean(1, keepdims=True)
        slopes = places / (places**2).sum(1, keepdims=True)
    curvature, bend = (
        np.degrees(np.vecdot(np.arctan2(np.vecdot(links, way[:, None]), along), slopes))
        for way in (np.cross(left, ahead), left)
    )
    return curvature, bend


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, np.nan)
