"""A rig's calibration, joined to its video names and checked."""

from dataclasses import replace

import numpy as np

from ethosplat.checks.geometry import position_problems
from ethosplat.errors import InputError
from ethosplat.project.config import RigConfig
from ethosplat.project.footage import MIN_CAMERAS
from ethosplat.project.paths import Project
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.camera import Camera
from ethosplat.rig.conventions import aim_problem
from ethosplat.wording import listed, suggest

MAX_CAMERAS = 32


def calibrated(rig: RigConfig, project: Project) -> dict[str, Camera]:
    """Return the rig's cameras by video name, held-out ones too and ignored ones not.

    An `InputError` has one line for each problem.
    """
    found = read_calibration(rig.calibration, rig.units, project.root)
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
                cameras[video] = _as_filmed(replace(camera, name=video), rig)
    if len(cameras) > MAX_CAMERAS:
        raise InputError(
            f"{source} has {len(cameras)} cameras, and the limit is {MAX_CAMERAS}. Add some to "
            "`ignore`."
        )
    problems += [
        f"`{key}` names {name}, which is no video name of a camera in use in {source}. "
        + suggest(name, cameras)
        for key, names in (("holdout", rig.holdout), ("scale", rig.scale), ("crop", rig.crop))
        for name in (names if isinstance(names, list | dict) else ())
        if name not in cameras
    ]
    inputs = [name for name in cameras if name not in rig.holdout]
    if len(inputs) < MIN_CAMERAS:
        problems.append(
            f"{source} leaves too few usable cameras ({listed(inputs) or 'none'}). At least two "
            "are needed. Add cameras, or take some out of `holdout` or `ignore`."
        )
    if rig.up and not 0 < np.linalg.norm(rig.up) < np.inf:
        problems.append(f"`up` is {list(rig.up)}, which is no direction. Correct it, or remove it.")
    problems += position_problems(cameras, rig.units, source)
    if not problems and (finding := aim_problem(list(cameras.values()))):
        problems.append(f"By {source}, {finding}")
    if problems:
        raise InputError("\n".join(problems))
    return dict(sorted(cameras.items()))


def _as_filmed(camera: Camera, rig: RigConfig) -> Camera:
    """Apply the rig's `crop` and then its `scale`. The size is the most that a video can have."""
    scale, corner = rig.scale_of(camera.name), np.array(rig.crop_of(camera.name) or (0, 0))
    if scale == 1 and not corner.any():
        return camera
    matrix = camera.matrix.copy()
    matrix[:2, 2] += 0.5 - corner  # Resizing keeps the image's corner, not its first pixel.
    matrix[:2] *= scale
    matrix[:2, 2] -= 0.5
    size = camera.size and tuple(round(side) for side in ((camera.size - corner) * scale).tolist())
    return replace(camera, matrix=matrix, size=size)  # type: ignore[arg-type]
