"""The files that a sheet's `keypoints` cell stands for. Nothing here opens one."""

from collections.abc import Collection
from pathlib import Path

from ethosplat.io.poses.source import name_files
from ethosplat.project.watching import stamps
from ethosplat.rig.patterns import CAMERA, as_glob, find, matching
from ethosplat.store.files import digest

IN_3D = ""
"""Stands for a camera's name where the files are no camera's."""


def find_files(project: Path, cell: str, cameras: Collection[str]) -> dict[str, list[Path]]:
    """Return each camera's 2D files, or under `IN_3D` the 3D ones, in order of filming."""
    if CAMERA in cell:
        found = find(cell, project, tuple(cameras))
    else:
        found = {IN_3D: files} if (files := matching(cell, project)) else {}
    return {camera: [project / file for file in files] for camera, files in found.items()}


def watched_files(cell: str) -> list[str]:
    """Return globs for all that a cell's keypoints are read from."""
    return [as_glob(cell), *([] if CAMERA in cell else name_files(as_glob(cell)))]


def keypoint_source(cell: str, scored_camera: str | None) -> str:
    """Return the digest of what keypoints depend on, apart from their recording's track."""
    return digest(cell, stamps(watched_files(cell)), None if CAMERA in cell else scored_camera)
