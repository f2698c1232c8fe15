"""DANNCE's predictions, such as ``save_data_AVG.mat``, as MATLAB v5 or v7.3."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat

from ethosplat.errors import InputError
from ethosplat.io.poses.source import Poses, Source, borrowed_names, only_animal

_SKIPPED = 1.5  # times the usual rise of an ID, from which a frame is missing


def open_dannce(path: Path, several: bool) -> Source:
    """Open (samples, 3, joints) predictions, or s-DANNCE's (samples, animals, 3, joints)."""
    poses = _read(path, several)
    names = _joint_names(path) or borrowed_names(path, poses.points.shape[-2], _joint_names)
    if len(names) != poses.points.shape[-2]:
        raise InputError(f"{path} has not one of `joint_names` for each joint. Correct them.")
    return Source(path, names, 3, int(poses.frames[-1]) + 1, False, lambda: _read(path, several))


def _read(path: Path, several: bool) -> Poses:
    content = _load(path, "pred", "p_max", "sampleID")
    if (pred := content.get("pred")) is None or pred.ndim not in (3, 4) or pred.shape[-2] != 3:
        raise InputError(
            f"{path} has no `pred` of shape (samples, 3, joints). Give DANNCE's predictions, such "
            "as save_data_AVG.mat."
        )
    points = pred.reshape(len(pred), -1, *pred.shape[-2:]).swapaxes(2, 3)
    peaks = content.get("p_max", np.full(points.shape[:3], np.nan)).reshape(*points.shape[:3], 1)
    values = np.concatenate([points, peaks], -1, dtype=np.float32)
    values = values if several else only_animal(path, values)
    ids = content.get("sampleID", np.arange(len(pred))).reshape(len(pred)).astype(float)
    return Poses(_frames(path, ids), values[..., :3], values[..., 3])


def _frames(path: Path, ids: np.ndarray) -> np.ndarray:
    """Count frames. DANNCE's IDs begin at 0 or 1, and rise by one or by a frame's milliseconds."""
    gaps = np.diff(ids)
    if not (gaps > 0).all():
        raise InputError(f"{path}: `sampleID` does not rise. Merge its parts in order, once each.")
    single = gaps[gaps < _SKIPPED * np.sort(gaps)[len(gaps) // 2]] if len(gaps) else np.ones(1)
    lengths = np.append(max(ids[0] - 1, 0), gaps) / single.mean()
    return np.cumsum(lengths.round()).astype(np.int64)


def _load(path: Path, *names: str) -> dict[str, Any]:
    if not h5py.is_hdf5(path):
        return loadmat(path, variable_names=names)
    with h5py.File(path) as file:  # HDF5 holds MATLAB's arrays with their axes reversed.
        return {name: file[name][()].T for name in names if name in file}


def _joint_names(path: Path) -> list[str]:
    cells = np.ravel(_load(path, "joint_names").get("joint_names", []))
    if not h5py.is_hdf5(path):
        return ["".join(np.ravel(cell)).strip() for cell in cells]
    with h5py.File(path) as file:
        return [file[cell][()].astype("<u2").tobytes().decode("utf-16-le") for cell in cells]
