"""Calibration files of any supported kind, as cameras in millimeters."""

import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.rig.anipose import anipose_cameras
from ethosplat.rig.caliscope import caliscope_cameras, caliscope_tables
from ethosplat.rig.camera import Camera
from ethosplat.rig.dannce import read_dannce
from ethosplat.rig.opencv import read_opencv
from ethosplat.rig.patterns import CAMERA, composed, find, located

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}


def read_calibration(pattern: str, units: str, root: Path = Path()) -> dict[str, Camera]:
    """Read a rig's cameras by their calibration names.

    ``pattern`` is one file, or holds ``{camera}`` where each camera's own file has its name.
    A relative one starts at ``root``. ``units`` is the files' unit of length, and a file
    that states or implies another is refused.
    """
    if CAMERA in pattern:
        found = find(pattern, root)
        cameras = [_read_one(name, files, root, units) for name, files in found.items()]
        if not cameras:
            raise InputError(f"No file matches {root / pattern}. Correct the rig's `calibration`.")
    else:
        cameras = _read(root / located(pattern, root), units)
    cameras = [replace(camera, name=composed(camera.name)) for camera in cameras]
    names = [camera.name for camera in cameras]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{root / pattern} has two cameras named {twice[0]}. Rename one.")
    return {c.name: replace(c, translation=c.translation * MM_PER_UNIT[units]) for c in cameras}


def _read_one(name: str, files: list[Path], root: Path, units: str) -> Camera:
    cameras = [camera for file in files for camera in _read(root / file, units)]
    if len(cameras) != 1:
        raise InputError(
            f"{', '.join(str(root / file) for file in files)}: found {len(cameras)} cameras for "
            f"{name}. With {CAMERA} in `calibration`, each name must match one file of one camera."
        )
    return replace(cameras[0], name=name)


def _read_toml(path: Path, units: str) -> list[Camera]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from None
    if tables := caliscope_tables(document):
        return caliscope_cameras(tables, path, units)
    return anipose_cameras(document, path, units)


_READERS: dict[str, Callable[[Path, str], list[Camera]]] = {
    ".toml": _read_toml,
    ".mat": lambda path, _units: read_dannce(path),
    ".yml": read_opencv,
    ".yaml": read_opencv,
}


def _read(path: Path, units: str) -> list[Camera]:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(
            f"{path} is no known calibration. Give an Anipose or Caliscope .toml, a DANNCE .mat "
            "or an OpenCV .yml."
        )
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened ({error.strerror}). Correct the rig's `calibration`."
        ) from None
    cameras = reader(path, units)
    for camera in cameras:
        matrix, rotation = camera.matrix, camera.rotation
        if np.tril(matrix, -1).any() or matrix[2, 2] != 1 or (np.diag(matrix) <= 0).any():
            raise InputError(
                f"{path}: the intrinsic matrix of {camera.name} does not have this format's "
                "layout, with positive focal lengths. Check whether it was saved transposed."
            )
        if np.abs(rotation @ rotation.T - np.eye(3)).max() > 1e-3 or np.linalg.det(rotation) < 0:
            raise InputError(
                f"{path}: the rotation of {camera.name} stretches or mirrors. Calibrate again."
            )
    return cameras
