"""Anipose's ``calibration.toml``, which SLEAP, Lightning Pose and FreeMoCap use as well."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from scipy.spatial.transform import Rotation

from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera
from ethosplat.rig.values import check_units, distortion, flag, image_size, numbers, rotation
from ethosplat.store.files import replacing


def anipose_cameras(document: dict[str, Any], path: Path, units: str) -> list[Camera]:
    """Return the cameras of the TOML ``document`` at ``path``, with translations in ``units``."""
    tables = {k: v for k, v in document.items() if isinstance(v, dict)}
    check_units(tables.pop("metadata", {}), units, str(path))
    tables = {k: v for k, v in tables.items() if k.startswith("cam_") or "matrix" in v}
    if not tables:
        raise InputError(
            f"{path} has no camera tables such as [cam_0] or [cameras.0]. Give Anipose's "
            "calibration.toml or Caliscope's camera_array.toml."
        )
    return [
        camera_of(table, str(table.get("name", "")).strip() or key, f"{path}, [{key}]")
        for key, table in tables.items()
    ]


def camera_of(table: dict[str, Any], name: str, where: str) -> Camera:
    """Convert one camera's table. Caliscope's have the same keys."""
    fisheye = flag(table, "fisheye", where)
    return Camera(
        name=name,
        matrix=numbers(table, "matrix", where, 9).reshape(3, 3),
        distortion=distortion(table, "distortions", where, fisheye, "fisheye = "),
        rotation=rotation(table, "rotation", where),
        translation=numbers(table, "translation", where, 3),
        size=image_size(table, "size", where),
        fisheye=bool(fisheye),
    )


def write_anipose(
    path: Path, cameras: Iterable[Camera], metadata: Mapping[str, str | float] | None = None
) -> None:
    """Write cameras in millimeters."""
    # A rotation vector cannot mirror, but a negative focal length can.
    cameras = [camera.with_x_reversed() if camera.mirrored else camera for camera in cameras]
    digits = len(str(len(cameras) - 1))  # Anipose orders the tables by their keys, as text.
    tables: dict[str, Mapping[str, Any]] = {
        f"cam_{number:0{digits}}": {
            "name": camera.name,
            **({"size": [int(side) for side in camera.size]} if camera.size else {}),
            "matrix": camera.matrix.tolist(),
            "distortions": camera.distortion.tolist(),
            "rotation": Rotation.from_matrix(camera.rotation).as_rotvec().tolist(),
            "translation": camera.translation.tolist(),
            **({"fisheye": True} if camera.fisheye else {}),
        }
        for number, camera in enumerate(cameras)
    }
    lines = []
    for key, table in (tables | {"metadata": metadata or {}}).items():
        lines.append(f"[{key}]")
        lines += [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in table.items()] + [""]
    with replacing(path) as draft:
        draft.write_text("\n".join(lines), encoding="utf-8")
