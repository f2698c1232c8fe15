"""Anipose's ``calibration.toml``, which SLEAP, Lightning Pose and FreeMoCap use as well."""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera
from ethosplat.rig.values import numbers
from ethosplat.store.files import replacing


def read_anipose(path: Path) -> list[Camera]:
    """Read the cameras, with translations in the file's own unit."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from None
    tables = {k: v for k, v in document.items() if k != "metadata" and isinstance(v, dict)}
    tables = {k: v for k, v in tables.items() if k.startswith("cam_") or "matrix" in v}
    if not tables:
        raise InputError(
            f"{path} has no camera tables such as [cam_0]. Give the calibration.toml that "
            "Anipose wrote, or export the calibration in that format."
        )
    return [_camera(table, key, f"{path}, [{key}]") for key, table in tables.items()]


def _camera(table: dict[str, Any], key: str, where: str) -> Camera:
    terms = numbers(table, "distortions", where, 4, 5, 8, 12, 14)
    if table.get("fisheye"):
        raise InputError(
            f"{where} is a fisheye camera, and only the pinhole lens model is supported. "
            "Calibrate again with `fisheye = false`."
        )
    if len(terms) == 4 and "fisheye" not in table:
        raise InputError(
            f"{where} has four distortion terms, as fisheye calibrations do, and those are not "
            "supported. If they are k1, k2, p1 and p2, add `fisheye = false` to the table."
        )
    if terms[5:].any():
        raise InputError(
            f"{where} has distortion terms beyond k1, k2, p1, p2 and k3, which are not "
            "supported. Calibrate again with those five."
        )
    rotation = numbers(table, "rotation", where, 3, 9)
    if len(rotation) == 3:
        rotation = Rotation.from_rotvec(rotation).as_matrix()
    size = numbers(table, "size", where, 2) if "size" in table else None
    return Camera(
        name=str(table.get("name", "")).strip() or key,
        matrix=numbers(table, "matrix", where, 9).reshape(3, 3),
        distortion=np.append(terms, 0)[:5],
        rotation=rotation.reshape(3, 3),
        translation=numbers(table, "translation", where, 3),
        size=None if size is None else (int(size[0]), int(size[1])),
    )


def write_anipose(path: Path, cameras: Iterable[Camera]) -> None:
    """Write cameras in millimeters."""
    lines = []
    for number, camera in enumerate(cameras):
        values = {
            "name": camera.name,
            **({"size": [int(side) for side in camera.size]} if camera.size else {}),
            "matrix": camera.matrix.tolist(),
            "distortions": camera.distortion.tolist(),
            "rotation": Rotation.from_matrix(camera.rotation).as_rotvec().tolist(),
            "translation": camera.translation.tolist(),
        }
        lines.append(f"[cam_{number}]")
        lines += [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values.items()] + [""]
    with replacing(path) as draft:
        draft.write_text("\n".join([*lines, "[metadata]", ""]), encoding="utf-8")
