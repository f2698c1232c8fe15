"""Finding swapped videos from motion alone, which takes seconds and no model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ethosplat.project import motion
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.project.plan import Recording
from ethosplat.project.wording import listed
from ethosplat.rig.camera import Camera
from ethosplat.rig.diagnosis import find_swap
from ethosplat.rig.epipolar import meeting_point

_STEPS = 16


def swap_problems(project: Path, recording: Recording, rig: Mapping[str, Camera]) -> list[str]:
    """Name videos in which what moves fits another camera's calibration. A still animal passes."""
    names = recording.all_cameras
    cameras = [rig[name] for name in names]
    steps = cheap_steps(recording, _STEPS, project)
    stacks = motion.thumbnails(read_steps(recording, steps, 1, names, project=project), cameras)
    points = []
    for camera, stack in zip(cameras, stacks, strict=True):
        background = np.median(stack, axis=0)
        largest = np.array([motion.changed_blobs(image, background)[:1, :2] for image in stack])
        points.append(motion.full_pixels(camera, largest, background.shape))
    tolerance = 0.015 * motion.field_mm(cameras)
    swap = find_swap(cameras, np.stack(points, axis=1), meeting_point(cameras), tolerance)
    return [describe_swap(recording, names, swap)] if swap else []


def describe_swap(recording: Recording, names: Sequence[str], swap: Mapping[int, int]) -> str:
    """Say which video belongs to which camera."""
    findings = (
        f"{recording.videos[names[view]].files[0]} shows what {names[camera]} should see"
        for view, camera in sorted(swap.items())
    )
    return (
        f"The videos of {listed(names[view] for view in sorted(swap))} are swapped: "
        f"{listed(findings)}. Rename the files or, if all recordings are so, set the rig's "
        "`cameras`."
    )
