"""Whether a rig's cameras stand so that they can reconstruct anything."""

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

import numpy as np

from ethosplat.carve.agreement import views_needed
from ethosplat.rig.calibration import MM_PER_UNIT
from ethosplat.rig.camera import Camera
from ethosplat.sampling import every_nth
from ethosplat.track.two_views import pair_problem
from ethosplat.wording import listed

# How far apart a rig's two farthest cameras may stand, from a fly's rig to a large room.
_SPAN_MM = (20.0, 20_000.0)
_USUAL_SPAN_MM = 700  # a mouse's rig, by which the likeliest unit is chosen
_SAME_PLACE = 0.01  # of the span
_MIN_ANGLE_DEG = 25  # between two lines of sight, under which carving leaves depth open
_RAYS = np.linspace(0.05, 0.95, 7)  # where rays leave an image, across and down
_DEPTHS = np.geomspace(0.1, 20, 160)  # spans, at which points lie along each ray
_MAX_POINTS = 4000  # at which the angles are measured


def position_problems(cameras: Mapping[str, Camera], units: str, source: Path) -> list[str]:
    """Find a wrong unit of length, and cameras that stand in one place."""
    positions = {name: camera.position for name, camera in cameras.items()}
    apart = {
        (a, b): float(np.linalg.norm(positions[a] - positions[b]))
        for a, b in combinations(positions, 2)
    }
    span = max(apart.values(), default=0)
    problems = []
    if span and not _SPAN_MM[0] <= span <= _SPAN_MM[1]:
        spans = {unit: span / MM_PER_UNIT[units] * mm for unit, mm in MM_PER_UNIT.items()}
        likely = min(spans, key=lambda unit: abs(np.log(spans[unit] / _USUAL_SPAN_MM)))
        remedy = (
            f"With `units: {likely}` it would be {spans[likely]:.4g} mm. Use that only if a ruler "
        )
        remedy += "agrees, and otherwise calibrate again with the board's true size."
        problems.append(
            f"With `units: {units}`, {source} puts cameras up to {span:.6g} mm apart, which is "
            f"implausible. {remedy if likely != units else 'Calibrate again, to scale.'}"
        )
    return problems + [
        f"{source} puts {a} and {b} in the same place ({distance:.2g} mm apart). "
        "Calibrate again, or add the wrong one to `ignore`."
        for (a, b), distance in apart.items()
        if distance <= _SAME_PLACE * span
    ]


def view_problems(cameras: Mapping[str, Camera], source: Path) -> list[str]:
    """Find cameras that share no space with two others, and rigs that look from one side only."""
    if problem := pair_problem(list(cameras.values())):
        return [f"By {source}, {problem}"]
    positions = np.array([camera.position for camera in cameras.values()])
    span = np.linalg.norm(positions[:, None] - positions, axis=-1).max()
    grid = np.stack(np.meshgrid(_RAYS, _RAYS), -1).reshape(-1, 2)
    depths = span * _DEPTHS[:, None, None]
    points = np.concatenate(
        [
            (c.position + depths * c.rays(grid * np.array(c.size))).reshape(-1, 3)
            for c in cameras.values()
        ]
    )
    pixels = [(camera.project(points), camera.size) for camera in cameras.values()]
    sees = np.stack([((where >= 0) & (where < size)).all(-1) for where, size in pixels], -1)
    shared = sees.sum(1) >= views_needed(len(cameras))
    if apart := [name for name, own in zip(cameras, sees.T, strict=True) if not own[shared].any()]:
        others = "two other cameras" if len(cameras) > 2 else "the other camera"
        return [
            f"By {source}, nothing that {listed(apart)} can see is seen by {others}. "
            "Calibrate again, or add a camera that looks elsewhere to `ignore`."
        ]
    some = every_nth(np.flatnonzero(shared), _MAX_POINTS)
    sights = points[some, None] - positions
    sights /= np.linalg.norm(sights, axis=-1, keepdims=True)
    both = sees[some, :, None] & sees[some, None]
    # Opposite cameras see the same outline, so they count as parallel.
    cosine = np.abs(sights @ sights.swapaxes(1, 2))[both].min()
    if (widest := np.degrees(np.arccos(min(cosine, 1)))) < _MIN_ANGLE_DEG:
        return [
            f"By {source}, the cameras' lines of sight cross at {widest:.0f} degrees at most, "
            f"and carving needs {_MIN_ANGLE_DEG}. Calibrate again, or film from more sides."
        ]
    return []
