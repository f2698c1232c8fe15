"""The files that a sheet's `keypoints` cell stands for. Nothing here opens one."""

from collections.abc import Collection
from pathlib import Path

from ethosplat.rig.patterns import CAMERA, find, matching

IN_3D = ""
"""Stands for a camera's name where the files are no camera's."""


def find_files(root: Path, cell: str, cameras: Collection[str]) -> dict[str, list[Path]]:
    """Return each camera's 2D files, or under `IN_3D` the 3D ones, in order of filming."""
    if CAMERA in cell:
        found = find(cell, root, tuple(cameras))
    else:
        found = {IN_3D: files} if (files := matching(cell, root)) else {}
    return {camera: [root / file for file in files] for camera, files in found.items()}
