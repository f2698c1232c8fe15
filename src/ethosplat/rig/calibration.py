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
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Give a calibration file.") from None
    if tables := caliscope_tables(document):
        return caliscope_cameras(tables, path, units)
    return anipose_cameras(document, path, units)


_READERS: dict[str, Callable[[Path, str], list[Camera]]] = {
    ".toml": _read_toml,
    ".mat": lambda path, _units: read_dannce(path),
    **dict.fromkeys((".yml", ".yaml", ".xml", ".json", ".npz"), read_opencv),
}


def _read(path: Path, units: str) -> list[Camera]:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(
            f"{path} is no known calibration. Give an Anipose or Caliscope .toml, a DANNCE .mat "
            "or an OpenCV .yml, .xml, .json or .npz."
        )
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened ({error.strerror}). Correct the rig's `calibration`."
        ) from None
    return [_checked(camera, path) for camera in reader(path, units)]


def _checked(camera: Camera, path: Path) -> Camera:
    """Refuse matrices of another layout. A negative first focal length marks a mirrored view."""
    matrix, rotation = camera.matrix, camera.rotation
    if matrix[2, :2].any():
        shift = (
            "if they come from OpenCV, add 1 to the principal point"
            if path.suffix.lower() == ".mat"
            else "if they come from MATLAB, take 1 off the principal point"
        )
        raise InputError(
            f"{path}: the intrinsic matrix of {camera.name} is transposed for this format, and "
            "then a rotation matrix from the same tool is too. For every camera, transpose both, "
            f"leave a rotation vector and the translation as they are, and {shift}."
        )
    if np.tril(matrix, -1).any() or matrix[2, 2] != 1 or not matrix[0, 0] or matrix[1, 1] <= 0:
        raise InputError(
            f"{path}: the intrinsic matrix of {camera.name} does not have the rows [fx, skew, cx], "
            "[0, fy, cy] and [0, 0, 1] with a positive fy. Export it again, or calibrate again."
        )
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 1e-3 or np.linalg.det(rotation) < 0:
        raise InputError(
            f"{path}: the rotation of {camera.name} stretches or mirrors, so either its view is "
            "mirrored or the world is left-handed. Calibrate again: `ethosplat calibrate` takes "
            "mirrored views."
        )
    return camera.with_x_reversed() if matrix[0, 0] < 0 else camera
