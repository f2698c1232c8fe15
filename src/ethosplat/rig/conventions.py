"""Finding poses that were saved in another convention than their file's format has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point, tangents
from ethosplat.rig.triangulate import triangulate

_AIM_DEG = 10  # The cameras of six real rigs miss one point by 0.1 to 7.5 degrees on average.
_ASTRAY_DEG = 40  # Wide lenses may miss it by more than those, and still be sound.
_SPREAD_DEG = 20  # from their mean direction, under which cameras count as side by side
_DISAGREEING = 2  # tolerances, by which views must miss for another convention to be tried
_BETTER = 3  # times, by which another convention must fit better
_FEWEST_STEPS = 6  # that two views must share to be compared
_FLIP = np.diag([1.0, -1.0, -1.0])
_Pose = tuple[np.ndarray, np.ndarray]
# What a file may hold, how to convert it, and that conversion.
_CONVENTIONS: list[tuple[str, str, Callable[[np.ndarray, np.ndarray], _Pose]]] = [
    ("transposed rotations, as in MATLAB and JARVIS", "R' and t", lambda r, t: (r.T, t)),
    ("poses from camera to world", "R' and -R't", lambda r, t: (r.T, -r.T @ t)),
    ("positions in place of translations", "R and -Rt", lambda r, t: (r, -r @ t)),
    (
        "axes with y up and z backward, as in OpenGL",
        "FR and Ft, with F = diag(1, -1, -1)",
        lambda r, t: (_FLIP @ r, _FLIP @ t),
    ),
    (
        "poses from camera to world with y up and z backward, as in Blender",
        "FR' and -FR't, with F = diag(1, -1, -1)",
        lambda r, t: (_FLIP @ r.T, -_FLIP @ r.T @ t),
    ),
]


def aim_problem(cameras: Sequence[Camera]) -> str | None:
    """Name the conventions in which cameras face one point, if they do not as they were read."""
    if _astray_deg(cameras) < _ASTRAY_DEG:
        return None
    # If all but one meet, that one is at fault.
    rests = combinations(cameras, len(cameras) - 1) if len(cameras) > 3 else ()
    if any(_astray_deg(rest) < _AIM_DEG and _surrounds(rest) for rest in rests):
        return None
    fitting = [
        name
        for name, other in _readings(cameras).items()
        if _astray_deg(other) < _AIM_DEG and _surrounds(other)
    ]
    if not fitting:
        return None
    return f"the cameras do not face one point. {_advice(fitting)}"


def motion_problem(
    cameras: Sequence[Camera],
    points: np.ndarray,
    tolerance_mm: Callable[[Sequence[Camera]], float],
) -> str | None:
    """Name the conventions in which (T, C, 1, 2) pixels of what moves agree, if now they do not.

    ``tolerance_mm`` says by how much sound views of some cameras may miss each other.
    """
    miss = _miss_mm(cameras, points) / tolerance_mm(cameras)
    if not miss > _DISAGREEING:
        return None
    fitting = [
        name
        for name, other in _readings(cameras).items()
        if _astray_deg(other) < _ASTRAY_DEG
        and _miss_mm(other, points) < min(miss / _BETTER, 1) * tolerance_mm(other)
    ]
    return f"the views disagree about where the animal is. {_advice(fitting)}" if fitting else None


def _readings(cameras: Sequence[Camera]) -> dict[str, list[Camera]]:
    """Return the cameras as each other convention would have them, by its description."""
    readings = {}
    for name, remedy, convert in _CONVENTIONS:
        poses = [convert(camera.rotation, camera.translation) for camera in cameras]
        readings[f"{name} (write {remedy})"] = [
            replace(camera, rotation=rotation, translation=translation)
            for camera, (rotation, translation) in zip(cameras, poses, strict=True)
        ]
    return readings


def _advice(fitting: list[str]) -> str:
    return (
        f"They fit if the file holds {', or '.join(fitting)}. Here R' is R transposed, and "
        "R x + t must take a world point x to the camera. Convert the file only as the manual of "
        "the tool that wrote it says, since a wrong conversion can seem to fit."
    )


def _astray_deg(cameras: Sequence[Camera]) -> float:
    """Return the mean angle by which the cameras' axes miss one point, or 90 if parallel."""
    positions = np.array([camera.position for camera in cameras])
    axes = np.array([camera.rotation[2] for camera in cameras])
    ways = triangulate(positions, axes) - positions
    across = np.linalg.norm(np.cross(ways, axes), axis=1)
    return float(np.nan_to_num(np.degrees(np.arctan2(across, (ways * axes).sum(1))).mean(), nan=90))


def _surrounds(cameras: Sequence[Camera]) -> bool:
    """Tell whether cameras look from several sides. Side by side, they need not aim at a point."""
    mean = np.mean([camera.rotation[2] for camera in cameras], axis=0)
    return bool(np.linalg.norm(mean) < np.cos(np.radians(_SPREAD_DEG)))


def _miss_mm(cameras: Sequence[Camera], points: np.ndarray) -> float:
    """Return by how much the lines of sight of a typical pair of views miss each other."""
    gaps = np.abs(tangents(cameras, points, meeting_point(cameras)).gaps()).mean(-1)
    gaps = gaps[:, np.isfinite(gaps).sum(0) >= _FEWEST_STEPS]
    return float(np.nanmedian(gaps, axis=0).mean()) if gaps.size else np.nan
