"""Caliscope's ``camera_array.toml``, and the ``config.toml`` of its earlier versions."""

from pathlib import Path
from typing import Any

from ethosplat.errors import InputError
from ethosplat.rig.anipose import camera_of
from ethosplat.rig.camera import Camera
from ethosplat.rig.values import check_units, flag

_Tables = dict[str, dict[str, Any]]


def caliscope_tables(document: dict[str, Any]) -> _Tables:
    """Return the camera tables by their TOML keys. Another program's document has none."""
    cameras = document.get("cameras")
    if isinstance(cameras, dict):
        return {f"cameras.{k}": v for k, v in cameras.items() if isinstance(v, dict)}
    # Earlier versions wrote [cam_0] as Anipose does, but with a port in place of a name.
    tables = {k: v for k, v in document.items() if k.startswith("cam_") and isinstance(v, dict)}
    return tables if any("port" in table for table in tables.values()) else {}


def caliscope_cameras(tables: _Tables, path: Path, units: str) -> list[Camera]:
    """Return the cameras that have a pose and are not ignored, in meters and named by number.

    Notes
    -----
    ``rotation_count`` only turns what Caliscope shows and what its pose trackers are given. The
    calibration describes the frames as they are stored.
    """
    check_units({"units": "m"}, units, f"{path} comes from Caliscope, which")
    cameras = []
    for key, written in tables.items():
        table = {k: v for k, v in written.items() if v != "null"}  # How it writes a lack of value.
        where = f"{path}, [{key}]"
        if table.keys() & {"rotation", "translation"} and not flag(table, "ignore", where):
            name = key.removeprefix("cameras.").removeprefix("cam_")
            cameras.append(camera_of(table, name, where))
    if not cameras:
        raise InputError(
            f"{path} has no camera with a `rotation` and a `translation`. Finish the extrinsic "
            "calibration in Caliscope."
        )
    return cameras
