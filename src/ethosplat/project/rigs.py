"""A rig's calibration, joined to its video names and checked."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.config import RigConfig
from ethosplat.project.wording import listed, suggest
from ethosplat.rig.calibration import MM_PER_UNIT, read_calibration
from ethosplat.rig.camera import Camera

MIN_CAMERAS = 3
# How far apart a rig's two farthest cameras may stand, from a fly's rig to a large room.
_SPAN_MM = (20.0, 20_000.0)


def calibrated(rig: RigConfig, project: Path = Path()) -> dict[str, Camera]:
    """Return the rig's cameras by video name, held-out ones too and ignored ones not.

    An `InputError` has one line for each problem.
    """
    found = read_calibration(rig.calibration, rig.units, project)
    source = project / rig.calibration
    problems = [
        f"`cameras` joins {video} to {name}, which {source} lacks. {suggest(name, found)}"
        for video, name in rig.cameras.items()
        if name not in found and video not in rig.ignore
    ]
    cameras: dict[str, Camera] = {}
    for name, camera in found.items():
        videos = [video for video, target in rig.cameras.items() if target == name] or [name]
        videos = [video for video in videos if video not in rig.ignore]
        if len(videos) > 1:
            problems.append(f"`cameras` joins {listed(videos)} to {name}. Give each its own.")
        for video in videos:
            if rig.cameras.get(video, name) != name:
                problems.append(
                    f"`cameras` joins {video} to {rig.cameras[video]}, so the {name} of {source} "
                    "has no video. Join a video name to it, and ignore that name if it is unused."
                )
            else:
                cameras[video] = replace(camera, name=video)
    problems += [
        f"`holdout` names {name}, which is no video name of a camera in use in {source}. "
        + suggest(name, cameras)
        for name in rig.holdout
        if name not in cameras
    ]
    inputs = [name for name in cameras if name not in rig.holdout]
    if len(inputs) < MIN_CAMERAS:
        problems.append(
            f"{source} leaves {len(inputs)} usable cameras ({listed(inputs)}), and at least three "
            "are needed. Add cameras, or take some out of `holdout` or `ignore`."
        )
    if rig.up and not 0 < np.linalg.norm(rig.up) < np.inf:
        problems.append(f"`up` is {list(rig.up)}, which is no direction. Correct it, or remove it.")
    problems += _layout_problems(cameras, rig.units, source)
    if problems:
        raise InputError("\n".join(problems))
    return dict(sorted(cameras.items()))


def _layout_problems(cameras: dict[str, Camera], units: str, source: Path) -> list[str]:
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
        likely = min(spans, key=lambda unit: abs(np.log(spans[unit] / 700)))
        remedy = f"With `units: {likely}` it would be {spans[likely]:.4g} mm."
        problems.append(
            f"With `units: {units}`, {source} puts cameras up to {span:.6g} mm apart, which is "
            f"implausible. {remedy if likely != units else 'Calibrate again, to scale.'}"
        )
    return problems + [
        f"{source} puts {a} and {b} in the same place ({distance:.2g} mm apart). "
        "Calibrate again, or add the wrong one to `ignore`."
        for (a, b), distance in apart.items()
        if distance <= 0.01 * span
    ]
