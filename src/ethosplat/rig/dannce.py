"""DANNCE's MATLAB calibrations: one file per camera, or ``label3d_dannce.mat`` in v5 or v7.3."""

import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera
from ethosplat.rig.values import numbers

_FIELDS = ("K", "RDistort", "TDistort", "r", "R", "t")
_Tables = list[dict[str, Any]]


def read_dannce(path: Path) -> list[Camera]:
    """Read the cameras, with translations in the file's own unit.

    A lone camera takes the file's name. Several without ``camnames`` are Camera1, Camera2 and
    so on, as in DANNCE.
    """
    try:
        tables, names = _load_v73(path) if h5py.is_hdf5(path) else _load_v5(path)
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise InputError(
            f"{path} cannot be read as a DANNCE calibration ({error}). Save it again from MATLAB."
        ) from None
    if not names:
        names = [f"Camera{n + 1}" for n in range(len(tables))] if len(tables) > 1 else [path.stem]
    if len(names) != len(tables):
        raise InputError(
            f"{path} has {len(names)} `camnames` for {len(tables)} `params`. Give each camera one."
        )
    return [_camera(t, name, f"{path}, {name}") for t, name in zip(tables, names, strict=True)]


def _load_v5(path: Path) -> tuple[_Tables, list[str]]:
    content = loadmat(path, variable_names=("params", "camnames", *_FIELDS), simplify_cells=True)
    params = content.get("params", content)
    tables = [params] if isinstance(params, dict) else [dict(table) for table in params]
    return tables, [str(name).strip() for name in np.ravel(content.get("camnames", []))]


def _load_v73(path: Path) -> tuple[_Tables, list[str]]:
    with h5py.File(path) as file:

        def cells(node: Any) -> list[Any]:
            return [node] if isinstance(node, h5py.Group) else [file[r] for r in node[()].flat]

        # HDF5 holds MATLAB's arrays with their axes reversed, and its text as UTF-16.
        groups = cells(file.get("params", file))
        tables = [{key: group[key][()].T for key in _FIELDS if key in group} for group in groups]
        names = cells(file["camnames"]) if "camnames" in file else []
        return tables, [name[()].astype("<u2").tobytes().decode("utf-16-le") for name in names]


def _camera(table: dict[str, Any], name: str, where: str) -> Camera:
    """Convert from MATLAB, whose points are row vectors and whose first pixel is (1, 1)."""
    matrix = numbers(table, "K", where, 9).reshape(3, 3).T.copy()
    matrix[:2, 2] -= 1
    k1, k2, k3 = np.append(numbers(table, "RDistort", where, 2, 3), 0)[:3]
    p1, p2 = numbers(table, "TDistort", where, 2)
    rotation = numbers(table, "R" if "R" in table and "r" not in table else "r", where, 9)
    return Camera(
        name=name,
        matrix=matrix,
        distortion=np.array([k1, k2, p1, p2, k3]),
        rotation=rotation.reshape(3, 3).T.copy(),
        translation=numbers(table, "t", where, 3),
    )
